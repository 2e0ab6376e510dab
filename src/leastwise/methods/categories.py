"""Numbers for categories: the target's mean in each level, shrunk toward the overall mean."""

import numpy as np

from leastwise.methods import weighted
from leastwise.runtime.arrays import Array

# A tree holds a set of levels in 64 bits, one of which is for a missing or unseen level.
MOST_NATIVE_LEVELS = 63
FOLDS = 10
# The pull toward the overall mean, in rows.
_LEAST_PRIOR, _MOST_PRIOR = 0.5, 100
# Once more rows than this repeat a level, the noise within levels is well known, and the least pull fades.
_FEW_REPEATS = 100


def level_means(codes: Array, n_levels: int, y: Array, weights: Array, seed: int = 0) -> tuple[Array, Array]:
    """As `level_means_by_fold`, with random folds."""
    fold = np.random.default_rng(seed).permutation(len(y)) % FOLDS
    return level_means_by_fold(codes, n_levels, y, weights, fold)


def level_means_by_fold(codes: Array, n_levels: int, y: Array, weights: Array, fold: Array) -> tuple[Array, Array]:
    """A value for each level, zero for one without rows, and a value for each row that ignores its fold's targets.

    Values are deviations from the mean. The shrinkage is the ratio of the variance within levels
    to that between them, so a category that explains nothing comes out flat.
    """
    weights = weights / weights.mean()
    deviation = y - weighted.mean(y, weights)
    sizes, sums = (
        np.bincount(fold * n_levels + codes, values, FOLDS * n_levels).reshape(FOLDS, n_levels)
        for values in (weights, weights * deviation)
    )
    size, total = sizes.sum(axis=0), sums.sum(axis=0)
    seen = size > 0
    between, levels = (total[seen] ** 2 / size[seen]).sum(), int(seen.sum())
    freedom = max(len(y) - levels, 1)
    noise = max(weights @ deviation**2 - between, 0) / freedom
    signal = (between - (levels - 1) * noise) / len(y)
    least_prior = _LEAST_PRIOR * min(_FEW_REPEATS / freedom, 1)
    prior = np.clip(noise / signal, least_prior, _MOST_PRIOR) if signal > 0 else _MOST_PRIOR
    return total / (size + prior), ((total - sums) / (size - sizes + prior))[fold, codes]
