"""One sensor of a crowd."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.stream_tags import RadioTagTracker, group_tags_by_sample
from jamdetect.crowd.meter import InterferenceMeter
from jamdetect.crowd.reports.schema import Report
from jamdetect.crowd.sensor_state import SensorState
from jamdetect.errors import ProfileError
from jamdetect.receiver import Receiver


class sensor_reporter(Block):
    """Send the first input's power of noise and jamming, once per round, on the port `reports`.

    Args:
        frequency_hz: With `sample_rate` and `gain_db`, goes into each report, so that a fuser
            re-estimates the floor when one changes. A radio's tags keep the first two current.
        position: Meters east and north or, with `in_degrees`, latitude and longitude.
        use_clock: Number rounds by the wall clock, as sensors on different machines must.
            Otherwise they count from 0.
        on_report: Is also called with each report, in the block's thread.
        state: A file that keeps the clean reference from one run to the next, so that a pulsed
            jammer is reported even if it is already on at the start.
    """

    def __init__(
        self,
        name: str = "sensor",
        sample_rate: float = 1e6,
        period_seconds: float = 1.0,
        frequency_hz: float | None = None,
        gain_db: float | None = None,
        position: Sequence[float] | None = None,
        in_degrees: bool = False,
        use_clock: bool = False,
        antennas: int = 1,
        on_report: Callable[[Report], None] | None = None,
        state: str | Path = "",
    ) -> None:
        receiver = Receiver(1, sample_rate, frequency_hz, gain_db)
        self._state = SensorState(Path(state), self.print_warning) if state else None
        try:
            self._meter = InterferenceMeter(
                name,
                receiver,
                period_seconds,
                time.time if use_clock else None,
                self._state.load_profile() if self._state else None,
                self._state.submit_profile if self._state else None,
            )
        except ProfileError as error:
            raise ProfileError(f"{state}: {error} (delete it to retrain)") from error
        self._in_degrees = in_degrees
        self.set_position(position)
        super().__init__("sensor_reporter", [np.complex64] * antennas, out_ports=["reports"])
        self.report_count = 0
        self._on_report = on_report
        self._tags = RadioTagTracker(receiver)
        self._lock = threading.Lock()
        # The number of samples so far, and that before GNU Radio last reset its item counters.
        self._sample_count = self._origin_sample = 0
        self.configure_batching(sample_rate)

    def set_position(self, position: Sequence[float] | None) -> None:
        self._meter.set_position(position, self._in_degrees)

    def set_gain_db(self, gain_db: float | None) -> None:
        """Record a change of the radio's gain, which no stream tag reports."""
        with self._lock:
            self._tags.receiver = replace(self._tags.receiver, gain_db=gain_db)
            self._meter.retune(self._tags.receiver)

    def begin_run(self) -> None:
        if self._state is not None:
            self._state.open()
        self.resume_run()

    def resume_run(self) -> None:
        with self._lock:
            self._origin_sample = self._sample_count
            if self._sample_count:
                # GNU Radio does not say how many samples were in the buffers.
                self._meter.report_gap(None)

    def finish_run(self) -> None:
        if self._state is not None:
            self._state.close()

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        samples, first_index, consumed_count = inputs[0], self.gateway.nitems_read(0), 0
        with self._lock:
            for sample_index, tags in group_tags_by_sample(
                self.gateway.get_tags_in_window(0, 0, len(samples))
            ):
                self._measure_samples(samples[consumed_count : sample_index - first_index])
                consumed_count = sample_index - first_index
                for change in self._tags.process_tags(self._origin_sample + sample_index, tags):
                    if not isinstance(change, Receiver):
                        self._meter.report_gap(change.lost_samples)
                self._meter.retune(self._tags.receiver)
            self._measure_samples(samples[consumed_count:])
        self._sample_count += len(samples)
        return len(samples)

    def _measure_samples(self, samples: np.ndarray) -> None:
        for report in self._meter.feed(samples):
            self.report_count += 1
            self.publisher.publish("reports", msgspec.to_builtins(report))
            if self._on_report is not None:
                self._on_report(report)
