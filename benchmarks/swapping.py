"""A pytest plug-in that runs one of scikit-learn's test files on our classes, and records the cases that use them."""

import functools
import inspect
import json
import re
import signal
import sys

import pytest
from sklearn.utils import all_estimators

import leastwise
from leastwise.estimators.base import Estimator

_MOST_SECONDS = 30  # of processor time for a case, which leaves room to compile a kernel

_ALL_THEIRS = dict(all_estimators())
_THEIRS = {name: kind for name, kind in _ALL_THEIRS.items() if name in leastwise.__all__}
_OURS = {name: getattr(leastwise, name) for name in _THEIRS}


class TooSlow(BaseException):
    """Not an `Exception`, so that no test catches it."""


class _Refused:
    """Stands for an estimator that could not be made while a file was imported. Only the cases that use it fail."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        _Watch.has_used_ours = True
        raise self.refusal


class _Watch:
    is_collecting = True
    has_used_ours = False


def _watched(method):
    @functools.wraps(method)
    def watching(self, *arguments, **keywords):
        _Watch.has_used_ours = True
        try:
            return method(self, *arguments, **keywords)
        except TypeError as refusal:
            if not _Watch.is_collecting:
                raise
            self.__class__ = _Refused
            self.refusal = refusal

    return watching


def _replace(old, new, in_module):
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("sklearn.") and in_module(module_name):
            vars(module).update({name: new[name] for name in old if vars(module).get(name) is old[name]})


def _words(value, module, seen):
    """The names in a value, and in the helpers and tables of the test file that it refers to."""
    is_helper = getattr(value, "__module__", None) == module.__name__ and hasattr(value, "__qualname__")
    words = set(re.findall(r"\w+", inspect.getsource(value) if is_helper else repr(value)))
    for word in words & vars(module).keys() - seen:
        seen.add(word)
        words |= _words(vars(module)[word], module, seen)
    return words


def _may_use_ours(case):
    """Most cases are about other estimators, and running them would take many minutes."""
    if _OURS.keys() & re.findall(r"\w+", inspect.getsource(case.function)):
        return True
    parameters = list(case.callspec.params.values()) if hasattr(case, "callspec") else []
    named = set().union(*(_words(value, case.module, set()) for value in parameters))
    if named & _ALL_THEIRS.keys():
        return bool(named & _OURS.keys())
    fixtures = [vars(case.module).get(name) for name in case.fixturenames]
    parts = [case.function, *map(inspect.unwrap, fixtures)]
    is_refused = any(isinstance(value, _Refused) for value in parameters)
    return is_refused or any(_OURS.keys() & _words(part, case.module, set()) for part in parts)


def _stop(*_):
    raise TooSlow(f"over {_MOST_SECONDS} seconds")


def pytest_addoption(parser):
    parser.addoption("--outcomes", help="the file that gets a line of JSON for each case")


def pytest_sessionstart():
    for kind in _OURS.values():
        kind.__init__ = _watched(kind.__init__)
    Estimator._check_parameters = _watched(Estimator._check_parameters)  # every fit starts with it
    _replace(_THEIRS, _OURS, in_module=lambda name: True)
    signal.signal(signal.SIGPROF, _stop)


def pytest_collection_modifyitems(items):
    _Watch.is_collecting = False
    # The test file now has our classes, from wherever it imports them. scikit-learn's own code gets its own back.
    _replace(_OURS, _THEIRS, in_module=lambda name: "._" in name and ".tests" not in name)
    items[:] = filter(_may_use_ours, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    _Watch.has_used_ours = False
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
    try:
        return (yield)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    is_decided = report.failed or (report.passed and call.when == "call")
    if is_decided and _Watch.has_used_ours:
        error = call.excinfo
        reason = "" if error is None else f"{error.typename}: {' '.join(str(error.value).split())}"
        with open(item.config.getoption("outcomes"), "a", encoding="utf-8") as outcomes:
            print(json.dumps({"case": item.name, "reason": reason}), file=outcomes)
    return report
