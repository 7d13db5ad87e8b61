"""The common interface of all sources, and validation of a radio's gain and frequency."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gnuradio import gr

from jamdetect.errors import InputError
from jamdetect.live.source_config import SourceConfig
from jamdetect.receiver import Receiver
from jamdetect.recordings import Recording
from jamdetect.units import format_hz

# Maximum center frequency error, as a fraction of the sample rate, that the tuning step explains. A
# larger error means that the frequency is outside the tuner's range.
MAX_TUNING_ERROR_FRACTION = 0.01


def _reject_retune(frequency_hz: float) -> float:
    raise InputError(f"cannot retune to {format_hz(frequency_hz)}: the source has no tuner")


@dataclass(frozen=True)
class Source:
    """An open source.

    Attributes:
        config: The requested configuration.
        block: Has one complex output for each antenna.
        receiver: The effective settings, which a radio may have rounded.
        recording: The recording that a `file:` source replays, unthrottled.
        set_frequency: Retunes every channel, from any thread, and returns the effective frequency
            in Hz. It raises InputError outside the tuner's range. The stream then carries
            `rx_freq` and `jamdetect_retune` on one sample. Discard the samples from the call
            until `settling_seconds` after that tag.
        settling_seconds: Duration of the samples after a retune's tag that may not be from the new
            frequency yet.
        gain_table: The value of `receiver.gain_db` for each integer --gain, if the range is known.
    """

    config: SourceConfig
    block: gr.basic_block
    receiver: Receiver
    recording: Recording | None = None
    set_frequency: Callable[[float], float] = _reject_retune
    settling_seconds: float = 0.0
    gain_table: Mapping[int, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.config.source if self.recording is None else self.recording.name

    @property
    def is_live(self) -> bool:
        return self.recording is None


def select_gain_db(
    config: SourceConfig, min_gain_db: float, max_gain_db: float, default_db: float | None = None
) -> float:
    """Return the requested gain, else `default_db`, else the range's midpoint.

    Raises InputError for a gain outside the range, which drivers would only log.
    """
    if config.gain_db is None:
        return (min_gain_db + max_gain_db) / 2 if default_db is None else default_db
    if not min_gain_db <= config.gain_db <= max_gain_db:
        raise InputError(
            f"--gain must be in [{min_gain_db:g}, {max_gain_db:g}] dB for {config.source}, "
            f"got {config.gain_db:g}"
        )
    return config.gain_db


def make_gain_table(
    min_gain: float, max_gain: float, convert_to_db: Callable[[int], float] = float
) -> dict[int, float]:
    """Return `Source.gain_table` for a range of --gain."""
    gains = range(math.ceil(min_gain), math.floor(max_gain) + 1)
    return {gain: convert_to_db(gain) for gain in gains}


def check_tuning_error(
    config: SourceConfig, requested_hz: float, nearest_hz: float, rate_hz: float
) -> None:
    """Raise InputError unless the tuning step explains the error of `nearest_hz`."""
    if abs(nearest_hz - requested_hz) > MAX_TUNING_ERROR_FRACTION * rate_hz:
        raise InputError(
            f"{config.source} cannot tune to {format_hz(requested_hz)}: "
            f"the nearest is {format_hz(nearest_hz)}"
        )
