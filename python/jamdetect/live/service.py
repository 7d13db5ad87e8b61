"""A long-running monitor: it timestamps, saves, records and outputs the detected events."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from jamdetect.decision.verdict import RunStatistics, make_summary
from jamdetect.errors import InputError, SourceError
from jamdetect.events import Event, Health, State, Summary, add_frequency
from jamdetect.live.clock import EventMetadata, SampleClock
from jamdetect.live.heartbeat import Heartbeat, StatusSnapshot
from jamdetect.live.lag import LagMonitor
from jamdetect.live.outputs import Outputs
from jamdetect.live.recorder import Recorder
from jamdetect.monitor import Monitor
from jamdetect.pipeline.band import Band
from jamdetect.profile import Profile, merge_profiles
from jamdetect.receiver import Receiver
from jamdetect.report import StreamCollector
from jamdetect.transport.utc import format_utc

SAVE_INTERVAL_SECONDS = 60.0
# A run that missed a larger fraction of the stream cannot have the verdict `clean`.
MAX_MISSED_FRACTION = 0.1
SAVABLE_STATES: tuple[State, ...] = ("clean", "unchanged")


@dataclass(frozen=True)
class ServiceOptions:
    """The options of a MonitorService.

    Attributes:
        name: Goes into every event as `station`.
        live: Whether samples arrive in real time. If not, there are no timestamps or `status`.
    """

    name: str | None = None
    live: bool = True
    status_seconds: float = 5.0


class MonitorService:
    """Wraps a Monitor, with the same input interface. Call `close` at the end."""

    def __init__(
        self,
        monitor: Monitor,
        outputs: Outputs,
        options: ServiceOptions,
        clock: SampleClock,
        recorder: Recorder | None = None,
        collector: StreamCollector | None = None,
        draw: Callable[[StatusSnapshot], None] | None = None,
    ) -> None:
        self._monitor, self._outputs, self._options = monitor, outputs, options
        self._clock, self._recorder, self._draw = clock, recorder, draw
        self._collector = collector
        self._identity: EventMetadata = {"station": options.name} if options.name else {}
        if options.live:
            self._identity["run"] = format_utc(time.time())
            if outputs.web is not None:
                outputs.web.run = self._identity["run"]
        self._heartbeat, self._lag_monitor = Heartbeat(options.status_seconds), LagMonitor()
        self._first_receiver = monitor.receiver
        self._received_count = 0
        self._received_seconds = self._lost_seconds = 0.0
        self._saved_at: WeakKeyDictionary[Band, float] = WeakKeyDictionary()
        self._clipped_channels: set[int] = set()
        self._state_revision = 0
        self._saved_profile = outputs.state.profile if outputs.state else None
        self._last_events: list[Event] = []
        if outputs.state is not None:
            for end, metadata in outputs.state.interrupted_events:
                outputs.send_event(end, metadata)
            self._mark_loaded_bands()

    @property
    def receiver(self) -> Receiver:
        return self._monitor.receiver

    @property
    def state(self) -> State:
        return self._monitor.state

    def feed(self, samples: Any) -> list[Event]:
        sample_count, rate_hz = len(samples[0]), self.receiver.rate_hz
        self._received_count += sample_count
        self._received_seconds += sample_count / rate_hz
        self._clock.record_arrival(self._received_count, rate_hz, time.time())
        if self._recorder is not None:
            self._recorder.feed(samples)
        if self._collector is not None:
            self._collector.add_samples(samples)
        web = self._outputs.web
        events = [
            *self._apply_state_update(),
            *(web.apply_actions(self._monitor) if web else ()),
            *self._monitor.feed(samples),
            *self._outputs.output_errors.drain_events(self._received_count),
        ]
        now = time.monotonic()
        if self._options.live:
            stream_seconds = self._received_seconds + self._lost_seconds
            events += self._lag_monitor.update_lag(self._received_count, stream_seconds, now)
        events = self._send_events(events)
        if self._heartbeat.is_due(now):
            self._emit_status(now)
            self._outputs.poll_state()
        if web is not None:
            web.observe_samples(samples[0], events, self._monitor)
        if self._is_save_due(self._monitor.band, SAVE_INTERVAL_SECONDS):
            self._save_bands(0)
        return events

    def report_gap(self, lost_samples: int | None) -> list[Event]:
        self._lost_seconds += (lost_samples or 0) / self.receiver.rate_hz
        events = self._send_events(self._monitor.report_gap(lost_samples))
        self._clock.record_gap()
        if self._recorder is not None:
            self._recorder.record_gap(lost_samples)
        return events

    def report_discarded(self, sample_count: int) -> None:
        """Account for the time of samples that were discarded while a retune settled."""
        self._lost_seconds += sample_count / self.receiver.rate_hz
        self._heartbeat.count_discarded(sample_count)

    def report_clipping(self, channels: Iterable[int]) -> list[Event]:
        """Report the channels that the radio itself finds clipped, from the next sample on."""
        previous, self._clipped_channels = self._clipped_channels, set(channels)
        events = []
        for channel in sorted(previous ^ self._clipped_channels):
            is_over = channel in previous
            detail = (
                "" if is_over else f"the radio reports channel {channel} overdriven: lower the gain"
            )
            events.append(Health("clipping", self._received_count, detail, is_over, channel))
        return self._send_events(events)

    def retune(self, receiver: Receiver) -> list[Event]:
        events = self._send_events(self._monitor.retune(receiver))
        self._clock.record_gap()
        if self._recorder is not None:
            self._recorder.retune(receiver)
        return events

    def finish(self) -> list[Event]:
        """End the input. The last events are sent by `close`, which knows why it ended."""
        self._save_bands(0)
        self._last_events = self._monitor.finish()
        self._save_bands(math.inf)
        self._save_source_table()
        return self._last_events

    def close(self, failure: BaseException | None = None) -> Summary:
        """Send the last events and flush every output. `failure` is what ended the run early."""
        if not self._last_events:
            with suppress(InputError):  # The run was stopped during training.
                self.finish()
        events = [event for event in self._last_events if not isinstance(event, Summary)]
        if isinstance(failure, SourceError):
            events.append(Health("stall", self._received_count, str(failure)))
        try:
            self._send_events(events)
            if self._recorder is not None:
                recorder, self._recorder = self._recorder, None
                recorder.close()
            self._outputs.flush_pending()
            self._send_events(self._outputs.output_errors.drain_events(self._received_count))
            summary = self._make_summary(has_failed=failure is not None)
            # Like `detect`, a replay that fails has no verdict.
            if failure is None or self._options.live:
                self._send_events([summary])
        finally:
            self._outputs.close()
        return summary

    def _send_events(self, events: Iterable[Event]) -> list[Event]:
        events = add_frequency(events, self.receiver.frequency_hz)
        for event in events:
            metadata = self._clock.make_metadata(event, time.time()) if self._options.live else {}
            self._outputs.send_event(event, metadata | self._identity)
            if self._collector is not None:
                self._collector.add_event(event)
        if self._recorder is not None:
            self._recorder.process_events(events)
        return events

    def _emit_status(self, now: float) -> None:
        status = self._clock.add_band_times(self._monitor.get_status())
        if self._outputs.web is not None:
            self._outputs.web.set_status(status)
        snapshot = self._heartbeat.take_snapshot(status, now)
        if snapshot.event is not None and self._options.live:
            metadata = self._clock.make_metadata(snapshot.event, time.time()) | self._identity
            if snapshot.rate_hz is not None:
                metadata["rate_hz"] = round(snapshot.rate_hz)
            self._outputs.send_event(snapshot.event, metadata)
        if self._draw is not None:
            self._outputs.submit_redraw(partial(self._draw, snapshot))

    def _apply_state_update(self) -> list[Event]:
        """Continue with the profile that another process wrote to the state's file, if any."""
        state = self._outputs.state
        if state is None or not state.updates:
            return []
        revision, profile = state.updates.pop()
        with self._outputs.output_errors.catch_errors("--state"):
            events = self._monitor.load_profile(profile)
            self._state_revision, self._saved_profile = revision, profile
            self._mark_loaded_bands()
            detail = "--state: loaded the updated profile"
            return [*events, Health("output", self._monitor.sample_count, detail, over=True)]
        return []

    def _mark_loaded_bands(self) -> None:
        """Count the bands of the saved profile as saved now, and the others as never saved."""
        self._saved_at.clear()
        for band in self._monitor.bands:
            if self._saved_profile is not None and self._saved_profile.find_band(band.receiver):
                self._saved_at[band] = self._received_seconds

    def _is_save_due(self, band: Band, interval_seconds: float) -> bool:
        if self._outputs.state is None or self._monitor.has_backlog:
            return False
        if not band.pipeline.is_trained or band.state == "training":
            return False
        # The first save does not wait for a clean state: it holds the training result, and jamming
        # may never end.
        return band not in self._saved_at or (
            band.state in SAVABLE_STATES
            and self._received_seconds - self._saved_at[band] >= interval_seconds
        )

    def _save_bands(self, interval_seconds: float) -> None:
        """Save the bands that are due. The others keep their last saved reference."""
        bands = [band for band in self._monitor.bands if self._is_save_due(band, interval_seconds)]
        if not bands:
            return
        self._saved_at.update(dict.fromkeys(bands, self._received_seconds))
        profile = merge_profiles(
            filter(None, [self._saved_profile, self._monitor.make_profile(bands)])
        )
        # The next run opens the radio with this run's initial tuning, whatever retunes followed.
        if bands[0].is_scanned or profile.find_band(self._first_receiver):
            self._save_profile(profile)

    def _save_source_table(self) -> None:
        """Save the source ids with the last saved reference, even if the band is jammed."""
        if self._saved_profile is not None:
            self._save_profile(self._monitor.add_source_table(self._saved_profile))

    def _save_profile(self, profile: Profile) -> None:
        self._saved_profile = profile
        self._outputs.save_state(profile, self._state_revision)

    def _make_summary(self, has_failed: bool) -> Summary:
        """Return the run's summary. Missing too many samples counts as a source failure."""
        if self._last_events:
            statistics = self._monitor.get_statistics()
        else:
            statistics = RunStatistics(
                detector=self._monitor.settings.detector,
                references=("nothing: the run ended before training did",),
                sample_count=self._received_count,
            )
        missed_seconds = self._lag_monitor.missed_seconds
        max_missed_seconds = MAX_MISSED_FRACTION * (missed_seconds + self._received_seconds)
        has_source_failed = (
            has_failed or statistics.has_source_failed or missed_seconds > max_missed_seconds
        )
        summary = make_summary(replace(statistics, has_source_failed=has_source_failed))
        return replace(summary, frequency_hz=self.receiver.frequency_hz)
