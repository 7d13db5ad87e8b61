"""Sensor-side measurement: samples in, one report of noise and jamming power per round out."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
import numpy as np
from numpy.typing import NDArray

from jamdetect.crowd.floor_estimator import BIN_COUNT, FloorEstimator
from jamdetect.crowd.jamming_power import JammingPowerTracker
from jamdetect.crowd.reports.schema import Report, check_period, validate_sensor_name
from jamdetect.errors import InputError
from jamdetect.events import Event
from jamdetect.monitor import Monitor
from jamdetect.profile import Profile, describe_tuning_mismatch
from jamdetect.receiver import Receiver

# Length of one measurement of the floor. Shorter blocks fit between more bursts, and have more
# variance. The length is a multiple of BIN_COUNT.
BLOCK_SECONDS, MAX_BLOCK_SAMPLES = 0.0005, 4 * BIN_COUNT
# Blocks per round. Those of a longer round are spread evenly over it.
MIN_BLOCK_COUNT, MAX_BLOCK_COUNT = 10, 2048
# Round numbers follow the sample count until it differs from the clock by more than the limit.
MAX_CLOCK_ERROR_ROUNDS = 1.0
# Interval between the profiles that `on_profile` gets while the band is clear.
SAVE_INTERVAL_SECONDS = 60.0


class InterferenceMeter:
    """Measures the power of noise and jamming in dBFS. Reports do not depend on the chunking.

    The floor holds any wideband signal that never pauses. A `Monitor` decides whether any other
    signal is jamming, and its power while it transmits is then added.

    Args:
        clock: Returns Unix time, which reports then carry. With None, rounds count from 0.
        profile: The monitor's reference, in place of training on the first second.
        on_profile: Gets that reference to save: after training, and then periodically.
    """

    def __init__(
        self,
        name: str,
        receiver: Receiver,
        period_seconds: float = 1.0,
        clock: Callable[[], float] | None = time.time,
        profile: Profile | None = None,
        on_profile: Callable[[Profile], None] | None = None,
    ) -> None:
        check_period(period_seconds)
        self._name = validate_sensor_name(name)
        self._period_seconds = period_seconds
        self._clock = clock
        self._round: int | None = None
        self._position_fields: dict[str, float] = {}
        self._monitor = Monitor(receiver, profile=profile, live=clock is not None)
        self._first_receiver, self._on_profile = receiver, on_profile
        self._saved_sample = None if profile is None else 0
        self._reset_round(receiver)
        if (floor_dbfs := self._monitor.get_status().floor_dbfs) is not None:
            self._jamming.add_reference(floor_dbfs)

    def set_position(self, position: Sequence[float] | None, in_degrees: bool = False) -> None:
        """Set the reported position: meters east and north, or latitude and longitude."""
        names = ("lat", "lon") if in_degrees else ("x_m", "y_m")
        try:
            fields = {} if position is None else dict(zip(names, map(float, position), strict=True))
            msgspec.convert({"power_db": 0, **fields}, Report)
        except (msgspec.ValidationError, TypeError, ValueError) as error:
            raise InputError(f"position {position} is invalid: {error}") from error
        self._position_fields = fields

    def retune(self, receiver: Receiver) -> None:
        """Restart the round if `receiver` has changed, so that no report mixes two tunings."""
        if receiver != self.receiver:
            self._reset_round(receiver)
            self._add_events(self._monitor.retune(receiver))

    def report_gap(self, lost_count: int | None) -> None:
        """Report that samples were lost just before the next ones."""
        self._add_events(self._monitor.report_gap(lost_count))

    def _reset_round(self, receiver: Receiver) -> None:
        round_length = round(self._period_seconds * receiver.rate_hz)
        segment_count = max(int(BLOCK_SECONDS * receiver.rate_hz / BIN_COUNT), 1)
        block_length = min(segment_count * BIN_COUNT, MAX_BLOCK_SAMPLES)
        if round_length < MIN_BLOCK_COUNT * block_length:
            min_seconds = MIN_BLOCK_COUNT * block_length / receiver.rate_hz
            raise InputError(
                f"period_seconds (--period) must be {min_seconds:g} s or more at this sample "
                f"rate, got {self._period_seconds:g}"
            )
        self.receiver = receiver
        block_count = min(round_length // block_length, MAX_BLOCK_COUNT)
        block_starts = np.arange(block_count) * (round_length // block_count)
        self._blocks = np.zeros((block_count, block_length), np.complex64)
        # The index within the round of each sample of `_blocks`, ascending.
        self._block_indices = (block_starts[:, None] + np.arange(block_length)).ravel()
        self._round_length, self._sample_index = round_length, 0
        self._floor_estimator = FloorEstimator()
        self._jamming = JammingPowerTracker(receiver.rate_hz, self._period_seconds)

    def feed(self, samples: NDArray[np.complex64]) -> list[Report]:
        """Process `samples` (time,). A round of zeros or non-finite samples gives no report."""
        reports = []
        while len(samples):
            start_index = self._sample_index
            chunk, samples = np.split(samples, [self._round_length - start_index])
            self._sample_index += len(chunk)
            selection = slice(*self._block_indices.searchsorted([start_index, self._sample_index]))
            self._blocks.ravel()[selection] = chunk[self._block_indices[selection] - start_index]
            self._add_events(self._monitor.feed(chunk[None]))
            if self._sample_index == self._round_length and (report := self._close_round()):
                reports.append(report)
        return reports

    def _add_events(self, events: list[Event]) -> None:
        round_start_sample = self._monitor.sample_count - self._sample_index
        self._jamming.add_events(events, round_start_sample)

    def _close_round(self) -> Report | None:
        self._sample_index = 0
        time_fields = self._advance_round()
        floor = self._floor_estimator.estimate_floor(self._blocks)
        power = self._jamming.close_round(floor)
        if power is None:
            return None
        self._save_profile_if_due()
        return Report(
            sensor=self._name,
            power_db=round(10 * math.log10(power), 2),
            frequency_hz=self.receiver.frequency_hz,
            bandwidth_hz=self.receiver.rate_hz,
            gain_db=self.receiver.gain_db,
            **time_fields,  # type: ignore[arg-type]
            **self._position_fields,  # type: ignore[arg-type]
        )

    def _save_profile_if_due(self) -> None:
        monitor = self._monitor
        if self._on_profile is None or monitor.state == "training" or monitor.has_backlog:
            return
        # The first profile is the training result. It does not wait for a jam to end.
        is_due = self._saved_sample is None or (
            monitor.state in ("clean", "unchanged")
            and monitor.sample_count - self._saved_sample
            >= SAVE_INTERVAL_SECONDS * self.receiver.rate_hz
        )
        # The next run starts with this run's first tuning, whatever retunes followed.
        if is_due and not describe_tuning_mismatch(self._first_receiver, self.receiver):
            self._saved_sample = monitor.sample_count
            # Invalid input can leave a monitor untrained in any state.
            with suppress(InputError):
                self._on_profile(monitor.make_profile())

    def _advance_round(self) -> dict[str, float]:
        next_round = 0 if self._round is None else self._round + 1
        if self._clock is None:
            self._round = next_round
            return {"round": next_round}
        # Timestamps read directly from the clock would repeat and skip rounds near their
        # boundaries.
        clock_round = self._clock() / self._period_seconds - 0.5
        is_on_time = (
            self._round is not None
            and abs(clock_round - (next_round + 0.5)) <= MAX_CLOCK_ERROR_ROUNDS
        )
        self._round = next_round if is_on_time else math.floor(clock_round)
        return {"time": round((self._round + 0.5) * self._period_seconds, 6)}
