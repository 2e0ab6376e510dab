"""Correlations of the numeric columns, with each other and with the target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.table.training import Training

_COLLINEAR = 0.9
_MOST_PAIRS = 100
# The number of pairs grows as the square of this.
MOST_PAIRED_COLUMNS = 1000
# A constant column is divided by this in place of zero, and so correlates with nothing.
_LEAST_NORM = 1e-300


class CollinearPair(NamedTuple):
    first: str
    second: str
    correlation: float


@dataclass(frozen=True)
class Correlations:
    with_target: dict[str, float]
    collinear: list[CollinearPair]  # the strongest first
    pairs_left_out: int


def correlations_of(table: Training, rows: Array, typical: Array) -> Correlations:
    """A gap counts as its column's `typical` value."""
    numeric = np.flatnonzero(~table.schema.is_category)
    names = [table.schema.columns[j].name for j in numeric]
    values = np.column_stack([table.raw[rows][:, numeric], table.rates[rows]])
    for_gaps = np.append(np.nan_to_num(typical[numeric]), 0)
    standardised = _standardised(np.where(np.isnan(values), for_gaps, values))
    columns = standardised[:, :-1]
    target = standardised[:, -1]
    pairs, n_pairs = _collinear_pairs(names, columns[:, :MOST_PAIRED_COLUMNS])
    return Correlations(
        with_target=dict(zip(names, (target @ columns).tolist(), strict=True)),
        collinear=pairs,
        pairs_left_out=n_pairs - len(pairs),
    )


def _standardised(values: Array) -> Array:
    """Columns with a mean of zero and a length of one, whose dot products are their correlations."""
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), _LEAST_NORM)


def _collinear_pairs(names: list[str], standardised: Array) -> tuple[list[CollinearPair], int]:
    """The strongest, and how many there are in all."""
    above_diagonal = np.triu(standardised.T @ standardised, 1)
    firsts, seconds = np.nonzero(np.abs(above_diagonal) > _COLLINEAR)
    correlations = above_diagonal[firsts, seconds]
    strongest = np.argsort(-np.abs(correlations), kind="stable")[:_MOST_PAIRS]
    pairs = [
        CollinearPair(first=names[firsts[k]], second=names[seconds[k]], correlation=float(correlations[k]))
        for k in strongest
    ]
    return pairs, len(correlations)
