"""What the page shows of the columns: their importance, and the effects of the first few."""

from typing import NamedTuple

import numpy as np

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.analysis.effects import Effect
from leastwise.evaluation.tabulate import figure
from leastwise.model.model import Model
from leastwise.report.room import counted, shortened
from leastwise.table.columns.schema import CATEGORY

# Figures get this many digits beyond those that they all share.
_TELLING_DIGITS = 3
_MOST_DIGITS = 12


class Importances(NamedTuple):
    useful: list[tuple[str, float]]
    useless: list[str]
    unmeasured: int


def importances(model: Model, diagnostics: Diagnostics) -> Importances:
    rises = diagnostics.importance
    names = [model.schema.names[j] for j in model.schema.predictors]
    return Importances(
        useful=[(name, rise) for name, rise in rises.items() if rise > 0],
        useless=[name for name, rise in rises.items() if not rise > 0],
        unmeasured=len(set(names).difference(rises)),
    )


class Point(NamedTuple):
    label: str
    mean: str
    place: float  # between the least mean and the greatest, in per cent


class EffectView(NamedTuple):
    title: str
    note: str
    points: list[Point]
    has_levels: bool  # which the page sets out itself, so that a long name can wrap


def has_levels(effect: Effect) -> bool:
    return effect.column.kind == CATEGORY or bool(effect.cycle and effect.cycle.labels)


def effect_views(diagnostics: Diagnostics) -> list[EffectView]:
    return [
        EffectView(
            title=effect_title(effect),
            note=_note(effect, hidden=len(diagnostics.rare_levels.get(effect.column.name, ()))),
            points=_points(effect),
            has_levels=has_levels(effect),
        )
        for effect in diagnostics.effects
    ]


def effect_title(effect: Effect) -> str:
    name = shortened(effect.column.name)
    if effect.cycle:
        return f"{name}, by {effect.cycle.name}"
    return f"{name}, the trend" if effect.period else name


def _note(effect: Effect, hidden: int) -> str:
    sentences = []
    if effect.period:
        sentences.append(f"Each point is the average over a {effect.period.name}.")
    if effect.levels_left_out:
        every = len(effect.grid) + effect.levels_left_out
        sentences.append(
            f"Left out: the {counted(effect.levels_left_out, 'least common level')}. "
            f"leastwise.plot.partial_dependence draws them with most={every + hidden}."
        )
    if hidden:
        sentences.append(f"Hidden for privacy: {counted(hidden, 'rare level')}.")
    return " ".join(sentences)


def _points(effect: Effect) -> list[Point]:
    """A category's levels from the highest prediction down, and any other grid in its own order."""
    mean = effect.mean
    spread = np.ptp(mean)
    places = 100 * (mean - mean.min()) / spread if spread else np.full(len(mean), 50.0)
    shared_digits = int(np.log10(max(np.abs(mean).max() / spread, 1))) if spread else 0
    digits = min(shared_digits + _TELLING_DIGITS, _MOST_DIGITS)
    points = [
        Point(label=shortened(label), mean=figure(float(value), digits), place=round(float(place), 1))
        for label, value, place in zip(effect.labels, mean, places, strict=True)
    ]
    if effect.column.kind == CATEGORY:
        return [points[k] for k in np.argsort(-mean, kind="stable")]
    return points
