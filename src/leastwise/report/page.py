"""The report: one HTML file, with its charts inside it."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from leastwise.analysis.diagnostics import LEVEL, Diagnostics
from leastwise.evaluation.tabulate import figure
from leastwise.model.model import Model
from leastwise.model.summary import giveaway_warning
from leastwise.report import advice, charts, wording
from leastwise.runtime.files import PathLike, write_atomically

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leastwise",
    "font.size": 9,
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": "#4d5560",
    "ytick.color": "#4d5560",
    "axes.labelcolor": "#4d5560",
    "text.usetex": False,
}
_MOST_LINES, _MOST_CHARACTERS = 120, 100_000
_MOST_COLUMNS = 400


def _image(draw: Callable[..., Any], height: float = 2.5) -> str:
    """As an image rather than inline, so that nothing in a chart can act on the page."""
    canvas = Figure((3.4, height))
    # Fixed margins: measuring the labels to fit them would take longer than drawing.
    ax = draw(ax=canvas.add_axes((0.19, 0.55 / height, 0.77, 1 - 0.63 / height)))
    ax.xaxis.set_label_coords(0.5, -0.39 / (height - 0.63))
    ax.yaxis.set_label_coords(-0.2, 0.5)
    ax.set_title("", y=1)
    file = io.BytesIO()
    FigureCanvasSVG(canvas).print_svg(file, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _charts(model: Model, found: Diagnostics) -> dict[str, Any]:
    pair, metric = (found.actual, found.forecast.prediction), model.leaderboard.metric.upper()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the browser has the glyphs that Matplotlib's font may lack
        return {
            "errors": [
                (title, _image(partial(draw, *pair)))
                for title, draw in (
                    ("Actual against predicted", charts.predicted_vs_actual),
                    ("Misses by size of prediction", charts.residuals),
                    ("Misses against a bell curve", charts.qq),
                )
            ],
            "effects": [(effect.column.name, _image(partial(charts.effect, effect), 2.2)) for effect in found.effects],
            "flexibility": [
                (method, _image(partial(charts.validation_curve, curve, metric=metric), 1.9))
                for method, curve in found.flexibility.items()
            ],
            "learning": found.learning and _image(partial(charts.learning_curve, found.learning.curve, metric=metric)),
        }


def _worst_rows(model: Model, found: Diagnostics) -> list[dict[str, Any]]:
    misses, columns = found.forecast.prediction - found.actual, model.schema.columns
    shown = [model.schema.names.index(name) for name in list(found.importance)[:3]]
    return [
        {
            "row": int(found.row_numbers[i]),
            "figures": [found.actual[i], found.forecast.prediction[i]],
            "cells": {columns[j].name: columns[j].write(found.raw[i, j]) for j in shown},
        }
        for i in np.argsort(-np.abs(misses), kind="stable")[:10]
    ]


def _wrapped(line: str) -> str:
    """A long equation, with a term on each line."""
    return re.sub(r" (?=[-+] \d\S* \* )", "\n    ", line) if len(line) > 110 else line


class Excerpt(NamedTuple):
    title: str
    text: str
    is_cut: bool


def _excerpt(model: Model) -> Excerpt | None:
    """The start of the written-out model."""
    if model.summary.description is None:
        return None
    lines = model.summary.description.lines
    text = "\n".join(map(_wrapped, lines[:_MOST_LINES]))
    return Excerpt(
        title=wording.description_title(model),
        text=text[:_MOST_CHARACTERS],
        is_cut=len(lines) > _MOST_LINES or len(text) > _MOST_CHARACTERS,
    )


def render(model: Model, found: Diagnostics) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("leastwise.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"figure": figure, "percent": "{:.0%}".format}
    summary = model.summary
    return pages.get_template("report.html").render(
        model=model,
        summary=summary,
        metric=summary.leaderboard.metric,
        found=found,
        level=LEVEL,
        usual_miss=float(np.quantile(np.abs(found.actual - found.forecast.prediction), LEVEL)),
        giveaway=summary.giveaways and giveaway_warning(summary.giveaways, model.target.name),
        gain=wording.gain_text(model),
        is_ahead=wording.is_well_ahead(model),
        what=wording.what_it_is(model),
        leading=advice.leading_columns(model, found),
        steps=advice.next_steps(model, found),
        description=_excerpt(model),
        columns=wording.column_records(model)[:_MOST_COLUMNS],
        worst=_worst_rows(model, found),
        charts=_charts(model, found),
    )


def write_report(model: Model, found: Diagnostics, path: PathLike) -> None:
    page = render(model, found)
    with write_atomically(path) as file:
        file.write(page.encode("utf-8", "replace"))
