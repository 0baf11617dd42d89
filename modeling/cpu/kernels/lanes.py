"""Sixteen floats as one value in Numba's compiled code. LLVM fits it to whatever registers the processor has.

Numba's own vectoriser unrolls loops this short into scalar code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from modeling.cpu.kernels import LANES

# Callers leave out an intrinsic's first parameter, which mypy cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


lanes = _Lanes("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emits the address of `array[index]`, where those are an intrinsic's first two arguments."""
    kind, index_kind = signature.args[:2]
    array, index = context.make_array(kind)(context, builder, values[0]), cgutils.unpack_tuple(builder, values[1])
    index = [context.cast(builder, value, each, types.intp) for value, each in zip(index, index_kind, strict=True)]
    first = cgutils.get_item_pointer(context, builder, kind, array, [*index, context.get_constant(types.intp, 0)])
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Reads `array[index]` as one vector. The index must leave a last axis of length LANES."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, signature, values), align=4)

    return lanes(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes one vector to `array[index]`. The index must leave a last axis of length LANES."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, signature, values), align=4)

    return types.none(array, index, value), emit


@intrinsic
def every(_: Any, number: Any) -> Any:
    """Returns a vector with this number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, values[0], ir.IntType(32)(lane))
        return vector

    return lanes(types.float32), emit


@intrinsic
def summed(_: Any, vector: Any) -> Any:
    """Adds up a vector's lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while half := sums.type.count // 2:
            places = ir.VectorType(ir.IntType(32), half)
            halves = (builder.shuffle_vector(sums, sums, places(list(range(at, at + half)))) for at in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts fetching `array[index]` into the processor's cache. The index may lie beyond the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
        to_read_data_soon = [ir.IntType(32)(flag) for flag in (0, 2, 1)]
        kind = ir.FunctionType(ir.VoidType(), [first.type, *(flag.type for flag in to_read_data_soon)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch"), [first, *to_read_data_soon])

    return types.none(array, index), emit


def _define(function: Callable, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: lanes if a == b == lanes else None)
    lower_builtin(function, _Lanes, _Lanes)(lambda _, builder, __, values: emit(builder, *values))


def larger(a: Any, b: Any) -> Any:
    """Returns the larger of two vectors, lane by lane. It exists in compiled code only."""


_define(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
