"""`evaluate` against the same figures from pandas."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from simulated import houses

import leastwise as lw
from leastwise.analysis import assessment

ROWS = houses(900, seed=1)


def figures(predicted):
    error = predicted.prediction - predicted.price
    return {
        "rows": len(predicted),
        "rmse": np.sqrt((error**2).mean()),
        "mae": error.abs().mean(),
        "bias": error.mean(),
        "coverage": predicted.price.between(predicted.lower, predicted.upper).mean(),
        "width": (predicted.upper - predicted.lower).mean(),
    }


def assert_slices(slices, predicted, groups):
    assert {one.group for one in slices} == set(groups)
    for one in slices:
        assert asdict(one) == pytest.approx({"group": one.group, **figures(predicted[groups == one.group])})


def test_each_level_has_the_figures_of_its_rows(compared):
    found = lw.evaluate(compared.model, ROWS, by="town")
    assert_slices(found.by, compared.model.predict_table(ROWS), ROWS.town)


def test_an_unseen_level_is_noted_as_predict_notes_it(compared):
    misspelt = ROWS.assign(town=ROWS.town.where(ROWS.index >= 7, "nowhere"))
    found = lw.evaluate(compared.model, misspelt)
    (note,) = found.notes
    assert "town (unseen) 7" in str(found)
    assert "town (unseen) 7" in note
    assert note == str(compared.model.drift_summary(misspelt))


@pytest.mark.parametrize("seed", range(1, 6))
def test_rows_like_the_training_rows_get_no_note(compared, seed):
    assert lw.evaluate(compared.model, houses(500, seed=seed)).notes == []


def test_a_table_with_nothing_to_score_is_refused(compared):
    with pytest.raises(lw.InputError, match="no rows to score"):
        lw.evaluate(compared.model, ROWS.assign(price=np.nan))


def test_rows_that_are_not_scored_are_not_watched(compared):
    is_scored = ROWS.index >= 400
    rows = ROWS.assign(town=ROWS.town.where(is_scored, "nowhere"), price=ROWS.price.where(is_scored))
    assert lw.evaluate(compared.model, rows).notes == ["400 rows have no 'price', and are left out."]


def test_predictions_are_cut_into_fifths(compared):
    predicted = compared.model.predict_table(ROWS)
    fifths = predicted.groupby(pd.qcut(predicted.prediction, 5, labels=False))
    slices = lw.evaluate(compared.model, ROWS).by_prediction
    assert [one.bias for one in slices] == pytest.approx([figures(rows)["bias"] for _, rows in fifths])


def test_rows_that_stream_past_count_like_those_that_are_held(compared, tmp_path, monkeypatch):
    monkeypatch.setattr(assessment, "_HELD_ROWS", 100)
    rows = ROWS.assign(floor=np.tile([1, 2, np.nan], 300))
    rows.loc[850:, "floor"] = 7
    rows.loc[::10, "price"] = np.nan
    for start in (0, 300, 600):
        rows[start : start + 300].to_parquet(tmp_path / f"{start:03}.parquet", index=False)
    found = lw.evaluate(compared.model, tmp_path, by="floor")

    predicted = compared.model.predict_table(rows).dropna(subset="price")
    expected = figures(predicted) | {"rows_without_target": 90, "pearson": predicted.price.corr(predicted.prediction)}
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)
    # A value that the held rows lack has no slice of its own.
    assert_slices(found.by, predicted, predicted.floor.map({1: "1", 2: "2", 7: "other"}).fillna("missing"))
