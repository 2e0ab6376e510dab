"""The readable model, as the report shows it."""

import re
from itertools import takewhile
from typing import NamedTuple

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.model.model import Model
from leastwise.report.description import title

# These keep the page light, however large the model is.
_MOST_LINES = 120
_MOST_CHARACTERS = 100_000

_LONGEST_LINE = 110
# The space before a term such as "+ 2.5 * area".
_BEFORE_TERM = re.compile(r" (?=[-+] \d\S* \* )")


class Excerpt(NamedTuple):
    title: str
    text: str
    is_cut: bool


def excerpt(model: Model, diagnostics: Diagnostics) -> Excerpt | None:
    """The start of the written-out model, up to where it names a rare level."""
    description = model.summary.description
    if description is None:
        return None
    rare = [level for levels in diagnostics.rare_levels.values() for level in levels if level]
    lines = list(
        takewhile(lambda line: not any(_names(line, level) for level in rare), description.lines[:_MOST_LINES])
    )
    text = "\n".join(map(_wrapped, lines))
    return Excerpt(
        title=title(model, description),
        text=text[:_MOST_CHARACTERS],
        is_cut=len(description.lines) > len(lines) or len(text) > _MOST_CHARACTERS,
    )


def _names(line: str, level: str) -> bool:
    """In any format, but not as a part of a longer word or number."""
    return level in line and bool(re.search(rf"(?<![\w.]){re.escape(level)}(?!\w|\.\d)", line))


def _wrapped(line: str) -> str:
    """A long equation, with a term on each line."""
    return _BEFORE_TERM.sub("\n    ", line) if len(line) > _LONGEST_LINE else line
