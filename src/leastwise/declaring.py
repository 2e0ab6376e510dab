"""How an option is declared as a dataclass field, and how a route takes its parameters from such fields."""

import inspect
import keyword
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Declaration:
    metavar: str  # what stands for its value on the command line
    help: str
    repeatable: bool
    in_python: str  # what else a caller in Python needs to know
    is_private: bool  # whether it is kept out of the record of a fit


@dataclass(frozen=True)
class Declared:
    name: str
    annotation: Any
    default: object
    declaration: Declaration


def option(
    default: Value, metavar: str, help: str, repeatable: bool = False, in_python: str = "", is_private: bool = False
) -> Value:
    declaration = Declaration(
        metavar=metavar, help=help, repeatable=repeatable, in_python=in_python, is_private=is_private
    )
    return field(default=default, metadata={"declaration": declaration})


def declared_in(*groups: type) -> list[Declared]:
    return [
        Declared(name=one.name, annotation=one.type, default=one.default, declaration=one.metadata["declaration"])
        for group in groups
        for one in fields(group)
        if one.init
    ]


def flag_of(name: str) -> str:
    """On the command line. A name that is a keyword in Python ends in an underscore there, and not here."""
    return "--" + name.removesuffix("_").replace("_", "-")


def with_python_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """An option that is a keyword in Python can still be passed under that name, from a dictionary."""
    renamed = {f"{name}_" if keyword.iskeyword(name) else name: value for name, value in given.items()}
    if len(renamed) < len(given):
        raise TypeError("An option was given twice, with and without its final underscore.")
    return renamed


def values_for(group: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given values that are this group's."""
    return {one.name: given[one.name] for one in declared_in(group) if one.name in given}


def as_parameter(one: Declared, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=annotation)


def documentation(*groups: type) -> str:
    """The entries of a numpydoc list of parameters."""
    entries = []
    for one in declared_in(*groups):
        declaration = one.declaration
        several = "One, or a list of them." if declaration.repeatable else ""
        text = " ".join(filter(None, [declaration.help, several, declaration.in_python]))
        entries.append(f"{one.name} : {_kind_of_value(one)}, default={one.default!r}\n{textwrap.indent(text, '    ')}")
    return "\n".join(entries)


def _kind_of_value(one: Declared) -> str:
    if "|" in one.declaration.metavar:
        return "{" + ", ".join(map(repr, one.declaration.metavar.split("|"))) + "}"
    if one.declaration.repeatable:
        return "str or list"
    return inspect.formatannotation(one.annotation).replace("collections.abc.", "").removesuffix(" | None")


def with_options_documented(docstring: str | None, *groups: type) -> str | None:
    """In place of the line `{options}`. There is no docstring if Python runs with -OO."""
    return docstring and inspect.cleandoc(docstring).replace("{options}", documentation(*groups))
