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


def test_undefined_for_a_constant_but_for_rounding():
    assert np.isnan(lw.metrics.pearson([1, 2, 3], [0.3, 0.3, 0.1 + 0.2]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e160, 1e300])
def test_any_scale(unit):
    X, y = straight()
    predicted = X[:, 0] + 3
    actual, scaled = y * unit, predicted * unit
    assert lw.metrics.mae(actual, scaled) / unit == pytest.approx(metrics.mean_absolute_error(y, predicted))
    assert lw.metrics.rmse(actual, scaled) / unit == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert lw.metrics.r2(actual, scaled) == pytest.approx(metrics.r2_score(y, predicted))
    assert lw.metrics.pearson(actual, predicted / unit) == pytest.approx(np.corrcoef(y, predicted)[0, 1])


def test_several_targets_equal_scikit_learn():
    X, _ = straight()
    actual, predicted = X[:, :2] * [1, 100], X[:, 2:4]
    assert lw.metrics.rmse(actual, predicted) == pytest.approx(np.sqrt(metrics.mean_squared_error(actual, predicted)))
    assert lw.metrics.r2(actual, predicted) == pytest.approx(metrics.r2_score(actual, predicted))


def test_adjusted_r2_counts_each_row_of_positive_weight_once():
    X, y = straight(12)
    people = np.arange(12) * 10**6
    unexplained = 1 - metrics.r2_score(y, X[:, 0], sample_weight=people)
    assert lw.metrics.adjusted_r2(y, X[:, 0], people, n_features=3) == pytest.approx(1 - unexplained * 10 / 7)


def test_a_column_of_predictions_is_not_broadcast():
    assert lw.metrics.mae([1, 2], [[1], [2]]) == 0
    with pytest.raises(lw.InputError, match="same number"):
        lw.metrics.mae([1, 2], [1])
