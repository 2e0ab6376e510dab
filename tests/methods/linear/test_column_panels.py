import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from leastwise.methods.linear.column_panels import ColumnPanels


@given(st.integers(0, 999), st.sampled_from([1, 7, 300]), st.sampled_from("CF"))
def test_panels_follow_any_changes_of_the_columns(seed, n_rows, order):
    random = np.random.default_rng(seed)
    X = np.asarray(random.normal(size=(n_rows, 70)), order=order)
    centre, root = random.normal(size=70), random.uniform(size=n_rows)
    centred = (X - centre) * root[:, None]
    panels = ColumnPanels(X, centre, root)
    panels._panels.fill(np.nan)  # as unwritten memory may be

    columns = np.empty(0, int)
    for _ in range(6):
        kept = columns[random.random(len(columns)) < random.choice([0, 0.7, 1])]
        others = random.permutation(np.setdiff1d(np.arange(70), kept))
        columns = np.append(kept, others[: random.integers(1, 40)])
        if random.random() < 0.2:
            columns = random.permutation(columns)
        start, coefs = random.integers(len(columns)), random.normal(size=(2, len(columns)))
        chosen = centred[:, columns]
        assert_allclose(panels.gram_rows(columns, start), (chosen.T @ chosen)[start:], atol=1e-10)
        assert_allclose(panels.combinations(columns, coefs), coefs @ chosen.T, atol=1e-10)
