"""Explicit vectors for the few loops that the compiler cannot vectorise by itself.

A vector is two machine registers wide, unless it is a cache line. `load` and `store` index a C-ordered array as if it
were flat.
"""

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core.datamodel import DataModelManager
from numba.extending import models, overload, register_model

from leastwise.runtime.kernel import intrinsic
from leastwise.runtime.llvm import (
    BIT,
    INT32,
    INT64,
    ArrayType,
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    TypingContext,
    Value,
    Values,
    address,
    call,
)
from leastwise.runtime.processor import REGISTER_BITS

VECTOR_BYTES = 2 * REGISTER_BITS // 8
# The lanes in a vector of float32, and in one of float64.
SINGLES = VECTOR_BYTES // 4
DOUBLES = VECTOR_BYTES // 8
# A line is a vector that has the same lanes on every machine.
LINE_BYTES = 64
LINE_DOUBLES = LINE_BYTES // 8


class Vector(types.Type):
    """The Numba type of a vector."""

    def __init__(self, dtype: types.Float, n_bytes: int = VECTOR_BYTES) -> None:
        self.dtype = dtype
        self.n_bytes = n_bytes
        self.lanes = n_bytes * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype}, {self.lanes})")

    @classmethod
    def of(cls, array: ArrayType, n_bytes: int = VECTOR_BYTES) -> "Vector":
        return cls(cast(types.Float, array.dtype), n_bytes)


Operand: TypeAlias = Vector | types.Float


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _shuffle(builder: Builder, first: Value, second: Value, lanes: Sequence[int]) -> Value:
    """A vector of these lanes, which are numbered through `first` and on through `second`."""
    mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _broadcast(builder: Builder, scalar: Value, lanes: int) -> Value:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    single = builder.insert_element(empty, scalar, INT32(0))
    return _shuffle(builder, single, empty, [0] * lanes)


def _as_bits(builder: Builder, flags: Value) -> Value:
    """A vector of flags as an integer with a bit for each lane."""
    bits = builder.bitcast(flags, ir.IntType(flags.type.count))
    return builder.zext(bits, INT64)


def _as_flags(builder: Builder, bits: Value, lanes: int) -> Value:
    """The reverse of `_as_bits`."""
    return builder.bitcast(builder.trunc(bits, ir.IntType(lanes)), ir.VectorType(BIT, lanes))


