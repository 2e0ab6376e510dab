"""The readable model, as the report shows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from leastwise.analysis.calendar import CYCLES
from leastwise.analysis.diagnostics import Diagnostics
from leastwise.evaluation.tabulate import figure
from leastwise.features.dates import name_of_part
from leastwise.methods.additive.written import NamedCurve, NamedPair
from leastwise.model.description import DAYS, EXP, LOGISTIC, SQUARE, Description
from leastwise.model.model import Model
from leastwise.report.charts.curves import Reading
from leastwise.report.description import precision, standing, title
from leastwise.report.room import Listing, listed, shortened
from leastwise.report.terms import TermFigure, TermFigures, title_of, write_effect
from leastwise.table.columns.schema import DATE, Schema

# These keep the page light and quick to draw, however large the model is.
_FIGURES_SHOWN, _FIGURES_FOLDED = 9, 6
_TERMS_SHOWN, _BYTES_OF_TERMS = 15, 60_000
_NAMES_SHOWN, _BYTES_OF_NAMES = 15, 30_000
_LINES_SHOWN, _MOST_LINES = 16, 120
_MOST_CHARACTERS = 100_000

_LONGEST_LINE = 110
# The space before a term such as "+ 2.5 * area".
_BEFORE_TERM = re.compile(r" (?=[-+] \d\S* \* )")


class Excerpt(NamedTuple):
    text: str
    is_cut: bool
    is_folded: bool


class TermRow(NamedTuple):
    name: str
    coefficient: str
    factor: str  # empty unless the model multiplies


@dataclass(frozen=True)
class ReadableView:
    title: str
    standing: list[str]
    recipe: str  # how the figures or the terms make a prediction
    figures: Listing[TermFigure]
    has_bands: bool
    has_pairs: bool
    undrawn: Listing[str]
    terms: Listing[TermRow]
    multiplies: bool
    dropped: Listing[str]
    excerpt: Excerpt
    precision: list[str]


def view(model: Model, diagnostics: Diagnostics) -> ReadableView | None:
    description = model.summary.description
    if description is None:
        return None
    rare = [level for levels in diagnostics.rare_levels.values() for level in levels if level]
    reading = Reading(
        dates=frozenset(one.name for one in description.inputs if one.kind == DAYS),
        multiplies=description.finish is not None and description.finish.inverse in (EXP, LOGISTIC),
        calendars=calendars(model.schema),
    )
    largest_first: list[NamedCurve | NamedPair] = [*description.curves, *description.pairs]
    largest_first.sort(key=lambda term: -term.size)
    n_drawn = _FIGURES_SHOWN + _FIGURES_FOLDED
    drawn = list(map(TermFigures(reading=reading, hidden=diagnostics.rare_levels).of, largest_first[:n_drawn]))
    terms = _term_rows(description, reading, rare)
    is_illustrated = bool(drawn or terms.shown)
    return ReadableView(
        title=title(model, description),
        standing=standing(model, description),
        recipe=_recipe(description, shortened(model.target.name)) if is_illustrated else "",
        figures=Listing(shown=drawn[:_FIGURES_SHOWN], folded=drawn[_FIGURES_SHOWN:], left_out=0),
        has_bands=any(curve.lower for curve in description.curves),
        has_pairs=bool(description.pairs),
        undrawn=listed([title_of(term) for term in largest_first[n_drawn:]], 0, _BYTES_OF_NAMES),
        terms=terms,
        multiplies=reading.multiplies,
        dropped=listed([shortened(name) for name in description.dropped], _NAMES_SHOWN, _BYTES_OF_NAMES),
        excerpt=_excerpt(description.lines, rare, is_illustrated),
        precision=precision(description, shortened(model.target.name)),
    )


def calendars(schema: Schema) -> dict[str, dict[int, str]]:
    """A column of the user's own may have such a name too, and then its values may be anything."""
    dates = [column for column in schema.columns if column.kind == DATE]
    labels = {name_of_part(cycle.part, date): cycle.labels_by_value for date in dates for cycle in CYCLES}
    return {name: by_value for name, by_value in labels.items() if by_value and name not in schema.names}


def _recipe(description: Description, target: str) -> str:
    finish = description.finish
    assert finish is not None
    assert description.intercept is not None
    if finish.exposure:
        target = f"{target} for each unit of {shortened(finish.exposure)}"
    start = description.rounded.intercept if description.rounded else description.intercept
    if finish.inverse not in (EXP, LOGISTIC):
        subject = f"the square root of {target}" if finish.inverse == SQUARE else target
        addend = "each term times its coefficient" if description.rounded else "each effect"
        return (
            f"For {subject}, start from {f'{start:,.15g}' if description.rounded else figure(start)} and add {addend}."
        )
    subject, factor = (target, "factor") if finish.inverse == EXP else (f"the odds of {target}", "odds ratio")
    if description.rounded:
        return f"One more unit of a term multiplies {subject} by its {factor}."
    typical = float(finish.factor * finish.odds_factor * np.exp(start))
    return f"For {subject}, start from {figure(typical)} and multiply by each {factor}."


def _term_rows(description: Description, reading: Reading, rare: Sequence[str]) -> Listing[TermRow]:
    """Those that name a rare level are counted as left out."""
    coefficients = description.rounded.coefficients if description.rounded else {}
    rows = [
        TermRow(
            name=shortened(name),
            coefficient=f"{coefficient:+,.15g}",
            factor=write_effect(coefficient, multiplies=True) if reading.multiplies else "",
        )
        for name, coefficient in coefficients.items()
        if not _names_any(name, rare)
    ]
    kept = listed(rows, _TERMS_SHOWN, _BYTES_OF_TERMS)
    return Listing(shown=kept.shown, folded=kept.folded, left_out=kept.left_out + len(coefficients) - len(rows))


def _excerpt(lines: Sequence[str], rare: Sequence[str], is_illustrated: bool) -> Excerpt:
    """The start of the written-out model, up to where it names a rare level."""
    kept = list(takewhile(lambda line: not _names_any(line, rare), lines[:_MOST_LINES]))
    text = "\n".join(map(_wrapped, kept))
    return Excerpt(
        text=text[:_MOST_CHARACTERS],
        is_cut=len(lines) > len(kept) or len(text) > _MOST_CHARACTERS,
        is_folded=is_illustrated or text.count("\n") >= _LINES_SHOWN,
    )


def _names_any(line: str, levels: Sequence[str]) -> bool:
    """In any format, but not as a part of a longer word or number."""
    return any(level in line and re.search(rf"(?<![\w.]){re.escape(level)}(?!\w|\.\d)", line) for level in levels)


def _wrapped(line: str) -> str:
    """A long equation, with a term on each line."""
    return _BEFORE_TERM.sub("\n    ", line) if len(line) > _LONGEST_LINE else line
