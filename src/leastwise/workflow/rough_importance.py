"""Which columns the predictions vary with. Unlike permutation importance, this needs no further predictions."""

import math
from collections.abc import Mapping

import numpy as np

from leastwise.evaluation.paired import CLEAR
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows

# These bound the cost on a wide table.
_MOST_COLUMNS = 24
_SCREENING_ROWS = 500
# Of the variance of the predictions' ranks.
_LEAST_SHARE = 0.005


def centred_ranks(predicted: Array) -> Array:
    """A few huge predictions must not decide what is important."""
    _, which, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[which] - len(predicted) / 2


def promising_columns(raw: Array, columns: list[int], ranks: Array) -> list[int]:
    """Of very many, those that correlate most with the ranks. A gap counts as the mean, and a level as its code."""
    if len(columns) <= _MOST_COLUMNS:
        return columns
    rows = sample_rows(len(raw), _SCREENING_ROWS)
    values = raw[rows][:, columns]
    is_there = ~np.isnan(values)
    means = np.where(is_there, values, 0).sum(axis=0) / np.maximum(is_there.sum(axis=0), 1)
    centred = np.where(is_there, values - means, 0)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    strengths = np.abs(np.einsum("i,ij->j", ranks[rows], centred)) / np.where(lengths > 0, lengths, np.inf)
    return [columns[k] for k in np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS]]


def important_columns(bins: Mapping[int, Array], ranks: Array) -> dict[int, float]:
    """Each with the share of the ranks' variance that its bins explain, the largest first."""
    total = _sum_of_squares(ranks)
    if not total:
        return {}
    # A column that only multiplies another moves the ranks' distance from the middle, and not their mean.
    distances = np.abs(ranks) - np.abs(ranks).mean()
    shares = {j: max(_explained_share(ranks, own), _explained_share(distances, own)) for j, own in bins.items()}

    # A lesser column may show only in what the greater ones leave.
    left = ranks
    for j in _largest_first(shares):
        if share_of_left := _explained_share(left, bins[j]):
            shares[j] = max(shares[j], share_of_left * _sum_of_squares(left) / total)
            left = left - _means(left, bins[j])[bins[j]]
    return {j: shares[j] for j in _largest_first(shares) if shares[j] >= _LEAST_SHARE}


def _largest_first(shares: Mapping[int, float]) -> list[int]:
    return sorted(shares, key=lambda j: -shares[j])


def _sum_of_squares(values: Array) -> float:
    return float(np.square(values).sum())


def _means(values: Array, bins: Array) -> Array:
    return np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)


def _explained_share(centred: Array, bins: Array) -> float:
    """Of the variance, by the bins' means, less what chance explains. It is zero unless that is clearly exceeded."""
    total = _sum_of_squares(centred)
    if not total:
        return 0.0
    counts = np.bincount(bins)
    between = float(counts @ _means(centred, bins) ** 2)
    by_chance = (int(np.count_nonzero(counts)) - 1) / (len(centred) - 1)
    standard_error = math.sqrt(2 * by_chance * (1 - by_chance) / (len(centred) + 1))  # of a beta distribution
    excess = between / total - by_chance
    return excess if excess > CLEAR * standard_error else 0.0
