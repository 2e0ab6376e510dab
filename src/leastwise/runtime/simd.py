"""Explicit vectors for the few loops that the compiler cannot vectorise by itself.

A vector is two machine registers wide. `load` and `store` index a C-ordered array as if it were flat.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from leastwise.runtime.kernel import intrinsic

VECTOR_BYTES = 128 if binding.get_host_cpu_features().get("avx512f") else 64
SINGLES = VECTOR_BYTES // 4
DOUBLES = VECTOR_BYTES // 8


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `array.flat[index]`, for an intrinsic whose first arguments are those two."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        pointer = builder.bitcast(address(context, builder, signature, args), kind.as_pointer())
        return builder.load(pointer, align=1, typ=kind)

    return vector(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(address(context, builder, signature, args), args[2].type.as_pointer())
        builder.store(args[2], pointer, align=1)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]`, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args))

    return array.dtype(array, types.intp), generate


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane of a vector like those of `array`."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
        single = builder.insert_element(empty, args[1], ir.IntType(32)(0))
        return _shuffle(builder, single, empty, [0] * vector.lanes)

    return vector(array, array.dtype), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding, for scalars or vectors."""
    suffix = f"v{a.lanes}f{a.dtype.bitwidth}" if isinstance(a, Vector) else f"f{a.bitwidth}"

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.{suffix}"), args)

    return a(a, a, a), generate


@intrinsic
def lanes_below(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which `a < b`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), generate


@intrinsic
def lanes_overlap(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which `a` and `b` have a bit in common."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(a.dtype.bitwidth), a.lanes)
        common = builder.and_(*(builder.bitcast(arg, words) for arg in args))
        bits = builder.bitcast(builder.icmp_unsigned("!=", common, ir.Constant(words, None)), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), generate


@intrinsic
def add_where(_: Any, bits: Any, a: Any, b: Any) -> Any:
    """`a + b` in the lanes whose bit is set, and `a` in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.trunc(args[0], ir.IntType(a.lanes)), ir.VectorType(ir.IntType(1), a.lanes))
        return builder.select(mask, builder.fadd(args[1], args[2]), args[1])

    return a(types.int64, a, a), generate


@intrinsic
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return then(a, a, then, then), generate


@intrinsic
def shift_in(_: Any, previous: Any, vector: Any) -> Any:
    """Move every lane up by one, and fill the first from the last lane of `previous`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[1], list(range(vector.lanes - 1, 2 * vector.lanes - 1)))

    return vector(vector, vector), generate


@intrinsic
def least(_: Any, vector: Any) -> Any:
    """The smallest lane of a vector that holds no NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest, half = args[0], vector.lanes // 2
        while half:
            low, high = (_shuffle(builder, rest, rest, list(range(at, at + half))) for at in (0, half))
            rest, half = builder.select(builder.fcmp_ordered("<", low, high), low, high), half // 2
        return builder.extract_element(rest, ir.IntType(32)(0))

    return vector.dtype(vector), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, args: getattr(builder, instruction)(*args)

    @overload(operation, jit_options={"forceinline": True})
    def on_vectors(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
