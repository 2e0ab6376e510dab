import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from simulated import curved
from sklearn import neighbors

import leastwise as lw
from leastwise.methods.duplicates import distinct_rows
from leastwise.methods.neighbours.kd_order import kd_order


def brute_force(X, y, queries, k, metric="euclidean"):
    distances = cdist(queries, X, metric)
    last = np.sort(distances, axis=1)[:, [k - 1]]
    tied = np.isclose(distances, last, rtol=1e-11, atol=0)
    inside = (distances < last) & ~tied
    return (inside + tied * (k - inside.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)) @ y / k


def test_the_mean_of_the_five_nearest():
    assert lw.KNeighborsRegressor(5).fit(np.arange(7.0)[:, None], [18, 20, 21, 22, 21, 90, 99]).predict(
        [[1.9]]
    ) == pytest.approx(20.4)


@given(
    st.integers(0, 99),
    st.sampled_from([5, 33, 700, 3000]),
    st.sampled_from([1, 2, 6, 25]),
    st.integers(1, 40),
    st.booleans(),
    st.booleans(),
)
def test_equals_brute_force(seed, n, p, k, rounded, manhattan):
    (X, y), queries, k = curved(n, p, seed), curved(90, p, seed + 1)[0], min(k, n)
    X, queries = (X.round(), queries.round()) if rounded else (X, queries)
    found = lw.KNeighborsRegressor(k, p=2 - manhattan).fit(X, y).predict(queries)
    assert_allclose(found, brute_force(X, y, queries, k, "cityblock" if manhattan else "euclidean"), atol=1e-10)


def test_a_large_tree_and_many_queries():
    (X, y), queries = curved(40_000, 3), curved(5000, 3, seed=1)[0]
    ours, theirs = (home.KNeighborsRegressor(7, weights="distance").fit(X, y) for home in (lw, neighbors))
    assert_allclose(ours.predict(queries), theirs.predict(queries))
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    assert_allclose(ours.kneighbors(), theirs.kneighbors())


def test_tied_rows_share_the_last_place_whatever_their_order():
    random = np.random.default_rng(0)
    X, y, queries = random.integers(0, 2, (40, 2)), random.normal(size=40), [[0, 0], [0, 1], [0.5, 1]]
    for order in (random.permutation(40) for _ in range(3)):
        assert_allclose(
            lw.KNeighborsRegressor(3).fit(X[order], y[order]).predict(queries), brute_force(X, y, queries, 3)
        )


@pytest.mark.parametrize("p", [1, 30])
def test_timestamps_a_second_apart(p):
    X, y = curved(4000, p)
    X[:, 0] = 1.7e9 + np.arange(4000) % 50
    X[::2, 0] += 3e7  # too far for single precision to tell the seconds apart
    queries = X[:200] + 0.3
    assert_allclose(lw.KNeighborsRegressor(3).fit(X, y).predict(queries), brute_force(X, y, queries, 3), atol=1e-10)


@pytest.mark.parametrize("k", [3, 30])
def test_many_columns_equal_brute_force(k):
    (X, y), queries = curved(333, 301), curved(70, 301, seed=1)[0]
    queries[0] += 1e20  # too far for single precision
    found = lw.KNeighborsRegressor(k).fit(X, y).predict(queries)
    assert_allclose(found, brute_force(X, y, queries, k), atol=1e-10)


@given(st.integers(0, 99), st.sampled_from([1, 7, 100, 25_000]), st.sampled_from([3, 32]), st.sampled_from([0, 1.7e9]))
def test_one_column_in_kd_order_is_sorted_leaf_by_leaf(seed, n, leaf, offset):
    x = offset + np.random.default_rng(seed).integers(-500, 500, n).astype(float)
    order = kd_order(x[:, None], leaf)
    assert_array_equal(np.sort(order), np.arange(n))
    by_leaf = np.lexsort([x[order], np.arange(n) // leaf])
    assert_array_equal(x[order][by_leaf], np.sort(x))


@given(st.integers(0, 99), st.sampled_from([1, 50, 3000]), st.sampled_from([1, 5, 40]))
def test_identical_rows_are_grouped(seed, n, p):
    random = np.random.default_rng(seed)
    X = random.choice([0.0, -0.0, 1.0, np.nan], (n, p))[random.integers(n, size=n)]
    _, first, sorted_group = np.unique(np.nan_to_num(X + 0.0, nan=2), axis=0, return_index=True, return_inverse=True)
    found = distinct_rows(X)
    assert_array_equal(found.first[found.group], first[sorted_group.ravel()])
