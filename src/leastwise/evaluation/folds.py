"""Which rows train, and which are scored."""

from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array


class Fold(NamedTuple):
    train: Array
    test: Array


def assign(n: int, count: int, seed: int = 0, groups: Array | None = None) -> Array:
    """A random part for each row, of about equal sizes and with each group whole. There may be fewer than `count`."""
    random = np.random.default_rng(seed)
    if groups is None:
        return random.permutation(n) % count
    codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)[1:]
    if len(sizes) < 2:
        raise InputError(
            "All rows are in one group, so none can be held out. Cross-validation needs two groups or more."
        )
    # Dealing the largest first, back and forth, balances the parts.
    shuffled = random.permutation(len(sizes))
    turn = np.empty(len(sizes), np.int64)
    turn[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = np.arange(len(sizes)) % (2 * count)
    return np.minimum(turn, 2 * count - 1 - turn)[codes]


def make_folds(
    n: int, count: int, seed: int = 0, groups: Array | None = None, times: Array | None = None
) -> list[Fold]:
    """Seeded random folds, or with `times`, later stretches that are each predicted from all that came before."""
    if count < 2 or n < 2:
        raise InputError(f"Cross-validation needs at least 2 folds and 2 rows, not {count} folds and n_samples={n}.")
    if times is None:
        part = assign(n, min(count, n), seed, groups)
        return [Fold(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in np.unique(part)]
    # The first third only ever trains: a model of less says little about a model of everything.
    cuts = np.unique(np.sort(times)[(n * (1 + 2 * np.arange(count) / count) / 3).astype(int)])
    cuts = cuts[cuts > times.min()]
    if not len(cuts):
        raise InputError("Nearly all rows have the same time, so there are no later rows to score.")
    part = np.searchsorted(cuts, times, side="right")
    folds = [Fold(np.flatnonzero(part < k), np.flatnonzero(part == k)) for k in range(1, len(cuts) + 1)]
    if groups is not None:
        folds = [Fold(train[~np.isin(groups[train], groups[test])], test) for train, test in folds]
        if not all(len(fold.train) for fold in folds):
            raise InputError(
                "Every earlier group also appears later, so rows cannot be held out by both group and time."
            )
    return folds