@intrinsic
def load(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """The vector that starts at `array.flat[index]`."""
    return _loading(Vector.of(array), array)


@intrinsic
def load_line(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """The line that starts at `array.flat[index]`."""
    return _loading(Vector.of(array, LINE_BYTES), array)


@intrinsic
def load_lanes(_: TypingContext, array: ArrayType, index: NumbaType, bits: NumbaType) -> Definition:
    """The line that starts at `array.flat[index]`. A lane whose bit is not set is zero, and its memory is not read."""
    line = Vector.of(array, LINE_BYTES)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        kind = context.get_value_type(line)
        pointer = builder.bitcast(address(context, builder, signature, args), kind.as_pointer())
        flags = _as_flags(builder, args[2], line.lanes)
        name = f"llvm.masked.load.v{line.lanes}f{line.dtype.bitwidth}.p0"
        alignment = INT32(1)
        return call(builder, name, kind, [pointer, alignment, flags, ir.Constant(kind, None)])

    return line(array, types.intp, types.int64), generate


def _loading(vector: Vector, array: ArrayType) -> Definition:
    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        kind = context.get_value_type(vector)
        pointer = builder.bitcast(address(context, builder, signature, args), kind.as_pointer())
        return builder.load(pointer, align=1, typ=kind)

    return vector(array, types.intp), generate


@intrinsic
def store(_: TypingContext, array: ArrayType, index: NumbaType, vector: Vector) -> Definition:
    """Write a vector from `array.flat[index]` on."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        _write(builder, args[2], address(context, builder, signature, args))

    return types.void(array, types.intp, Vector.of(array, vector.n_bytes)), generate


@intrinsic
def store_as_singles(_: TypingContext, array: ArrayType, index: NumbaType, doubles: Vector) -> Definition:
    """Round a vector, and write it from `array.flat[index]` on."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        singles = builder.fptrunc(args[2], ir.VectorType(ir.FloatType(), doubles.lanes))
        _write(builder, singles, address(context, builder, signature, args))

    return types.void(array, types.intp, doubles), generate


def _write(builder: Builder, lanes: Value, start: Value) -> None:
    builder.store(lanes, builder.bitcast(start, lanes.type.as_pointer()), align=1)


@intrinsic
def item(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """`array.flat[index]`, without the test for a negative index."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.load(address(context, builder, signature, args))

    return array.dtype(array, types.intp), generate


@intrinsic
def splat(_: TypingContext, array: ArrayType, value: NumbaType) -> Definition:
    """`value` in every lane of a vector like those of `array`."""
    return _splatting(Vector.of(array), array)


@intrinsic
def splat_line(_: TypingContext, array: ArrayType, value: NumbaType) -> Definition:
    """`value` in every lane of a line like those of `array`."""
    return _splatting(Vector.of(array, LINE_BYTES), array)


def _splatting(vector: Vector, array: ArrayType) -> Definition:
    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return _broadcast(builder, args[1], vector.lanes)

    return vector(array, array.dtype), generate


@intrinsic
def multiply_add(_: TypingContext, a: Operand, b: Operand, c: Operand) -> Definition:
    """`a * b + c` for scalars or vectors, in one instruction where the processor has it."""
    return _of_three("fmuladd", a)


@intrinsic
def fused_multiply_add(_: TypingContext, a: Operand, b: Operand, c: Operand) -> Definition:
    """`a * b + c` with one rounding. Without `HAS_FMA` it is a call for each lane, and tens of times slower."""
    return _of_three("fma", a)


def _of_three(operation: str, operand: Operand) -> Definition:
    suffix = f"v{operand.lanes}f{operand.dtype.bitwidth}" if isinstance(operand, Vector) else f"f{operand.bitwidth}"

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return call(builder, f"llvm.{operation}.{suffix}", args[0].type, args)

    return operand(operand, operand, operand), generate


@intrinsic
def leading_half(_: TypingContext, a: Operand) -> Definition:
    """A double, or each in a vector, rounded to 26 bits. The rest fits in 26 too, so all their products are exact."""
    dropped_bits = 27

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        words = ir.VectorType(INT64, a.lanes) if isinstance(a, Vector) else INT64
        bits = builder.bitcast(args[0], words)
        raised = builder.add(bits, ir.Constant(words, 1 << dropped_bits - 1))
        rounded = builder.and_(raised, ir.Constant(words, -1 << dropped_bits))
        return builder.bitcast(rounded, args[0].type)

    return a(a), generate


@intrinsic
def lanes_below(_: TypingContext, a: Vector, b: Vector) -> Definition:
    """An integer with a bit set for each lane in which `a < b`."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return _as_bits(builder, builder.fcmp_ordered("<", *args))

    return types.int64(a, a), generate


@intrinsic
def add_where(_: TypingContext, bits: NumbaType, a: Vector, b: Vector) -> Definition:
    """`a + b` in the lanes whose bit is set, and `a` in the others."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        lane_bits, first, second = args
        return builder.select(_as_flags(builder, lane_bits, a.lanes), builder.fadd(first, second), first)

    return a(types.int64, a, a), generate


@intrinsic
def where_below(_: TypingContext, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Definition:
    """`then` in the lanes in which `a < b`, and `otherwise` in the rest."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        below = builder.fcmp_ordered("<", *args[:2])
        return builder.select(below, *args[2:])

    return then(a, a, then, then), generate


@intrinsic
def shift_in(_: TypingContext, previous: Vector, vector: Vector) -> Definition:
    """Move every lane up by one, and fill the first from the last lane of `previous`."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return _shuffle(builder, args[0], args[1], range(vector.lanes - 1, 2 * vector.lanes - 1))

    return vector(vector, vector), generate


@intrinsic
def least(_: TypingContext, vector: Vector) -> Definition:
    """The smallest lane of a vector that holds no NaN."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        rest = args[0]
        half = vector.lanes // 2
        while half:
            low = _shuffle(builder, rest, rest, range(half))
            high = _shuffle(builder, rest, rest, range(half, 2 * half))
            rest = builder.select(builder.fcmp_ordered("<", low, high), low, high)
            half //= 2
        return builder.extract_element(rest, INT32(0))

    return vector.dtype(vector), generate


@intrinsic
def store_running_sums(
    _: TypingContext, array: ArrayType, index: NumbaType, line: Vector, before: NumbaType
) -> Definition:
    """Write `before` plus the running sums of a line of integers from `array.flat[index]` on, and return the last."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        sums, start = args[2:]
        zeros = ir.Constant(sums.type, None)
        reach = 1
        while reach < line.lanes:
            moved_up = _shuffle(builder, zeros, sums, range(line.lanes - reach, 2 * line.lanes - reach))
            sums = builder.add(sums, moved_up)
            reach *= 2
        starts = _broadcast(builder, start, line.lanes)
        _write(builder, builder.add(sums, starts), address(context, builder, signature, args))
        return builder.add(start, builder.extract_element(sums, INT32(line.lanes - 1)))

    return array.dtype(array, types.intp, line, array.dtype), generate


def _define_operator(operation: Callable[..., object], instruction: str) -> None:
    """Let kernels use an arithmetic operator on two vectors."""

    @intrinsic
    def apply(_: TypingContext, a: Vector, b: Vector) -> Definition:
        def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
            return getattr(builder, instruction)(*args)

        return a(a, a), generate

    @overload(operation, jit_options={"forceinline": True})
    def on_vectors(a: NumbaType, b: NumbaType) -> Callable[..., object] | None:
        def implementation(a: NumbaType, b: NumbaType) -> object:  # Numba wants the same annotations on both
            return apply(a, b)

        return implementation if isinstance(a, Vector) and a == b else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def _negate(_: TypingContext, a: Vector) -> Definition:
    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.fneg(args[0])

    return a(a), generate


@overload(operator.neg, jit_options={"forceinline": True})
def _negate_vector(a: NumbaType) -> Callable[..., object] | None:
    def implementation(a: NumbaType) -> object:
        return _negate(a)

    return implementation if isinstance(a, Vector) else None
