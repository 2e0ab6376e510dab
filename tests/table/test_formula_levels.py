"""Which level of a category is the reference."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.table.columns import inference

DECLARED = ["tiny", "small", "medium", "large"]  # "tiny" never occurs
SIZES = ["medium", "large", "small"] * 6
Y = np.random.default_rng(0).normal(size=len(SIZES))
PANDAS = pd.DataFrame({"size": pd.Categorical(SIZES, DECLARED), "y": Y})
POLARS = pl.DataFrame({"size": pl.Series(SIZES, dtype=pl.Enum(DECLARED)), "y": Y})
ORDERED = pa.DictionaryArray.from_arrays([DECLARED.index(size) for size in SIZES], DECLARED, ordered=True)
AFTER_SMALL = ["size[T.medium]", "size[T.large]"]


@pytest.mark.parametrize(
    "table",
    [PANDAS, POLARS, pa.table({"size": ORDERED, "y": Y}), pa.Table.from_pandas(PANDAS)],
    ids=["pandas", "polars", "arrow", "arrow from pandas"],
)
def test_levels_keep_their_declared_order(table):
    fit = lw.ols("y ~ size", table)
    assert fit.names[1:] == AFTER_SMALL
    assert fit.coef[0] == pytest.approx(Y[2::3].mean())


@pytest.mark.parametrize("write", [PANDAS.to_parquet, POLARS.write_parquet], ids=["pandas", "polars"])
def test_parquet_keeps_the_declared_order(write, tmp_path):
    write(tmp_path / "sizes.parquet")
    assert lw.ols("y ~ size", tmp_path / "sizes.parquet").names[1:] == AFTER_SMALL


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"size": SIZES, "y": Y}),
        pl.DataFrame({"size": pl.Series(SIZES, dtype=pl.Categorical), "y": Y}),
        pa.table({"size": pa.array(SIZES).dictionary_encode(), "y": Y}),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_levels_in_no_declared_order_are_sorted(table):
    assert lw.ols("y ~ size", table).names[1:] == ["size[T.medium]", "size[T.small]"]


def test_declared_numbers_keep_their_order_inside_c():
    table = pd.DataFrame({"dose": pd.Categorical([10, 5, 20] * 6, [5, 10, 20]), "y": Y})
    assert lw.ols("y ~ C(dose)", table).names[1:] == ["C(dose)[T.10]", "C(dose)[T.20]"]


def test_a_level_of_zero_weight_is_not_the_reference():
    kept = PANDAS["size"] != "small"
    weighted = lw.ols("y ~ size", PANDAS.assign(w=kept.astype(float)), weight="w")
    assert_allclose(weighted.coef, [Y[0::3].mean(), Y[1::3].mean() - Y[0::3].mean()])


def test_text_with_too_many_values_serves_as_a_cluster_but_not_as_a_term(monkeypatch, tmp_path):
    monkeypatch.setattr(inference, "MOST_LEVELS", 2)
    numbers = np.arange(len(Y)) % 12
    path = tmp_path / "people.csv"
    PANDAS.assign(number=numbers, person=["abcdefghijkl"[number] for number in numbers]).to_csv(path, index=False)
    by_text = lw.ols("y ~ size", path, cluster="person")
    assert_allclose(by_text.standard_errors, lw.ols("y ~ size", path, cluster="number").standard_errors)
    with pytest.raises(lw.InputError, match="'person' has a different text in most rows"):
        lw.ols("y ~ person", path)
