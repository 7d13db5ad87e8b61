"""One tuning of a stream: its pipeline, which is suspended while the receiver is elsewhere."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import partial

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.decision.verdict import RunStatistics
from jamdetect.events import (
    BandStatus,
    Description,
    End,
    Event,
    Health,
    Start,
    State,
    add_frequency,
)
from jamdetect.pipeline.detection import DetectionPipeline
from jamdetect.pipeline.visits import VisitIndex
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.training.reference import ReferenceModel


class Band:
    """Presents the visits to one tuning as one stream to a pipeline, and converts its events.

    Call `start_segment` first.

    Args:
        event_ids: The source of event ids, which all bands of a stream share.
        get_ignored_ids: Returns the ids of the open events that do not affect `state`.
        is_scanned: The receiver is known to return to this band regularly.

    Attributes:
        receiver: The settings of the latest visit.
    """

    pipeline: DetectionPipeline

    def __init__(
        self,
        receiver: Receiver,
        event_ids: Iterator[int],
        get_ignored_ids: Callable[[], Container[int]],
        on_trace: Callable[[ScoreBatch], None] | None = None,
        is_scanned: bool = False,
    ) -> None:
        self.receiver, self.is_scanned = receiver, is_scanned
        self._event_ids, self._get_ignored_ids = event_ids, get_ignored_ids
        self._on_trace = on_trace
        # The totals of the segments before the current one.
        self._statistics = RunStatistics()
        # By the pipeline's id: the stream's id, and the pipeline's indexes in the latest report.
        self._open_events: dict[int, tuple[int, list[int]]] = {}
        self._suspended_state: State = "training"
        self._has_segment = False
        self._last_observed_sample: int | None = None

    @property
    def state(self) -> State:
        ignored_ids = self._get_ignored_ids()
        state = self.pipeline.get_public_state(
            [key for key, (event_id, _) in self._open_events.items() if event_id in ignored_ids]
        )
        # An array's channels are aligned at the start of each visit, which is not a training.
        return self._suspended_state if state == "training" and self.pipeline.is_trained else state

    @property
    def has_open_events(self) -> bool:
        return bool(self._open_events)

    @property
    def stop_sample(self) -> int:
        """The stream's index after the samples of the latest visit so far."""
        return self._pipeline_stop_index + self._visits.latest_offset

    @property
    def last_observed_sample(self) -> int | None:
        """The stream's index after the band's latest sample, or None before the first."""
        if self.pipeline.sample_count:
            return self._visits.convert_stop(self._pipeline_stop_index)
        return self._last_observed_sample

    def start_segment(
        self, model: ReferenceModel, settings: Settings, train_count: int | None, start_sample: int
    ) -> None:
        """Continue with another model. The previous pipeline must be finished."""
        visits = VisitIndex(start_sample)
        on_trace = self._on_trace and partial(_forward_scores, visits, self._on_trace)
        pipeline = DetectionPipeline(model, settings, train_count, start_sample, on_trace)
        pipeline.set_gain(self.receiver.gain_db)
        if self._has_segment:
            self._statistics = self.get_statistics()
            self._last_observed_sample = self.last_observed_sample
        self.pipeline, self._visits, self._has_segment = pipeline, visits, True
        self._suspended_state = "training"

    def suspend(self) -> list[Event]:
        """End a visit. Training and open events continue in the next."""
        events = self.convert_events(self.pipeline.flush_frames())
        self._suspended_state = self.state
        return events + self.convert_events(self.pipeline.expect_retune())

    def resume(self, receiver: Receiver, start_sample: int) -> None:
        """Begin a visit at the stream's index `start_sample`."""
        pinned = (index for _, indexes in self._open_events.values() for index in indexes)
        self._visits.add_visit(self._pipeline_stop_index, start_sample, pinned)
        self.receiver = receiver
        self.pipeline.set_gain(receiver.gain_db)

    def close_events(self, decision_sample: int) -> list[Event]:
        """End the open events, at the stream's index `decision_sample`."""
        events = self.convert_events(self.pipeline.finish())
        if decision_sample == self.stop_sample:
            return events
        return [
            replace(each, decision_sample=decision_sample) if isinstance(each, End) else each
            for each in events
        ]

    def convert_events(self, events: Iterable[Event]) -> list[Event]:
        """Return the pipeline's events with the stream's ids and indexes, and the frequency."""
        converted = (
            each for each in map(self._convert_event, events) if not self._is_routine(each)
        )
        return add_frequency(converted, self.receiver.frequency_hz)

    def get_statistics(self) -> RunStatistics:
        return self._statistics + self.pipeline.get_statistics()

    def get_status(self) -> BandStatus:
        return BandStatus(
            frequency_hz=self.receiver.frequency_hz,
            state=self.state,
            floor_dbfs=self.pipeline.get_floor_dbfs(),
            last_observed_sample=self.last_observed_sample,
        )

    @property
    def _pipeline_stop_index(self) -> int:
        return self.pipeline.start_sample + self.pipeline.sample_count

    def _is_routine(self, event: Event) -> bool:
        """Return whether `event` reports the new phases that an array has after every retune."""
        return (
            self.is_scanned
            and isinstance(event, Health)
            and (event.problem, event.channel, event.over) == ("lost_coherence", None, False)
            and event.sample == self._visits.latest_start
        )

    def _convert_event(self, event: Event) -> Event:
        frame_length = self.pipeline.model.frame_length
        convert_start = partial(self._visits.convert_start, frame_length=frame_length)
        convert_stop = self._visits.convert_stop
        if isinstance(event, Health):
            return replace(event, sample=convert_start(event.sample))
        if isinstance(event, Start):
            event_id = next(self._event_ids)
            self._open_events[event.id] = event_id, [event.sample]
            return Start(event_id, convert_start(event.sample), convert_stop(event.alarm_sample))
        assert isinstance(event, Description)
        event_id, _ = self._open_events.pop(event.id)
        if not isinstance(event, End):
            indexes = [event.start_sample, event.sample, event.peak_sample or event.sample]
            self._open_events[event.id] = event_id, indexes
        start_sample = convert_start(event.start_sample)
        return replace(
            event,
            id=event_id,
            start_sample=start_sample,
            sample=max(convert_stop(event.sample, frame_length), start_sample),
            peak_sample=event.peak_sample and convert_start(event.peak_sample),
            decision_sample=event.decision_sample and convert_stop(event.decision_sample),
        )


def _forward_scores(
    visits: VisitIndex, on_trace: Callable[[ScoreBatch], None], batch: ScoreBatch
) -> None:
    on_trace(
        ScoreBatch(batch.first_sample + visits.latest_offset, batch.frame_length, batch.scores)
    )
