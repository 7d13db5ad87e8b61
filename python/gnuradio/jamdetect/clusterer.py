"""The second half of the direction detector, as a block of its own."""

from collections.abc import Iterable
from dataclasses import replace
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import WORK_CALLED_PRODUCE, Block
from gnuradio.jamdetect._runtime.detector_outputs import ScoreStream
from gnuradio.jamdetect._runtime.messages import from_pmt
from gnuradio.jamdetect._runtime.stream_tags import RadioTagTracker, group_tags_by_sample
from gnuradio.jamdetect._runtime.top_block_hooks import filter_final_events
from gnuradio.jamdetect.direction_tracker import HEALTH_TAG, TRAINING_TAG
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.errors import InputError
from jamdetect.events import End, Event, Health, Start, State, add_frequency, serialize_event
from jamdetect.pipeline.split_direction import Annotation, ClustererStage, TrainingMetadata
from jamdetect.profile import describe_tuning_mismatch, load_profile
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap
from jamdetect.settings import Settings


class clusterer(Block):
    """Classify the features from a `direction_tracker` as clean or jammed, and send `events`.

    The tracker's tags carry the training period, the frame length, the method and any faults.
    It keeps its threshold across `unlock` and `start`, unless the tracker trains again.
    `jamdetect.settings.Settings` describes the options. `score_output` adds a float output with
    one score for each feature.
    """

    def __init__(
        self,
        antennas: int = 4,
        sample_rate: float = 1e6,
        *,
        false_alarms_per_hour: float = Settings.false_alarms_per_hour,
        min_duration_seconds: float = Settings.min_duration_seconds,
        score_output: bool = False,
    ) -> None:
        self._receiver = Receiver(antennas, sample_rate)
        self._settings = Settings(
            "direction",
            false_alarms_per_hour=false_alarms_per_hour,
            min_duration_seconds=min_duration_seconds,
        )
        self._stage: ClustererStage | None = None
        self._radio_tags = RadioTagTracker(self._receiver)
        # The features given to the stage. GNU Radio resets its own count at each `unlock`.
        self._feature_count = 0
        self._open_event_ids: set[int] = set()
        in_sig, out_sig = [(np.complex64, (antennas,))], [np.float32] * score_output
        super().__init__("clusterer", in_sig, out_sig, out_ports=["events"])
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self._scores = ScoreStream(self, 0) if score_output else None

    def set_false_alarms_per_hour(self, rate: float) -> None:
        self._settings = replace(self._settings, false_alarms_per_hour=rate)

    def set_min_duration_seconds(self, seconds: float) -> None:
        self._settings = replace(self._settings, min_duration_seconds=seconds)

    def begin_run(self) -> None:
        self._is_run_starting = True
        self._scores = self._scores and ScoreStream(self, 0)

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        feature_count = super().general_work(inputs, outputs)
        if self._scores is None:
            return feature_count
        self._scores.write(outputs[0], self._get_state(), self._radio_tags.receiver.frequency_hz)
        return WORK_CALLED_PRODUCE

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        features = inputs[0]
        tags = self.gateway.get_tags_in_window(0, 0, len(features))
        if self._is_run_starting and any(
            t.offset == 0 and str(t.key) == TRAINING_TAG for t in tags
        ):
            self._stage, self._feature_count = None, 0
            self._radio_tags = RadioTagTracker(self._receiver)
        self._is_run_starting = False
        first_index, shift = self._feature_count, self._feature_count - self.nitems_read(0)
        self._feature_count += len(features)
        annotations = [(index + shift, value) for index, value in _read_annotations(tags)]
        self._stage = stage = self._stage or self._make_stage(annotations)
        stage.set_settings(self._settings)

        def process_range(start: int, stop: int) -> None:
            in_range = [each for each in annotations if start <= each[0] < stop]
            part = features[start - first_index : stop - first_index]
            self._publish_events(stage.process_features(part, in_range))

        next_index, frame_length = first_index, stage.metadata.frame_length
        for tag_sample, values in group_tags_by_sample(tags, frame_length):
            sample = tag_sample + shift * frame_length
            process_range(next_index, sample // frame_length)
            self._handle_radio_tags(stage, sample, values)
            next_index = sample // frame_length
        process_range(next_index, first_index + len(features))
        return len(features)

    def finish_run(self) -> None:
        if self._stage is not None and not self._is_run_starting:
            self._publish_events(filter_final_events(self.run, self._stage.finish()))

    def _get_state(self) -> State:
        if self._stage is None or self._stage.is_training:
            return "training"
        if self._open_event_ids:
            return "jammed"
        return "clean" if self._stage.metadata.vouched else "unchanged"

    def _add_scores(self, batch: ScoreBatch) -> None:
        if self._scores is not None:
            self._scores.add_scores(batch)

    def _make_stage(self, annotations: Iterable[Annotation]) -> ClustererStage:
        for _, value in annotations:
            if isinstance(value, TrainingMetadata):
                return ClustererStage(self._receiver, self._settings, value, self._add_scores)
        raise InputError(
            f"the first feature has no `{TRAINING_TAG}` tag: connect a direction_tracker"
        )

    def _handle_radio_tags(
        self, stage: ClustererStage, sample: int, values: dict[str, Any]
    ) -> None:
        """Report gaps and retunes. Without the samples, no recovery from them is possible."""
        trained_receiver = self._radio_tags.receiver
        for change in self._radio_tags.process_tags(sample, values):
            if isinstance(change, Gap):
                stage.handle_gap(change.lost_samples)
                self._publish_events([Health("gap", sample, "samples were lost")])
            elif difference := describe_tuning_mismatch(trained_receiver, change):
                raise InputError(f"the tracker was trained {difference}: start it again")
            else:
                detail = "if the phases changed, alarms may be false"
                self._publish_events([Health("retune", sample, detail)])
        if sample == 0 and stage.metadata.profile:
            load_profile(stage.metadata.profile).check_compatibility(
                self._radio_tags.receiver, "direction"
            )

    def _publish_events(self, events: Iterable[Event]) -> None:
        for event in add_frequency(events, self._radio_tags.receiver.frequency_hz):
            if isinstance(event, Start):
                self._open_event_ids.add(event.id)
            elif isinstance(event, End):
                self._open_event_ids.discard(event.id)
            self.publish_event(serialize_event(event))


def _read_annotations(tags: Iterable[gr.tag_t]) -> list[Annotation]:
    """Return the values of the tracker's tags, in order."""
    annotations: list[Annotation] = []
    for tag in tags:
        if (key := str(tag.key)) == TRAINING_TAG:
            annotations.append((tag.offset, TrainingMetadata(**from_pmt(tag.value))))
        elif key == HEALTH_TAG:
            annotations.append((tag.offset, msgspec.convert(from_pmt(tag.value), Health)))
    return sorted(annotations, key=itemgetter(0))
