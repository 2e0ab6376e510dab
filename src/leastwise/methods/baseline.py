"""Predict one number for every row."""

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.state import Constant
from leastwise.runtime.arrays import Array


def fit_baseline(y: Array, weights: Array, strategy: str = "mean", level: float = 0.5) -> Constant:
    """The "mean", "mode" or "quantile" (at `level`) of each target."""
    if strategy == "mean":
        return Constant(np.asarray(weighted.mean(y, weights)))
    columns = y.reshape(len(y), -1).T
    if strategy == "mode":
        values = [weighted.mode(column, weights) for column in columns]
    else:
        values = [weighted.quantile(column, weights, level) for column in columns]
    return Constant(np.reshape(values, y.shape[1:]))
