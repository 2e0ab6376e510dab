"""Kernel ridge regression."""

import numpy as np

from leastwise.exporting.lowering.states import predicted
from leastwise.methods.kernel.ridge import KernelRidge
from leastwise.runtime.arrays import Array
from leastwise.runtime.exponential import DECAY_LIMIT


@predicted.register
def _kernel_ridge(state: KernelRidge, X: Array) -> Array:
    # In these units a distance is the r of the Matérn 5/2 kernel.
    queries = state.scaled(X) * np.sqrt(5)
    landmarks = state.landmarks * np.sqrt(5)
    own_squares = (queries * queries).sum(axis=1)[:, None]
    squares = queries @ (-2 * landmarks.T) + (landmarks * landmarks).sum(axis=1) + own_squares
    squares = np.clip(squares, 0, DECAY_LIMIT**2)
    r = np.sqrt(squares)
    similarities = (1 + r + squares * (1 / 3)) * np.exp(-r)
    return similarities @ state.dual + state.mean
