"""Single machine instructions that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from leastwise.runtime.kernel import intrinsic
from leastwise.runtime.simd import address


@intrinsic
def choose(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise` without a branch, for a condition that cannot be predicted."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.unliteral(then)
    return kind(types.boolean, kind, kind), generate


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The bits of `value`, read as `dtype`."""
    kind = dtype.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(kind))

    return kind(value, dtype), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for `array.flat[index]` to be brought into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        pointer = builder.bitcast(address(context, builder, signature, args), cgutils.voidptr_t)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate
