"""Columns that are constant but for rounding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from simulated import straight

import leastwise as lw
from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.rounding import constant_columns, varies, without_rounding

ROUNDED = np.resize([0.3, 0.1 + 0.2], 100)


@pytest.mark.parametrize("unit", [1e-100, 1.0, -1e100])
def test_rounding_is_no_spread_in_any_unit(unit):
    assert not varies(ROUNDED.mean() * unit, np.ptp(ROUNDED) * abs(unit))


@pytest.mark.parametrize(
    "column",
    [1.7e9 + np.arange(2), 1e9 + np.array([0, 1e-4]), np.array([1e-300, 2e-300]), np.float32([2020, 2020.01])],
    ids=["timestamps", "shifted", "tiny", "float32"],
)
def test_small_real_differences_vary(column):
    assert not constant_columns(column[:, None])[0]


def test_standardising_does_not_magnify_rounding():
    column = ROUNDED * 2.0**100
    centre, spread = weighted.mean_and_spread(column, np.ones(100))
    assert np.abs((column - centre) / spread).max() < 1e-15


@given(seed=st.integers(0, 999), rows=st.integers(3, 300), dtype=st.sampled_from([np.float32, np.float64]))
def test_only_the_rounded_column_is_levelled(seed, rows, dtype):
    random = np.random.default_rng(seed)
    size = dtype(random.lognormal(0, 10))
    expected = np.full((rows, 3), size)
    gap, rounded_row, odd_row = random.choice(rows, 3, replace=False)
    expected[gap] = np.nan
    expected[odd_row, 1] *= 1.001
    expected[odd_row, 2] = np.inf
    X = expected.copy()
    X[rounded_row, 0] = np.nextafter(size, dtype(np.inf))
    assert_array_equal(without_rounding(X), expected)


def test_levelling_leaves_its_input_alone():
    X = ROUNDED[:, None].copy()
    without_rounding(X)
    assert_array_equal(X[:, 0], ROUNDED)


def test_sparse_columns_are_levelled():
    others = np.column_stack([np.arange(100) % 2, np.arange(1, 101)])
    levelled = without_rounding(sparse.csr_array(np.column_stack([ROUNDED, others])))
    assert_array_equal(levelled.toarray(), np.column_stack([np.full(100, 0.3), others]))


def test_streamed_moments_give_rounding_no_coefficient():
    X, y = straight(100, 2)
    X = np.column_stack([X, ROUNDED])
    even, odd = (Moments.of(X[start::2], y[start::2, None], np.ones(50)) for start in (0, 1))
    assert Spectrum.of_moments(even + odd).solve(0.0).coef[2] == pytest.approx(0, abs=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [lw.Lasso(1e-25), lw.SGDRegressor(random_state=0), lw.Ridge(1e-30)], ids=repr)
def test_a_wide_fit_gives_rounding_no_coefficient(model, container):
    X, y = straight(100, 120)
    X[:, 0] = ROUNDED * 2.0**70
    assert model.fit(container(X), y).coef_[0] == 0


def test_a_square_that_is_constant_but_for_rounding():
    X, y = straight(6000, 6)  # enough rows for the quick route through Cholesky
    sizes = np.resize([0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2], 6000)
    X[:, 0] = np.resize([-1, 1], 6000) * sizes
    model = lw.PolynomialRegression().fit(X, y)
    assert np.abs(model.coef_).max() < 10


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("columns", [1, 2])
def test_a_column_that_is_constant_only_in_a_neighbourhood(degree, columns):
    X, y = straight(200, columns)
    model = lw.LocalRegression(100, degree=degree, kernel="uniform")
    queries = X[:10].copy()
    queries[:, 0] = 0.31

    X[:, 0] = np.append(np.full(100, 0.3), np.full(100, 50))
    exact = model.fit(X, y).predict(queries)
    X[:100, 0] = ROUNDED
    assert_allclose(model.fit(X, y).predict(queries), exact, atol=1e-9)


def test_isotonic_training_rows_are_within_its_range():
    model = lw.IsotonicRegression(out_of_bounds="nan").fit(ROUNDED, np.arange(100))
    assert_allclose(model.predict(ROUNDED), 49.5)
