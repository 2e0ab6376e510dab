"""The shortcut through the products of the columns gives the factorisation that QR does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.methods.linear.orthonormal import OrthonormalDesign


@pytest.mark.parametrize(("offset", "is_plain"), [(0, True), (3, True), (2000, False)])
@pytest.mark.parametrize("kept", [[0, 1, 2, 3], [0, 1, 3]])
def test_the_shortcut_is_taken_only_where_it_keeps_its_digits(offset, is_plain, kept):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3)) + offset
    weights = random.exponential(size=200)
    with_ones = np.column_stack([np.ones(200), X])
    products = with_ones.T @ (weights[:, None] * with_ones)

    design = OrthonormalDesign(X, weights, True, np.array(kept), products)
    by_qr = OrthonormalDesign(X, weights, True, np.array(kept))
    assert design.is_plain == is_plain
    assert_allclose(np.abs(design.columns), np.abs(by_qr.columns), atol=1e-12)
