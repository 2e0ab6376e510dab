import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulated import curved, straight
from sklearn import linear_model, model_selection, neighbors

import leastwise as lw
from leastwise.evaluation.folds import make_folds


@given(st.integers(30, 200), st.integers(2, 8), st.integers(0, 9))
def test_folds_keep_groups_whole_and_time_in_order(n, count, seed):
    labels = np.random.default_rng(seed).integers(0, 12, n)
    folds = make_folds(n, count, seed, groups=labels)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(n))
    assert not any(np.isin(labels[train], labels[test]).any() for train, test in folds)
    assert all(labels[train].max() < labels[test].min() for train, test in make_folds(n, count, times=labels))


def test_one_row_folds_are_pooled():
    X, y = straight(25)
    found = lw.cross_validate(lw.Ridge(), X, y, cv=25)
    expected = model_selection.cross_val_predict(linear_model.Ridge(), X, y, cv=25)
    assert_allclose(found.predictions, expected)
    assert found.r2 == pytest.approx(lw.metrics.r2(y, expected))


@pytest.mark.parametrize("home", [lw, neighbors])
def test_a_validation_curve_equals_scikit_learn(home):
    (X, y), ks, cv = curved(200), [1, 5, 30], model_selection.KFold(4)
    found = lw.validation_curve(home.KNeighborsRegressor(), X, y, "n_neighbors", ks, cv=cv)
    expected = model_selection.validation_curve(
        neighbors.KNeighborsRegressor(),
        X,
        y,
        param_name="n_neighbors",
        param_range=ks,
        cv=cv,
        scoring="neg_mean_squared_error",
    )
    assert_allclose([found.train_error, found.validation_error], np.sqrt(-np.mean(expected, axis=2)))
    assert found.best == ks[expected[1].mean(axis=1).argmax()]


def test_a_table_sorted_by_its_target():
    X, y = curved(600)
    shuffled, ordered = (
        lw.learning_curve(lw.KNeighborsRegressor(), X[rows], y[rows]) for rows in (np.arange(600), np.argsort(y))
    )
    assert_allclose(ordered.validation_error, shuffled.validation_error, rtol=0.12)
    assert (np.diff(ordered.validation_error) < 0).all()


def test_a_size_that_fails_is_listed():
    found = lw.learning_curve(neighbors.KNeighborsRegressor(20), *curved(100), train_sizes=[5, 60])
    assert list(found.failures) == [5] and np.isnan(found.validation_error).tolist() == [True, False]


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [(lw.PolynomialRegression(), "degree", [1, 3, 7]), (lw.DecisionTreeRegressor(), "max_depth", [1, 3, 8])],
    ids=str,
)
def test_bias_variance_and_noise_add_up(model, name, values):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1200, 1))

    def truth(X):
        return np.sin(4 * X[:, 0])

    y = truth(X) + 0.5 * random.normal(size=1200)
    found = lw.bias_variance(model, X, y, name, values, true_function=truth)
    assert_allclose(found.bias_squared + found.variance + found.noise, found.error, rtol=0.01)
    assert_allclose(found.noise, 0.25, rtol=0.2)
    assert (np.diff(found.bias_squared) < 0).all() and found.variance[-1] > found.variance[0]
    blind = lw.bias_variance(model, X, y, rounds=20)
    assert (
        blind.noise is None
        and "bias² + noise" in repr(blind)
        and blind.bias_squared_plus_noise + blind.variance == pytest.approx(blind.error)
    )
