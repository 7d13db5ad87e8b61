"""Numba kernels of the simulator.

Random numbers are counter-based: a function of a key and a sample index. Any range of any signal
can therefore be generated independently and reproducibly.
"""

import hashlib
from statistics import NormalDist

import numba
import numpy as np

# Size of the fixed rendering blocks, which make rounding independent of the read sizes.
BLOCK_SAMPLES = 1 << 15
TAP_COUNT = 16
PHASE_COUNT = 512
_compile_kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

# A table of 65,536 quantiles is several times faster than NumPy, and truncates at 4.3 sigma.
_compute_quantile = NormalDist(sigma=0.5**0.5).inv_cdf
_QUANTILES = np.array(
    [_compute_quantile((rank + 0.5) / 65536) for rank in range(65536)], np.float32
)


def derive_key(*labels: int | str) -> int:
    """Return the key of the random stream that `labels` name, such as (seed, "jammer", 2)."""
    digest = hashlib.blake2b("/".join(map(str, labels)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@_compile_kernel
def _hash_counter(key: int, index: int) -> np.uint64:
    """Return output `index` of the SplitMix64 generator seeded with `key`."""
    bits = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@_compile_kernel
def draw_symbols(alphabet: np.ndarray, key: int, start: int, count: int) -> np.ndarray:
    """Return symbols [start, start + count) of a uniform random stream over `alphabet`."""
    symbols = np.empty(count, alphabet.dtype)
    for n in range(count):
        random_bits = _hash_counter(key, start + n) >> np.uint64(32)
        symbols[n] = alphabet[(random_bits * np.uint64(alphabet.size)) >> np.uint64(32)]
    return symbols


@_compile_kernel
def draw_uniform(key: int, start: int, count: int) -> np.ndarray:
    """Return values [start, start + count) of a stream that is uniform in [0, 1)."""
    values = np.empty(count)
    for n in range(count):
        values[n] = (_hash_counter(key, start + n) >> np.uint64(11)) * 2.0**-53
    return values


@_compile_kernel
def _fill_gaussian(out: np.ndarray, quantiles: np.ndarray, key: int, start: int) -> None:
    for n in range(out.size):
        bits = _hash_counter(key, start + n)
        real, imag = quantiles[bits >> np.uint64(48)], quantiles[bits & np.uint64(0xFFFF)]
        out[n] = complex(real, imag)


def generate_gaussian(
    key: int, start: int, count: int, out: np.ndarray | None = None
) -> np.ndarray:
    """Return samples [start, start + count) of unit-power complex white Gaussian noise."""
    if out is None:
        out = np.empty(count, np.complex64)
    _fill_gaussian(out, _QUANTILES, key, start)
    return out


@_compile_kernel
def interpolate_symbols(
    symbols: np.ndarray, pulse: np.ndarray, position: float, step: float, count: int
) -> np.ndarray:
    """Return out[n] = Σₖ symbols[i + k] · pulse[⌊f · PHASE_COUNT⌋, k], shaped (count,).

    i + f = position + n · step, with integer i and 0 ≤ f < 1. `pulse` is float32 (PHASE_COUNT,
    TAP_COUNT), and `symbols` must extend TAP_COUNT past the last position.
    """
    reals, imags = symbols.real.copy(), symbols.imag.copy()
    out = np.empty(count, np.complex64)
    for n in range(count):
        fixed_point_position = np.uint64((position + n * step) * PHASE_COUNT)
        first_index, phase_index = (
            fixed_point_position // np.uint64(PHASE_COUNT),
            fixed_point_position % np.uint64(PHASE_COUNT),
        )
        real = imag = np.float32(0)
        for tap_index in range(np.uint64(pulse.shape[1])):
            real += reals[first_index + tap_index] * pulse[phase_index, tap_index]
            imag += imags[first_index + tap_index] * pulse[phase_index, tap_index]
        out[n] = complex(real, imag)
    return out


@_compile_kernel
def _compute_phasor(phase_cycles: float) -> np.complex64:
    """Return exp(2πi · phase_cycles) to 1e-6.

    It is computed as the fourth power of a short Taylor series, which vectorizes.
    """
    x = np.float32((phase_cycles - np.floor(phase_cycles + 0.5)) * (np.pi / 2))
    one, square = np.float32(1), x * x
    sine = cosine = one
    for order in (8, 6, 4, 2):
        sine = one - sine * square * np.float32(1 / (order * (order + 1)))
        cosine = one - cosine * square * np.float32(1 / (order * (order - 1)))
    quarter = np.complex64(complex(cosine, sine * x))
    half = quarter * quarter
    return half * half


@_compile_kernel
def compute_phasors(phase_cycles: np.ndarray) -> np.ndarray:
    """Return exp(2πi · phase_cycles) as complex64."""
    out = np.empty(phase_cycles.size, np.complex64)
    for n in range(phase_cycles.size):
        out[n] = _compute_phasor(phase_cycles[n])
    return out


@_compile_kernel
def shift_frequency(waveform: np.ndarray, phase_cycles: float, frequency: float) -> None:
    """Multiply wave[n] by exp(2πi · (phase_cycles + frequency · n)), in place."""
    for n in range(waveform.size):
        waveform[n] *= _compute_phasor(phase_cycles + frequency * n)


@_compile_kernel
def add_to_channels(
    buffer: np.ndarray, offset: int, waveform: np.ndarray, gains: np.ndarray
) -> None:
    """Add gains[a] · waveform to buffer[a, offset:], truncated to `buffer` (antennas, samples)."""
    for antenna_index in range(buffer.shape[0]):
        row, gain = buffer[antenna_index, offset:], np.complex64(gains[antenna_index])
        for n in range(min(row.size, waveform.size)):
            row[n] += gain * waveform[n]


@_compile_kernel
def add_with_interpolated_gains(
    buffer: np.ndarray,
    offset: int,
    waveform: np.ndarray,
    gains: np.ndarray,
    knot_offset: int,
    knot_spacing: int,
) -> None:
    """As `add_to_channels`, with `gains` (knots, antennas) interpolated linearly.

    The knots are `knot_spacing` samples apart, and the first is `knot_offset` before `waveform`.
    """
    for antenna_index in range(buffer.shape[0]):
        row = buffer[antenna_index, offset:]
        sample_count = min(row.size, waveform.size)
        for knot_index in range(len(gains) - 1):
            knot_position = knot_index * knot_spacing - knot_offset
            start, stop = max(knot_position, 0), min(knot_position + knot_spacing, sample_count)
            knot_gain = gains[knot_index, antenna_index]
            slope = np.complex64((gains[knot_index + 1, antenna_index] - knot_gain) / knot_spacing)
            gain = np.complex64(knot_gain + slope * (start - knot_position))
            outputs, inputs = row[start:stop], waveform[start:stop]
            for n in range(outputs.size):
                outputs[n] += (gain + slope * np.float32(np.int32(n))) * inputs[n]


@_compile_kernel
def scale_channel(row: np.ndarray, gains: np.ndarray, knot_spacing: int) -> None:
    """Multiply `row` in place by the real `gains`, which are interpolated linearly.

    The knots are `knot_spacing` samples apart from `row[0]` on, and must reach the end of `row`.
    """
    values = row.view(np.float32)
    for knot_index in range(len(gains) - 1):
        gain = np.float32(gains[knot_index])
        slope = np.float32((gains[knot_index + 1] - gain) / knot_spacing)
        segment = values[2 * knot_index * knot_spacing :][: 2 * knot_spacing]
        for n in range(segment.size):
            segment[n] *= gain + slope * np.float32(np.int32(n >> 1))


@_compile_kernel
def apply_frequency_drift(
    waveform: np.ndarray, start: int, peak_frequency: float, period_samples: float
) -> None:
    """Shift `waveform` by `peak_frequency` · sin(2π · (start + n) / `period_samples`), in place.

    `peak_frequency` is a fraction of the sample rate. The shift is updated every 256 samples.
    """
    radians_per_sample = 2 * np.pi / period_samples
    peak_phase_cycles = -peak_frequency / radians_per_sample
    for offset in range(-(start % 256), waveform.size, 256):
        phase_cycles = peak_phase_cycles * np.cos(radians_per_sample * (start + offset))
        next_phase_cycles = peak_phase_cycles * np.cos(radians_per_sample * (start + offset + 256))
        frequency = (next_phase_cycles - phase_cycles) / 256
        shift_frequency(
            waveform[max(offset, 0) : offset + 256],
            phase_cycles - frequency * min(offset, 0),
            frequency,
        )


@_compile_kernel
def filter_and_scale(
    buffer: np.ndarray, taps: np.ndarray, gain: float, slope: float, out: np.ndarray
) -> None:
    """Apply a symmetric 7-tap FIR filter, center tap first, and a gain of `gain` + `slope` · n.

    `buffer` and `out` are interleaved float32 I/Q. `buffer` has 3 more samples at each end.
    """
    initial_gain, gain_step = np.float32(gain), np.float32(slope / 2)
    tap_0, tap_1, tap_2, tap_3 = taps[0], taps[1], taps[2], taps[3]
    for n in range(out.size):
        out[n] = (initial_gain + gain_step * np.float32(np.int32(n))) * (
            tap_0 * buffer[n + 6]
            + tap_1 * (buffer[n + 4] + buffer[n + 8])
            + tap_2 * (buffer[n + 2] + buffer[n + 10])
            + tap_3 * (buffer[n] + buffer[n + 12])
        )


@_compile_kernel
def digitize_channel(row: np.ndarray, gain: complex, dc_offset: complex, step_count: float) -> None:
    """Apply `gain`, add `dc_offset` and clip to full scale, in place.

    If `step_count` is nonzero, I and Q are also rounded to multiples of 1 / `step_count`.
    """
    gain_32, dc_offset_32 = np.complex64(gain), np.complex64(dc_offset)
    for n in range(row.size):
        row[n] = row[n] * gain_32 + dc_offset_32
    values, scale, max_value = row.view(np.float32), np.float32(step_count), np.float32(1)
    if step_count:
        max_value -= np.float32(1) / scale
        for n in range(values.size):
            values[n] = np.rint(values[n] * scale) / scale
    for n in range(values.size):
        values[n] = min(max(values[n], np.float32(-1)), max_value)
