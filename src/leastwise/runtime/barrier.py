"""Where a team's threads wait for each other inside a kernel."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import intrinsic, step
from leastwise.runtime.simd import address

_SPINS_BEFORE_YIELD = 2000


@intrinsic
def _fetch_and_add(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", address(context, builder, signature, args), ir.IntType(64)(1), "seq_cst")

    return types.int64(array, types.intp), generate


@intrinsic
def _observe(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(address(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def _yield_core(_: Any) -> Any:
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])

    return types.void(), generate


@step
def meet(arrivals: Array, members: int) -> None:
    """Wait until all `members` of a team (see `threads.team`) have called this equally often.

    A member that gives up adds a huge number to `arrivals[0]`, which lets the others through.
    """
    if members > 1:
        everyone = (_fetch_and_add(arrivals, 0) // members + 1) * members
        spins = 0
        while _observe(arrivals, 0) < everyone:
            spins += 1
            if spins > _SPINS_BEFORE_YIELD:
                _yield_core()
