"""Generation of a jammer's samples and its ground truth."""

import math
from collections.abc import Sequence

import numpy as np

from jamdetect.ground_truth import Episode
from jamdetect.simulate.emitters import Emitter
from jamdetect.simulate.jammer_signals import JammerContext, TrafficSensor, make_jammer_signal
from jamdetect.simulate.jammers import TRUTH_KINDS, Jammer
from jamdetect.simulate.kernels import derive_key, shift_frequency
from jamdetect.simulate.propagation import Aperture, PropagationChannel

# Flat Rician fading: the scattered fraction of the power, and the number of scattered paths.
SCATTERED_POWER_FRACTION, FADING_PATH_COUNT = 0.2, 16
# Interval at which level and fading are evaluated. The gain is interpolated linearly in between.
ENVELOPE_STEP_SAMPLES = 64
# Samples of the gate that are searched at once for an episode's ends, which bounds memory use.
SCAN_SAMPLES = 1 << 15


class JammerGenerator:
    """Generates one jammer in one scene. A look-alike imitates one of `emitters`."""

    def __init__(
        self,
        jammer: Jammer,
        aperture: Aperture,
        key: int,
        traffic: TrafficSensor,
        emitters: Sequence[Emitter],
    ) -> None:
        self._jammer, self._aperture, self._key = jammer, aperture, key
        self._channel = PropagationChannel(jammer.place, aperture, key)
        self.start = aperture.to_sample_count(jammer.start_seconds)
        self.stop = self.start + aperture.to_sample_count(jammer.seconds)
        self._levels_db = jammer.get_levels_db()
        context = JammerContext(aperture.rate_hz, key, self.start, traffic, emitters)
        self._signal = make_jammer_signal(jammer, context)

    def add_signal(self, buffer: np.ndarray, buffer_start: int) -> None:
        """Add the signal to `buffer` (antennas, samples), scaled for a noise power of 1."""
        start, stop = max(self.start, buffer_start), min(self.stop, buffer_start + buffer.shape[1])
        if start >= stop:
            return
        jammer, signal = self._jammer, self._signal
        elapsed_samples, sample_count = start - self.start, stop - start
        waveform = signal.waveform(self._key, elapsed_samples, sample_count)
        normalized_offset = signal.offset_hz / self._aperture.rate_hz
        shift_frequency(waveform, normalized_offset * elapsed_samples, normalized_offset)
        if signal.gate:
            waveform *= signal.gate(elapsed_samples, sample_count)
        if self._levels_db or jammer.fading_hz:
            waveform *= self._compute_envelope(elapsed_samples, sample_count)
        self._channel.add_waveform(
            buffer, buffer_start, waveform, start, 10 ** (jammer.jnr_db / 20), self._key
        )

    def compute_gate(self, start: int, sample_count: int) -> np.ndarray:
        """Return the transmit mask (sample_count,) of a range within [self.start, self.stop)."""
        gate = self._signal.gate
        return gate(start - self.start, sample_count) if gate else np.ones(sample_count, bool)

    def get_episode(self, sample_count: int) -> Episode | None:
        """Return the span of its transmissions in [0, sample_count), or None if there are none."""
        stop = min(self.stop, sample_count)
        scan_starts = range(self.start, stop, SCAN_SAMPLES)

        def find_active_samples(start: int) -> np.ndarray:
            return start + np.flatnonzero(self.compute_gate(start, min(SCAN_SAMPLES, stop - start)))

        forward_scans = map(find_active_samples, scan_starts)
        first_sample = next((int(active[0]) for active in forward_scans if active.size), None)
        if first_sample is None:
            return None
        backward_scans = map(find_active_samples, reversed(scan_starts))
        last_sample = next(int(active[-1]) for active in backward_scans if active.size)
        peak_sample, peak_db = self._find_peak(first_sample, last_sample)
        kind, signal, nyquist_hz = self._jammer.kind, self._signal, self._aperture.rate_hz / 2
        low_hz = high_hz = None
        if signal.band_hz:
            low_hz = max(signal.offset_hz + signal.band_hz[0], -nyquist_hz)
            high_hz = min(signal.offset_hz + signal.band_hz[1], nyquist_hz)
        return Episode(
            first_sample,
            last_sample + 1,
            TRUTH_KINDS.get(kind, kind),
            self._jammer.jnr_db + peak_db,
            low_hz=low_hz,
            high_hz=high_hz,
            bearing_deg=self._channel.get_bearing_deg(first_sample),
            peak_sample=peak_sample,
            variant=kind if kind in TRUTH_KINDS else None,
            period_seconds=signal.period_seconds,
            sweep_rate_hz_per_second=signal.sweep_rate_hz_per_second,
            duty_cycle=signal.duty_cycle,
        )

    def _interpolate_level_db(self, seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds, *np.transpose(self._levels_db or [(0.0, 0.0)]))

    def _find_peak(self, first_sample: int, last_sample: int) -> tuple[int | None, float]:
        """Return the sample index and the dB offset of the peak of `levels_db`, without fading."""
        if not self._levels_db:
            return None, 0.0
        breakpoints = [
            self.start + self._aperture.to_sample_count(time_seconds)
            for time_seconds, _ in self._levels_db
        ]
        sample_indices = np.clip(breakpoints, first_sample, last_sample)
        offsets_db = self._interpolate_level_db(
            (sample_indices - self.start) / self._aperture.rate_hz
        )
        return int(sample_indices[offsets_db.argmax()]), float(offsets_db.max())

    def _compute_envelope(self, elapsed_samples: int, sample_count: int) -> np.ndarray:
        """Return the complex gain of `levels_db` and the fading, shaped (sample_count,)."""
        first_knot_index, offset = divmod(elapsed_samples, ENVELOPE_STEP_SAMPLES)
        knots = first_knot_index + np.arange(sample_count // ENVELOPE_STEP_SAMPLES + 3)
        seconds = knots * (ENVELOPE_STEP_SAMPLES / self._aperture.rate_hz)
        gains = (10 ** (self._interpolate_level_db(seconds) / 20)).astype(np.complex64)
        if self._jammer.fading_hz:
            rng = np.random.default_rng(derive_key(self._key, "fading"))
            arrival_angles, phases = rng.uniform(0, math.tau, (2, FADING_PATH_COUNT))
            dopplers = math.tau * self._jammer.fading_hz * np.cos(arrival_angles)
            scattered = np.exp(1j * (np.outer(seconds, dopplers) + phases)).sum(axis=1)
            path_amplitude = (SCATTERED_POWER_FRACTION / FADING_PATH_COUNT) ** 0.5
            gains *= (1 - SCATTERED_POWER_FRACTION) ** 0.5 + path_amplitude * scattered
        ramp = np.arange(ENVELOPE_STEP_SAMPLES, dtype=np.float32) / ENVELOPE_STEP_SAMPLES
        interpolated = gains[:-1, np.newaxis] + np.diff(gains)[:, np.newaxis] * ramp
        return interpolated.ravel()[offset : offset + sample_count]
