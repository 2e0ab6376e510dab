"""Data with more columns than rows, where X X' is a smaller matrix than X'X."""

import math
import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.model import Centres
from leastwise.methods.linear.moments import require_finite
from leastwise.methods.linear.rows import ArrayRows
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.kernel import kernel

_COLUMN_PARTS = 4  # fixed, so that the number of threads never changes a sum


@dataclass(frozen=True)
class CentredRows:
    """The columns and targets less their centres, and times the roots of the weights."""

    X: Array
    Y: Array
    centres: Centres
    products: Array  # X X'
    empty: Array  # the unit vector that centring takes out of every column, or zeros without an intercept

    @classmethod
    def of(cls, rows: ArrayRows, intercept: bool) -> "CentredRows":
        X = for_kernel(rows.X)
        n_columns = X.shape[1]
        share = rows.weights / rows.weights.sum()
        share_in_centre = share if intercept else np.zeros_like(share)
        root = np.sqrt(rows.weights)
        # Taking the first row out before the mean leaves a constant column exactly zero.
        origin = X[0] if intercept else np.zeros(n_columns)
        offset = np.zeros(n_columns)
        centred = np.empty_like(X)

        def centre_and_multiply(columns: slice) -> Array:
            _centre(X, columns.start, share_in_centre, root, origin[columns], offset[columns], centred)
            block = centred[:, columns]
            with np.errstate(invalid="ignore", over="ignore"):
                return block @ block.T

        parts = blocks(n_columns, math.ceil(n_columns / _COLUMN_PARTS))
        products = reduce(operator.add, threads.each(centre_and_multiply, parts))
        require_finite(products.diagonal())

        y_centre = weighted.mean(rows.Y, share) if intercept else np.zeros(rows.Y.shape[1])
        return cls(
            X=centred,
            Y=(rows.Y - y_centre) * root[:, None],
            centres=Centres(x=origin + offset, y=y_centre),
            products=products,
            empty=np.sqrt(share_in_centre),
        )

    def filled_products(self) -> Array:
        """With a usual size along the empty direction. Y has nothing along it, so that changes no solution."""
        return self.products + np.outer(self.empty, self.empty * self.products.diagonal().mean())


@kernel
def _centre(X: Array, first: int, share: Array, root: Array, origin: Array, offset: Array, centred: Array) -> None:
    """For the columns from `first` on that `origin` spans: find their means' `offset` from it, and centre them."""
    for i in range(len(X)):
        row = X[i, first:]
        for j in range(len(origin)):
            offset[j] += share[i] * (row[j] - origin[j])
    for i in range(len(X)):
        row = X[i, first:]
        out = centred[i, first:]
        for j in range(len(origin)):
            out[j] = (row[j] - origin[j] - offset[j]) * root[i]
