"""Input options, which take precedence over a recording's metadata."""

from collections.abc import Sequence
from dataclasses import dataclass

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings.encoding import Encoding, parse_any_encoding
from jamdetect.recordings.plausibility import check_encoding
from jamdetect.recordings.sources import FileSource, Span
from jamdetect.units import format_count, format_hz


@dataclass(frozen=True)
class Overrides:
    """The input options. Each method combines them with the values that the file states."""

    format: str | None = None
    rate_hz: float | None = None
    channels: int | None = None
    frequency_hz: float | None = None
    intermediate_frequency_hz: float | None = None

    def resolve_encoding(self, stated: str | None, notes: list[str]) -> Encoding:
        if (name := stated if self.format is None else self.format) is None:
            raise InputError("the sample format is not stated: give --format")
        encoding = parse_any_encoding(name)
        self.require_domain(encoding.is_real, f"the format {name.strip()}")
        if stated is not None and not encoding.has_name(stated):
            notes.append(f"read as {encoding.datatype}, though the file says {stated}")
        return encoding

    def require_domain(self, is_real: bool, subject: str) -> None:
        """Raise `InputError` unless real-valued samples, and only those, come with an IF."""
        if is_real and self.intermediate_frequency_hz is None:
            raise InputError(
                f"{subject} is real-valued, not IQ: for IF samples, give --intermediate-frequency"
            )
        if not is_real and self.intermediate_frequency_hz is not None:
            raise InputError(
                f"{subject} is IQ: --intermediate-frequency needs a real-valued one, such as ri8"
            )

    def resolve_receiver(
        self,
        notes: list[str],
        channels: int | None = None,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
    ) -> Receiver:
        rate = rate_hz if self.rate_hz is None else self.rate_hz
        if rate is None:
            raise InputError("the sample rate is not stated: give --rate")
        antennas = next(count for count in (self.channels, channels, 1) if count is not None)
        frequency = frequency_hz if self.frequency_hz is None else self.frequency_hz
        receiver = Receiver(antennas, rate, frequency)
        if rate_hz is not None and rate_hz != rate:
            used, stated = format_hz(rate, "S/s"), format_hz(rate_hz, "S/s")
            notes.append(f"read at {used}, though the file says {stated}")
        if channels not in (None, antennas):
            notes.append(
                f"read as {format_count(antennas, 'channel')}, though the file says {channels}"
            )
        return receiver

    def require_channels(self, channel_count: int) -> None:
        """Raise `InputError` if `channels` contradicts a count that the file layout fixes."""
        if self.channels not in (None, channel_count):
            raise InputError(
                f"it holds {format_count(channel_count, 'channel')}, not {self.channels}"
            )


def open_file_source(
    spans: Sequence[Span], encoding: Encoding, channels: int, notes: list[str]
) -> FileSource:
    """Return the whole samples in `spans`, with a note if a part of one is left over."""
    source = FileSource(spans, encoding, channels)
    check_encoding(source.read_probes(), encoding)
    if source.leftover_byte_count:
        notes.append(make_truncation_note(source.leftover_byte_count))
    return source


def make_truncation_note(leftover_byte_count: int) -> str:
    return (
        f"ends in mid-sample, {format_count(leftover_byte_count, 'byte')} left unread: "
        "it is truncated, or --format or --channels is wrong"
    )
