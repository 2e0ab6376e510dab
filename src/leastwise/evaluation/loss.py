"""The loss that a comparison minimises, squared or absolute, and the error that it is reported as."""

import numpy as np

from leastwise.runtime.arrays import Array


def losses(errors: Array, absolute: bool) -> Array:
    return np.abs(errors) if absolute else errors * errors


def as_error(mean_loss: Array, absolute: bool) -> Array:
    """The MAE or the RMSE."""
    return mean_loss if absolute else np.sqrt(mean_loss)
