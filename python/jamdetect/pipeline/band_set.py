"""The bands of one stream: which one receives the samples, and what holds for all of them."""

import itertools
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.decision.verdict import RunStatistics
from jamdetect.errors import InputError
from jamdetect.events import Event, State
from jamdetect.pipeline.band import Band
from jamdetect.profile import is_same_tuning
from jamdetect.receiver import Receiver
from jamdetect.units import format_hz

# Beyond this count, the band that was left the longest ago is discarded, unless it is scanned.
MAX_BAND_COUNT = 64
# The same limit for the channels of all bands, since an array's reference is larger.
MAX_TOTAL_CHANNEL_COUNT = 128
# The state of several bands is the first of these that any has.
STATE_PRIORITY: tuple[State, ...] = (
    "jammed",
    "blind",
    "alarm",
    "unfamiliar",
    "training",
    "unchanged",
    "clean",
)


def check_scan_receivers(receivers: Sequence[Receiver]) -> None:
    """Raise InputError unless `receivers` are at most MAX_BAND_COUNT different tunings."""
    if len(receivers) > MAX_BAND_COUNT:
        raise InputError(f"a scan has at most {MAX_BAND_COUNT} frequencies, got {len(receivers)}")
    for first, second in itertools.combinations(receivers, 2):
        if is_same_tuning(first, second):
            raise InputError(
                f"the scan has the frequency {format_hz(second.frequency_hz or 0)} twice"
            )


class BandSet:
    """Holds a bounded number of bands, in the order in which they were added.

    The arguments are those of `Band`.

    Attributes:
        current: The band that receives the samples. It is the first one until `switch_band`.
    """

    current: Band

    def __init__(
        self,
        on_trace: Callable[[ScoreBatch], None] | None,
        get_ignored_ids: Callable[[], Container[int]],
    ) -> None:
        self._get_ignored_ids = get_ignored_ids
        self.bands: list[Band] = []
        self._on_trace, self._event_ids = on_trace, itertools.count(1)
        self._discarded_statistics = RunStatistics()
        # The stream's index at which each suspended band's open events end, the earliest first.
        self._timeout_samples: dict[Band, int] = {}

    @property
    def state(self) -> State:
        """The most urgent state of the bands that are visited, or have open events."""
        if len(self.bands) == 1:
            return self.current.state
        states = (
            band.state
            for band in self.bands
            if band is self.current or band.is_scanned or band.has_open_events
        )
        return min(states, key=STATE_PRIORITY.index)

    @property
    def next_timeout_sample(self) -> int | None:
        return next(iter(self._timeout_samples.values()), None)

    def make_band(self, receiver: Receiver, is_scanned: bool = False) -> Band:
        """Return a band for `add_band`, which must get its first segment before that."""
        return Band(receiver, self._event_ids, self._get_ignored_ids, self._on_trace, is_scanned)

    def add_band(self, band: Band) -> list[Event]:
        """Add a band, and return the last events of the one that it displaces."""
        if not self.bands:
            self.current = band
        unscanned = [
            each for each in self.bands if not each.is_scanned and each is not self.current
        ]
        self.bands.append(band)
        max_count = min(MAX_BAND_COUNT, MAX_TOTAL_CHANNEL_COUNT // band.receiver.antennas)
        if len(self.bands) <= max_count or not unscanned:
            return []
        oldest = min(unscanned, key=lambda each: each.stop_sample)
        events = self.close_events(oldest)
        self._discarded_statistics += oldest.get_statistics()
        self.bands.remove(oldest)
        return events

    def find_band(self, receiver: Receiver) -> Band | None:
        """Return the band that `receiver` is tuned to, preferring the current one."""
        bands = self.current, *self.bands
        return next((band for band in bands if is_same_tuning(band.receiver, receiver)), None)

    def switch_band(self, band: Band, receiver: Receiver, timeout_samples: int) -> list[Event]:
        """Make `band` current. An unscanned band's events stay open for `timeout_samples`."""
        previous, sample_index = self.current, self.current.stop_sample
        events = previous.suspend()
        self._timeout_samples.pop(band, None)
        if previous.has_open_events and not previous.is_scanned:
            self._timeout_samples[previous] = sample_index + timeout_samples
        band.resume(receiver, sample_index)
        self.current = band
        return events + self.close_expired_events()

    def close_events(self, band: Band) -> list[Event]:
        self._timeout_samples.pop(band, None)
        return band.close_events(self.current.stop_sample)

    def close_expired_events(self) -> list[Event]:
        """End the open events of the bands that the receiver has not returned to in time."""
        if not self._timeout_samples:
            return []
        stop_sample = self.current.stop_sample
        bands = [band for band, index in self._timeout_samples.items() if index <= stop_sample]
        return [event for band in bands for event in self.close_events(band)]

    def get_statistics(self) -> RunStatistics:
        parts = [band.get_statistics() for band in self.bands]
        total = sum(parts, self._discarded_statistics)
        scanned = {
            band: part for band, part in zip(self.bands, parts, strict=True) if band.is_scanned
        }
        if not scanned:
            return total
        return replace(
            total,
            references=(_describe_references(scanned),),
            trained_sample_count=sum(part.trained_sample_count for part in scanned.values()),
            # Nothing can be claimed of a scan that has not scored one of its bands.
            has_persistent_fault=total.has_persistent_fault
            or not all(part.scored_sample_count for part in scanned.values()),
        )


def _describe_references(statistics: dict[Band, RunStatistics]) -> str:
    texts = {
        band: ", then ".join(part.references) or "nothing" for band, part in statistics.items()
    }
    if len(distinct_texts := set(texts.values())) == 1:
        return f"{distinct_texts.pop()}, in each of {len(texts)} bands"
    return "; ".join(
        f"{text} at {format_hz(band.receiver.frequency_hz or 0)}" for band, text in texts.items()
    )
