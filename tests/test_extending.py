"""A method, a feature step and a family are each one new file and one entry in a list.

The files are the examples of docs/architecture.md, and they must serve from the fit to a saved model's predictions.
"""

import re
import shutil
import subprocess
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


def code_of(name):
    """The block of code that starts with this file's name."""
    [code] = re.findall(rf"```py\n(# {name}\n.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    return code


@pytest.fixture
def example(monkeypatch):

    def load(name):
        module = ModuleType("example")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code_of(name), vars(module))
        return module

    yield load
    for name in [name for name, kind in Stored.kinds.items() if kind.__module__ == "example"]:
        del Stored.kinds[name]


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
    monkeypatch.setattr(listing, "FAMILIES", [*listing.FAMILIES, family])
    model = lw.compare(table, "y", effort="quick", family="log-cosh").model
    loaded = saved_and_loaded(model, tmp_path)
    assert type(loaded.blend.family) is type(family)
    assert_array_equal(loaded.predict(table), model.predict(table))

    constant = lw.compare(table, "y", method="baseline", family="log-cosh").model.predict(table[:1])
    assert np.tanh(table.y - constant[0]).mean() == pytest.approx(0, abs=1e-6)


def test_a_new_process_finds_a_state_that_is_in_the_catalogue(tmp_path):
    shutil.copytree(Path(lw.__file__).parent, tmp_path / "leastwise", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "leastwise/catalogue/wave.py").write_text(code_of("catalogue/wave.py"), encoding="utf-8")
    script = "from leastwise.store.kinds import class_of; print(class_of('Wave').__module__)"
    found = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert found.stdout.strip() == "leastwise.catalogue.wave"
