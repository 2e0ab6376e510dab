"""Small pieces of compiled code that several methods share."""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import intrinsic, step
from leastwise.runtime.simd import address, fma, item, load, splat

TILE_ROWS = 4
_SPINS_BEFORE_YIELD = 2000


@step
def tile_product(a: Array, a_at: int, a_row: int, a_step: int, b: Array, b_at: int, b_step: int, depth: int) -> Any:
    """Four rows of `a` times a vector-wide strip of `b`: the core of every matrix product.

    Row r of the result is the sum over k of `a.flat[a_at + r * a_row + k * a_step]` times the
    vector at `b.flat[b_at + k * b_step]`.
    """
    first = second = third = fourth = splat(b, 0)
    for _ in range(depth):
        strip = load(b, b_at)
        first = fma(splat(b, item(a, a_at)), strip, first)
        second = fma(splat(b, item(a, a_at + a_row)), strip, second)
        third = fma(splat(b, item(a, a_at + 2 * a_row)), strip, third)
        fourth = fma(splat(b, item(a, a_at + 3 * a_row)), strip, fourth)
        a_at += a_step
        b_at += b_step
    return first, second, third, fourth


@step
def scramble(counter: Any) -> Any:
    """Random bits from a counter (SplitMix64), so that no draw depends on the order of work."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))


@step
def draw_below(counter: int, bound: int) -> int:
    """A random whole number in `range(bound)`, for a bound under 2**31."""
    return ((scramble(counter) >> 31) * bound) >> 32


@step
def shuffle(order: Array, seed: int) -> None:
    for last in range(len(order) - 1, 0, -1):
        other = draw_below(seed + last, last + 1)
        order[last], order[other] = order[other], order[last]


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


@step
def exp_single(x: Any) -> Any:
    """A float32 exponential that vectorises, good to two units in the last place."""
    x = min(max(x, np.float32(-80)), np.float32(80))
    whole = np.rint(x * np.float32(1.442695041))
    rest = fma(whole, np.float32(2.12194440e-4), fma(whole, np.float32(-0.693359375), x))
    series = fma(rest, np.float32(1 / 720), np.float32(1 / 120))
    series = fma(rest, fma(rest, series, np.float32(1 / 24)), np.float32(1 / 6))
    series = fma(rest, fma(rest, fma(rest, series, np.float32(0.5)), np.float32(1)), np.float32(1))
    return series * reinterpret(np.int32((np.int32(whole) + 127) << 23), np.float32)


@step
def factor_small(matrix: Array, size: int) -> None:
    """Replace the lower triangle by L and D of L D L'. A column that the earlier ones explain gets D = 0."""
    for j in range(size):
        row = matrix[j]
        pivot = whole = row[j]
        for k in range(j):
            above, value = matrix[k], row[k]
            for m in range(k):
                value -= row[m] * above[m]
            row[k] = value
        for k in range(j):
            scaled = row[k] / matrix[k, k] if matrix[k, k] > 0 else 0.0
            pivot -= scaled * row[k]
            row[k] = scaled
        row[j] = pivot if pivot > 1e-10 * whole else 0.0


@step
def solve_small(factor: Array, size: int, vector: Array) -> None:
    """Solve in place with the result of `factor_small`, giving zero for each column that it dropped."""
    for j in range(size):
        value = vector[j]
        for k in range(j):
            value -= factor[j, k] * vector[k]
        vector[j] = value
    for j in range(size):
        vector[j] = vector[j] / factor[j, j] if factor[j, j] > 0 else 0.0
    for j in range(size - 1, 0, -1):
        value = vector[j]
        for k in range(j):
            vector[k] -= factor[j, k] * value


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
