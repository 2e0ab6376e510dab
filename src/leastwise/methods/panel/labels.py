"""Groups from the labels that are passed to an estimator's summary."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.methods.panel.groups import Groups
from leastwise.runtime.arrays import Array


def clusters_of(cluster: ArrayLike, has_weight: Array) -> list[Groups]:
    """One for each column of labels. A list of such columns will do too."""
    labels = np.asarray(cluster, object)
    is_list_of_columns = labels.ndim == 2 and len(labels) <= 2 < labels.shape[1]
    columns = labels if is_list_of_columns else np.atleast_2d(labels.T)
    return [Groups.of(_of_weighted_rows(column, has_weight, "cluster label").astype(str)) for column in columns]


def periods_of(time: ArrayLike, has_weight: Array) -> Groups:
    times = _of_weighted_rows(np.asarray(time), has_weight, "time")
    if pd.api.types.infer_dtype(times) in ("string", "bytes", "mixed", "mixed-integer"):
        raise InputError("The time must hold numbers or dates, so that it has an order.")
    return Groups.of(times)


def _of_weighted_rows(labels: Array, has_weight: Array, what: str) -> Array:
    if labels.shape == has_weight.shape:
        labels = labels[has_weight]
    if labels.shape != (np.count_nonzero(has_weight),):
        raise InputError(f"These errors need one label for each row, as its {what}.")
    if pd.isna(labels).any():
        raise InputError(f"Some rows have no {what}. Fill them in, or leave those rows out.")
    return labels
