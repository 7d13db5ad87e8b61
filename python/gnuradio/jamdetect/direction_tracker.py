"""The first half of the direction detector, as a block of its own."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from gnuradio.jamdetect._runtime.stream_tags import (
    GAP_TAG,
    TOTAL_SAMPLES_TAG,
    RadioTagTracker,
    group_tags_by_sample,
)
from gnuradio.jamdetect.frame_collector import resolve_frame_length
from jamdetect.errors import InputError
from jamdetect.events import Health, serialize_event
from jamdetect.pipeline.split_direction import TrackerStage
from jamdetect.profile import describe_tuning_mismatch
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings

# Tag keys. The values are dictionaries: a `TrainingMetadata` on the first feature of a training
# period, and a `Health` event on the feature at which it was decided.
TRAINING_TAG = "training"
HEALTH_TAG = "jamdetect_health"


class direction_tracker(Block):
    """Turn each frame from a `frame_collector` into its principal direction, for a `clusterer`.

    It outputs nothing while it trains, and then the training frames' held-out features. The
    feature of a frame that cannot be scored is NaN.

    After `unlock` or another `start` it continues its stream after a gap, without training again.

    Args:
        train_seconds: How long the input is known to be clean at its start. With None or 0 and no
            profile it trains on itself, and the verdict is at best `unchanged`.
        profile: A file from `jamdetect learn --detector direction`, in place of training.
        method: `repaired` or `printed`; with `step`, as `DirectionDetector` describes. If None,
            they are the profile's or the defaults.
    """

    _unsent_features: np.ndarray
    _fed_count: int
    _sent_count: int

    def __init__(
        self,
        antennas: int = 4,
        sample_rate: float = 1e6,
        train_seconds: float | None = None,
        *,
        frame_length: int | None = None,
        profile: str | Path | None = None,
        method: str | None = None,
        step: float | None = None,
    ) -> None:
        receiver = Receiver(antennas, sample_rate)
        length = resolve_frame_length(receiver, frame_length)
        options = {k: v for k, v in {"method": method, "step": step}.items() if v is not None}
        settings = Settings("direction", options, train_seconds or None)
        self._make_stage = partial(TrackerStage, receiver, settings, length, str(profile or ""))
        self._receiver, self._frame_shape = receiver, (antennas, length)
        self._start_stream(receiver)
        self._has_run_to_end = False
        frame, feature = (np.complex64, (antennas * length,)), (np.complex64, (antennas,))
        super().__init__("direction_tracker", [frame], [feature])
        self.configure_batching(sample_rate, length)
        self.set_tag_propagation_policy(gr.TPP_DONT)

    def begin_run(self) -> None:
        self._is_run_starting = True
        self.resume_run()

    def resume_run(self) -> None:
        self._has_held_frame = False
        if self._fed_count:
            self._tags.append((self._fed_count, pmt.intern(GAP_TAG), pmt.PMT_NIL, pmt.PMT_F))

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        if self._is_run_starting:
            self._is_run_starting = False
            self._restart_if_input_is_new()
        capacity, input_count = len(outputs[0]), 0
        if not len(self._unsent_features):
            input_count = min(len(inputs[0]), capacity)
            self._process_frames(inputs[0][:input_count])
        features, self._unsent_features = np.split(self._unsent_features, [capacity])
        self._send_tags(self._sent_count + len(features))
        outputs[0][: len(features)] = features
        self._sent_count += len(features)
        # While features are queued, one frame stays unconsumed. That guarantees another call, even
        # if the input has ended.
        processed_count = input_count + self._has_held_frame
        self._has_held_frame = processed_count > 0 and len(self._unsent_features) > 0
        self.gateway.consume_each(processed_count - self._has_held_frame)
        return len(features)

    def finish_run(self) -> None:
        self._has_run_to_end = self.has_input_ended
        if self.has_input_ended and (missing_count := self._stage.missing_frame_count):
            raise InputError(
                f"the input is too short: it ended {missing_count} frames before training did"
            )

    def _start_stream(self, receiver: Receiver) -> None:
        self._stage, self._trained_receiver = self._make_stage(), receiver
        self._unsent_features = np.empty(0)
        # These counts and the indices of the queued tags continue where GNU Radio's are reset.
        self._fed_count = self._sent_count = 0
        self._tags: list[tuple[int, Any, Any, Any]] = []

    def _restart_if_input_is_new(self) -> None:
        """Train anew, unless the last run finished its training and this one continues it."""
        tags = self.gateway.get_tags_in_window(0, 0, 1)
        values = dict(group_tags_by_sample(tags, self._frame_shape[1])).get(0, {})
        radio_tags = RadioTagTracker(self._receiver)
        radio_tags.process_tags(0, values)
        is_replay = self._has_run_to_end and TOTAL_SAMPLES_TAG in values
        is_trained = self._sent_count > 0 and not self._stage.missing_frame_count
        is_retuned = describe_tuning_mismatch(self._trained_receiver, radio_tags.receiver)
        if is_replay or is_retuned or not is_trained:
            self._start_stream(radio_tags.receiver)

    def _process_frames(self, items: np.ndarray) -> None:
        """Queue the features that the next input `items` complete, and those items' tags."""
        shift = self._fed_count - self.nitems_read(0)
        self._tags += [
            (tag.offset + shift, tag.key, tag.value, tag.srcid)
            for tag in self.gateway.get_tags_in_window(0, 0, len(items))
        ]
        self._fed_count += len(items)
        self._unsent_features = self._stage.process_frames(items.reshape(-1, *self._frame_shape))

    def _send_tags(self, stop_index: int) -> None:
        """Send the annotations and the queued tags of the features before `stop_index`."""
        shift = self.nitems_written(0) - self._sent_count
        for index, value in self._stage.pop_annotations(stop_index):
            if isinstance(value, Health):
                key, fields = HEALTH_TAG, serialize_event(value)
            else:
                key, fields = TRAINING_TAG, asdict(value)
            self.add_item_tag(0, index + shift, pmt.intern(key), to_pmt(fields))
        for index, *tag_fields in self._tags:
            if index < stop_index:
                self.add_item_tag(0, index + shift, *tag_fields)
        self._tags = [tag for tag in self._tags if tag[0] >= stop_index]
