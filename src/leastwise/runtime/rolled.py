"""A hint to the compiler for kernels whose loops are mostly short."""

from numba import types

from leastwise.runtime.kernel import intrinsic
from leastwise.runtime.llvm import Builder, Context, Definition, Signature, TypingContext, Values


@intrinsic
def keep_loops_rolled(_: TypingContext) -> Definition:
    """Unroll no loop of the kernel that calls this.

    An unrolled loop has a second for its remainder, and so two ends to mispredict. It is also slower to compile.
    """

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), generate
