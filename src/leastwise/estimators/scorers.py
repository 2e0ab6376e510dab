"""scikit-learn's scorers, as losses by which an estimator tunes or stops itself."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from leastwise.estimators.base import Data
from leastwise.methods import weighted

# Takes an estimator, X and y, and perhaps `sample_weight`. Higher is better.
Scorer: TypeAlias = Callable[..., float]


def negated_score(scorer: Scorer, estimator: BaseEstimator, test: Data) -> float:
    """Not every scorer takes weights, so they are passed only if they differ.

    A score of NaN, such as a constant's correlation, is the worst.
    """
    weighting = {} if weighted.are_equal(test.weights) else {"sample_weight": test.weights}
    score = float(scorer(estimator, test.X, test.y, **weighting))
    return np.inf if np.isnan(score) else -score
