"""What a streamed fit gathers from one batch, against NumPy."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from leastwise.streaming.fold_moments import FoldMoments
from leastwise.streaming.notable import NotableRows


@given(st.integers(0, 99), st.sampled_from([0, 1, 64, 1000]), st.sampled_from([0, 3, 14, 15, 40]), st.integers(1, 6))
def test_each_folds_moments_are_those_of_its_rows(seed, n, p, n_folds):
    random = np.random.default_rng(seed)
    rows, weights, folds = 1e6 + random.normal(size=(n, p + 1)), random.random(n), random.integers(n_folds, size=n)
    batch = SimpleNamespace(rates=rows[:, -1], rate_weights=weights, folds=folds)
    for fold, moments in enumerate(FoldMoments.of(rows[:, :-1], batch, n_folds).by_fold):
        own, own_weights = rows[folds == fold], weights[folds == fold]
        assert moments.weight == pytest.approx(own_weights.sum())
        if len(own):
            mean = np.average(own, axis=0, weights=own_weights)
            assert_allclose(moments.mean, mean, rtol=1e-13)
            assert_allclose(moments.scatter, (own - mean).T * own_weights @ (own - mean), atol=1e-9)


@given(st.integers(0, 999), st.sampled_from([3, 32, 75]), st.sampled_from([None, np.nan, np.inf, -1e200]))
def test_notable_rows_are_the_first_extremes_and_an_odd_cell(seed, n, odd):
    random = np.random.default_rng(seed)
    values = random.integers(-20, 20, n) + 0.5
    odd_rows = [] if odd is None else [random.integers(n)]
    values[odd_rows] = np.nan
    expected = {np.nanargmin(values), np.nanargmax(values), *odd_rows}
    values[odd_rows] = odd
    found = NotableRows.of(pa.table({"x": values, "row": np.arange(n)}), ["x"], categories=())
    assert set(found.tables[0]["row"].to_pylist()) == expected
