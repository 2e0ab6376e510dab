import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.features.encoding import NATIVE, TARGET_ENCODED
from leastwise.features.learning import learn_encoder, own_columns
from leastwise.features.step import Target
from leastwise.table.columns.schema import Column, Schema


def test_parts_of_dates_equal_pandas():
    stamps = pd.date_range("1895-01-01", "2105-01-01", periods=5000).round("h")
    days = ((stamps - pd.Timestamp(0)) / pd.Timedelta("1D")).to_numpy()[:, None]
    X = learn_encoder(NATIVE, own_columns(Schema((Column("when", "date"),)), days), Target(days[:, 0], np.ones(5000))).X
    assert_array_equal(X[:, 1:].T, [stamps.day_of_week, stamps.month, stamps.hour])


def test_a_level_that_explains_nothing_does_not_carry_its_own_target():
    random = np.random.default_rng(0)
    codes, y = random.integers(0, 1000, (3000, 1)).astype(float), random.normal(size=3000)
    encoder, X = learn_encoder(
        TARGET_ENCODED,
        own_columns(Schema((Column("code", "category", tuple(map(str, range(1000)))),)), codes),
        Target(y, np.ones(3000)),
    )
    assert abs(np.corrcoef(X[:, 0], y)[0, 1]) < 0.06 < np.corrcoef(encoder(codes)[:, 0], y)[0, 1]
    assert_allclose(encoder(np.array([[-1.0], [np.nan]])), 0)
