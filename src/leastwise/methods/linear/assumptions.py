"""The user's choice of standard errors and of the meaning of weights, checked."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.methods.linear.inference import CLASSICAL, CLUSTERED, HC3, Assumptions
from leastwise.runtime.arrays import Array


def checked_assumptions(
    weights: Array, *, errors: str, cluster: ArrayLike | None, weight_kind: str | None
) -> Assumptions:
    kind_of_errors = str(errors).lower()
    if kind_of_errors not in (CLASSICAL, HC3):
        raise InputError(f"errors must be 'classical' or 'hc3', not {errors!r}. For clustered errors give the cluster.")
    if cluster is not None and kind_of_errors == HC3:
        raise InputError("Clustered errors cannot be combined with HC3.")

    is_precision = weight_kind in (None, "precision")
    is_frequency = weight_kind == "frequency" and bool((weights == np.rint(weights)).all())
    if not (is_precision or is_frequency):
        raise InputError("The weight kind must be 'precision', or 'frequency' with whole-number weights.")

    if cluster is None:
        return Assumptions(errors=kind_of_errors, clusters=None, frequency=is_frequency)
    clusters = _cluster_codes(np.asarray(cluster, object), n_rows=len(weights))
    return Assumptions(errors=CLUSTERED, clusters=clusters, frequency=is_frequency)


def _cluster_codes(labels: Array, n_rows: int) -> Array:
    if labels.shape != (n_rows,):
        raise InputError("Clustered errors need one label for each row.")
    if pd.isna(labels).any():
        raise InputError("Some rows have no cluster label. Fill them in, or leave those rows out.")
    return np.unique_inverse(labels.astype(str)).inverse_indices
