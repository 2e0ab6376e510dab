"""Every public name has a complete numpydoc docstring, and its examples run."""

import dataclasses
import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from simulated import curved
from sklearn.base import BaseEstimator, is_classifier

import leastwise as lw

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (lw, lw.metrics, lw.plot)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
FUNCTIONS = [name for name, public in PUBLIC.items() if inspect.isfunction(public)]
CLASSES = [name for name, public in PUBLIC.items() if inspect.isclass(public)]
ESTIMATORS = [name for name in CLASSES if issubclass(PUBLIC[name], BaseEstimator)]
RECORDS = [name for name in CLASSES if name not in ESTIMATORS and dataclasses.is_dataclass(PUBLIC[name])]

# Some attributes are fitted only with one of these.
OPTIONAL_EXTRAS = {"oob_score": True, "bootstrap": True, "early_stopping": True}
# Named as fitted attributes are, but internal: users reach it only through `predict`.
INTERNAL = {"state_"}
_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)


def sections(public):
    """The text under each heading. A class's docstring must be its own, and not inherited."""
    _, *parts = _HEADING.split(inspect.cleandoc(public.__doc__ or ""))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def listed(public, heading):
    """The names in a section, whose entries are such as `X, y : array`, with their descriptions indented below."""
    lines = sections(public).get(heading, "").splitlines()
    entries = [line.partition(":")[0] for line in lines if line and not line.startswith(" ")]
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


def fitted(kind):
    """The estimator, fitted on a frame of one column, which every estimator takes."""
    estimator = kind()
    estimator.set_params(**{name: value for name, value in OPTIONAL_EXTRAS.items() if name in estimator.get_params()})
    X, y = curved(100, 1)
    return estimator.fit(pd.DataFrame(X, columns=["x"]), y > np.median(y) if is_classifier(estimator) else np.abs(y))


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch):
    """So do those of a class's methods. Each starts with no names, so it must have its own imports."""
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        runner.run(examples, out=report.append)
    pyplot.close("all")
    assert runner.tries > 0
    assert not runner.failures, "".join(report)


@pytest.mark.parametrize("name", PUBLIC)
def test_there_are_examples(name):
    assert ">>> " in sections(PUBLIC[name]).get("Examples", "")


@pytest.mark.parametrize("name", FUNCTIONS + ESTIMATORS)
def test_the_parameters_are_those_of_the_signature(name):
    assert listed(PUBLIC[name], "Parameters") == set(inspect.signature(PUBLIC[name]).parameters)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_returns(name):
    returns_nothing = inspect.signature(PUBLIC[name]).return_annotation is None
    assert returns_nothing or "Returns" in sections(PUBLIC[name])


@pytest.mark.parametrize("name", RECORDS)
def test_every_field_of_a_record_is_listed(name):
    """Users are given records and do not make them, so their fields are attributes rather than parameters."""
    fields = {field.name for field in dataclasses.fields(PUBLIC[name])}
    assert fields - listed(PUBLIC[name], "Attributes") == set()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_fitted_attribute_is_listed(name):
    estimator = fitted(PUBLIC[name])
    candidates = [one for one in dir(estimator) if one.endswith("_") and not one.startswith("_")]
    attributes = {one for one in candidates if hasattr(estimator, one)} - estimator.get_params().keys()
    assert attributes - INTERNAL - listed(PUBLIC[name], "Attributes") == set()
