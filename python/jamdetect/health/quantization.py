"""Too little gain, detected as noise below about one step of the converter."""

from collections import deque

import numpy as np

from jamdetect.kernels.simd import compile_helper, compile_kernel
from jamdetect.measurement.frames import STRIDE, Frames

# Samples at the start of one frame per STRIDE that form a probe.
PROBE_SAMPLES = 256
# Standard deviation of I and of Q, in steps, below which a probe is coarse.
MAX_COARSE_DEVIATION_STEPS = 1.05
# Probes for which a coarse one is remembered. The others may hold traffic.
RECENT_PROBE_COUNT = 64
# Coarse probes among the recent ones from which the gain is reported as low.
MIN_LOW_GAIN_PROBE_COUNT = 8
# Ratio of the highest sample so far to the noise deviation that proves unused range. A converter
# of one or two bits has coarse noise by design, and cannot exceed it.
MIN_HEADROOM_RATIO = 3.0


class LowGainDetector:
    """Compares the noise with the quantizer step, which it estimates from the samples.

    Attributes:
        is_noise_coarse: The noise is below about one step, so a short constant run is no fault.
    """

    def __init__(self) -> None:
        self.is_noise_coarse = False
        self._coarse_indices: deque[int] = deque(maxlen=MIN_LOW_GAIN_PROBE_COUNT)
        self._peak = 0.0
        self._is_reported = False

    def detect_low_gain(self, frames: Frames) -> bool:
        """Take the next batch. Return True once, when its first frame shows the gain to be low."""
        if frames.first_index % STRIDE:
            return False
        deviation, peak = _probe_frame(frames.raw)
        self._peak = max(self._peak, peak)
        indices = self._coarse_indices
        if deviation:
            indices.append(frames.first_index)
        if indices and indices[0] <= frames.first_index - RECENT_PROBE_COUNT * STRIDE:
            indices.popleft()
        self.is_noise_coarse = bool(indices)
        if self._is_reported or len(indices) < MIN_LOW_GAIN_PROBE_COUNT:
            return False
        self._is_reported = 0 < MIN_HEADROOM_RATIO * deviation < self._peak
        return self._is_reported


@compile_kernel("f8(Array(c8, 1, 'A', readonly=True))")
def estimate_step(samples: np.ndarray) -> float:
    """Return the smallest nonzero change of I or Q between adjacent samples, or infinity."""
    step = np.inf
    for index in range(1, len(samples)):
        change = samples[index] - samples[index - 1]
        for magnitude in (abs(change.real), abs(change.imag)):
            step = min(step, magnitude if magnitude > 0 else np.inf)
    return step


@compile_helper
def _measure_probe(samples: np.ndarray) -> tuple[float, float]:
    """Return the standard deviation and the highest magnitude of I and Q."""
    total, energy, peak = 0j, 0.0, 0.0
    for sample in samples:
        change = complex(sample - samples[0])
        total, energy = total + change, energy + change.real**2 + change.imag**2
        peak = max(peak, abs(sample.real), abs(sample.imag))
    return np.sqrt((energy - abs(total) ** 2 / len(samples)) / (2 * len(samples))), peak


@compile_kernel("UniTuple(f8, 2)(Array(c8, 3, 'A', readonly=True))")
def _probe_frame(samples: np.ndarray) -> tuple[float, float]:
    """Return the deviation and the peak of I and Q at the start of `samples[0]`.

    The deviation is 0 unless every channel is coarse.
    """
    deviation = peak = 0.0
    for channel in range(samples.shape[1]):
        probe = samples[0, channel, :PROBE_SAMPLES]
        # A few samples suffice to reject fine quantization, which is the common case.
        for count in (PROBE_SAMPLES // 8, PROBE_SAMPLES):
            deviation, probe_peak = _measure_probe(probe[:count])
            peak = max(peak, probe_peak if np.isfinite(deviation) else 0.0)
            max_steps = MAX_COARSE_DEVIATION_STEPS * (1 if count == PROBE_SAMPLES else 2)
            if not deviation < max_steps * estimate_step(probe[:count]):
                return 0.0, peak
        if not deviation:
            return 0.0, peak
    return deviation, peak
