"""SIMD intrinsics and vectorizable functions for inner loops that LLVM does not vectorize by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from workbench.kernels.compiled import compile_inline

LANE_COUNT = 8  # the arrays that these functions take are padded to a multiple of this
_LOG_2 = 0.6931471805599453
_untyped_intrinsic: Any = intrinsic  # callers omit the first parameter, which mypy cannot model


def _cast_to_vectors(context: Any, builder: Any, array_types: Any, arrays: Any, element: Any) -> tuple[Any, list[Any]]:
    """Return the number of vectors in the first of `arrays`, and a vector pointer to the data of each."""
    array_structs = [
        context.make_array(array_type)(context, builder, array)
        for array_type, array in zip(array_types, arrays, strict=True)
    ]
    pointer = ir.VectorType(element, LANE_COUNT).as_pointer()
    length = builder.udiv(array_structs[0].nitems, ir.IntType(64)(LANE_COUNT))
    return length, [builder.bitcast(array.data, pointer) for array in array_structs]


def _emit_intersection_popcount(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word = ir.IntType(64)
    vector = ir.VectorType(word, LANE_COUNT)
    length, (first, second, *output) = _cast_to_vectors(context, builder, signature.args, arguments, word)

    def call_llvm_intrinsic(name: str, result: Any, value: Any) -> Any:
        function_type = ir.FunctionType(result, [vector])
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{LANE_COUNT}i64")
        return builder.call(function, [value])

    total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
    with cgutils.for_range(builder, length) as loop:
        intersection = builder.and_(
            *(builder.load(builder.gep(pointer, [loop.index]), align=8) for pointer in (first, second))
        )
        for pointer in output:
            builder.store(intersection, builder.gep(pointer, [loop.index]), align=8)
        builder.store(builder.add(builder.load(total), call_llvm_intrinsic("ctpop", vector, intersection)), total)
    return call_llvm_intrinsic("vector.reduce.add", word, builder.load(total))


@_untyped_intrinsic
def count_common_bits(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the population count of the intersection of the bitsets `first` and `second`."""
    return types.int64(first, second), _emit_intersection_popcount


@_untyped_intrinsic
def intersect_bitsets(typing_context: Any, first: Any, second: Any, output: Any) -> Any:
    """Write the intersection of `first` and `second` to `output`, and return its population count."""
    return types.int64(first, second, output), _emit_intersection_popcount


@_untyped_intrinsic
def add_scaled(typing_context: Any, target: Any, source: Any, factor: Any) -> Any:
    """Add `source` times `factor` to `target` in place (axpy)."""

    def emit_loop(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        length, arrays = _cast_to_vectors(context, builder, signature.args[:2], arguments[:2], ir.DoubleType())
        factors = ir.VectorType(ir.DoubleType(), LANE_COUNT)(None)
        for lane in range(LANE_COUNT):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        with cgutils.for_range(builder, length) as loop:
            target_pointer, source_pointer = (builder.gep(array, [loop.index]) for array in arrays)
            scaled = builder.fmul(builder.load(source_pointer, align=8), factors)
            builder.store(builder.fadd(builder.load(target_pointer, align=8), scaled), target_pointer, align=8)
        return context.get_dummy_value()

    return types.void(target, source, types.float64), emit_loop


@_untyped_intrinsic
def _reinterpret_bits(typing_context: Any, value: Any) -> Any:
    """Bitcast `value` from int64 to float64, or the reverse."""
    result_type = types.int64 if value == types.float64 else types.float64
    return result_type(value), lambda context, builder, _, arguments: builder.bitcast(
        arguments[0], context.get_value_type(result_type)
    )


@compile_inline
def approximate_log(x: float) -> float:
    """Return the logarithm of a positive `x` to about 1e-13. Unlike a libm call, it can be vectorized."""
    bits = _reinterpret_bits(x)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa within a factor √2 of one
    mantissa = _reinterpret_bits(bits - (exponent << 52))
    u = (mantissa - 1) / (mantissa + 1)
    v = u * u
    tail = 1 / 9 + v * (1 / 11 + v * (1 / 13 + v / 15))
    return np.int32(exponent) * _LOG_2 + 2 * u * (1 + v * (1 / 3 + v * (1 / 5 + v * (1 / 7 + v * tail))))


@compile_inline
def approximate_exp(x: float) -> float:
    """Return the exponential of a non-positive `x` to about 1e-11. It can be vectorized."""
    x = x if x > -700 else -700.0
    halvings = np.int32(0.5 - x / _LOG_2)
    r = x + halvings * _LOG_2
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880))))
    return _reinterpret_bits((1023 - halvings) << 52) * (
        1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    )
