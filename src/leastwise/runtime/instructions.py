"""Single machine instructions that Numba has no name for."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import intrinsic, step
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


@intrinsic
def choose(_: TypingContext, condition: NumbaType, then: NumbaType, otherwise: NumbaType) -> Definition:
    """`then if condition else otherwise` without a branch, for a condition that cannot be predicted."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.unliteral(then)
    return kind(types.boolean, kind, kind), generate


@intrinsic
def reinterpret(_: TypingContext, value: NumbaType, dtype: types.NumberClass) -> Definition:
    """The bits of `value`, read as `dtype`."""
    kind = dtype.instance_type

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.bitcast(args[0], context.get_value_type(kind))

    return kind(value, dtype), generate


@intrinsic
def lowest_bit(_: TypingContext, bits: NumbaType) -> Definition:
    """The position of the lowest set bit. There must be one."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.cttz(args[0], BIT(1))

    return types.int64(types.int64), generate


@intrinsic
def prefetch(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """Ask for `array.flat[index]` to be brought into the cache."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        pointer = builder.bitcast(address(context, builder, signature, args), cgutils.voidptr_t)
        for_reading = INT32(0)
        into_every_level = INT32(3)
        as_data = INT32(1)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, for_reading, into_every_level, as_data])

    return types.void(array, types.intp), generate


@step
def prefetch_row(table: Array, row: int) -> None:
    """Ask for its first and last cells, which is all of a narrow row."""
    width = table.shape[1]
    prefetch(table, row * width)
    prefetch(table, (row + 1) * width - 1)
