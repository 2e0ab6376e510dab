"""What forests and bagging share: the samples of rows, and the score out of the bag."""

from typing import Protocol

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data
from leastwise.estimators.parameters import Seed, count_or_share, seed_from
from leastwise.evaluation.metrics import r2
from leastwise.methods.trees.exact.sampling import Sampling
from leastwise.runtime.arrays import Array


class Ensemble(Protocol):
    max_samples: int | float | None
    bootstrap: bool
    oob_score: bool
    random_state: Seed


def sampling_for(ensemble: Ensemble, data: Data) -> Sampling:
    n_rows = len(data.y)
    share = count_or_share(ensemble.max_samples, n_rows, round) / n_rows
    leaves_rows_out = ensemble.bootstrap or share < 1
    if ensemble.oob_score and not leaves_rows_out:
        raise InputError("oob_score needs rows that are left out of the bag: set bootstrap=True.")
    return Sampling(
        weights=data.weights, seed=seed_from(ensemble.random_state), share=share, replace=ensemble.bootstrap
    )


def out_of_bag_score(data: Data, predicted: Array) -> float:
    """A row that every member saw has no such prediction, and is not scored."""
    scored = ~np.isnan(predicted.reshape(len(predicted), -1)).any(axis=1)
    if not scored.any():
        return np.nan
    return r2(data.y[scored], predicted[scored], data.weights[scored])
