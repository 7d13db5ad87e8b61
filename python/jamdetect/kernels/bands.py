"""Per-band spatial covariance of each frame: the only computation at the sample rate.

A frame is split into eight slightly overlapping *subframes*, one per SIMD lane. Each is transformed
by short Hann-windowed FFTs at 50% overlap, tile by tile so that the data stays in the cache.
"""

import numpy as np

from jamdetect.kernels.fft import compute_spectrum, make_fft_constants, make_window
from jamdetect.kernels.simd import (
    LANE_COUNT,
    Grid,
    Lanes,
    abs_parts,
    accumulate_product,
    allocate_packs,
    combine_products,
    compile_helper,
    compile_inline_helper,
    compile_kernel,
    conj,
    extract_lane,
    gather,
    maximum,
    multiply_add_parts,
    multiply_real,
    prefetch,
    reduce_sum,
    splat,
    view_grid,
)

SUBFRAME_COUNT = LANE_COUNT
# Spectrum packs per tile (64 kB). A smaller tile shortens the loops; a larger one exceeds the
# cache.
TILE_PACK_COUNT = 1024


def choose_band_count(antenna_count: int, frame_length: int) -> int:
    """Return the band count for `frame_length`. It is higher for one or two antennas."""
    count = {1: 32, 2: 16}.get(antenna_count, 8)
    while count > 8 and frame_length < 16 * count:
        count //= 2
    return count


