"""Quick scores for which columns and pairs are worth fitting, from a few cosines of each column's ranks."""

from collections.abc import Sequence

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.additive.marginals import MIDDLE_RANK, Marginal
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows

_N_PROBES = 4
_SCREENED_ROWS = 30_000
# A probe that is this short, once the earlier ones are taken out of it, repeats them.
_DEPENDENT = 1e-6
_TINY = 1e-30  # in single precision


class Screen:
    def __init__(self, marginals: Sequence[Marginal], target: Array, weights: Array) -> None:
        self._rows = sample_rows(len(target), _SCREENED_ROWS)
        probes = [_probes(marginal, target, weights, self._rows) for marginal in marginals]
        self._probes = np.hstack(probes, dtype=np.float32)

    def columns(self, scores: Array) -> Array:
        """How much each column seems to explain of the weighted residuals."""
        scaled = self._scaled(scores)
        excess = _excess(scaled @ self._probes, scaled**2 @ self._probes**2)
        return excess.reshape(-1, _N_PROBES).sum(axis=1)

    def pairs(self, scores: Array) -> Array:
        """The share of the residuals' variance that each pair of columns seems to explain."""
        scaled = self._probes * self._scaled(scores)[:, None]
        excess = _excess(scaled.T @ self._probes, (scaled**2).T @ self._probes**2)
        count = len(excess) // _N_PROBES
        return excess.reshape(count, _N_PROBES, count, _N_PROBES).sum(axis=(1, 3)) / len(scaled)

    def _scaled(self, scores: Array) -> Array:
        sampled = scores[self._rows]
        return (sampled / (sampled.std() or 1)).astype(np.float32)


def most_telling(marginals: list[Marginal], most: int, target: Array, weights: Array) -> list[Marginal]:
    """Those that show the most of the target, each by itself. They keep their order."""
    if len(marginals) <= most:
        return marginals
    deviations = weights * (target - weighted.mean(target, weights))
    scores = [Screen([marginal], target, weights).columns(deviations)[0] for marginal in marginals]
    best = np.argsort(scores, kind="stable")[-most:]
    return [marginals[position] for position in np.sort(best)]


def _excess(sums: Array, variances: Array) -> Array:
    """Of squared standard scores over the one that chance gives."""
    return np.maximum(sums**2 / (variances + _TINY) - 1, 0)


def _probes(marginal: Marginal, target: Array, weights: Array, rows: Array | slice) -> Array:
    """Orthonormal, and zero where the column has too few values to give them all. One marks any gaps."""
    ranks = marginal.row_ranks(target, weights)[rows]
    is_gap = np.isnan(ranks)
    waves = np.cos(np.pi * np.where(is_gap, MIDDLE_RANK, ranks)[:, None] * np.arange(_N_PROBES + 1))
    if is_gap.any():
        waves = np.column_stack([waves[:, 0], is_gap, waves[:, 1:-1]])
    orthonormal, triangle = np.linalg.qr(waves)
    lengths = np.abs(np.diagonal(triangle))
    probes = np.zeros_like(waves)
    probes[:, : len(lengths)] = orthonormal * (lengths > _DEPENDENT) * np.sqrt(len(ranks))
    return probes[:, 1:]
