"""Operations on the lines of `simd`, for rows of a table that may end within one."""

from llvmlite import ir
from numba import types

from leastwise.runtime.kernel import intrinsic
from leastwise.runtime.llvm import (
    BIT,
    INT32,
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
from leastwise.runtime.simd import LINE_BYTES, Vector

LINE_DOUBLES = LINE_BYTES // 8


@intrinsic
def load_lanes(_: TypingContext, array: ArrayType, index: NumbaType, bits: NumbaType) -> Definition:
    """The line that starts at `array.flat[index]`. A lane whose bit is not set is zero, and its memory is not read."""
    line = Vector.of(array, LINE_BYTES)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        kind = context.get_value_type(line)
        pointer = builder.bitcast(address(context, builder, signature, args), kind.as_pointer())
        flags = builder.bitcast(builder.trunc(args[2], ir.IntType(line.lanes)), ir.VectorType(BIT, line.lanes))
        name = f"llvm.masked.load.v{line.lanes}f{line.dtype.bitwidth}.p0"
        alignment = INT32(1)
        return call(builder, name, kind, [pointer, alignment, flags, ir.Constant(kind, None)])

    return line(array, types.intp, types.int64), generate


@intrinsic
def divide(_: TypingContext, a: Vector, b: Vector) -> Definition:
    """`a / b` in each lane."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.fdiv(*args)

    return a(a, a), generate
