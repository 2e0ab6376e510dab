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
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(
            "All rows are in one group, so none can be held out. Cross-validation needs two groups or more."
        )
    return _deal_groups(sizes, count, random)[group_of_row]


def _deal_groups(sizes: Array, count: int, random: np.random.Generator) -> Array:
    """A part for each group. Dealing the largest first, back and forth, balances the parts."""
    shuffled = random.permutation(len(sizes))
    largest_first = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    back_and_forth = np.concatenate([np.arange(count), np.arange(count)[::-1]])
    parts = np.empty(len(sizes), np.int64)
    parts[largest_first] = np.resize(back_and_forth, len(sizes))
    return parts


def make_folds(
    n: int, count: int, seed: int = 0, groups: Array | None = None, times: Array | None = None
) -> list[Fold]:
    """Seeded random folds, or with `times`, later stretches that are each predicted from all that came before."""
    if count < 2 or n < 2:
        raise InputError(f"Cross-validation needs at least 2 folds and 2 rows, not {count} folds and n_samples={n}.")
    if times is None:
        part = assign(n, min(count, n), seed, groups)
        return [Fold(train=np.flatnonzero(part != k), test=np.flatnonzero(part == k)) for k in np.unique(part)]
    folds = _folds_in_time(times, count)
    if groups is None:
        return folds
    return [_without_tested_groups(fold, groups) for fold in folds]


def _folds_in_time(times: Array, count: int) -> list[Fold]:
    # The first third only ever trains: a model of less says little about a model of everything.
    thirds_before = 1 + 2 * np.arange(count) / count
    rows_before = (len(times) * thirds_before / 3).astype(int)
    starts = np.unique(np.sort(times)[rows_before])
    starts = starts[starts > times.min()]
    if not len(starts):
        raise InputError("Nearly all rows have the same time, so there are no later rows to score.")
    stretch = np.searchsorted(starts, times, side="right")
    tested = range(1, len(starts) + 1)
    return [Fold(train=np.flatnonzero(stretch < k), test=np.flatnonzero(stretch == k)) for k in tested]


def _without_tested_groups(fold: Fold, groups: Array) -> Fold:
    is_tested = np.isin(groups[fold.train], groups[fold.test])
    if is_tested.all():
        raise InputError(
            "Every earlier group also appears later, so rows cannot be held out by both group and time. "
            "To forecast each group from its own past, use --series in place of --group."
        )
    return Fold(train=fold.train[~is_tested], test=fold.test)
