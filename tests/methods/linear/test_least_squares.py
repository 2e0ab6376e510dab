import re
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from by_hand import work
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from simulated import straight
from sklearn import linear_model
from sklearn.preprocessing import PolynomialFeatures

import leastwise as lw

NIST_DEGREES = {"Norris": 1, "NoInt1": 1, "NoInt2": 1, "Longley": 1, "Pontius": 2, "Filip": 10} | {
    f"Wampler{k}": 5 for k in range(1, 6)
}


def test_the_textbook_line():
    line = lw.LinearRegression().fit([[2], [3], [5], [7], [9]], [4, 5, 7, 10, 15])
    assert (line.coef_[0], line.intercept_) == (249 / 164, 25 / 82)
    assert line.predict([[8]]) == pytest.approx(12.45, abs=0.005)


@pytest.mark.parametrize("name", NIST_DEGREES)
def test_nist_certified_values(public, name):
    text = (public / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)\s*$", text, re.M), float)
    data = np.loadtxt(text.splitlines()[60:])
    model = (
        lw.PolynomialRegression(NIST_DEGREES[name])
        if NIST_DEGREES[name] > 1
        else lw.LinearRegression(fit_intercept="NoInt" not in name)
    )
    model.fit(data[:, 1:], data[:, 0])
    assert_allclose(np.append(model.intercept_, model.coef_)[-len(certified) :], certified[:, 0], rtol=1e-12)
    if certified[:, 1].all():
        assert_allclose(model.summary().standard_errors, certified[:, 1], rtol=1e-10)


def exactly(X, y, weights):
    """The normal equations, solved in rational arithmetic."""
    rows = [[Fraction(1), *map(Fraction, row), Fraction(target)] for row, target in zip(X, y, strict=True)]
    size = len(rows[0]) - 1
    table = np.array(
        [
            [sum(Fraction(w) * row[i] * row[j] for row, w in zip(rows, weights, strict=True)) for j in range(size + 1)]
            for i in range(size)
        ]
    )
    for k in range(size):
        table[k] /= table[k, k]
        table[np.arange(size) != k] -= np.outer(np.delete(table[:, k], k), table[k])
    return table[:, -1].astype(float)


@given(st.integers(0, 1000), st.integers(0, 9), st.integers(0, 6))
def test_equals_rational_arithmetic(seed, collinearity, shift):
    (X, y), weights = straight(15, 3, seed), np.random.default_rng(seed).uniform(0.1, 3, 15)
    X[:, 2] = X[:, 0] + X[:, 2] * 10.0**-collinearity
    X[:, 1] += 10.0**shift
    model = lw.LinearRegression().fit(X, y, weights)
    assert_allclose(np.append(model.intercept_, model.coef_), exactly(X, y, weights), rtol=1e-11)


@pytest.mark.parametrize("shape", [(50_000, 7), (3000, 37), (40, 300), (1500, 1100)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 3.0])
def test_equals_scikit_learn_with_weights_and_two_targets(shape, intercept, alpha):
    (X, y), weights = straight(*shape), np.random.default_rng(1).uniform(0.5, 2, shape[0])
    X[:, 1] = X[:, 0] + X[:, 2] if shape[1] > 1000 else X[:, 1]
    Y = np.column_stack([y, X[:, 0] - y])
    ours, theirs = (
        (home.Ridge(alpha) if alpha else home.LinearRegression()).set_params(fit_intercept=intercept).fit(X, Y, weights)
        for home in (lw, linear_model)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)


def test_float32_columns_of_very_different_spread():
    X, y = straight(500_000, 2)
    X = (X * [1, 1000]).astype(np.float32)
    expected = np.linalg.lstsq(np.column_stack([X.astype(float), np.ones(len(y))]), y)[0]
    assert_allclose(lw.LinearRegression().fit(X, y).coef_, expected[:2], rtol=1e-10)


