"""The ridge path, and its exact leave-one-out errors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.model import Coefficients, linear_path
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

_BLOCK_ROWS = 512  # so that a block's residuals at every penalty stay in the cache


class HeldOutErrors(NamedTuple):
    """For each penalty."""

    mean: Array
    standard_error: Array

    @classmethod
    def of(cls, mean: Array, mean_square: Array, n_rows: int) -> "HeldOutErrors":
        """From the means of the rows' errors and of their squares."""
        with np.errstate(invalid="ignore"):
            variance = np.maximum(mean_square - mean**2, 0)
            standard_error = np.sqrt(variance / max(n_rows - 1, 1))
        return cls(mean=np.where(np.isnan(mean), np.inf, mean), standard_error=standard_error)


def ridge_coefficients(spectrum: Spectrum, penalties: Array) -> Coefficients:
    """A model for each penalty, of one target."""
    in_basis = spectrum.projected[:, :1] / (spectrum.values[:, None] + penalties)
    coefs = spectrum.expand(in_basis).T
    return Coefficients(coefs=coefs, intercepts=spectrum.centres.y[0] - coefs @ spectrum.centres.x)


def ridge_path(spectrum: Spectrum, penalties: Array) -> Path:
    coefs, intercepts = ridge_coefficients(spectrum, penalties)
    return linear_path(penalties, coefs, intercepts)


def leave_one_out(rows: ArrayRows, spectrum: Spectrum, penalties: Array, intercept: bool = True) -> HeldOutErrors:
    """The mean squared error of rows that are each predicted by a fit to the others."""
    n_rows = rows.shape[0]
    residuals = _LeaveOneOut(rows, spectrum, penalties, intercept)
    if spectrum.rotated is not None:
        rows = replace(rows, X=spectrum.rotated)
    mean, mean_square = rows.reduce(residuals.sums) / residuals.total_weight
    return HeldOutErrors.of(mean, mean_square, n_rows)


def leave_one_out_predictions(rows: ArrayRows, spectrum: Spectrum, penalties: Array, intercept: bool = True) -> Array:
    """Each row's prediction by a fit to the others, shaped (rows, targets, penalties)."""
    left_out = _LeaveOneOut(rows, spectrum, penalties, intercept)
    X = rows.X if spectrum.rotated is None else spectrum.rotated
    predictions = np.empty((*rows.Y.shape, len(penalties)))
    for part in blocks(len(predictions), _BLOCK_ROWS):
        threads.checkpoint()
        Y = rows.Y[part]
        for target, miss in enumerate(left_out.misses(X[part], Y, rows.weights[part])):
            predictions[part, target] = Y[:, [target]] + miss
    return predictions


class _LeaveOneOut:
    """A row's leave-one-out residual is its ordinary one over 1 - leverage. Arrays have a column for each penalty."""

    def __init__(self, rows: ArrayRows, spectrum: Spectrum, penalties: Array, intercept: bool) -> None:
        self.spectrum = spectrum
        self.intercept = intercept
        self.total_weight = rows.weights.sum()

        # Where the fit can pass through every row, the residual and 1 - leverage are both tiny. They must then be
        # summed from the share of each direction that the penalty withholds, rather than found by subtraction.
        values = spectrum.values[:, None]
        self.is_saturated = len(values) + intercept >= rows.shape[0]
        if self.is_saturated:
            # Only their ratio matters, so the shares are taken relative to the largest, and cannot underflow.
            withheld = (values.min(initial=np.inf) + penalties) / (values + penalties)
            self.gains = -withheld / values
        else:
            self.gains = 1 / (values + penalties)

    def sums(self, X: Array, Y: Array, weights: Array) -> Array:
        """Two rows: the weighted sums of each row's squared error, averaged over the targets, and of its square."""
        errors = np.zeros(self.gains.shape[1])
        squares = np.zeros_like(errors)
        for part in blocks(len(Y), _BLOCK_ROWS):
            threads.checkpoint()
            by_row = reduce(np.add, (miss * miss for miss in self.misses(X[part], Y[part], weights[part])))
            errors += weights[part] @ by_row
            squares += weights[part] @ (by_row * by_row)
        n_targets = Y.shape[1]
        return np.array([errors / n_targets, squares / n_targets**2])

    def _in_basis(self, X: Array) -> Array:
        X = for_kernel(X)
        if self.spectrum.rotated is not None:  # then the rows come in that basis
            return X
        return (X - self.spectrum.centres.x) @ self.spectrum.vectors

    def _one_less_leverage(self, rotated: Array, weights: Array) -> Array:
        remaining = (rotated * rotated) @ self.gains
        remaining *= -weights[:, None]
        if not self.is_saturated:
            leverage_of_mean = weights[:, None] / self.total_weight if self.intercept else 0.0
            remaining += 1 - leverage_of_mean
        return remaining

    def misses(self, X: Array, Y: Array, weights: Array) -> Iterator[Array]:
        """For each target, the left-out rows' predictions less their values."""
        rotated = self._in_basis(X)
        remaining = self._one_less_leverage(rotated, weights)
        centred = Y - self.spectrum.centres.y
        for y, projected in zip(centred.T, self.spectrum.projected.T, strict=True):
            residual = rotated @ (self.gains * projected[:, None])
            if not self.is_saturated:
                residual -= y[:, None]
            with np.errstate(divide="ignore", invalid="ignore"):
                residual /= remaining
            yield residual
