from dataclasses import asdict

import numpy as np
import pytest
from simulated import straight

from leastwise.evaluation.scores import Scores
from leastwise.methods.linear.moments import Moments


def test_merged_moments_give_the_scores_of_the_rows():
    X, actual = straight()
    predicted = X[:, 0] + 3
    weights = np.random.default_rng(0).random(len(actual))
    first, second = (
        Moments.of(predicted[rows, None], actual[rows, None], weights[rows]) for rows in (slice(70), slice(70, None))
    )
    error = predicted - actual
    scores = Scores.from_moments(first + second, weights @ error**2, weights @ np.abs(error))
    assert asdict(scores) == pytest.approx(asdict(Scores.of(actual, predicted, weights)))


def test_moments_of_the_target_alone_give_rmse_and_r2():
    moments = Moments.of(np.empty((2, 0)), np.array([[0.0], [8.0]]), np.ones(2))
    expected = {"rmse": 2.0, "mae": np.nan, "r2": 0.75, "pearson": np.nan, "deviance": 4.0}
    assert asdict(Scores.from_moments(moments, squared_error=8.0)) == pytest.approx(expected, nan_ok=True)


def test_r2_and_correlation_are_undefined_for_a_constant_target():
    moments = Moments.of(np.array([[1.0], [3.0]]), np.array([[2.0], [2.0]]), np.ones(2))
    scores = Scores.from_moments(moments, squared_error=2.0, absolute_error=2.0)
    assert np.isnan([scores.r2, scores.pearson]).all()