@pytest.mark.parametrize("n", [60, 80_000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_aliased_columns_are_named_and_change_no_fitted_value(n, dtype):
    X, y = straight(n, 2)
    X, dummies = X.astype(dtype), np.eye(3, dtype=dtype)[np.arange(n) % 3]
    full, plain = np.column_stack([X, X[:, 0] - X[:, 1], dummies]), np.column_stack([X, dummies[:, :2]])
    model = lw.LinearRegression().fit(full, y)
    assert_allclose(model.predict(full), lw.LinearRegression().fit(plain, y).predict(plain), atol=1e-5)
    assert np.abs(model.coef_).max() < 2 and model.aliased_ == model.summary().aliased == ["x2", "x5"]
    assert np.isnan(model.summary().p_values).tolist() == [False, False, False, True, False, False, True]


def test_positive_equals_bounded_least_squares():
    X, y = straight()
    assert_allclose(
        lw.LinearRegression(positive=True).fit(X, y).coef_,
        optimize.nnls(X - X.mean(axis=0), y - y.mean())[0],
        atol=1e-10,
    )


@given(seed=st.integers(0, 999), alpha=st.sampled_from([0, 1e-9, 1e-3, 1, 100]), columns=st.integers(13, 60))
def test_positive_on_wide_data_equals_bounded_least_squares(seed, alpha, columns):
    X, y = straight(12, columns, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 12)
    root = np.sqrt(weights)
    centred = (X - np.average(X, axis=0, weights=weights)) * root[:, None]
    design = np.vstack([centred, np.sqrt(alpha) * np.eye(columns)])
    target = np.append((y - np.average(y, weights=weights)) * root, np.zeros(columns))
    least = optimize.nnls(design, target)[1] ** 2

    model = lw.Ridge(alpha, positive=True).fit(X, y, weights)
    assert model.coef_.min() >= 0
    assert weights @ (y - model.predict(X)) ** 2 + alpha * model.coef_ @ model.coef_ == pytest.approx(least, abs=1e-10)


def test_a_polynomial_of_more_terms_than_rows_is_ridge_on_its_terms():
    X, y = straight(30, 50)
    terms = PolynomialFeatures(include_bias=False).fit_transform((X - X.mean(axis=0)) / X.std(axis=0))
    expected = linear_model.Ridge(50).fit(terms, y).predict(terms)
    assert_allclose(lw.PolynomialRegression(alpha=50).fit(X, y).predict(X), expected)


@pytest.mark.parametrize(
    "model", [lw.LinearRegression(positive=True), lw.Ridge(positive=True), lw.PolynomialRegression(1)], ids=repr
)
def test_wide_fits_take_linear_memory(model):
    X, y = straight(40, 2000)
    model.fit(X[:, :1200], y)  # compile first
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes  # one matrix of columns by columns is 50 times X


def test_wide_sparse_ridge_equals_dense():
    X = sparse.random_array((300, 2500), density=0.01, rng=0).tocsr()
    y = X @ np.cos(np.arange(2500)) + 5
    assert_allclose(lw.Ridge().fit(X, y).coef_, lw.Ridge().fit(X.toarray(), y).coef_, atol=1e-7)


def test_a_gap_in_a_large_table_is_refused():
    X, y = straight(50_000, 10)
    X[40_000, 3] = np.nan
    with pytest.raises(lw.InputError, match="NaN"):
        lw.LinearRegression().fit(X, y)


@pytest.mark.parametrize("shape", [(30, 4), (12, 30)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alphas", [[30, 1, 1e-6], np.geomspace(30, 1e-6, 6)], ids=["few", "many"])
def test_leave_one_out_equals_refits(shape, intercept, alphas):
    (X, y), weights = straight(*shape), np.random.default_rng(0).uniform(0.2, 3, shape[0])
    y = y + 100

    def miss(alpha, i):
        rest = np.arange(len(y)) != i
        return (
            linear_model.Ridge(alpha, fit_intercept=intercept).fit(X[rest], y[rest], weights[rest]).predict(X[[i]])[0]
            - y[i]
        )

    expected = [np.average([miss(alpha, i) ** 2 for i in range(len(y))], weights=weights) for alpha in alphas]
    model = lw.RidgeCV(alphas, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.mse_path_, expected, rtol=1e-6)
    best = linear_model.Ridge(alphas[np.argmin(expected)], fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.coef_, best.coef_, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_ridge_grid_comes_from_the_data(unit):
    X, y = straight(60, 20, noise=3)
    model = lw.RidgeCV().fit(X * unit, y)
    assert model.alphas_[-1] < model.alpha_ < model.alphas_[0]
    assert (
        lw.RidgeCV(rule="one_se").fit(X * unit, y).alpha_
        > model.alpha_
        == pytest.approx(lw.RidgeCV().fit(X, y).alpha_ * unit**2)
    )


def test_polynomial_terms_and_coefficients_follow_scikit_learn():
    X, y = straight(100, 3)
    model, expand = lw.PolynomialRegression(3).fit(X + 2, y), PolynomialFeatures(3, include_bias=False)
    assert_allclose(
        model.coef_, linear_model.LinearRegression(tol=0).fit(expand.fit_transform(X + 2), y).coef_, atol=1e-8
    )
    assert [term.replace(" * ", " ") for term in model.terms_] == list(expand.get_feature_names_out())
    assert np.bincount(expand.powers_.sum(axis=1)).tolist() == [0, 3, 6, 10]


def test_years_to_the_sixth_power():
    years = np.arange(2000.0, 2021)[:, None]
    y = np.sin(years[:, 0])
    expected = np.polyval(np.polyfit(years[:, 0] - 2010, y, 6), years[:, 0] - 2009.5)
    assert_allclose(lw.PolynomialRegression(6).fit(years, y).predict(years + 0.5), expected, atol=1e-9)


def test_transforms_and_the_printed_equation():
    X = np.random.default_rng(0).uniform(1, 5, (50, 2))
    model = lw.PolynomialRegression(2, transforms={0: "log"}).fit(X, 2 * np.log(X[:, 0]) * X[:, 1] + 1)
    assert_allclose(model.coef_, [0, 0, 0, 2, 0], atol=1e-10)
    assert work(model.equation(), {"x0": 2.0, "x1": 7.0}) == pytest.approx(14 * np.log(2) + 1)
    with pytest.raises(lw.InputError, match="log of -1"):
        model.predict([[-1, 1]])


def test_a_huge_expansion_is_refused_with_its_size():
    with pytest.raises(lw.InputError, match="96,560,645 terms"):
        lw.PolynomialRegression(5).fit(*straight(20, 100))


@pytest.mark.parametrize("model", [lw.LinearRegression(), lw.RidgeCV(), lw.Lasso(0.1)], ids=repr)
def test_an_absent_intercept_is_written_without_a_sign(model):
    X, y = straight(40, 300)
    model.set_params(fit_intercept=False).fit(X, y - 100)
    assert model.equation().startswith("y = 0 ")


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_leave_one_out_on_a_wide_table_holds_at_any_scale(unit):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20, 50)), random.normal(size=20)
    errors = []
    for row in range(len(y)):
        others = np.arange(len(y)) != row
        # The penalty is then either nothing or everything.
        refit = lw.LinearRegression() if unit > 1 else lw.DummyRegressor()
        errors.append(refit.fit(X[others], y[others]).predict(X[[row]])[0] - y[row])
    assert -lw.RidgeCV(alphas=[1.0]).fit(X * unit, y).best_score_ == pytest.approx(np.mean(np.square(errors)))