class BandMeter:
    """Measures frames in `bands` bands, which is 8, 16 or 32.

    A measurement is a record with these fields:
        covariance: (bands, antennas, antennas), lowest frequency first, with the frame's DC
            removed. White noise of power p gives p in every band.
        mean: (antennas,) the DC offset.
        pieces: (antennas, 8) the power of each subframe, with its own DC removed.
        peak: (antennas,) the maximum magnitude of I or Q.
        ties: (antennas,) the number of the subframes' 16 I and Q streams that reach `peak` exactly.
    """

    def __init__(self, antenna_count: int, bands: int) -> None:
        self.dtype = np.dtype(
            [
                ("covariance", np.complex64, (bands, antenna_count, antenna_count)),
                ("mean", np.complex64, (antenna_count,)),
                ("pieces", np.float32, (antenna_count, SUBFRAME_COUNT)),
                ("peak", np.float32, (antenna_count,)),
                ("ties", np.int32, (antenna_count,)),
            ],
            align=True,
        )
        tile_size = max(8, TILE_PACK_COUNT // (antenna_count * bands))
        self._constants = make_fft_constants(bands)
        self._dc_gain = float(make_window(bands).sum())
        self._scratch = (
            allocate_packs(1, (tile_size + 1) * bands // 2),
            # The padding keeps a band's windows from sharing one cache set.
            allocate_packs(antenna_count, tile_size, bands + 1),
            allocate_packs(antenna_count * (antenna_count + 1) // 2, bands, 2),
            allocate_packs(antenna_count, 4),
        )

    def measure_frames(self, samples: np.ndarray) -> np.ndarray:
        """Return one measurement per frame of `samples` (frames, antennas, frame_length)."""
        out = np.empty(len(samples), self.dtype)
        _measure_frames(
            samples,
            self._constants,
            self._dc_gain,
            *self._scratch,
            out["covariance"],
            out["mean"],
            out["pieces"],
            out["peak"],
            out["ties"],
        )
        return out


@compile_helper
def _get_product_sum(sums: Grid, band: int) -> Lanes:
    return combine_products((sums[band, 0], sums[band, 1]))


@compile_inline_helper
def _correlate_spectra(a: Grid, b: Grid, band: int, count: int, sums: Grid) -> None:
    """Add `count` cross-spectra to sums[band : band + 2, :]. Two bands fill the AVX2 registers."""
    even, odd = (sums[band, 0], sums[band, 1]), (sums[band + 1, 0], sums[band + 1, 1])
    for t in range(count):
        even = accumulate_product(even, a[t, band], b[t, band])
        odd = accumulate_product(odd, a[t, band + 1], b[t, band + 1])
    (sums[band, 0], sums[band, 1]), (sums[band + 1, 0], sums[band + 1, 1]) = even, odd


@compile_inline_helper
def _accumulate_powers(spectra: Grid, band: int, count: int, sums: Grid) -> None:
    """Add `count` power spectra to sums[band : band + 4, 0]."""
    sum0, sum1 = sums[band, 0], sums[band + 1, 0]
    sum2, sum3 = sums[band + 2, 0], sums[band + 3, 0]
    for t in range(count):
        sum0 = multiply_add_parts(sum0, spectra[t, band], spectra[t, band])
        sum1 = multiply_add_parts(sum1, spectra[t, band + 1], spectra[t, band + 1])
        sum2 = multiply_add_parts(sum2, spectra[t, band + 2], spectra[t, band + 2])
        sum3 = multiply_add_parts(sum3, spectra[t, band + 3], spectra[t, band + 3])
    sums[band, 0], sums[band + 1, 0] = sum0, sum1
    sums[band + 2, 0], sums[band + 3, 0] = sum2, sum3


@compile_helper
def _correlate_tile(spectra: np.ndarray, count: int, products: np.ndarray) -> None:
    """Add the products of every pair of antennas in `count` windows of `spectra` to `products`."""
    # Band by band, so that the operands stay in the level 1 cache.
    for band in range(0, products.shape[1], 2):
        for i in range(len(spectra)):
            channel, first_pair = view_grid(spectra, i), i * (i + 1) // 2
            if band % 4 == 0:
                _accumulate_powers(channel, band, count, view_grid(products, first_pair + i))
            for j in range(i):
                sums = view_grid(products, first_pair + j)
                _correlate_spectra(channel, view_grid(spectra, j), band, count, sums)


@compile_inline_helper
def _transform_tile(
    samples: np.ndarray,
    first: tuple[int, int, int],
    next_first: tuple[int, int, int],
    subframe_stride: int,
    count: int,
    constants: Grid,
    row: Grid,
    spectra: Grid,
    sums: Grid,
    band_count: int,
) -> None:
    """Write the FFTs of `count` windows from samples[first] to `spectra`, and update `sums`.

    The tile at `next_first` is prefetched, since the hardware cannot follow eight short runs for
    each antenna.
    """
    (f, i, start), hop = first, band_count // 2
    next_f, _, next_start = next_first
    # Subtracting one sample prevents a large DC offset from exhausting float32 precision.
    offset = splat(samples[f, i, 0])
    for t in range(count + 1):
        peak = sums[i, 3]
        for index in range(hop):
            n = t * hop + index
            prefetch(
                samples, (next_f, i, next_start + n + (n & (LANE_COUNT - 1)) * subframe_stride)
            )
            value = gather(samples, (f, i, start + n), 2, subframe_stride)
            peak = maximum(abs_parts(value), peak)
            row[0, n] = value - offset
        sums[i, 3] = peak
        if t:
            compute_spectrum(row, (t - 1) * hop, band_count, constants, spectra, t - 1)
            sums[i, 0] += spectra[t - 1, band_count - 1]
            sums[i, 1] += spectra[t - 1, 0]
            sums[i, 2] += spectra[t - 1, 1]


@compile_kernel(
    "void(Array(c8, 3, 'A', readonly=True), f4[:,:,::1], f8, f4[:,:,::1], f4[:,:,:,::1],"
    " f4[:,:,:,::1], f4[:,:,::1], c8[:,:,:,:], c8[:,:], f4[:,:,:], f4[:,:], i4[:,:])"
)
def _measure_frames(
    samples: np.ndarray,
    constants: np.ndarray,
    dc_gain: float,
    row_packs: np.ndarray,
    spectra: np.ndarray,
    products: np.ndarray,
    sum_packs: np.ndarray,
    covariance: np.ndarray,
    mean: np.ndarray,
    subframe_powers: np.ndarray,
    peaks: np.ndarray,
    peak_counts: np.ndarray,
) -> None:
    frame_count, antenna_count, frame_length = samples.shape
    tile_size, band_count = spectra.shape[1], spectra.shape[2] - 1
    hop = band_count // 2
    window_count = frame_length // (SUBFRAME_COUNT * hop)
    subframe_stride = (frame_length - (window_count + 1) * hop) // (SUBFRAME_COUNT - 1)
    row, sums = view_grid(row_packs), view_grid(sum_packs)
    # DC leaks into bins −1, 0 and 1 only. Columns 0 to 2 of `sums` hold their sums, and column 3
    # the peak.
    for f in range(frame_count):
        products.fill(0)
        sum_packs.fill(0)
        for start in range(0, window_count, tile_size):
            count = min(tile_size, window_count - start)
            is_last = start + count == window_count
            for i in range(antenna_count):
                next_first = (f + 1, i, 0) if is_last else (f, i, (start + count) * hop)
                tile = (f, i, start * hop), next_first, subframe_stride, count
                grids = view_grid(constants), row, view_grid(spectra, i), sums
                # A constant band count unrolls the FFT.
                if band_count == 8:
                    _transform_tile(samples, *tile, *grids, np.int64(8))
                elif band_count == 16:
                    _transform_tile(samples, *tile, *grids, np.int64(16))
                else:
                    _transform_tile(samples, *tile, *grids, np.int64(32))
            _correlate_tile(spectra, count, products)

        mean_weight = 1.0 / (window_count * SUBFRAME_COUNT)
        for i in range(antenna_count):
            power, row_offset = splat(0), i * (i + 1) // 2
            for band in range(band_count):
                dc_bin_index = (band + 1) & (band_count - 1)
                power += _get_product_sum(view_grid(products, row_offset + i), band)
                if dc_bin_index < 3:
                    power -= multiply_real(
                        sums[i, dc_bin_index] * conj(sums[i, dc_bin_index]),
                        splat(1.0 / window_count),
                    )
                for j in range(i + 1):
                    value_sum = (
                        reduce_sum(_get_product_sum(view_grid(products, row_offset + j), band))
                        * mean_weight
                    )
                    if dc_bin_index < 3:
                        value_sum -= (
                            reduce_sum(sums[i, dc_bin_index])
                            * reduce_sum(conj(sums[j, dc_bin_index]))
                            * mean_weight**2
                        )
                    covariance[f, band ^ hop, j, i] = value_sum.conjugate()
                    covariance[f, band ^ hop, i, j] = value_sum if j < i else value_sum.real
            mean[f, i] = samples[f, i, 0] + reduce_sum(sums[i, 1]) * mean_weight / dc_gain
            for subframe in range(SUBFRAME_COUNT):
                subframe_powers[f, i, subframe] = extract_lane(power, subframe).real / (
                    window_count * band_count
                )
            peaks[f, i], peak_counts[f, i] = 0, 0
            for slot in range(2 * SUBFRAME_COUNT):
                peaks[f, i] = max(peaks[f, i], sum_packs[i, 3, slot])
            for slot in range(2 * SUBFRAME_COUNT):
                peak_counts[f, i] += sum_packs[i, 3, slot] == peaks[f, i]
