"""A SIMD value type of eight complex numbers, for Numba kernels.

Whether a loop is auto-vectorized depends on the Numba release and on the form of its indices. These
operations are vector instructions by construction, on any LLVM target, and their rounding is
independent of the input length.

In memory a *pack* is 16 float32: eight real parts, then eight imaginary parts. `view_grid` views a
C-ordered array of packs as a matrix whose elements load and store as `Lanes`. There are no bounds
checks, and a grid holds no reference to its array: use it on a kernel's arguments only.
"""

import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from jamdetect.kernel_cache import compute_source_checksum

LANE_COUNT = 8

# Annotations for the kernels. Neither type exists outside compiled code.
Lanes = Any
Grid = Any

compile_helper: Callable[..., Any] = numba.njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)

# For a helper whose loops must be unrolled for the constant arguments of each call.
compile_inline_helper: Callable[..., Any] = numba.njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)
# Sums vectorize only if they may be reordered. Full fastmath would also remove the NaN checks.
compile_reduction: Callable[..., Any] = numba.njit(
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    fastmath={"reassoc", "contract"},
)

_FLOAT, _INDEX, _INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANE_COUNT)
# One AVX-512 register. On other targets LLVM splits it, so extracting either half costs nothing.
_PACK = ir.VectorType(_FLOAT, 2 * LANE_COUNT)
_VIEW = ir.LiteralStructType([_PACK.as_pointer(), _INDEX])
_REAL, _IMAG = list(range(LANE_COUNT)), list(range(LANE_COUNT, 2 * LANE_COUNT))
_ZERO = ir.Constant(_VECTOR, [0.0] * LANE_COUNT)


def compile_kernel(signature: str) -> Callable[..., Any]:
    """Compile for one signature, so that no shape, stride or read-only flag causes a recompile."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba invalidates its cache when the kernel's own file changes, not when that of a helper
        # does. It names the cache file after `__qualname__`.
        function.__qualname__ += f"_{compute_source_checksum(Path(__file__).parent)}"
        return numba.njit(signature, cache=True, nogil=True, error_model="numpy")(function)

    return decorate


def allocate_packs(*shape: int) -> np.ndarray:
    """Return zeroed packs of `shape`, aligned so that none crosses a cache line."""
    size = math.prod(shape) * 2 * LANE_COUNT
    buffer = np.zeros(size + 16, np.float32)
    offset = -buffer.ctypes.data % 64 // 4
    return buffer[offset : offset + size].reshape(*shape, 2 * LANE_COUNT)


def pack_bands(matrices: np.ndarray) -> np.ndarray:
    """Return (..., bands, rows, columns) as packs (..., bands / 8, rows, columns)."""
    *leading_shape, band_count, row_count, column_count = matrices.shape
    lanes = np.moveaxis(
        matrices.reshape(
            *leading_shape, band_count // LANE_COUNT, LANE_COUNT, row_count, column_count
        ),
        -3,
        -1,
    )
    packed = allocate_packs(*lanes.shape[:-1])
    packed[..., :LANE_COUNT], packed[..., LANE_COUNT:] = lanes.real, lanes.imag
    return packed


class _SimdType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_LANES_TYPE, _GRID_TYPE = _SimdType("Lanes"), _SimdType("Grid")


@register_model(_SimdType)
class _SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, value_type: _SimdType) -> None:
        super().__init__(manager, value_type, _PACK if value_type == _LANES_TYPE else _VIEW)


def _shuffle_vectors(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_INT32, len(order)), order)
    )


def _select_elements(builder: Any, value: Any, order: list[int]) -> Any:
    return _shuffle_vectors(builder, value, value, order)


def _split_parts(builder: Any, value: Any) -> tuple[Any, Any]:
    return _select_elements(builder, value, _REAL), _select_elements(builder, value, _IMAG)


def _join_parts(builder: Any, real: Any, imag: Any) -> Any:
    return _shuffle_vectors(builder, real, imag, _REAL + _IMAG)


def _call_intrinsic(builder: Any, name: str, *vectors: Any) -> Any:
    vector_type = vectors[0].type
    signature = ir.FunctionType(vector_type, [vector_type] * len(vectors))
    full_name = f"llvm.{name}.v{vector_type.count}f32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), vectors
    )


def _infer_lanes_type(*argument_types: Any) -> Any:
    return (
        _LANES_TYPE
        if all(argument_type == _LANES_TYPE for argument_type in argument_types)
        else None
    )


# Numba inspects a typer's parameters, so each arity needs its own function.
_TYPERS = {
    1: lambda a: _infer_lanes_type(a),
    2: lambda a, b: _infer_lanes_type(a, b),
    3: lambda a, b, c: _infer_lanes_type(a, b, c),
}


def _register_operation(function: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Register a function that emits LLVM instructions as a compiled function of `Lanes`."""

    def register(build: Callable[..., Any]) -> Callable[..., Any]:
        arity = build.__code__.co_argcount - 1

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, *values)

        type_callable(function or build)(lambda context: _TYPERS[arity])
        lower_builtin(function or build, *[_SimdType] * arity)(lower)
        return build

    return register


