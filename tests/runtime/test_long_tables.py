from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.runtime import long_tables, threads


@given(st.integers(1, 700), st.sampled_from([1, 3, 20, 600]), st.sampled_from([0, 0.002, 0.9]), st.sampled_from("CF"))
def test_passes_in_blocks_equal_numpys(n_rows, width, share_of_gaps, order):
    random = np.random.default_rng(n_rows)
    table = np.asarray(random.normal(size=(n_rows, width)), order=order)
    table[random.random(table.shape) < share_of_gaps] = np.nan
    rows = random.integers(n_rows, size=500)
    with patch.object(long_tables, "_CELLS_PER_TASK", 200 * width), threads.limit(3):
        assert_array_equal(long_tables.column_extremes(np.fmin, table), np.fmin.reduce(table))
        assert_array_equal(long_tables.columns_with_gaps(table), np.isnan(table).any(axis=0))
        assert_allclose(long_tables.weighted_total(np.abs, table, np.arange(n_rows)), np.arange(n_rows) @ np.abs(table))
        assert_array_equal(long_tables.take_rows(table, rows), table[rows])
        assert_array_equal(long_tables.side_by_side([table, -table[:, :1]]), np.hstack([table, -table[:, :1]]))
