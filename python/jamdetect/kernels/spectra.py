"""One narrowband power spectrum per frame, at a cost that is independent of the frame's length."""

import numpy as np

from jamdetect.kernels.fft import compute_spectrum, make_fft_constants
from jamdetect.kernels.simd import (
    LANE_COUNT,
    allocate_packs,
    compile_kernel,
    conj,
    gather,
    reduce_sum,
    splat,
    view_grid,
)

BIN_COUNT = 128


class SpectrumMeter:
    """Averages eight Hann-windowed periodograms, spread over each frame and its antennas."""

    def __init__(self) -> None:
        self._constants = make_fft_constants(BIN_COUNT)
        self._scratch = allocate_packs(2, 1, BIN_COUNT)

    def measure_frames(self, samples: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Return the spectra (frames, BIN_COUNT) of `samples` (frames, antennas, length).

        The lowest frequency is first, and white noise of power p gives p in every bin. `means`
        (frames, leading antennas) is their DC, which is removed. The length is at least BIN_COUNT.
        """
        spectra = np.empty((len(samples), BIN_COUNT), np.float32)
        _measure_spectra(samples, means, self._constants, self._scratch, spectra)
        return spectra


@compile_kernel(
    "void(Array(c8, 3, 'A', readonly=True), c8[:,:], f4[:,:,::1], f4[:,:,:,::1], f4[:,::1])"
)
def _measure_spectra(
    samples: np.ndarray,
    means: np.ndarray,
    constants: np.ndarray,
    scratch: np.ndarray,
    spectra: np.ndarray,
) -> None:
    frame_count, antenna_count, length = samples.shape
    hop = (length - BIN_COUNT) // (LANE_COUNT - 1)
    window, spectrum = view_grid(scratch, 0), view_grid(scratch, 1)
    pass_count = (antenna_count + LANE_COUNT - 1) // LANE_COUNT
    spectra.fill(0)
    for f in range(frame_count):
        for first_lane in range(0, pass_count * LANE_COUNT, LANE_COUNT):
            if antenna_count == 1:
                offset = splat(means[f, 0])
                for n in range(BIN_COUNT):
                    window[0, n] = gather(samples, (f, 0, n), 2, hop) - offset
            else:
                for lane in range(LANE_COUNT):
                    antenna = (first_lane + lane) % antenna_count
                    has_mean = antenna < means.shape[1]
                    mean = means[f, antenna] if has_mean else samples[f, antenna].mean()
                    for n in range(BIN_COUNT):
                        value = samples[f, antenna, lane * hop + n] - np.complex64(mean)
                        scratch[0, 0, n, lane] = value.real
                        scratch[0, 0, n, LANE_COUNT + lane] = value.imag
            compute_spectrum(window, 0, BIN_COUNT, view_grid(constants), spectrum, 0)
            scale = np.float32(1 / (LANE_COUNT * pass_count))
            for k in range(BIN_COUNT):
                power = reduce_sum(spectrum[0, k] * conj(spectrum[0, k])).real
                spectra[f, k ^ (BIN_COUNT // 2)] += power * scale
