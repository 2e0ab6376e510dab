"""Eight problems are solved side by side, each in a lane of one vector. They differ only in their targets."""

import numpy as np

from leastwise.runtime.arrays import Array, aligned_zeros
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import LINE_BYTES, load_line, splat_line, store

LANES = LINE_BYTES // 8
# The lane of the real target, and those of simulated ones.
REAL, SIMULATED = 0, slice(1, None)


def lanes_of_zeros(count: int) -> Array:
    return aligned_zeros((count, LANES))


def white_noise(count: int, random: np.random.Generator) -> Array:
    """In the simulated lanes. The real lane has zeros."""
    noise = lanes_of_zeros(count)
    noise[:, SIMULATED] = random.standard_normal((count, LANES - 1))
    return noise


def dot(first: Array, second: Array) -> Array:
    """In each lane."""
    out = np.empty(LANES)
    _dot(first, second, out)
    return out


@kernel
def _dot(first: Array, second: Array, out: Array) -> None:
    total = splat_line(out, 0.0)
    for at in range(0, first.size, LANES):
        total = total + load_line(first, at) * load_line(second, at)
    store(out, 0, total)


@kernel
def add_multiple(first: Array, factors: Array, second: Array, out: Array) -> None:
    """`first + factors * second`, with a factor for each lane."""
    by_lane = load_line(factors, 0)
    for at in range(0, first.size, LANES):
        store(out, at, load_line(first, at) + by_lane * load_line(second, at))
