"""Samples in, events out: the one object behind every command and block."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from jamdetect.bearing.calibration import Calibration
from jamdetect.characterization.source_identifier import SOURCES_PREFIX, SourceIdentifier
from jamdetect.decision.acceptance import AcceptanceFilter
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.decision.verdict import RunStatistics, make_summary
from jamdetect.errors import InputError, ProfileError
from jamdetect.events import (
    End,
    Event,
    Health,
    OpenEventStatus,
    Start,
    State,
    Status,
    Update,
    add_frequency,
)
from jamdetect.measurement.frames import Samples, count_samples, slice_samples
from jamdetect.pipeline.band import Band
from jamdetect.pipeline.band_set import BandSet, check_scan_receivers
from jamdetect.pipeline.detection import DetectionPipeline, ModelView, PipelineState
from jamdetect.profile import Profile, describe_tuning_mismatch, merge_profiles
from jamdetect.receiver import Receiver
from jamdetect.recordings.recording import Gap
from jamdetect.settings import Settings
from jamdetect.site_model.snapshot import SiteSnapshot
from jamdetect.training.reference import ReferenceModel
from jamdetect.training.trainer import check_training_length
from jamdetect.units import format_hz

# Fraction of a file that trains itself, if the file is shorter than twice the usual training.
SELF_TRAIN_FRACTION = 0.25
# Capacity of the queue for live input during a fit. When it is full, `feed` blocks.
MAX_BACKLOG_BYTES = 512 << 20
# Queued chunks that one call processes, which bounds its duration.
MAX_CHUNKS_PER_CALL = 4


class Monitor:
    """Monitors one stream. The same samples give the same events, however they are chunked.

    It keeps a reference for each tuning, and continues with it when the receiver returns.

    Args:
        receiver: The origin of the samples.
        settings: How to train and what to report. It can be replaced while running; a new
            detector or training time takes effect at the next `retrain`.
        profile: A reference model, in place of training on the start of the stream.
        live: Fit in a background thread and queue the input, so that `feed` returns quickly.
        on_trace: Receives the score of every frame.
        total_samples: The length of a file, so that a short one does not train on all of itself.
        scan_frequencies_hz: The other frequencies that the receiver visits in turn. Each band
            that `profile` lacks is trained like the first, and has a part in the verdict.

    Attributes:
        sample_count: The number of samples per channel received so far.
        truncation: The samples that the input is known to lack at its end. If it is read to there,
            they count as not scored; an unknown number rules out the verdict `clean`.
    """

    # Time for which the events of a band outside the scan stay open, in case the receiver returns.
    event_timeout_seconds = 60.0

    def __init__(
        self,
        receiver: Receiver,
        settings: Settings | None = None,
        profile: Profile | None = None,
        live: bool = False,
        on_trace: Callable[[ScoreBatch], None] | None = None,
        total_samples: int | None = None,
        scan_frequencies_hz: Sequence[float] = (),
    ) -> None:
        self.receiver = receiver
        self.sample_count = 0
        self.truncation: Gap | None = None
        self._settings = settings or Settings()
        self._is_live, self._total_samples = live, total_samples
        self._gap_count = self._lost_sample_count = 0
        self._fit_future: Future[None] | None = None
        self._backlog: deque[tuple[Callable[[], list[Event]], int]] = deque()
        self._backlog_bytes = 0
        self._source_identifier = SourceIdentifier()
        self._acceptance_filter = acceptance_filter = AcceptanceFilter()
        self._band_set = BandSet(on_trace, lambda: acceptance_filter.ignored_event_ids)
        receivers = [receiver, *(replace(receiver, frequency_hz=hz) for hz in scan_frequencies_hz)]
        check_scan_receivers(receivers)
        self._is_scanning = len(receivers) > 1
        self._profile: Profile | None = None
        if profile is not None:
            self._check_profile(profile)
            self._adopt_profile(profile)
        is_trusted = self._settings.train_seconds is not None
        for each in receivers:
            band = self._band_set.make_band(each, self._is_scanning)
            self._start_segment(band, 0, profile and profile.find_band(each), is_trusted)
            self._band_set.add_band(band)

    @property
    def settings(self) -> Settings:
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._settings = settings
        for band in self.bands:
            band.pipeline.set_settings(settings)

    @property
    def frame_length(self) -> int:
        return self._pipeline.model.frame_length

    @property
    def state(self) -> State:
        """The most urgent state of any band that is visited or has open events."""
        return self._band_set.state

    @property
    def band(self) -> Band:
        """The band whose samples are being processed. It lags behind `receiver` during a fit."""
        return self._band_set.current

    @property
    def bands(self) -> Sequence[Band]:
        return self._band_set.bands

    @property
    def has_backlog(self) -> bool:
        """Whether input is queued behind a background fit."""
        return bool(self._backlog)

    def feed(self, samples: Samples) -> list[Event]:
        """Take the next samples: an array (channels, time), or an array for each channel."""
        self.sample_count += count_samples(samples, self.receiver.antennas)
        if self._fit_future is None and not self._backlog:
            return self._label_events(self._process_samples(samples))
        copy = np.array(samples, np.complex64)
        return self._enqueue(lambda: self._process_samples(copy), copy.nbytes)

    def report_gap(self, lost_samples: int | None = None) -> list[Event]:
        """Report that samples were lost just before the next ones."""
        self._gap_count += 1
        self._lost_sample_count += lost_samples or 0
        return self._enqueue(
            lambda: self.band.convert_events(self._pipeline.handle_gap(lost_samples))
        )

    def retune(self, receiver: Receiver) -> list[Event]:
        """Report that the receiver was tuned. A new frequency or rate starts a training."""
        self.receiver = receiver
        return self._enqueue(lambda: self._apply_retune(receiver))

    def retrain(self) -> list[Event]:
        """Declare the next samples clean, and train a new model of their band on them."""
        return self._enqueue(lambda: self._replace_model(self.band, None))

    def load_profile(self, profile: Profile) -> list[Event]:
        """Continue with another profile, in each band that it has."""
        self._check_profile(profile)
        return self._enqueue(lambda: self._apply_profile(profile))

    def make_profile(self, bands: Sequence[Band] | None = None) -> Profile:
        """Return a snapshot of the reference models of `bands`, or of all that are trained."""
        trained_bands = [band for band in bands or self.bands if band.pipeline.is_trained]
        if not trained_bands:
            raise InputError("there is no profile yet: the monitor is still training")
        profiles = (band.pipeline.model.make_profile() for band in trained_bands)
        return self.add_source_table(merge_profiles(profiles))

    def add_source_table(self, profile: Profile) -> Profile:
        """Return `profile` with the current table of source ids, and its reference unchanged."""
        return profile.add_arrays(SOURCES_PREFIX, self._source_identifier.get_state())

    def get_status(self) -> Status:
        """Return a heartbeat event, with the highest score since the last one."""
        scores = [band.pipeline.pop_recent_peak() for band in self.bands]
        score = max((each for each in scores if each is not None), default=None)
        return Status(
            sample=self.sample_count,
            state=self.state,
            floor_dbfs=self._pipeline.get_floor_dbfs(),
            score=None if score is None else round(score, 2),
            gaps=self._gap_count,
            dropped_samples=self._lost_sample_count,
            bands=tuple(band.get_status() for band in self.bands) if len(self.bands) > 1 else None,
            open_events=tuple(map(OpenEventStatus.from_event, self.get_open_estimates())) or None,
            frequency_hz=self.receiver.frequency_hz,
        )

    def get_site_snapshot(self) -> SiteSnapshot:
        """Return the channels in use, and the spectrum since the last call. The first has none."""
        return self._pipeline.pop_site_snapshot()

    def get_open_estimates(self) -> list[Start | Update]:
        """Return the last `Update` of each open event, or its `Start` if it has had none."""
        return self._acceptance_filter.get_open_events()

    def set_accepted_sources(self, source_ids: Iterable[str]) -> None:
        """Stop reporting the events of these sources, unless they are jamming."""
        self._acceptance_filter.accepted_ids = frozenset(source_ids)

    def get_model_view(self) -> ModelView:
        """Return the current emitter model and channel gains, for reading only."""
        return self._pipeline.get_model_view()

    def get_statistics(self) -> RunStatistics:
        """Return the counts of the run so far, from which the verdict is computed."""
        statistics = self._band_set.get_statistics()
        reported_count = statistics.unfamiliar_event_count - self._acceptance_filter.withheld_count
        statistics = replace(statistics, unfamiliar_event_count=reported_count)
        if (truncation := self._get_reached_truncation()) is None:
            return statistics
        if truncation.lost_samples is None:
            return replace(statistics, has_source_failed=True)
        expected_count = statistics.expected_sample_count + truncation.lost_samples
        return replace(statistics, expected_sample_count=expected_count)

    def finish(self) -> list[Event]:
        """Return the last events, and the summary."""
        events = self._drain_backlog(should_block=True)
        for band in self.bands:
            events += self._label_events(self._band_set.close_events(band))
        if len(self.bands) == 1 and not self._pipeline.start_sample:
            self._pipeline.check_input_length()
        if (truncation := self._get_reached_truncation()) is not None:
            count = truncation.lost_samples or "an unknown number of"
            detail = f"the recording is truncated: {count} samples are missing"
            events.append(Health("gap", truncation.sample, detail))
        events.append(make_summary(self.get_statistics()))
        return add_frequency(events, self.receiver.frequency_hz)

    @property
    def _pipeline(self) -> DetectionPipeline:
        return self._band_set.current.pipeline

    def _label_events(self, events: list[Event]) -> list[Event]:
        """Add the source ids, which all bands share, and withhold accepted sources."""
        if not events:
            return events
        identifier, rate_hz = self._source_identifier, self.band.receiver.rate_hz
        return self._acceptance_filter.filter_events(
            identifier.identify_source(event, rate_hz) if isinstance(event, Update | End) else event
            for event in events
        )

    def _apply_retune(self, receiver: Receiver) -> list[Event]:
        band_set, previous = self._band_set, self.band
        band, sample_index = band_set.find_band(receiver), previous.stop_sample
        if band is previous:
            band.receiver = receiver
            return band.convert_events(band.pipeline.handle_retune(receiver.gain_db))
        events: list[Event] = []
        if band is None:
            band = band_set.make_band(receiver)
            self._start_segment(band, sample_index, self._find_saved_band(receiver), False)
            events += band_set.add_band(band)
        timeout_samples = round(self.event_timeout_seconds * receiver.rate_hz)
        events += band_set.switch_band(band, receiver, timeout_samples)
        if band.last_observed_sample is None:
            detail = _describe_first_visit(band, previous)
            events.append(
                Health("retune", sample_index, detail, frequency_hz=receiver.frequency_hz)
            )
        return events

    def _check_profile(self, profile: Profile) -> None:
        """Raise ProfileError unless `profile` has the current band, or suits the scan."""
        if not self._is_scanning:
            profile.check_compatibility(self.receiver, self._settings.detector)
        elif profile.receiver.frequency_hz is None:
            raise ProfileError("a scan needs a profile with a frequency: learn it with --frequency")
        else:
            any_tuning = replace(self.receiver, frequency_hz=None)
            profile.check_compatibility(any_tuning, self._settings.detector)

    def _adopt_profile(self, profile: Profile) -> None:
        self._profile = profile
        for band in profile.bands:
            self._source_identifier.merge_state(band.get_arrays(SOURCES_PREFIX))

    def _apply_profile(self, profile: Profile) -> list[Event]:
        self._adopt_profile(profile)
        events: list[Event] = []
        for band in self.bands:
            find_band = profile.find_band if band is self.band else self._find_saved_band
            if (saved_band := find_band(band.receiver)) is not None:
                events += self._replace_model(band, saved_band)
        return events

    def _find_saved_band(self, receiver: Receiver) -> Profile | None:
        """Return the profile's band for a retune. One without a frequency is the first band."""
        band = self._profile and self._profile.find_band(receiver)
        if band is None or band.receiver.frequency_hz is None:
            return None
        return band if band.detector == self._settings.detector else None

    def _get_reached_truncation(self) -> Gap | None:
        # A stream of frames lacks the last, partial frame.
        if self.truncation and self.sample_count + self.frame_length > self.truncation.sample:
            return self.truncation
        return None

    def _replace_model(self, band: Band, profile: Profile | None) -> list[Event]:
        """Continue `band` with `profile`, or else train it on samples that are declared clean."""
        events = self._band_set.close_events(band)
        calibration = band.pipeline.get_valid_calibration()
        self._start_segment(band, self.band.stop_sample, profile, True, calibration)
        return events

    def _start_segment(
        self,
        band: Band,
        start_sample: int,
        profile: Profile | None,
        is_trusted: bool,
        calibration: Calibration | None = None,
    ) -> None:
        """Give `band` a new pipeline. `is_trusted` and `calibration` apply to a new model."""
        train_count = None
        if profile is None:
            train_count = self._count_training_samples(band.receiver, start_sample)
            model = ReferenceModel(band.receiver, self._settings)
            model.shorten_frames(train_count)
            model.is_trusted, model.calibration = is_trusted, calibration
            if is_trusted and not start_sample:
                check_training_length(model, train_count)
        else:
            model = ReferenceModel.load_profile(profile, band.receiver, self._settings)
        band.start_segment(model, self._settings, train_count, start_sample)

    def _count_training_samples(self, receiver: Receiver, start_sample: int) -> int:
        count = self._settings.count_training_samples(receiver.rate_hz)
        is_explicit = self._settings.train_seconds is not None and not start_sample
        if self._total_samples is None or is_explicit or self._is_scanning:
            return count
        remaining_count = self._total_samples - start_sample
        return int(SELF_TRAIN_FRACTION * remaining_count) if remaining_count < 2 * count else count

    def _process_samples(self, samples: Samples) -> list[Event]:
        events: list[Event] = []
        remainder: Samples | None = samples
        while remainder is not None:
            new_events, remainder = self._feed_until_timeout(remainder)
            events += new_events + self._band_set.close_expired_events()
            if remainder is None or self._pipeline.state is not PipelineState.FITTING:
                continue
            if self._is_live:
                self._start_background_fit(np.array(remainder, np.complex64))
                break
            self._pipeline.fit()
        return events

    def _feed_until_timeout(self, samples: Samples) -> tuple[list[Event], Samples | None]:
        """Feed the pipeline up to a fit or an event timeout. Return the events and the rest."""
        band, timeout_sample = self.band, self._band_set.next_timeout_sample
        start_sample = band.stop_sample
        max_count = None if timeout_sample is None else timeout_sample - start_sample
        if max_count is None or max_count >= count_samples(samples, band.receiver.antennas):
            events, remainder = band.pipeline.feed(samples)
        else:
            events, _ = band.pipeline.feed(slice_samples(samples, slice(max_count)))
            remainder = slice_samples(samples, slice(band.stop_sample - start_sample, None))
        return events and band.convert_events(events), remainder

    def _start_background_fit(self, remainder: np.ndarray) -> None:
        executor = ThreadPoolExecutor(1, "jamdetect-fit")
        self._fit_future = executor.submit(self._pipeline.fit)
        executor.shutdown(wait=False)
        self._backlog.appendleft((lambda: self._process_samples(remainder), 0))

    def _enqueue(self, action: Callable[[], list[Event]], size_bytes: int = 0) -> list[Event]:
        """Run `action` after the backlog, and return the events that are ready now."""
        self._backlog.append((action, size_bytes))
        self._backlog_bytes += size_bytes
        return self._drain_backlog(should_block=False)

    def _drain_backlog(self, should_block: bool) -> list[Event]:
        events: list[Event] = []
        action_count = 0
        while self._backlog:
            must_progress = should_block or self._backlog_bytes > MAX_BACKLOG_BYTES
            is_fitting = self._fit_future is not None and not self._fit_future.done()
            if not must_progress and (is_fitting or action_count >= MAX_CHUNKS_PER_CALL):
                break
            if self._fit_future is not None:
                future, self._fit_future = self._fit_future, None
                future.result()
            action, size_bytes = self._backlog.popleft()
            self._backlog_bytes -= size_bytes
            events += self._label_events(action())
            action_count += 1
        return events


def _describe_first_visit(band: Band, previous: Band) -> str:
    """Return the detail of the `retune` event."""
    if not (band.pipeline.is_trained or band.is_scanned):
        difference = describe_tuning_mismatch(previous.receiver, band.receiver)
        return f"it was trained {difference}; training again"
    action = "using its saved reference" if band.pipeline.is_trained else "training"
    return f"first visit to {format_hz(band.receiver.frequency_hz or 0)}; {action}"
