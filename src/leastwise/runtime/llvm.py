"""What intrinsics are written with.

An intrinsic is called with the Numba types of its arguments. It returns its signature, and a function that is later
called with the arguments' LLVM values to generate the instructions.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba.core import base, cgutils, types, typing

# While types are inferred.
TypingContext: TypeAlias = typing.BaseContext
NumbaType: TypeAlias = types.Type
ArrayType: TypeAlias = types.Array
Signature: TypeAlias = typing.Signature

# While instructions are generated.
Context: TypeAlias = base.BaseContext
Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Values: TypeAlias = Sequence[Value]

Definition: TypeAlias = tuple[Signature, Callable[[Context, Builder, Signature, Values], Value | None]]

BIT = ir.IntType(1)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def address(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
    """The address of `array.flat[index]`, for an intrinsic whose first arguments are those two."""
    array, index = args[:2]
    fields = context.make_array(signature.args[0])(context, builder, array)
    return builder.gep(fields.data, [index])


def call(builder: Builder, name: str, returns: ir.Type, args: Values) -> Value:
    """Call a function of LLVM's or of the system's by its name."""
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
