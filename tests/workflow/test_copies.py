"""Copied rows are held out together, and rows that coincide by chance are not."""

import numpy as np
import pandas as pd
import pytest
from simulated import frame

import leastwise as lw
from leastwise.table.columns.schema import Column, Schema
from leastwise.workflow.checks.copies import find_copies


def noise(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, columns)), random.normal(size=rows)


def copies_in(X, y):
    schema = Schema(tuple(Column(f"x{j}", "number") for j in range(X.shape[1])))
    return find_copies(schema, np.array(X, float), np.array(y, float))


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("jitter", [0, 1e-12, 1e-6, 1e-4])
@pytest.mark.parametrize(
    ("rows", "columns", "times"), [(8, 3, 5), (20, 2, 2), (100, 4, 30), (60, 200, 3), (4000, 8, 2)]
)
def test_each_row_is_labelled_with_its_original(rows, columns, times, jitter):
    X, y = noise(rows, columns)
    random = np.random.default_rng(1)
    original = random.permutation(rows * times) % rows
    blur = jitter * random.normal(size=(rows * times, columns + 1))
    found = copies_in(X[original] + blur[:, 1:], y[original] + blur[:, 0])
    assert same_partition(found.labels, original)
    assert found.exact == (jitter == 0)


def test_copies_in_a_table_of_one_column():
    X, y = noise(20, 1)
    assert same_partition(copies_in(np.vstack([X, X + 1e-9]), np.tile(y, 2)).labels, np.arange(40) % 20)


def test_copies_with_gaps_and_a_wild_cell_saved_in_single_precision():
    X, y = noise(200, 5)
    X[::7, 2], X[3, 0] = np.nan, 1e4
    found = copies_in(np.vstack([X, X.astype(np.float32)]), np.append(y, y.astype(np.float32)))
    assert same_partition(found.labels, np.arange(400) % 200)


def test_copies_among_columns_of_few_values():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 5, (400, 3)), random.normal(size=400)
    assert same_partition(copies_in(np.tile(X, (3, 1)), np.tile(y, 3)).labels, np.arange(1200) % 400)


@pytest.mark.parametrize(("rows", "columns", "values"), [(200, 4, 5), (80, 8, 2), (70, 2, 10)])
def test_copied_ratings_and_flags_are_held_out_together(rows, columns, values):
    random = np.random.default_rng(0)
    X, y = random.integers(0, values, (rows, columns)), random.normal(size=rows)
    labels = copies_in(np.tile(X, (5, 1)), np.tile(y, 5)).labels.reshape(5, rows)
    assert (labels == labels[0]).all()


@pytest.mark.parametrize(("of_columns", "of_target"), [(0, 0.05), (0.01, 0.01), (0.02, 0.05)])
def test_noisy_copies(of_columns, of_target):
    X, y = noise(100, 4)
    blur, target_blur = noise(300, 4, seed=1)
    labels = copies_in(np.tile(X, (3, 1)) + of_columns * blur, np.tile(y, 3) + of_target * target_blur).labels
    assert (labels.reshape(3, 100) == labels[:100]).mean() > 0.97


def test_copies_that_differ_in_their_time_of_loading():
    X, y = noise(100, 4)
    found = copies_in(np.column_stack([np.tile(X, (3, 1)), np.arange(300) * 7]), np.tile(y, 3))
    assert same_partition(found.labels, np.arange(300) % 100)


@pytest.mark.parametrize("times", [2, 3])
def test_a_pasted_table_of_coarse_columns_and_targets(times):
    random = np.random.default_rng(0)
    X = random.integers(0, 20, (120, 1))
    labels = copies_in(np.tile(X, (times, 1)), np.tile(random.poisson(10 + X[:, 0]), times)).labels
    assert (labels.reshape(times, 120) == labels[:120]).all()


def test_two_rows_that_happen_to_be_alike_are_no_copies():
    X, y = noise(40, 2)
    X[1], y[1] = X[0], y[0] + 0.03
    assert copies_in(X, y) is None


CHANCE = {
    "yes or no": lambda X, random: random.random(len(X)) < 0.1 + 0.2 * X[:, 0],
    "a rare yes": lambda X, random: random.random(len(X)) < 0.02,
    "counts": lambda X, random: random.poisson(30 + 100 * X[:, 0]),
    "mostly zero": lambda X, random: (random.random(len(X)) < 0.1) * random.lognormal(size=len(X)),
    "round prices": lambda X, random: random.choice([9.99, 10, 25, 49.5, 100, 250], len(X)),
    "a price list": lambda X, random: np.sqrt(2 + X @ [1, 4, 16]),
}


@pytest.mark.parametrize("target", CHANCE)
def test_rows_that_coincide_by_chance_are_no_copies(target):
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (1500, 3))
    assert copies_in(X, CHANCE[target](X, random)) is None


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_close_rows_on_a_smooth_curve_are_no_copies(columns):
    X, _ = noise(3000, columns)
    assert copies_in(X, np.sin(X.sum(axis=1))) is None


@pytest.mark.parametrize(("rows", "times"), [(30, 2), (100, 15)])
def test_copied_noise_is_not_predictable(rows, times):
    table = pd.concat([frame(*noise(rows, 4, seed=3))] * times)
    result = lw.compare(table, "y", effort="quick")
    assert result.estimate.r2 < 0.15
    assert f"{rows * (times - 1):,} rows are exact copies" in result.notes[0]


def test_copies_under_different_group_names_do_not_leak():
    table = pd.concat([frame(*noise(120, 4))] * 2).assign(batch=np.arange(240) // 10)
    assert lw.compare(table, "y", group="batch", method="knn").estimate.r2 < 0.1


@pytest.mark.parametrize("jitter", [0, 1e-7])
@pytest.mark.parametrize("method", ["knn", "boosting"])
def test_copies_do_not_leak_when_the_table_is_streamed(streaming, method, jitter):
    table = pd.concat([frame(*noise(400, 4))] * 20, ignore_index=True)
    table["x0"] += jitter * np.random.default_rng(2).normal(size=len(table))
    result = lw.compare(table, "y", method=method, effort="quick")
    assert result._findings.study.is_streamed
    assert result.estimate.r2 < 0.15


def test_streamed_folds_of_copies_add_up_to_the_whole_table(streaming):
    X, y = noise(500, 3)
    table = pd.concat([frame(X, y)] * 12)
    result = lw.compare(table, "y", method="linear")
    assert "copies kept together" in result.model.summary.validation
    assert result.model.summary.rows == 6000
    assert result.model.predict(table[:500]) == pytest.approx(lw.LinearRegression().fit(X, y).predict(X))
