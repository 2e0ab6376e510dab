"""From double precision to single, a vector at a time."""

from llvmlite import ir
from numba import types

from leastwise.runtime.kernel import intrinsic
from leastwise.runtime.llvm import (
    ArrayType,
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    TypingContext,
    Values,
    address,
)
from leastwise.runtime.simd import Vector


@intrinsic
def store_as_singles(_: TypingContext, array: ArrayType, index: NumbaType, doubles: Vector) -> Definition:
    """Round a vector, and write it from `array.flat[index]` on."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        singles = builder.fptrunc(args[2], ir.VectorType(ir.FloatType(), doubles.lanes))
        pointer = builder.bitcast(address(context, builder, signature, args), singles.type.as_pointer())
        builder.store(singles, pointer, align=1)

    return types.void(array, types.intp, doubles), generate
