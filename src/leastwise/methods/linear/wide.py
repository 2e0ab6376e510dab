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

_COLUMN_PARTS = 4  # fixed, so that the number of threads never changes a sum


@dataclass(frozen=True)
class CentredRows:
    """The columns and targets less their centres, and times the roots of the weights."""

    X: Array
    Y: Array
    centres: Centres
    products: Array  # X X'

    @classmethod
    def of(cls, rows: ArrayRows, intercept: bool) -> "CentredRows":
        X = for_kernel(rows.X)
        n_columns = X.shape[1]
        share = rows.weights / rows.weights.sum()
        root = np.sqrt(rows.weights)[:, None]
        x_centre = np.zeros(n_columns)
        centred = np.empty_like(X)

        def centre_and_multiply(columns: slice) -> Array:
            block = centred[:, columns]
            with np.errstate(invalid="ignore", over="ignore"):
                if intercept:
                    # Taking the first row out before the mean leaves a constant column exactly zero.
                    origin = X[0, columns]
                    np.subtract(X[:, columns], origin, out=block)
                    offset = share @ block
                    block -= offset
                    x_centre[columns] = origin + offset
                else:
                    block[:] = X[:, columns]
                block *= root
                return block @ block.T

        parts = blocks(n_columns, math.ceil(n_columns / _COLUMN_PARTS))
        products = reduce(operator.add, threads.each(centre_and_multiply, parts))
        require_finite(products.diagonal())

        y_centre = weighted.mean(rows.Y, share) if intercept else np.zeros(rows.Y.shape[1])
        return cls(X=centred, Y=(rows.Y - y_centre) * root, centres=Centres(x=x_centre, y=y_centre), products=products)
