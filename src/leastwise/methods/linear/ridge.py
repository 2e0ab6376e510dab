"""The ridge path, and its exact leave-one-out errors."""

from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.methods.linear.model import linear_path
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

_BLOCK_ROWS = 512


def ridge_coefficients(spectrum: Spectrum, penalties: Array) -> tuple[Array, Array]:
    """Coefficients (penalties, columns) and intercepts, for one target."""
    coefs = spectrum.expand(spectrum.projected[:, :1] / (spectrum.values[:, None] + penalties)).T
    return coefs, spectrum.y_centre[0] - coefs @ spectrum.x_centre


def ridge_path(spectrum: Spectrum, penalties: Array) -> Path:
    return linear_path(penalties, *ridge_coefficients(spectrum, penalties))


def leave_one_out(rows: ArrayRows, spectrum: Spectrum, penalties: Array, intercept: bool = True) -> tuple[Array, Array]:
    """For each penalty, the mean squared error of rows predicted without themselves, and its standard error.

    That residual is the ordinary one over 1 - leverage.
    """
    n, total = rows.shape[0], rows.weights.sum()
    values = spectrum.values[:, None]
    # Where the fit can pass through every row, both are tiny, and must be summed from the share of
    # each direction that the penalty withholds rather than found by subtraction.
    saturated = len(values) + intercept >= n
    gains = -penalties / (values * (values + penalties)) if saturated else 1 / (values + penalties)

    def sums(X: Any, Y: Array, weights: Array) -> Array:
        found = np.zeros((2, len(penalties)))
        for part in blocks(len(Y), _BLOCK_ROWS):
            threads.checkpoint()
            rotated, weight = for_kernel(X[part]), weights[part, None]
            if spectrum.rotated is None:
                rotated = (rotated - spectrum.x_centre) @ spectrum.vectors
            remaining = (rotated * rotated) @ gains
            remaining *= -weight
            if not saturated:
                remaining += 1 - weight / total * intercept
            squares = np.zeros_like(remaining)
            for y, projected in zip((Y[part] - spectrum.y_centre).T, spectrum.projected.T, strict=True):
                residual = rotated @ (gains * projected[:, None])
                if not saturated:
                    residual -= y[:, None]
                with np.errstate(divide="ignore", invalid="ignore"):
                    residual /= remaining
                squares += residual * residual
            found += weights[part] @ squares, weights[part] @ (squares * squares)
        return found / [[Y.shape[1]], [Y.shape[1] ** 2]]

    mean, second = (rows if spectrum.rotated is None else replace(rows, X=spectrum.rotated)).reduce(sums) / total
    with np.errstate(invalid="ignore"):
        return np.where(np.isnan(mean), np.inf, mean), np.sqrt(np.maximum(second - mean**2, 0) / max(n - 1, 1))
