"""Where a team's threads wait for each other inside a kernel, for as long as that pays.

Members spin, which is quick while each has a core. If one has none, the others would spin through whole time slices.
So a member that has waited longer than the team has saved closes the barrier, and the caller carries on alone.
"""

import sys
import time
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from leastwise.runtime.arrays import Array, aligned_zeros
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

# Nanoseconds that a member may wait before the team has saved any. Waking a thread on an idle machine takes less.
GRACE = 2_000_000
_SPINS_PER_GLANCE = 1000  # at the clock; shorter waits are not counted

_WORDS_PER_CACHE_LINE = 8
# In a member's row of `Barrier.clocks`.
_BEGAN = 0
_WAITED = 1


class Barrier(NamedTuple):
    """For one call of a kernel by each member."""

    members: int
    grace: int
    arrivals: Array  # the first counts them over all meetings, and is negated to close the barrier
    clocks: Array

    @classmethod
    def of(cls, members: int) -> "Barrier":
        lines = aligned_zeros((members + 1, _WORDS_PER_CACHE_LINE), np.int64)
        return cls(members=members, grace=GRACE, arrivals=lines[0], clocks=lines[1:])

    def seconds_since_work_began(self) -> float:
        """Unlike the time of the call, this leaves out any compiling."""
        return (time.time_ns() - int(self.clocks[:, _BEGAN].min())) / 1e9


@intrinsic
def _exchange(_: TypingContext, array: ArrayType, index: NumbaType, old: NumbaType, new: NumbaType) -> Definition:
    """Atomically replace a count if it still is `old`, and say whether it was."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        outcome = builder.cmpxchg(address(context, builder, signature, args), args[2], args[3], "seq_cst", "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate


@intrinsic
def _observe(_: TypingContext, array: ArrayType, index: NumbaType) -> Definition:
    """Read a count afresh, and with it all that was written before it was raised."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.load_atomic(address(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def _nanoseconds(_: TypingContext) -> Definition:
    """By C11's clock, the one that every platform has."""
    name = "_timespec64_get" if sys.platform == "win32" else "timespec_get"
    time_utc = INT32(1)
    timespec = ir.LiteralStructType([INT64, INT32, INT32])  # its nanoseconds take 32 bits on Windows and 64 elsewhere

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        place = cgutils.alloca_once(builder, timespec)
        call(builder, name, INT32, [place, time_utc])
        fields = builder.load(place)
        seconds = builder.extract_value(fields, 0)
        nanoseconds = builder.sext(builder.extract_value(fields, 1), INT64)
        return builder.add(builder.mul(seconds, INT64(10**9)), nanoseconds)

    return types.int64(), generate


@step
def begin_work(barrier: Barrier, rank: int) -> None:
    barrier.clocks[rank, _BEGAN] = _nanoseconds()


@step
def _arrive(arrivals: Array) -> int:
    """The count of arrivals with this one, or a negative number if the barrier is closed."""
    while True:
        before = _observe(arrivals, 0)
        if before < 0:
            return before
        if _exchange(arrivals, 0, before, before + 1):
            return before + 1


@step
def _patience(barrier: Barrier, rank: int, now: int) -> int:
    """How much longer this member can wait before the team is slower than one thread."""
    waited = barrier.clocks[rank, _WAITED]
    worked = now - barrier.clocks[rank, _BEGAN] - waited
    saved = worked * (barrier.members - 1)
    return barrier.grace + saved - waited


@step
def _spin(arrivals: Array, everyone: int) -> int:
    """Watch the count for a moment, or until it is `everyone` or closed. Return what it last was."""
    count = 0
    for _ in range(_SPINS_PER_GLANCE):
        count = _observe(arrivals, 0)
        if not 0 < count < everyone:
            break
    return count


@step
def meet(barrier: Barrier, rank: int) -> bool:
    """Wait until all members have called this equally often, or the barrier is closed. Say whether they met.

    Every member gets the same answer at the same meeting, and after a no there is never a yes.
    """
    if barrier.members == 1:
        return True
    count = _arrive(barrier.arrivals)
    if count < 0:
        return False
    everyone = (count + barrier.members - 1) // barrier.members * barrier.members

    count = _spin(barrier.arrivals, everyone)
    if 0 < count < everyone:
        start = _nanoseconds()
        deadline = start + _patience(barrier, rank, start)
        while 0 < count < everyone:
            if _nanoseconds() > deadline:
                _exchange(barrier.arrivals, 0, count, -count)
            count = _spin(barrier.arrivals, everyone)
        barrier.clocks[rank, _WAITED] += _nanoseconds() - start
    # A quicker member may already have closed the barrier at the next meeting.
    return abs(count) >= everyone
