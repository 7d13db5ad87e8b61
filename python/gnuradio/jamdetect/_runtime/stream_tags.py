"""Detection of lost samples and retunes from a source's stream tags.

UHD tags `rx_time`, `rx_rate` and `rx_freq` together: at the start, after an overflow and after a
retune. SoapySDR does the same, but omits `rx_time` unless the driver provides hardware time.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pmt
from gnuradio import gr

from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap

TIME_TAG, RATE_TAG, FREQUENCY_TAG = "rx_time", "rx_rate", "rx_freq"
# This package's sources tag gaps and retunes explicitly; a radio's tags only imply them.
GAP_TAG, RETUNE_TAG = "jamdetect_gap", "jamdetect_retune"
TOTAL_SAMPLES_TAG = "jamdetect_total_samples"
# Beside TOTAL_SAMPLES_TAG: the number of samples that a recording lacks, or None if unknown.
TRUNCATION_TAG = "jamdetect_truncation"
# Beside RETUNE_TAG: the number of samples that were discarded while the radio settled.
DISCARD_TAG = "jamdetect_discarded"
# The channels that the radio reports as clipped from this sample on.
CLIPPING_TAG = "jamdetect_clipping"


def _parse_lost_count(value: Any) -> int | None:
    return None if value is None else int(value)


_TAG_PARSERS: dict[str, Callable[[Any], Any]] = {
    TIME_TAG: lambda timestamp: (int(timestamp[0]), float(timestamp[1])),
    RATE_TAG: float,
    FREQUENCY_TAG: float,
    GAP_TAG: _parse_lost_count,
    RETUNE_TAG: float,
    TOTAL_SAMPLES_TAG: int,
    TRUNCATION_TAG: _parse_lost_count,
    DISCARD_TAG: int,
    CLIPPING_TAG: lambda channels: tuple(map(int, channels)),
}

# Maximum relative error of `rx_rate` that is attributed to the radio's rounding. A larger error
# means that the stream passed through a resampler, which does not update the tag.
MAX_RATE_ERROR_FRACTION = 0.1
# Minimum timestamp jump that counts as a gap, since a resampler rounds tag offsets.
MIN_GAP_SAMPLES = 1.5
# Maximum time by which the timestamps of a real-time stream can gain on the wall clock, through a
# change of the backlog in the buffers.
MAX_BACKLOG_SECONDS = 1.0


def group_tags_by_sample(
    tags: Iterable[gr.tag_t], frame_length: int | None = None
) -> list[tuple[int, dict[str, Any]]]:
    """Return the recognized tags, sorted by sample index, as (sample_index, {key: value}).

    On a stream of frames, `srcid` holds the tag's index within the frame (see `frame_collector`).
    """
    values_by_sample: dict[int, dict[str, Any]] = {}
    for tag in tags:
        key = str(tag.key)
        try:
            value = _TAG_PARSERS[key](pmt.to_python(tag.value))
        except (TypeError, ValueError, LookupError):
            continue
        sample_index = tag.offset * (frame_length or 1)
        if frame_length and pmt.is_integer(tag.srcid):
            sample_index += pmt.to_long(tag.srcid) % frame_length
        values_by_sample.setdefault(sample_index, {})[key] = value
    return sorted(values_by_sample.items())


class TimestampTracker:
    """Counts lost samples from `rx_time`, and checks each count against the wall clock.

    SoapyRTLSDR 0.3.1 to 0.3.3 counts bytes as ticks, so its timestamps run at double speed. With
    `may_count_bytes`, the speed that is nearer to the wall clock is used. Otherwise double speed is
    assumed only if the wall clock rules out the nominal one.
    """

    def __init__(
        self, may_count_bytes: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._may_count_bytes, self._clock = may_count_bytes, clock
        # The sample index, the timestamp and the wall clock time of the last tag.
        self._reference: tuple[int, tuple[int, float], float] | None = None

    @property
    def has_reference(self) -> bool:
        return self._reference is not None

    def reset(self) -> None:
        self._reference = None

    def detect_gap(
        self, sample_index: int, timestamp: tuple[int, float], rate_hz: float
    ) -> Gap | None:
        """Return the loss since the last timestamp, which is (integer seconds, fraction)."""
        now = self._clock()
        reference, self._reference = self._reference, (sample_index, timestamp, now)
        if reference is None:
            return None
        last_index, (last_seconds, last_fraction), last_now = reference
        # Subtract seconds and fractions separately: float64 Unix time cannot resolve one sample.
        tagged_seconds = (timestamp[0] - last_seconds) + (timestamp[1] - last_fraction)
        received_seconds, wall_seconds = (sample_index - last_index) / rate_hz, now - last_now
        # The wall clock says nothing about a replay that is faster than real time.
        is_real_time = wall_seconds >= max(
            MAX_BACKLOG_SECONDS, received_seconds - MAX_BACKLOG_SECONDS
        )
        max_seconds = wall_seconds + MAX_BACKLOG_SECONDS if is_real_time else math.inf
        halved_seconds = tagged_seconds / 2
        if (halved_seconds - received_seconds) * rate_hz > -MIN_GAP_SAMPLES and (
            tagged_seconds > max_seconds
            or (self._may_count_bytes and wall_seconds < (tagged_seconds + halved_seconds) / 2)
        ):
            tagged_seconds = halved_seconds
        lost_count = (tagged_seconds - received_seconds) * rate_hz
        if abs(lost_count) < MIN_GAP_SAMPLES:
            return None
        is_plausible = lost_count > 0 and tagged_seconds <= max_seconds
        return Gap(sample_index, round(lost_count) if is_plausible else None)


class RadioTagTracker:
    """Tracks the tuning and timestamps in the tags of one stream."""

    def __init__(self, receiver: Receiver) -> None:
        self.receiver = receiver
        self._tagged_rate_hz: float | None = None
        self._tagged_frequency_hz: float | None = None
        self._timestamps = TimestampTracker()

    def process_tags(self, sample_index: int, tags: Mapping[str, Any]) -> list[Gap | Receiver]:
        """Return the gap and retune that `tags` indicate. Sample 0 only initializes `receiver`.

        A `Receiver` holds the parameters after a retune, which may have changed only the channel
        phases.
        """
        has_repeated_tags = (RATE_TAG in tags and self._tagged_rate_hz is not None) or (
            FREQUENCY_TAG in tags and self._tagged_frequency_hz is not None
        )
        has_time_reference = TIME_TAG in tags and self._timestamps.has_reference
        gap = None
        if TIME_TAG in tags:
            gap = self._timestamps.detect_gap(
                sample_index, tags[TIME_TAG], self._get_stream_rate_hz()
            )
        previous_receiver = self.receiver
        self.receiver = self._apply_tuning_tags(sample_index, tags)
        is_retuned = self.receiver != previous_receiver
        if GAP_TAG in tags or RETUNE_TAG in tags:
            gap = Gap(sample_index, tags[GAP_TAG]) if GAP_TAG in tags else None
            is_retuned = RETUNE_TAG in tags
        elif has_repeated_tags and not is_retuned and not has_time_reference:
            gap = Gap(sample_index)
        elif has_repeated_tags and gap is None and self.receiver.antennas > 1:
            is_retuned = True
        if sample_index == 0:
            return []
        return [change for change in (gap, is_retuned and self.receiver) if change]

    def _get_stream_rate_hz(self) -> float:
        """Return the tagged rate if it is the receiver's rate after the radio's rounding."""
        rate_hz, tagged_hz = self.receiver.rate_hz, self._tagged_rate_hz
        if tagged_hz is not None and abs(tagged_hz / rate_hz - 1) < MAX_RATE_ERROR_FRACTION:
            return tagged_hz
        return rate_hz

    def _apply_tuning_tags(self, sample_index: int, tags: Mapping[str, Any]) -> Receiver:
        """Apply tag changes relatively, since upstream filters alter both rate and frequency."""
        rate_hz, frequency_hz = self.receiver.rate_hz, self.receiver.frequency_hz
        if tags.get(RATE_TAG, 0) > 0:
            rate_hz *= tags[RATE_TAG] / (self._tagged_rate_hz or tags[RATE_TAG])
            self._tagged_rate_hz = tags[RATE_TAG]
        if FREQUENCY_TAG in tags:
            tagged_hz = tags[FREQUENCY_TAG]
            if self._tagged_frequency_hz is None:
                if RETUNE_TAG in tags or (frequency_hz is None and sample_index == 0):
                    frequency_hz = tagged_hz
            elif tagged_hz != self._tagged_frequency_hz:
                shift_hz = 0 if frequency_hz is None else frequency_hz - self._tagged_frequency_hz
                frequency_hz = tagged_hz + shift_hz
            self._tagged_frequency_hz = tagged_hz
        return replace(self.receiver, rate_hz=rate_hz, frequency_hz=frequency_hz)
