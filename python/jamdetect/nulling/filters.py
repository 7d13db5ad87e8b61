"""A MIMO FIR filter, applied by overlap-save with one segment per SIMD lane."""

import numpy as np
from scipy import fft

from jamdetect.kernels.fft import compute_radix4_butterfly
from jamdetect.kernels.simd import (
    LANE_COUNT,
    Grid,
    Lanes,
    allocate_packs,
    compile_helper,
    compile_kernel,
    conj,
    gather,
    prefetch,
    splat,
    view_grid,
)

# Bins are narrow enough that a jammer and its echo have rank 1 in each, and cost one antenna.
BIN_COUNT = 128
# Samples on each side that an output sample depends on. The filter has no delay.
FILTER_HALF_LENGTH = BIN_COUNT // 2
# FFT length: twice a power of 4, chosen so that one channel's segments fit in the L1 cache.
SEGMENT_LENGTH = 512
HOP_LENGTH = SEGMENT_LENGTH - 2 * FILTER_HALF_LENGTH
GROUP_LENGTH = LANE_COUNT * HOP_LENGTH

WINDOW = (np.sin(np.pi * np.arange(BIN_COUNT) / BIN_COUNT) ** 2).astype(np.float32)

_TWIDDLES = np.exp(-2j * np.pi * np.arange(SEGMENT_LENGTH) / SEGMENT_LENGTH).astype(np.complex64)
_BIT_REVERSED = np.arange(SEGMENT_LENGTH).reshape([2] * (SEGMENT_LENGTH.bit_length() - 1)).T.ravel()


class NullingFilter:
    """Subtracts `projectors` (channels, channels, BIN_COUNT), one matrix per bin in FFT order."""

    def __init__(self, projectors: np.ndarray) -> None:
        taps = fft.ifft(projectors) * fft.ifftshift(WINDOW)
        padded = np.zeros((*taps.shape[:2], SEGMENT_LENGTH), np.complex64)
        padded[..., :FILTER_HALF_LENGTH], padded[..., -FILTER_HALF_LENGTH:] = (
            -taps[..., :FILTER_HALF_LENGTH],
            -taps[..., FILTER_HALF_LENGTH:],
        )
        padded[..., 0] += np.eye(len(taps))
        self._response = fft.fft(padded, norm="forward").take(_BIT_REVERSED, axis=2)

    def filter_samples(self, samples: np.ndarray) -> np.ndarray:
        """Return filtered `samples` (channels, time), shorter by the half length at each end."""
        channel_count, sample_count = len(samples), samples.shape[1] - 2 * FILTER_HALF_LENGTH
        aligned_length = sample_count // GROUP_LENGTH * GROUP_LENGTH
        remainder = np.zeros((channel_count, GROUP_LENGTH + 2 * FILTER_HALF_LENGTH), np.complex64)
        remainder[:, : samples.shape[1] - aligned_length] = samples[:, aligned_length:]
        out = np.empty((channel_count, aligned_length + GROUP_LENGTH), np.complex64)
        scratch = allocate_packs(channel_count, SEGMENT_LENGTH), allocate_packs(1, SEGMENT_LENGTH)
        _convolve_groups(samples, self._response, _TWIDDLES, *scratch, out, 0)
        _convolve_groups(remainder, self._response, _TWIDDLES, *scratch, out, aligned_length)
        return out[:, :sample_count]


