"""Where a team's threads wait for each other inside a kernel."""

import sys

from numba import types

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import intrinsic, step
from leastwise.runtime.llvm import (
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

# A wait this long suggests that another member has no core to run on.
_SPINS_BEFORE_YIELD = 2000


@intrinsic
def _count_in(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """Add one atomically, and give the count from before."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.atomic_rmw("add", address(context, builder, signature, args), INT64(1), "seq_cst")

    return types.int64(array, types.intp), generate


@intrinsic
def _observe(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """Read a count afresh, and with it all that was written before it was raised."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.load_atomic(address(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def _yield_core(_: TypingContext) -> Definition:
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        call(builder, name, INT32, [])

    return types.void(), generate


@step
def meet(arrivals: Array, members: int) -> None:
    """Wait until all `members` of a team (see `threads.team`) have called this equally often.

    A member that gives up adds a huge number to `arrivals[0]`, which lets the others through.
    """
    if members > 1:
        meetings_held = _count_in(arrivals, 0) // members
        everyone = (meetings_held + 1) * members
        spins = 0
        while _observe(arrivals, 0) < everyone:
            spins += 1
            if spins > _SPINS_BEFORE_YIELD:
                _yield_core()
