"""A cached kernel has its steps and constants compiled in, so its key must cover the files that they come from."""

import ast
import importlib
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

import pytest
from numba.core.dispatcher import Dispatcher

import leastwise
from leastwise.runtime import threads
from leastwise.runtime.sources import sources_of

PACKAGE = Path(leastwise.__file__).parent


def module_at(file):
    parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def is_ours(value):
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "leastwise"


@cache
def statements_by_name(module):
    """The top-level statements that bind each name, found by parsing, which `sources_of` does not do."""
    statements = {}
    for statement in ast.parse(Path(module.__file__).read_text(encoding="utf-8")).body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names = [statement.name]
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            names = [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
        else:
            nodes = ast.walk(statement)
            names = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        statements |= dict.fromkeys(names, statement)
    return statements


def used_by(module, name):
    """The (module, name) pairs that the definition of a name refers to."""
    statement = statements_by_name(module).get(name)
    if statement is None:
        return
    if isinstance(statement, ast.ImportFrom):
        home = importlib.import_module(
            resolve_name("." * statement.level + (statement.module or ""), module.__package__)
        )
        for alias in statement.names:
            if name == (alias.asname or alias.name) and is_ours(home) and not is_ours(getattr(home, alias.name)):
                yield home, alias.name
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield module, node.id
        elif isinstance(node, ast.Attribute):
            owner = module
            for part in ast.unparse(node.value).split("."):
                owner = vars(owner).get(part) if is_ours(owner) else None
            if is_ours(owner):
                yield owner, node.attr


def kernels_in(module):
    values = vars(module).items()
    return [name for name, value in values if isinstance(value, Dispatcher) and value.__module__ == module.__name__]


def files_compiled_into(module):
    found = set()
    waiting = [(module, name) for name in kernels_in(module)]
    while waiting:
        use = waiting.pop()
        if use not in found and use[0] is not threads:  # which a named tuple's Python methods may call
            found.add(use)
            waiting += used_by(*use)
    return {Path(home.__file__) for home, _ in found}


def has_kernels(file):
    return "runtime.kernel" in file.read_text(encoding="utf-8") and kernels_in(module_at(file))


@pytest.mark.parametrize(
    "file", list(filter(has_kernels, sorted(PACKAGE.rglob("*.py")))), ids=lambda file: str(file.relative_to(PACKAGE))
)
def test_the_key_covers_every_step_and_constant(file):
    assert files_compiled_into(module_at(file)) <= sources_of(file)


@pytest.mark.parametrize(
    ("kernels", "source"),
    [
        ("methods/neighbours/knn.py", "methods/weighted.py"),  # a constant from another folder
        ("methods/network/passes.py", "runtime/llvm.py"),  # a part of a step's intrinsic
    ],
)
def test_distant_sources_are_traced(kernels, source):
    assert PACKAGE / source in files_compiled_into(module_at(PACKAGE / kernels))
