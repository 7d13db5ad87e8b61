"""Hann-windowed FFTs of eight signals at a time, one in each SIMD lane."""

import numpy as np

from jamdetect.kernels.simd import (
    LANE_COUNT,
    Grid,
    Lanes,
    allocate_packs,
    compile_inline_helper,
    multiply_neg_i,
    multiply_real,
    splat,
)


def make_window(size: int) -> np.ndarray:
    """Return a Hann window of unit energy."""
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return window / np.linalg.norm(window)


def make_fft_constants(size: int) -> np.ndarray:
    """Return the `constants` of `compute_spectrum`: the window, and the twiddle factors."""
    constants = allocate_packs(2, size)
    twiddles = np.exp(-2j * np.pi * np.arange(size) / size)
    constants[0, :, :LANE_COUNT] = make_window(size)[:, None]
    constants[1, :, :LANE_COUNT] = twiddles.real[:, None]
    constants[1, :, LANE_COUNT:] = twiddles.imag[:, None]
    return constants


@compile_inline_helper
def compute_radix4_butterfly(
    a: Lanes, b: Lanes, c: Lanes, d: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return the DFT of (a, b, c, d)."""
    even, odd, rotated_difference = a + c, b + d, multiply_neg_i(b - d)
    return even + odd, a - c + rotated_difference, even - odd, a - c - rotated_difference


@compile_inline_helper
def _reverse_bits(index: int, count: int) -> int:
    """Return `index` with its bits reversed, among `count` indices: a power of two up to 16."""
    reversed_index = (index & 1) << 3 | (index & 2) << 1 | (index & 4) >> 1 | (index & 8) >> 3
    return reversed_index * count >> 4


@compile_inline_helper
def compute_spectrum(
    samples: Grid, first: int, size: int, constants: Grid, out: Grid, row: int
) -> None:
    """Write the FFT of the `size` samples from samples[0, first] to out[row, :].

    `size` is a power of two from 8 to 128. Pass a constant, so that every offset is one.
    """
    step, half = size // 8, splat(np.sqrt(0.5))
    for group in range(step):
        n, k = _reverse_bits(group, step), 8 * group
        offset = first + n
        e0, e1, e2, e3 = compute_radix4_butterfly(
            multiply_real(samples[0, offset], constants[0, n]),
            multiply_real(samples[0, offset + 2 * step], constants[0, n + 2 * step]),
            multiply_real(samples[0, offset + 4 * step], constants[0, n + 4 * step]),
            multiply_real(samples[0, offset + 6 * step], constants[0, n + 6 * step]),
        )
        o0, o1, o2, o3 = compute_radix4_butterfly(
            multiply_real(samples[0, offset + step], constants[0, n + step]),
            multiply_real(samples[0, offset + 3 * step], constants[0, n + 3 * step]),
            multiply_real(samples[0, offset + 5 * step], constants[0, n + 5 * step]),
            multiply_real(samples[0, offset + 7 * step], constants[0, n + 7 * step]),
        )
        o1, o2, o3 = (
            multiply_real(o1 + multiply_neg_i(o1), half),
            multiply_neg_i(o2),
            multiply_real(multiply_neg_i(o3) - o3, half),
        )
        out[row, k], out[row, k + 4] = e0 + o0, e0 - o0
        out[row, k + 1], out[row, k + 5] = e1 + o1, e1 - o1
        out[row, k + 2], out[row, k + 6] = e2 + o2, e2 - o2
        out[row, k + 3], out[row, k + 7] = e3 + o3, e3 - o3
    span = 8
    while 4 * span <= size:
        for start in range(0, size, 4 * span):
            for index in range(span):
                k, twiddle_index = start + index, index * (size // (4 * span))
                # The four transforms are in bit-reversed order.
                out[row, k], out[row, k + span], out[row, k + 2 * span], out[row, k + 3 * span] = (
                    compute_radix4_butterfly(
                        out[row, k],
                        out[row, k + 2 * span] * constants[1, twiddle_index],
                        out[row, k + span] * constants[1, 2 * twiddle_index],
                        out[row, k + 3 * span] * constants[1, 3 * twiddle_index],
                    )
                )
        span *= 4
    if span < size:
        for k in range(span):
            even, odd = out[row, k], out[row, k + span] * constants[1, k]
            out[row, k], out[row, k + span] = even + odd, even - odd
