"""Seeded samples of rows. Every nth row is no sample: in an hourly table it can be one hour of the night."""

from functools import lru_cache

import numpy as np

from leastwise.runtime.arrays import Array

# Each column of a table asks for the same sample in turn.
_REMEMBERED_SAMPLES = 8


def sample_rows(count: int, most: int, seed: int = 0) -> Array | slice:
    """An index that takes at most `most` of `count` rows at random, and keeps their order."""
    if count <= most:
        return slice(None)
    return _draw(count, most, seed)


def sample_of(rows: Array, most: int, seed: int = 0) -> Array:
    """At most `most` of the rows, at random and in their order."""
    return rows[sample_rows(len(rows), most, seed)]


@lru_cache(_REMEMBERED_SAMPLES)
def _draw(count: int, size: int, seed: int) -> Array:
    positions = np.sort(np.random.default_rng(seed).choice(count, size, replace=False, shuffle=False))
    positions.flags.writeable = False
    return positions
