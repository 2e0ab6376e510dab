import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from simulated import straight
from sklearn import linear_model
from sklearn.model_selection import KFold, TimeSeriesSplit

import leastwise as lw


@given(
    st.integers(0, 99),
    st.sampled_from([(80, 10), (30, 200)]),
    st.sampled_from([1.0, 0.4]),
    st.booleans(),
    st.booleans(),
)
def test_optimality_along_whole_paths(seed, shape, l1_ratio, positive, as_sparse):
    X, y = straight(*shape, seed)
    X = (X + X[:, :1]) * (np.abs(X) > 0.3)
    model = lw.ElasticNet(l1_ratio=l1_ratio, positive=positive, tol=1e-10)
    alphas, coefs = model.coefficient_path(sparse.csr_array(X) if as_sparse else X, y)
    X, y = X - X.mean(axis=0), y - y.mean()
    pull = ((y - coefs @ X.T) @ X / len(y) / alphas[:, None] - (1 - l1_ratio) * coefs) / l1_ratio
    assert_allclose(pull[coefs != 0], np.sign(coefs[coefs != 0]), atol=1e-5)
    assert (pull if positive else np.abs(pull)).max() <= 1 + 1e-5 and not (positive and coefs.min() < 0)


@pytest.mark.parametrize("shape", [(200, 8), (40, 300)])
@pytest.mark.parametrize("intercept", [True, False])
def test_equals_scikit_learn_when_that_is_converged(shape, intercept):
    (X, y), weights = straight(*shape), np.random.default_rng(0).uniform(0.1, 3, shape[0])
    theirs = linear_model.ElasticNet(0.2, fit_intercept=intercept, tol=1e-13, max_iter=10**5).fit(X, y, weights)
    ours = lw.ElasticNet(0.2, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(np.append(ours.coef_, ours.intercept_), np.append(theirs.coef_, theirs.intercept_), atol=1e-7)
    assert ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("positive", [False, True])
def test_the_top_of_the_path_is_where_the_last_coefficient_goes(positive):
    (X, y), weights = straight(), np.random.default_rng(0).exponential(size=200)
    top = lw.LassoCV(positive=positive).fit(X, -y, weights).alphas_[0]
    at, below = (lw.Lasso(alpha, positive=positive).fit(X, -y, weights).coef_ for alpha in (top, top * (1 - 1e-6)))
    assert (np.count_nonzero(at), np.count_nonzero(below)) == (0, 1)


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3)], ids=str)
def test_cross_validation_equals_scikit_learn(cv):
    X, y = straight(90, 25, noise=4)
    ours, theirs = (
        home.ElasticNetCV(l1_ratio=[0.5, 1.0], cv=cv, tol=1e-12, max_iter=10**5).fit(X, y)
        for home in (lw, linear_model)
    )
    assert (ours.l1_ratio_, ours.alpha_) == pytest.approx((theirs.l1_ratio_, theirs.alpha_))
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-5)


def test_the_grid_widens_when_its_end_is_best():
    X, y = straight(200, 3, noise=0.01)
    X[:, 1] *= 1e-4
    assert lw.LassoCV().fit(X, y).score(X, y) > 0.999


def test_one_standard_error_rule_gives_a_sparser_model():
    X, y = straight(100, 30, noise=3)
    assert np.count_nonzero(lw.LassoCV(rule="one_se").fit(X, y).coef_) < np.count_nonzero(lw.LassoCV().fit(X, y).coef_)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("l1_ratio", "positive"), [(1.0, False), (0.1, False), (1.0, True)])
def test_one_wide_fit_is_optimal_from_a_cold_or_a_warm_start(layout, l1_ratio, positive):
    X, y = straight(150, 1500)
    X = X + np.roll(X, 1, axis=1)
    model = lw.ElasticNet(l1_ratio=l1_ratio, positive=positive, warm_start=True)
    for alpha in (0.01, 0.3, 0.02):
        coef = model.set_params(alpha=alpha).fit(layout(X), y).coef_
        pull = ((y - model.predict(X)) @ X / len(y) / alpha - (1 - l1_ratio) * coef) / l1_ratio
        assert_allclose(pull[coef != 0], np.sign(coef[coef != 0]), atol=1e-6)
        assert (pull if positive else np.abs(pull)).max() <= 1 + 1e-6
