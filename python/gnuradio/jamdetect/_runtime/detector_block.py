"""The base of every detector block: its parameters, commands and optional outputs."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import BATCH_INTERVAL_SECONDS, WORK_CALLED_PRODUCE
from gnuradio.jamdetect._runtime.detector_outputs import PassThrough, ScoreStream
from gnuradio.jamdetect._runtime.messages import from_pmt
from gnuradio.jamdetect._runtime.monitor_block import MonitorBlock
from gnuradio.jamdetect._runtime.stream_tags import (
    MAX_RATE_ERROR_FRACTION,
    RATE_TAG,
    TOTAL_SAMPLES_TAG,
    TRUNCATION_TAG,
    RadioTagTracker,
)
from gnuradio.jamdetect.frame_collector import resolve_frame_length
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.errors import InputError
from jamdetect.events import Event, Status
from jamdetect.files import lock_for_update
from jamdetect.geometry import Geometry
from jamdetect.monitor import Monitor
from jamdetect.profile import (
    Profile,
    check_replaceable,
    load_profile,
    save_profile,
)
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap
from jamdetect.settings import Settings, make_settings

MAX_HOLD_SECONDS = 1.0
# Highest ratio of signal time to wall time for a radio. A faster source can wait for a fit.
MAX_REAL_TIME_RATIO = 1.1


class DetectorBlock(MonitorBlock[Monitor]):
    """A monitor that is built from a block's parameters, anew for each run.

    A later run continues with the reference model of the previous one, since a jammer may have
    started meanwhile. Only a recording that is replayed after its end trains again.

    Args:
        detector: A name in `jamdetect.detectors.DETECTORS`, or `module:Class`; None for the
            profile's, or else the default.
        train_seconds: How long the input is known to be clean at its start. With None or 0 and no
            profile it trains on itself, and the verdict is at best `unchanged`.
        profile: A file from `jamdetect learn` or from the `save` command, in place of training.
        frequency: The centre frequency in Hz. By default it comes from the `rx_freq` tag.
        pass_through: Give each input as an output too, with a tag where an event starts or ends.
        hold_seconds: The delay of those outputs, so that an event's tag is on the right sample.
        score_output: Add a last, float output with one score for each frame.
        status_seconds: The interval between `status` events, in signal time; 0 for none.
        on_event: Receives each event, and `on_trace` each batch of scores, in the block's thread.

    `jamdetect.settings.Settings` describes the rest.
    """

    def __init__(
        self,
        name: str,
        detector: str | None,
        antennas: int,
        sample_rate: float,
        train_seconds: float | None = None,
        *,
        profile: str | Path | None = None,
        frequency: float | None = None,
        detector_options: Mapping[str, object] | None = None,
        false_alarms_per_hour: float = Settings.false_alarms_per_hour,
        min_duration_seconds: float = Settings.min_duration_seconds,
        strict: bool = Settings.strict,
        hog_share: float = Settings.hog_share,
        protect: Sequence[tuple[float, float]] = (),
        array: str | Geometry | None = None,
        calibrated: bool = False,
        pass_through: bool = False,
        hold_seconds: float = 0.1,
        score_output: bool = False,
        status_seconds: float = 0.0,
        on_event: Callable[[Event], None] | None = None,
        on_trace: Callable[[ScoreBatch], None] | None = None,
        frame_length: int | None = None,
    ) -> None:
        if not 0 <= hold_seconds <= MAX_HOLD_SECONDS:
            raise InputError(
                f"hold_seconds must be in [0, {MAX_HOLD_SECONDS:g}], got {hold_seconds:g}"
            )
        self._receiver = Receiver(antennas, sample_rate, frequency or None)
        self._profile = load_profile(Path(profile)) if profile else None
        self._settings = make_settings(
            self._profile.detector if self._profile else None,
            **({"detector": detector} if detector else {}),
            detector_options=detector_options or {},
            train_seconds=train_seconds or None,
            false_alarms_per_hour=false_alarms_per_hour,
            min_duration_seconds=min_duration_seconds,
            strict=strict,
            hog_share=hog_share,
            protect=tuple(protect),
            array=array or None,
            calibrated=calibrated,
        )
        self._pass_through, self._score_output = pass_through, score_output
        self._on_trace = on_trace
        self._status_interval_samples = (
            status_seconds * sample_rate if status_seconds > 0 else math.inf
        )
        item_samples = frame_length or 1
        self._held_items = round(hold_seconds * sample_rate / item_samples) if pass_through else 0
        passed_types = self.get_input_types(antennas, frame_length) if pass_through else []
        out_sig = passed_types + [np.float32] * score_output
        self._previous_profile: Profile | None = None
        super().__init__(name, self._make_monitor(self._receiver), frame_length, on_event, out_sig)
        self._pass_through_port_count = len(passed_types)
        self.configure_batching(sample_rate, item_samples, self._held_items)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.add_message_handler("command", self._handle_command)
        self._pass_through_stream: PassThrough | None = None
        self._has_run = self._has_run_to_end = False
        self._held_streams: list[np.ndarray] = []
        # No sample has followed the last `retrain`, so it applies to a new monitor too.
        self._is_retrain_pending = False

    def set_strict(self, strict: bool) -> None:
        self._update_settings(strict=strict)

    def set_hog_share(self, hog_share: float) -> None:
        self._update_settings(hog_share=hog_share)

    def set_protect(self, protect: Sequence[tuple[float, float]]) -> None:
        self._update_settings(protect=tuple(protect))

    def set_min_duration_seconds(self, seconds: float) -> None:
        self._update_settings(min_duration_seconds=seconds)

    def set_false_alarms_per_hour(self, rate: float) -> None:
        self._update_settings(false_alarms_per_hour=rate)

    def retrain(self) -> None:
        """Discard the reference model, and train a new one on the next samples."""
        with self.monitor_lock:
            self.publish_events(self.monitor.retrain())
            self._is_retrain_pending = True

    def load_profile(self, path: str | Path) -> None:
        """Use the reference model in a profile, in this run and later ones."""
        profile = load_profile(Path(path))
        with self.monitor_lock:
            self.publish_events(self.monitor.load_profile(profile))
            self._profile, self._is_retrain_pending = profile, False
            self._previous_profile = None

    def save_profile(self, path: str | Path) -> None:
        """Save the current reference model. It replaces only a file that is a profile."""
        with self.monitor_lock:
            profile = self.monitor.make_profile()
        check_replaceable(Path(path))
        with lock_for_update(Path(path)):
            save_profile(profile, path)

    def begin_run(self) -> None:
        super().begin_run()
        if self._has_run:
            self._previous_profile = None
            with suppress(InputError):  # The previous run ended during training.
                self._previous_profile = self.monitor.make_profile()
            self._replace_monitor(self._receiver)
        self._has_run = True
        self._tag_tracker = RadioTagTracker(self._receiver)
        self._held_streams, self._start_time = [], time.monotonic()
        self._next_status_sample = self._status_interval_samples
        self._scores = ScoreStream(self, self._pass_through_port_count)
        if self._pass_through_port_count:
            self._pass_through_stream = PassThrough(
                self, self._frame_length or 1, self._held_items, self._pass_through_port_count
            )

    def pause_run(self) -> None:
        with self.monitor_lock:
            if self._pass_through_stream is not None and self._processed_item_count:
                self._pass_through_stream.save_items(self._pop_held_streams())

    def resume_run(self) -> None:
        super().resume_run()
        if self._pass_through_stream is not None and self._fed_item_count:
            self._pass_through_stream.add_gap()

    def finish_run(self) -> None:
        super().finish_run()
        self._has_run_to_end = self.has_input_ended

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        stream = self._pass_through_stream
        return [0 if stream is not None and stream.saved_count else 1] * ninputs

    def handle_tags(self, sample: int, values: dict[str, Any]) -> None:
        super().handle_tags(sample, values)
        if sample > 0:
            return
        rate_hz = self._receiver.rate_hz
        if abs(values.get(RATE_TAG, rate_hz) / rate_hz - 1) > MAX_RATE_ERROR_FRACTION:
            self.print_warning(
                f"the source gives {values[RATE_TAG]:g} S/s, but this block is set to {rate_hz:g}: "
                "correct its sample rate, unless the stream is resampled on the way"
            )
            values.pop(TOTAL_SAMPLES_TAG, None)
        if TOTAL_SAMPLES_TAG in values and self._has_run_to_end:
            self._previous_profile = None
        self._replace_monitor(self._tag_tracker.receiver, values.get(TOTAL_SAMPLES_TAG))
        if TRUNCATION_TAG in values and TOTAL_SAMPLES_TAG in values:
            self.monitor.truncation = Gap(values[TOTAL_SAMPLES_TAG], values[TRUNCATION_TAG])

    def process_items(self, inputs: list[np.ndarray], first: int, stop: int) -> None:
        with self.monitor_lock:
            super().process_items(inputs, first, stop)
            self._is_retrain_pending &= first == stop
            if (
                first < stop
                and self._settings.protect
                and self.monitor.receiver.frequency_hz is None
            ):
                raise InputError(
                    "protect needs the center frequency: set frequency, or send an rx_freq tag"
                )

    def publish_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._pass_through_stream is not None:
                self._pass_through_stream.add_event(event)
            super().publish_events([event])

    def count_new_items(self, available_count: list[int]) -> int:
        return min(available_count) - self._processed_item_count

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        if self._pass_through_stream is not None and self._pass_through_stream.saved_count:
            with self.monitor_lock:
                self._pass_through_stream.send_saved_items(outputs[: self._pass_through_port_count])
            return WORK_CALLED_PRODUCE
        return self._process_buffers(inputs, outputs)

    def _process_buffers(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        available_count = min(map(len, inputs))
        new_count = available_count - self._processed_item_count
        self.process_items(inputs, self._processed_item_count, available_count)
        with self.monitor_lock:
            self._drain_backlog(new_count > 0)
            self.publish_events(self._get_due_status())
            consumed_count = available_count
            if self._pass_through_stream is not None:
                consumed_count = min(
                    self._pass_through_stream.count_ready_items(available_count, new_count),
                    len(outputs[0]),
                )
            if self._score_output:
                self._scores.write(
                    outputs[-1], self.monitor.state, self.monitor.receiver.frequency_hz
                )
            # An item left unconsumed guarantees another call, even if no more input comes.
            consumed_count = min(
                consumed_count,
                available_count - (self._scores.has_queue or self.monitor.has_backlog),
            )
            if self._pass_through_stream is not None:
                self._pass_through_stream.copy_items(inputs, outputs, consumed_count)
                self._held_streams = [stream[consumed_count:available_count] for stream in inputs]
        self._processed_item_count = available_count - consumed_count
        self.gateway.consume_each(consumed_count)
        return WORK_CALLED_PRODUCE if outputs else consumed_count

    def _pop_held_streams(self) -> list[np.ndarray]:
        """Return each port's output for the items that are processed but not consumed."""
        streams, self._held_streams = self._held_streams, []
        return streams

    def _drain_backlog(self, has_new_items: bool) -> None:
        """Process the input queued during a fit, if no new items came or the source can wait."""
        while self.monitor.has_backlog:
            signal_seconds = self.monitor.sample_count / self.monitor.receiver.rate_hz
            if has_new_items and signal_seconds < MAX_REAL_TIME_RATIO * (
                time.monotonic() - self._start_time
            ):
                return
            self.publish_events(
                self.monitor.feed(np.empty((self._receiver.antennas, 0), np.complex64))
            )
            if not has_new_items:
                return
            time.sleep(BATCH_INTERVAL_SECONDS)

    def _get_due_status(self) -> list[Status]:
        if self.monitor.sample_count < self._next_status_sample:
            return []
        self._next_status_sample = self.monitor.sample_count + self._status_interval_samples
        return [self.monitor.get_status()]

    def _replace_monitor(self, receiver: Receiver, total_samples: int | None = None) -> None:
        with self.monitor_lock:
            self.monitor = self._make_monitor(receiver, total_samples)
            if self._is_retrain_pending:
                self.monitor.retrain()

    def _select_profile(self, receiver: Receiver) -> Profile | None:
        previous = self._previous_profile
        if previous is None or previous.find_band(receiver) is None:
            return self._profile
        return previous

    def _select_settings(self, receiver: Receiver) -> Settings:
        """Return the settings, without `protect` until a tag has given the center frequency."""
        if receiver.frequency_hz is None:
            return replace(self._settings, protect=())
        return self._settings

    def _make_monitor(self, receiver: Receiver, total_samples: int | None = None) -> Monitor:
        return Monitor(
            receiver,
            self._select_settings(receiver),
            self._select_profile(receiver),
            # A recording can wait for the fit, and so must samples that may yet get a tag.
            live=total_samples is None and not self._pass_through,
            on_trace=self._dispatch_scores if self._score_output or self._on_trace else None,
            total_samples=total_samples,
        )

    def _dispatch_scores(self, batch: ScoreBatch) -> None:
        if self._score_output:
            self._scores.add_scores(batch)
        if self._on_trace is not None:
            self._on_trace(batch)

    def _update_settings(self, **changes: Any) -> None:
        with self.monitor_lock:
            self._settings = replace(self._settings, **changes)
            self.monitor.settings = self._select_settings(self.monitor.receiver)

    def _handle_command(self, message: Any) -> None:
        """Execute a command. Only a failed `load` ends the run: the reference would be wrong."""
        try:
            commands = {str(message): None} if pmt.is_symbol(message) else from_pmt(message)
            for name, path in commands.items():
                if name != "retrain" and not (name in ("load", "save") and isinstance(path, str)):
                    raise InputError(f"no command {name!r}: send retrain, load or save with a path")
            if "save" in commands:
                self.save_profile(str(commands["save"]))
        except (InputError, OSError) as error:
            self.print_warning(f"ignored a command: {error}")
            return
        if "load" in commands:
            self.load_profile(str(commands["load"]))
        if "retrain" in commands:
            self.retrain()


class FrameDetectorBlock(DetectorBlock):
    """A detector block whose one input is the output of a `frame_collector` with the same shape."""

    def __init__(
        self,
        name: str,
        detector: str,
        antennas: int,
        sample_rate: float,
        train_seconds: float | None = None,
        *,
        frame_length: int | None = None,
        **options: Any,
    ) -> None:
        length = resolve_frame_length(Receiver(antennas, sample_rate), frame_length)
        super().__init__(
            name, detector, antennas, sample_rate, train_seconds, frame_length=length, **options
        )
