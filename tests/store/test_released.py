"""Model files of each kind of fitted state, which every later release must open. Never regenerate one."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leastwise as lw

FOLDER = Path(__file__).with_name("released")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = pd.read_csv(FOLDER / "simulated_rows.csv")


@pytest.mark.parametrize("name", EXPECTED)
def test_predicts_as_it_did(name):
    model = lw.load(FOLDER / name)
    own_rows = (FOLDER / name).with_suffix(".csv")  # also simulated
    rows = pd.read_csv(own_rows) if own_rows.exists() else ROWS
    if isinstance(model, lw.Model):
        found = model.predict_table(rows)[["prediction", "lower", "upper"]]
        assert len(model.explain(rows[:1])) == 1
        assert model.summary.method in repr(model.leaderboard)
    elif hasattr(model, "feature_names_in_"):
        found = model.predict(rows[model.feature_names_in_])
    else:
        found = model.predict(rows[["area"]].to_numpy())
    assert_allclose(found, EXPECTED[name], rtol=1e-5)


def test_every_kind_of_state_and_estimator_has_a_file():
    objects = [
        entry
        for name in EXPECTED
        for entry in json.loads(zipfile.Path(FOLDER / name, "manifest.json").read_text())["objects"]
    ]
    kinds = json.loads(FOLDER.with_name("schema.json").read_text())["kinds"]
    bases = {"Step", "Family", "LinkedFamily", "InCells"}
    assert {entry["kind"] for entry in objects} == kinds.keys() - bases
    assert {entry["fields"]["name"] for entry in objects if entry["kind"] == "SavedEstimator"} == {
        name for name in lw.__all__ if hasattr(getattr(lw, name), "fit")
    }


def test_a_leaderboard_of_format_1_keeps_its_marks():
    board = lw.load(FOLDER / "blend.lwm").leaderboard
    assert [entry.clearly_worse for entry in board] == [entry.gap > 2 * entry.gap_se for entry in board]


def test_a_new_process_finds_every_kind():
    """It has imported no method, and must find each by its name."""
    script = (
        "import sys; from leastwise.store.kinds import class_of; print(*(class_of(k).__name__ for k in sys.argv[1:]))"
    )
    kinds = list(json.loads(FOLDER.with_name("schema.json").read_text())["kinds"])
    found = subprocess.run([sys.executable, "-c", script, *kinds], capture_output=True, text=True, check=True)
    assert found.stdout.split() == kinds