@_register_operation(operator.iadd)
@_register_operation(operator.add)
def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


@_register_operation(operator.isub)
@_register_operation(operator.sub)
def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b)


@_register_operation(operator.mul)
def _multiply(builder: Any, a: Any, b: Any) -> Any:
    imag = _select_elements(builder, b, _IMAG)
    cross_terms = builder.fmul(
        swap_parts(builder, a), _join_parts(builder, builder.fneg(imag), imag)
    )
    return _call_intrinsic(
        builder, "fmuladd", a, _select_elements(builder, b, _REAL + _REAL), cross_terms
    )


@_register_operation()
def multiply_add_parts(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a + b · c, computed separately for the real parts and the imaginary parts."""
    return _call_intrinsic(builder, "fmuladd", b, c, a)


@_register_operation()
def swap_parts(builder: Any, a: Any) -> Any:
    """Return `a` with its real and imaginary parts exchanged."""
    return _select_elements(builder, a, _IMAG + _REAL)


@_register_operation()
def conj(builder: Any, a: Any) -> Any:
    """Return the complex conjugate of `a`."""
    real, imag = _split_parts(builder, a)
    return _join_parts(builder, real, builder.fneg(imag))


@_register_operation()
def multiply_neg_i(builder: Any, a: Any) -> Any:
    """Return −i · a."""
    signs = ir.Constant(_PACK, [1.0] * LANE_COUNT + [-1.0] * LANE_COUNT)
    return builder.fmul(swap_parts(builder, a), signs)


@_register_operation()
def multiply_real(builder: Any, a: Any, b: Any) -> Any:
    """Return a · Re(b)."""
    return builder.fmul(a, _select_elements(builder, b, _REAL + _REAL))


@_register_operation()
def invert_real(builder: Any, a: Any) -> Any:
    """Return 1 / Re(a)."""
    ones = ir.Constant(_VECTOR, [1.0] * LANE_COUNT)
    return _join_parts(builder, builder.fdiv(ones, _select_elements(builder, a, _REAL)), _ZERO)


@_register_operation()
def sqrt_real(builder: Any, a: Any) -> Any:
    """Return √Re(a)."""
    return _join_parts(
        builder, _call_intrinsic(builder, "sqrt", _select_elements(builder, a, _REAL)), _ZERO
    )


@_register_operation()
def abs_parts(builder: Any, a: Any) -> Any:
    """Return |Re(a)| + i |Im(a)|."""
    return _call_intrinsic(builder, "fabs", a)


@_register_operation()
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the maximum of each part separately. If either operand is NaN, the part is b's."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_register_operation()
def _fold_parts(builder: Any, direct: Any, crossed: Any) -> Any:
    """Return Re(direct) + Im(direct) + i (Im(crossed) − Re(crossed))."""
    crossed_real, crossed_imag = _split_parts(builder, crossed)
    real = builder.fadd(*_split_parts(builder, direct))
    return _join_parts(builder, real, builder.fsub(crossed_imag, crossed_real))


@compile_inline_helper
def accumulate_product(sums: tuple[Lanes, Lanes], a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Add a b* to two partial sums, with multiply-adds alone. They start at zero."""
    return multiply_add_parts(sums[0], a, b), multiply_add_parts(sums[1], a, swap_parts(b))


@compile_inline_helper
def combine_products(sums: tuple[Lanes, Lanes]) -> Lanes:
    """Return Σ a b* from the partial sums of `accumulate_product`."""
    return _fold_parts(sums[0], sums[1])


@intrinsic
def splat(typing_context: Any, scalar: Any) -> Any:
    """Return `scalar` broadcast to every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def broadcast_part(part: Any) -> Any:
            one = builder.insert_element(_ZERO, part, _INT32(0))
            return _select_elements(builder, one, [0] * LANE_COUNT)

        return _join_parts(
            builder, *map(broadcast_part, cgutils.unpack_tuple(builder, values[0], 2))
        )

    return _LANES_TYPE(types.complex64), lower


@intrinsic
def extract_lane(typing_context: Any, value: Any, index: Any) -> Any:
    """Return the complex number in lane `index`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [
            builder.extract_element(part, values[1]) for part in _split_parts(builder, values[0])
        ]
        return cgutils.make_anonymous_struct(builder, parts)

    return types.complex64(_LANES_TYPE, types.int64), lower


@intrinsic
def reduce_sum(typing_context: Any, value: Any) -> Any:
    """Return the sum over the lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def sum_part(part: Any) -> Any:
            for distance in (4, 2, 1):
                partners = [index ^ distance for index in range(LANE_COUNT)]
                part = builder.fadd(part, _select_elements(builder, part, partners))
            return builder.extract_element(part, _INT32(0))

        return cgutils.make_anonymous_struct(
            builder, [*map(sum_part, _split_parts(builder, values[0]))]
        )

    return types.complex64(_LANES_TYPE), lower


def _compute_address(context: Any, builder: Any, array_type: Any, array: Any, indices: Any) -> Any:
    """Return the address of `array[indices]`, and the array's strides in bytes."""
    view = context.make_array(array_type)(context, builder, array)
    strides = cgutils.unpack_tuple(builder, view.strides)
    address = builder.bitcast(view.data, ir.IntType(8).as_pointer())
    for index, stride in zip(cgutils.unpack_tuple(builder, indices), strides, strict=False):
        address = builder.gep(address, [builder.mul(index, stride)])
    return address, strides


@intrinsic(prefer_literal=True)
def gather(typing_context: Any, array: Any, first: Any, axis: Any, step: Any) -> Any:
    """Load eight complex64 elements of `array`: from index `first`, `step` apart on `axis`."""
    if not isinstance(axis, types.IntegerLiteral) or array.dtype != types.complex64:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, strides = _compute_address(context, builder, array, values[0], values[1])
        distance = builder.mul(values[3], strides[axis.literal_value])
        # Each complex64 is loaded as one double, in the order that makes the final shuffles cheap.
        double, halves = ir.DoubleType(), []
        for lanes in ((0, 1, 4, 5), (2, 3, 6, 7)):
            half = ir.Constant(ir.VectorType(double, 4), None)
            for slot, index in enumerate(lanes):
                source = builder.gep(address, [builder.mul(distance, _INDEX(index))])
                scalar = builder.load(builder.bitcast(source, double.as_pointer()), align=4)
                half = builder.insert_element(half, scalar, _INT32(slot))
            halves.append(builder.bitcast(half, _VECTOR))
        reals = [0, 2, 8, 10, 4, 6, 12, 14]
        return _shuffle_vectors(
            builder, halves[0], halves[1], reals + [index + 1 for index in reals]
        )

    return _LANES_TYPE(array, types.UniTuple(types.int64, array.ndim), axis, types.int64), lower


@intrinsic
def prefetch(typing_context: Any, array: Any, indices: Any) -> Any:
    """Start loading `array[indices]` into the cache. An index may be out of bounds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _ = _compute_address(context, builder, array, *values)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        # The arguments select a read, the level 2 cache, and data.
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, types.UniTuple(types.int64, array.ndim)), lower


@intrinsic
def view_grid(typing_context: Any, array: Any, *leading: Any) -> Any:
    """View `array[leading]`, packs shaped (rows, columns), as a matrix of `Lanes`."""
    if array.layout != "C" or array.dtype != types.float32 or array.ndim != len(leading) + 3:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _ = _compute_address(context, builder, array, values[0], values[1])
        view = context.make_array(array)(context, builder, values[0])
        column_count = cgutils.unpack_tuple(builder, view.shape)[-2]
        start = builder.bitcast(address, _PACK.as_pointer())
        return cgutils.make_anonymous_struct(builder, [start, column_count])

    return _GRID_TYPE(array, types.StarArgTuple.from_types([types.int64] * len(leading))), lower


def _get_element_pointer(builder: Any, view: Any, indices: Any) -> Any:
    start, column_count = cgutils.unpack_tuple(builder, view, 2)
    row, column = cgutils.unpack_tuple(builder, indices)
    return builder.gep(start, [builder.add(builder.mul(row, column_count), column)])


type_callable(operator.getitem)(
    lambda _: lambda view, indices: _LANES_TYPE if view == _GRID_TYPE else None
)
type_callable(operator.setitem)(
    lambda _: lambda view, indices, value: types.none if view == _GRID_TYPE else None
)


@lower_builtin(operator.getitem, _SimdType, types.BaseTuple)
def _load_element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_get_element_pointer(builder, *values), align=4)


@lower_builtin(operator.setitem, _SimdType, types.BaseTuple, _SimdType)
def _store_element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _get_element_pointer(builder, *values[:2]), align=4)
    return context.get_dummy_value()
