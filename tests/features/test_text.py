"""Terms, the sparse ridge, and the features that are made of text."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw
from leastwise.features.learning import learn_builder, own_columns
from leastwise.features.step import Target
from leastwise.features.text import TextMeasures
from leastwise.features.vocabulary import count_terms, term_matrix
from leastwise.methods.linear import sparse
from leastwise.methods.linear.sparse import FOLDS, LANES, Dense, principal_axes, ridge_by_fold
from leastwise.table.columns.schema import TEXT, Column, Schema
from leastwise.table.columns.terms import bags_of
from leastwise.table.columns.texts import NAMES, Strings
from leastwise.table.columns.wording import words_in

WORDS = ["oak", "pine", "steel", "glass", "table", "chair", "lamp", "old", "new", "red", "blue", "tall"]


def terms_of(cell, with_pieces=False):
    return set(bags_of(pa.array([cell]), with_pieces).terms.tolist())


def phrases(n, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS, 4, replace=False)) for _ in range(n)]


def learned(cells, target):
    schema = Schema(columns=(Column(name="item", kind=TEXT, wording=NAMES),))
    texts = {0: Strings.numbered(pa.array(cells), NAMES)}
    table = own_columns(schema, np.arange(len(cells), dtype=float)[:, None], texts=texts)
    return learn_builder(TextMeasures, table, target), table


def dense(matrix):
    out = np.zeros((len(matrix.starts) - 1, matrix.width))
    np.add.at(out, (np.repeat(np.arange(len(out)), np.diff(matrix.starts)), matrix.columns), matrix.values)
    return out


@given(st.text("abé 海景,.’12", max_size=12))
def test_a_cell_has_a_term_for_each_word_and_pair_and_for_itself(cell):
    words = words_in(cell)
    assert len(terms_of(cell)) == len(set(words)) + len(set(pairwise(words))) + 1


@given(st.lists(st.text(max_size=20), max_size=6), st.booleans())
def test_a_cells_terms_do_not_depend_on_its_neighbours(cells, with_pieces):
    bags = bags_of(pa.array(["first", *cells], pa.string())[1:], with_pieces)
    together = [set(bags.terms[bags.starts[k] : bags.starts[k + 1]].tolist()) for k in range(len(cells))]
    assert together == [terms_of(cell, with_pieces) for cell in cells]


@pytest.mark.parametrize(("first", "second"), [("Sea-View!", " sea  view"), ("N/A", ""), ("ＣＡＦÉ", "café")])
def test_spellings_of_one_text(first, second):
    assert terms_of(first, with_pieces=True) == terms_of(second, with_pieces=True)


def test_numbers_are_found_in_order():
    cells = pa.array(["22.4 kgm at 1750-2750rpm, 5 doors", "call 02079460000 by 9.", "none"])
    expected = [[22.4, 1750, 2750], [9, np.nan, np.nan], [np.nan] * 3]
    assert_allclose(bags_of(cells, with_pieces=False).numbers, expected)


def test_the_matrix_marks_the_terms_that_enough_rows_have():
    cells = phrases(40)
    bags = bags_of(pa.array(cells), with_pieces=False)
    own = [terms_of(cell) for cell in cells]
    terms = count_terms(bags, np.arange(40), least_rows=3).terms
    assert set(terms.tolist()) == {term for bag in own for term in bag if sum(term in other for other in own) >= 3}
    expected = [[(term in bag) / np.sqrt(len(bag)) for term in terms.tolist()] for bag in own]
    assert_allclose(dense(term_matrix(bags, np.arange(40), terms)), expected, rtol=1e-6)


def test_each_lane_is_the_ridge_without_its_fold(monkeypatch):
    monkeypatch.setattr(sparse, "_PENALTIES", (2.0,))
    monkeypatch.setattr(sparse, "_STEPS_PER_PENALTY", 40)
    random = np.random.default_rng(0)
    counted = count_terms(bags_of(pa.array(phrases(50)), with_pieces=True), random.integers(0, 50, 90), least_rows=2)
    words = dense(counted.matrix.picks) @ dense(counted.matrix.distinct)
    others = random.normal(size=(90, 2))
    X = np.hstack([words - words.mean(axis=0), others])
    y, weights, fold = random.normal(size=90), random.uniform(0.5, 1.5, 90), np.arange(90) % FOLDS

    found = np.vstack(ridge_by_fold([counted.matrix, Dense(others)], y, weights, fold))
    for lane in range(LANES):
        own = weights * (fold != lane)
        centred = y - np.average(y, weights=own)
        expected = np.linalg.solve(X.T * own @ X + 2 * np.eye(X.shape[1]), X.T * own @ centred)
        assert_allclose(found[:, lane], expected, atol=1e-4)


def test_the_first_axis_is_the_leading_singular_vector():
    X = np.random.default_rng(0).normal(size=(200, 20)) * 0.7 ** np.arange(20)
    assert abs(principal_axes(Dense(X), 20)[:, 0] @ np.linalg.svd(X).Vh[0]) > 0.99


def test_a_rows_score_ignores_its_groups_targets(monkeypatch):
    monkeypatch.setattr(sparse, "_PENALTIES", (1.0,))
    cells, groups = phrases(140), np.arange(140) // 4
    y = np.random.default_rng(0).normal(size=140)
    changed = y + (groups == 0) * np.resize([1, -1], 140)
    before, after = (learned(cells, Target(y=one, weights=np.ones(140), groups=groups))[0] for one in (y, changed))
    assert_allclose(before.values[:4], after.values[:4], atol=1e-4)


def test_training_rows_and_new_rows_are_measured_alike():
    cells = [f"{phrase} {k % 9}kg" for k, phrase in enumerate(phrases(300))]
    built, table = learned(cells, Target(y=np.array([5.0 * ("oak" in cell) for cell in cells]), weights=np.ones(300)))
    again = built.builder.build(table.values, table.texts)
    assert np.corrcoef(again[:, 0], built.values[:, 0])[0, 1] > 0.98
    assert_array_equal(again[:, 1:], built.values[:, 1:])


@pytest.mark.parametrize("field", ["terms", "loadings", "units", "centres", "typical", "low", "high"])
def test_a_damaged_lexicon_is_refused(field):
    built, _ = learned(phrases(30), Target(y=np.arange(30.0), weights=np.ones(30)))
    [lexicon] = built.builder.lexicons
    with pytest.raises(lw.ModelFileError):
        replace(built.builder, lexicons=(replace(lexicon, **{field: getattr(lexicon, field)[1:]}),)).check(1)
