"""The card of one source's events: formatted properties and a close-up spectrogram."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jamdetect.events import End
from jamdetect.report.figures import encode_heat_map_uri
from jamdetect.report.spectrogram import Spectrogram, compute_color_range_db, to_decibels
from jamdetect.text import describe_band, describe_bearings, describe_harm, describe_waveform
from jamdetect.units import format_seconds

MAX_LISTED_EVENTS = 6
MAX_LISTED_CHANNELS = 4


@dataclass(frozen=True)
class CloseUp:
    """An image of samples [start, stop), and the event's extent in percent of its width."""

    uri: str
    start: int
    stop: int
    left_percent: float
    width_percent: float


@dataclass(frozen=True)
class Card:
    """`event` is the one that the card describes: the longest of its source."""

    event: End
    title: str
    properties: dict[str, str]
    close_up: CloseUp | None


def group_by_source(ends: Iterable[End]) -> list[list[End]]:
    """Return the events of each card, the longest first. Jamming is never grouped with the rest."""
    groups: dict[object, list[End]] = {}
    for index, end in enumerate(ends):
        groups.setdefault((end.source_id or index, end.jamming), []).append(end)
    return [
        sorted(group, key=lambda end: end.start_sample - end.sample) for group in groups.values()
    ]


def make_card(
    events: Sequence[End], rate_hz: float, spectrogram: Spectrogram | None, is_small: bool
) -> Card:
    """Return the card of a group from `group_by_source`. `spectrogram` shows its first event.

    With `is_small`, the close-up takes a sixth of the bytes.
    """
    event, properties = events[0], _format_properties(events[0], rate_hz)
    if len(events) > 1:
        properties["Events"] = _describe_group(events, rate_hz)
    close_up = None if spectrogram is None else _make_close_up(event, spectrogram, is_small)
    return Card(event, _format_title(event), properties, close_up)


def _describe_group(events: Sequence[End], rate_hz: float) -> str:
    ordered = sorted(events, key=lambda end: end.start_sample)
    entries = [f"#{end.id} at {end.start_sample / rate_hz:.3f} s" for end in ordered]
    if len(entries) > MAX_LISTED_EVENTS:
        entries[MAX_LISTED_EVENTS - 1 : -1] = ["…"]
    total = format_seconds(sum(end.sample - end.start_sample for end in events) / rate_hz)
    return f"{len(events):,} from this source, {total} in total: {', '.join(entries)}"


def _format_title(event: End) -> str:
    if event.fault is not None:
        return f"Receiver fault: {event.fault.replace('_', ' ')}"
    if event.kind == "transmitter":
        return "Unfamiliar transmitter" + (", counted as jamming" if event.jamming else "")
    return f"Jamming: {event.kind}" if event.jamming else f"Not jamming: {event.kind}"


def _format_properties(event: End, rate_hz: float) -> dict[str, str]:
    properties = {
        "Start": f"{event.start_sample / rate_hz:.4f} s, sample {event.start_sample:,}",
        "Duration": format_seconds((event.sample - event.start_sample) / rate_hz),
    }
    if event.jnr_db is not None:
        properties["JNR"] = f"{event.jnr_db:+.1f} dB"
    if event.peak_jnr_db is not None and event.peak_sample is not None:
        properties["Peak"] = f"{event.peak_jnr_db:+.1f} dB at {event.peak_sample / rate_hz:.4f} s"
    properties |= {
        "Offset" if event.frequency_hz is None else "Band": describe_band(event, rate_hz),
        "Waveform": ", ".join(describe_waveform(event)),
        "Bearing" if event.bearings else "No bearing": describe_bearings(event),
        "Harm": describe_harm(event, rate_hz, MAX_LISTED_CHANNELS),
        "Reason": event.reason or "",
        "Source": event.source_id or "",
    }
    return {label: text for label, text in properties.items() if text}


def _make_close_up(event: End, spectrogram: Spectrogram, is_small: bool) -> CloseUp:
    power = spectrogram.power
    if is_small:
        power = power.reshape(len(power) // 2, 2, -1, 2).mean(axis=(1, 3))
    low_db, high_db = compute_color_range_db(power)
    normalized_levels = (to_decibels(power).T[::-1] - low_db) / (high_db - low_db)
    left_percent, right_percent = (
        100 * min(max((sample - spectrogram.start) / (spectrogram.stop - spectrogram.start), 0), 1)
        for sample in (event.start_sample, event.sample)
    )
    uri = encode_heat_map_uri(normalized_levels, 12 if is_small else 32)
    return CloseUp(
        uri, spectrogram.start, spectrogram.stop, left_percent, right_percent - left_percent
    )