@compile_helper
def _get_twiddles(twiddles: np.ndarray, k: int, span: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return w, w² and w³ for butterfly k of a transform of length 4 · span."""
    index = np.uint64(k * (SEGMENT_LENGTH // 4 // span))
    return (
        splat(twiddles[index]),
        splat(twiddles[index + index]),
        splat(twiddles[index + index + index]),
    )


@compile_helper
def _compute_fft(rows: Grid, row: int, twiddles: np.ndarray) -> None:
    """Transform in place, leaving the bins in the bit-reversed order of `_compute_inverse_fft`."""
    span = SEGMENT_LENGTH // 4
    while span:
        for k in range(span):
            w1, w2, w3 = _get_twiddles(twiddles, k, span)
            for n in range(k, SEGMENT_LENGTH, 4 * span):
                y0, y1, y2, y3 = compute_radix4_butterfly(
                    rows[row, n],
                    rows[row, n + span],
                    rows[row, n + 2 * span],
                    rows[row, n + 3 * span],
                )
                rows[row, n], rows[row, n + span] = y0, y2 * w2
                rows[row, n + 2 * span], rows[row, n + 3 * span] = y1 * w1, y3 * w3
        span //= 4
    for n in range(0, SEGMENT_LENGTH, 2):
        even, odd = rows[row, n], rows[row, n + 1]
        rows[row, n], rows[row, n + 1] = even + odd, even - odd


@compile_helper
def _compute_inverse_fft(values: Grid, twiddles: np.ndarray) -> None:
    """Undo `_compute_fft` in place, except for its last stage, which `_mix_spectra` undoes."""
    span = 2
    while span < SEGMENT_LENGTH:
        for k in range(span):
            w1, w2, w3 = _get_twiddles(twiddles, k, span)
            w1, w2, w3 = conj(w1), conj(w2), conj(w3)
            for n in range(k, SEGMENT_LENGTH, 4 * span):
                y1, y3 = values[0, n + 2 * span] * w1, values[0, n + 3 * span] * w3
                # The inverse DFT is the DFT of the reversed sequence.
                a, b, c, d = compute_radix4_butterfly(
                    values[0, n], y3, values[0, n + span] * w2, y1
                )
                values[0, n], values[0, n + span] = a, b
                values[0, n + 2 * span], values[0, n + 3 * span] = c, d
        span *= 4


@compile_helper
def _mix_spectra(spectra: Grid, response: np.ndarray, mixed: Grid) -> None:
    """Sum `spectra` weighted by `response` (channels, bins), and begin the inverse FFT."""
    for k in range(0, SEGMENT_LENGTH, 2):
        even = odd = splat(0)
        for j in range(len(response)):
            even += spectra[j, k] * splat(response[j, np.uint64(k)])
            odd += spectra[j, k + 1] * splat(response[j, np.uint64(k + 1)])
        mixed[0, k], mixed[0, k + 1] = even + odd, even - odd


@compile_kernel(
    "void(Array(c8, 2, 'A', readonly=True), c8[:,:,::1], c8[::1], f4[:,:,::1], f4[:,:,::1],"
    " c8[:,::1], i8)"
)
def _convolve_groups(
    samples: np.ndarray,
    response: np.ndarray,
    twiddles: np.ndarray,
    spectrum_packs: np.ndarray,
    mixed_packs: np.ndarray,
    out: np.ndarray,
    output_offset: int,
) -> None:
    """Filter all complete groups of `samples`, writing to `out` from `output_offset`."""
    spectra, mixed, channel_count = view_grid(spectrum_packs), view_grid(mixed_packs), len(samples)
    for group_start in range(
        0, samples.shape[1] - 2 * FILTER_HALF_LENGTH - GROUP_LENGTH + 1, GROUP_LENGTH
    ):
        for j in range(channel_count):
            for n in range(SEGMENT_LENGTH):
                # Each iteration prefetches one cache line of the next group.
                prefetch(samples, (j, group_start + GROUP_LENGTH + n * LANE_COUNT))
                spectra[j, n] = gather(samples, (j, group_start + n), 1, HOP_LENGTH)
            _compute_fft(spectra, j, twiddles)
        for i in range(channel_count):
            _mix_spectra(spectra, response[i], mixed)
            _compute_inverse_fft(mixed, twiddles)
            for segment in range(LANE_COUNT):
                row, values = (
                    out[i, output_offset + group_start + segment * HOP_LENGTH :],
                    mixed_packs[0, FILTER_HALF_LENGTH:],
                )
                for n in range(HOP_LENGTH):
                    row[n] = complex(values[n, segment], values[n, LANE_COUNT + segment])
