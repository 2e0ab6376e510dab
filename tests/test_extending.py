"""A method, a feature step and a family are each one new file and one entry in a list.

The files are the examples of docs/architecture.md, and they must serve from the fit to a saved model's predictions.
"""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw
from leastwise.catalogue.listing import CATALOGUE
from leastwise.features import learning
from leastwise.methods.families import listing
from leastwise.runtime.stored import Stored

PAGE = Path(__file__).parent.parent / "docs" / "architecture.md"
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-3, 3, 300)


@pytest.fixture
def example(monkeypatch):
    """The module in the block of code that starts with this file's name."""
    monkeypatch.setattr(Stored, "kinds", dict(Stored.kinds))

    def load(name):
        [code] = re.findall(rf"```py\n(# {name}\n.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
        module = ModuleType("example")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code, vars(module))
        return module

    return load


def saved_and_loaded(model, folder):
    lw.save(model, folder / "m.lwm")
    return lw.load(folder / "m.lwm")


def test_a_new_method(example, monkeypatch, tmp_path):
    wave = example("catalogue/wave.py").WAVE
    monkeypatch.setitem(CATALOGUE, wave.name, wave)
    table = pd.DataFrame({"x": X, "y": 5 * np.sin(4 * X) + 0.1 * RANDOM.normal(size=len(X))})
    result = lw.compare(table, "y", method=["wave", "ridge"])
    result.report(tmp_path / "report.html")
    assert {entry.method: entry.setting for entry in result.leaderboard}["wave"] == "frequency 4"
    assert_allclose(saved_and_loaded(result.model, tmp_path).predict(table), 5 * np.sin(4 * X), atol=0.1)


def test_a_new_feature_step(example, monkeypatch, tmp_path):
    monkeypatch.setattr(learning, "STEPS", [*learning.STEPS, example("features/sizes.py").Sizes])
    table = pd.DataFrame({"x": X, "y": 1 + 2 * np.abs(X)})
    model = saved_and_loaded(lw.compare(table, "y", method="linear").model, tmp_path)
    assert "2 * abs(x)" in model.summary.description.lines[0]
    assert_allclose(model.predict(table), table.y)
    assert list(model.explain(table[:1])[0].contributions) == ["x"]


def test_a_new_family(example, monkeypatch, tmp_path):
    family = example("methods/families/log_cosh.py").LogCosh()
    table = pd.DataFrame({"x": X, "y": X + RANDOM.standard_t(2, len(X))})
    usual = lw.compare(table, "y", effort="quick").model
    monkeypatch.setattr(listing, "FAMILIES", [family, *listing.FAMILIES])
    model = lw.compare(table, "y", effort="quick", metric=family.metric).model
    loaded = saved_and_loaded(model, tmp_path)
    assert type(loaded.blend.family) is type(family)
    assert_array_equal(loaded.predict(table), model.predict(table))
    assert model.summary.weights != usual.summary.weights
