import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import straight

import leastwise as lw


@pytest.mark.parametrize("batch_size", [1, 16, None])
@pytest.mark.parametrize("n", [50, 3000])
def test_raw_columns_reach_least_squares(batch_size, n):
    X, y = straight(n)
    X[:, 1] += 2 * X[:, 2]
    X, y = X * [1e3, 1, 1, 1e-3, 5] + [1e5, 0, 0, 0, 0], y * 1e4 + 1e6
    model = lw.SGDRegressor(batch_size=batch_size, random_state=0).fit(X, y)
    assert lw.metrics.rmse(y, model.predict(X)) < 1.003 * lw.metrics.rmse(y, lw.LinearRegression().fit(X, y).predict(X))
    assert len(model.loss_curve_) == model.n_iter_ and model.loss_curve_[-1] < model.loss_curve_[0]


def test_divergence_is_a_named_error():
    with pytest.raises(lw.DivergenceError, match="eta0=5"):
        lw.SGDRegressor(eta0=5, learning_rate="constant").fit(*straight())


@pytest.mark.parametrize("batch_size", [1, None])
def test_the_elastic_net_objective_is_the_same(batch_size):
    X, y = straight(2000, 8)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y / y.std()
    ours = (
        lw.SGDRegressor(penalty="elasticnet", alpha=0.25, l1_ratio=0.6, batch_size=batch_size, tol=1e-9, random_state=0)
        .fit(X, y)
        .coef_
    )
    exact = lw.ElasticNet(0.25, l1_ratio=0.6).fit(X, y).coef_
    assert_allclose(ours, exact, atol=0.01)
    assert (exact == 0).any() and (ours[exact == 0] == 0).all()


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_ignore_outliers(loss):
    X, y = straight(2000, noise=0.1)
    y[::20] += 30
    model = lw.SGDRegressor(loss, random_state=0).fit(X, y)
    assert_allclose(np.append(model.coef_, model.intercept_), [*np.cos(np.arange(5)), 3], atol=0.06)


def test_partial_fit_carries_on_after_saving(tmp_path):
    X, y = straight(6000)
    model = lw.SGDRegressor(random_state=0)
    for start in range(0, 6000, 100):
        lw.save(model.partial_fit(X[start : start + 100], y[start : start + 100]), tmp_path / "m.lwm")
        model = lw.load(tmp_path / "m.lwm")
    assert_allclose(model.coef_, np.cos(np.arange(5)), atol=0.04)
