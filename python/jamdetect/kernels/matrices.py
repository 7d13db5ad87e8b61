"""Operations on small Hermitian matrices, eight at a time. Outputs must not alias inputs."""

import numpy as np

from jamdetect.kernels.simd import (
    LANE_COUNT,
    Grid,
    Lanes,
    accumulate_product,
    combine_products,
    compile_helper,
    compile_inline_helper,
    conj,
    extract_lane,
    gather,
    invert_real,
    maximum,
    multiply_add_parts,
    multiply_real,
    reduce_sum,
    splat,
    sqrt_real,
    swap_parts,
)

# Each squaring doubles the power method's exponent; five leave under 3% error at close eigenvalues.
SQUARING_COUNT = 5
MIN_PIVOT = 1e-12


@compile_helper
def load_bands(
    matrices: np.ndarray, frame_index: int, group_index: int, out: Grid, size: int
) -> None:
    """Load bands 8 · group_index onward of matrices[frame_index] (bands, size, size)."""
    for i in range(size):
        for j in range(size):
            out[i, j] = gather(matrices, (frame_index, LANE_COUNT * group_index, i, j), 1, 1)


@compile_helper
def store_bands(
    source: Grid, matrices: np.ndarray, frame_index: int, group_index: int, size: int
) -> None:
    """Store `source` at the indices that `load_bands` reads."""
    for i in range(size):
        for j in range(size):
            value = source[i, j]
            for band in range(LANE_COUNT):
                matrices[frame_index, LANE_COUNT * group_index + band, i, j] = extract_lane(
                    value, band
                )


@compile_helper
def copy_matrix(source: Grid, out: Grid, size: int) -> None:
    for i in range(size):
        for j in range(size):
            out[i, j] = source[i, j]


@compile_helper
def axpby(out: Grid, out_weight: float, other: Grid, other_weight: float, size: int) -> None:
    """Set out = out_weight · out + other_weight · other."""
    for i in range(size):
        for j in range(size):
            out[i, j] = multiply_real(out[i, j], splat(out_weight)) + multiply_real(
                other[i, j], splat(other_weight)
            )


@compile_inline_helper
def _multiply_adjoint(a: Grid, b: Grid, out: Grid, size: int, is_hermitian: bool) -> None:
    for i in range(size):
        for j in range(i + 1 if is_hermitian else size):
            sums = splat(0), splat(0)
            for k in range(size):
                sums = accumulate_product(sums, a[i, k], b[j, k])
            value = combine_products(sums)
            if is_hermitian:
                out[j, i] = conj(value)
            out[i, j] = value


@compile_helper
def multiply_adjoint(a: Grid, b: Grid, out: Grid, size: int, is_hermitian: bool) -> None:
    """Set out = a bᴴ. If `is_hermitian`, only one triangle is computed and then mirrored."""
    # A constant size unrolls the loops.
    if size == 2:
        _multiply_adjoint(a, b, out, np.int64(2), is_hermitian)
    elif size == 4:
        _multiply_adjoint(a, b, out, np.int64(4), is_hermitian)
    elif size == 8:
        _multiply_adjoint(a, b, out, np.int64(8), is_hermitian)
    else:
        _multiply_adjoint(a, b, out, size, is_hermitian)


@compile_helper
def copy_adjoint(source: Grid, out: Grid, size: int) -> None:
    for i in range(size):
        for j in range(size):
            out[j, i] = conj(source[i, j])


@compile_inline_helper
def sum_inner_products(a: Grid, b: Grid, size: int) -> float:
    """Return Re tr(aᴴ b), summed over the lanes. Both grids have exactly `size` columns."""
    even = odd = splat(0)
    for n in range(0, size * size - 1, 2):
        even = multiply_add_parts(even, a[0, n], b[0, n])
        odd = multiply_add_parts(odd, a[0, n + 1], b[0, n + 1])
    if size % 2:
        even = multiply_add_parts(even, a[size - 1, size - 1], b[size - 1, size - 1])
    total = even + odd
    return reduce_sum(total + swap_parts(total)).real


@compile_helper
def compute_product_trace(a: Grid, b: Grid, size: int) -> Lanes:
    value = splat(0)
    for i in range(size):
        for j in range(size):
            value += a[i, j] * b[j, i]
    return value


@compile_helper
def compute_trace(a: Grid, size: int) -> Lanes:
    value = splat(0)
    for i in range(size):
        value += a[i, i]
    return value


@compile_helper
def compute_whitener(a: Grid, out: Grid, size: int) -> None:
    """Set `out` to the lower triangular W with W a Wᴴ = I, by Gram-Schmidt on its rows."""
    for i in range(size):
        for j in range(size):
            out[i, j] = splat(i == j)
        pivot = a[i, i]
        for k in range(i):
            projection = splat(0)
            for j in range(k + 1):
                projection += a[i, j] * conj(out[k, j])
            pivot -= projection * conj(projection)
            for j in range(k + 1):
                out[i, j] -= projection * out[k, j]
        # Rounding can make a pivot non-positive. float32 resolves about 1e-6 of the diagonal
        # element.
        pivot = maximum(pivot, multiply_real(a[i, i], splat(1e-6)))
        norm = invert_real(sqrt_real(maximum(pivot, splat(MIN_PIVOT))))
        for j in range(i + 1):
            out[i, j] = multiply_real(out[i, j], norm)


@compile_helper
def invert_matrix(a: Grid, out: Grid, scratch_matrix: Grid, size: int) -> None:
    """Set out = a⁻¹, for a positive definite `a`."""
    compute_whitener(a, scratch_matrix, size)
    for i in range(size):
        for j in range(i + 1):
            value = splat(0)
            for k in range(i, size):
                value += conj(scratch_matrix[k, i]) * scratch_matrix[k, j]
            out[j, i] = conj(value)
            out[i, j] = value


@compile_helper
def congruence_transform(
    outer: Grid, inner: Grid, out: Grid, scratch_matrix: Grid, size: int
) -> None:
    """Set out = outer · inner · outerᴴ, for a Hermitian `inner`."""
    multiply_adjoint(outer, inner, scratch_matrix, size, np.bool_(False))
    multiply_adjoint(scratch_matrix, outer, out, size, np.bool_(True))


@compile_helper
def compute_dominant_projector(a: Grid, out: Grid, scratch_matrix: Grid, size: int) -> None:
    """Set out = u uᴴ, with u the unit eigenvector of the largest eigenvalue of a Hermitian `a`."""
    # The shift makes every eigenvalue positive, so that the largest is also the dominant one.
    shift = maximum(sqrt_real(compute_product_trace(a, a, size)), splat(1e-6))
    copy_matrix(a, scratch_matrix, size)
    for i in range(size):
        scratch_matrix[i, i] += multiply_real(splat(1.001), shift)
    for squaring in range(SQUARING_COUNT + 1):
        norm = invert_real(compute_trace(scratch_matrix, size))
        for i in range(size):
            for j in range(size):
                out[i, j] = multiply_real(scratch_matrix[i, j], norm)
        if squaring < SQUARING_COUNT:
            multiply_adjoint(out, out, scratch_matrix, size, np.bool_(True))
