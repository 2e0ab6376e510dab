"""Ridge on wide data at a few penalties, where a Cholesky factor for each costs less than one spectrum for all."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpocon

from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.ridge import HeldOutErrors
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import TRUSTED
from leastwise.methods.linear.wide import CentredRows
from leastwise.runtime import lapack, threads
from leastwise.runtime.arrays import Array

_MOST_PENALTIES = 5  # a spectrum takes as long as six or seven factors and their inverses


class _Dual(NamedTuple):
    """The fit at one penalty."""

    coef: Array  # of the centred rows, shaped (rows, targets)
    misses: Array  # of each row when it is left out, times the root of its weight


class WideRidge(NamedTuple):
    centred: CentredRows
    duals: list[Array]  # for each penalty
    errors: HeldOutErrors  # leaving one row out

    @classmethod
    def of(cls, rows: ArrayRows, penalties: Array, intercept: bool) -> "WideRidge | None":
        """None if the spectrum would be quicker, or more accurate."""
        n_rows, n_columns = rows.shape
        if n_columns < n_rows or len(penalties) > _MOST_PENALTIES:
            return None
        centred = CentredRows.of(rows, intercept)
        products = centred.filled_products()
        fits = threads.each(lambda penalty: _fit(centred, products, penalty), penalties)
        duals = [fit for fit in fits if fit is not None]
        if len(duals) < len(fits):
            return None
        by_row = np.array([(dual.misses**2).mean(axis=1) for dual in duals]) / rows.weights
        share = rows.weights / rows.weights.sum()
        errors = HeldOutErrors.of(mean=by_row @ share, mean_square=by_row**2 @ share, n_rows=n_rows)
        return cls(centred=centred, duals=[dual.coef for dual in duals], errors=errors)

    def line(self, index: int) -> Linear:
        return self.centred.centres.model(self.centred.X.T @ self.duals[index])


def _fit(centred: CentredRows, products: Array, penalty: float) -> _Dual | None:
    """Residuals are the penalty times the dual, and 1 - leverage is the penalty times the inverse's diagonal."""
    system = products.copy()
    system.flat[:: len(system) + 1] += penalty
    one_norm = np.abs(system).sum(axis=0).max()
    if not lapack.factor(system):
        return None
    reciprocal_condition, _ = dpocon(system.T, one_norm, uplo="L")
    # The intercept takes the empty direction, so that is subtracted from the inverse, which costs a heavy row digits.
    if reciprocal_condition * (1 - centred.empty**2).min() < TRUSTED:
        return None
    coef = lapack.solve(system, centred.Y)
    along_empty = centred.empty * lapack.solve(system, centred.empty)
    lapack.invert(system)
    diagonal = system.diagonal() - along_empty
    return _Dual(coef=coef, misses=coef / diagonal[:, None])
