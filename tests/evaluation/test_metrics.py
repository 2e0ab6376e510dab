import numpy as np
import pytest
from simulated import straight
from sklearn import metrics

import leastwise as lw


def test_equal_scikit_learn():
    (X, y), weights = straight(), np.random.default_rng(0).integers(0, 4, 200)
    for ours, theirs in (
        ("mae", "mean_absolute_error"),
        ("mse", "mean_squared_error"),
        ("rmse", "root_mean_squared_error"),
        ("r2", "r2_score"),
    ):
        assert getattr(lw.metrics, ours)(y, X[:, 0], weights) == pytest.approx(
            getattr(metrics, theirs)(y, X[:, 0], sample_weight=weights)
        )
    assert lw.metrics.pearson(y, X[:, 0], weights) == pytest.approx(
        np.corrcoef(y.repeat(weights), X[:, 0].repeat(weights))[0, 1]
    )
    model = lw.LinearRegression().fit(X, y)
    assert lw.metrics.adjusted_r2(y, model.predict(X), n_features=5) == pytest.approx(model.summary().adjusted_r2)


def test_undefined_for_a_constant():
    assert np.isnan(
        [
            lw.metrics.r2([0.1] * 3, [1, 2, 3]),
            lw.metrics.pearson([0.1] * 3, [1, 2, 3]),
            lw.metrics.pearson([1, 2, 3], [0.1] * 3),
        ]
    ).all()


def test_a_column_of_predictions_is_not_broadcast():
    assert lw.metrics.mae([1, 2], [[1], [2]]) == 0
    with pytest.raises(lw.InputError, match="same number"):
        lw.metrics.mae([1, 2], [1])
