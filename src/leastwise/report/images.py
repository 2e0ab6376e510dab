"""The report's charts, as images that the page can hold."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.analysis.effects import Effect
from leastwise.methods.families.family import Family
from leastwise.model.model import Model
from leastwise.report.charts.columns import effect
from leastwise.report.charts.drawing import MOST_DOTS, sample_text
from leastwise.report.charts.forecasts import timeline
from leastwise.report.charts.margins import FONT_POINTS, fit_margins
from leastwise.report.charts.misses import calibration, predicted_vs_actual, qq, residuals
from leastwise.report.charts.settings import learning_curve, validation_curve
from leastwise.report.drivers import effect_title, has_levels
from leastwise.report.room import shortened
from leastwise.runtime.arrays import are_whole

_SLATE = "#4d5560"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leastwise",  # fixed, so that the same results give the same page
    "font.size": FONT_POINTS,
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": _SLATE,
    "ytick.color": _SLATE,
    "axes.labelcolor": _SLATE,
    "text.usetex": False,
}
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))

# In inches. A phone shows the longest at two thirds of its size, which can still be read.
_WIDTH = 3.4
_LONG = 5.2
_TALL = 2.5
_MEDIUM = 2.2
_SHORT = 1.9
# A target with no more values than this is a count or a grade, whose misses follow no bell curve.
_FEW_VALUES = 32


class Image(NamedTuple):
    title: str
    url: str
    note: str = ""


@dataclass(frozen=True)
class Images:
    timelines: list[Image]
    errors: list[Image]
    effects: dict[int, Image]  # by position among the effects. Those of levels have none
    flexibility: list[Image]
    learning: list[Image]  # one, or none


@contextmanager
def _page_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the browser has the glyphs that Matplotlib's font may lack
        yield


def draw_image(title: str, draw: Callable[..., Axes]) -> Image:
    """One chart, of the size of an effect's."""
    with _page_style():
        return _image(title, draw, _MEDIUM)


def draw_images(model: Model, diagnostics: Diagnostics) -> Images:
    metric = model.leaderboard.metric_name
    with _page_style():
        return Images(
            timelines=_timeline_images(diagnostics),
            errors=_error_images(diagnostics, model.blend.family),
            effects=_effect_images(diagnostics),
            flexibility=_flexibility_images(diagnostics, metric),
            learning=_learning_images(diagnostics, metric),
        )


def _timeline_images(diagnostics: Diagnostics) -> list[Image]:
    timelines = diagnostics.forecasts.timelines if diagnostics.forecasts else []
    return [_image(shortened(one.title), partial(timeline, one), _TALL, _LONG) for one in timelines]


def _error_images(diagnostics: Diagnostics, family: Family) -> list[Image]:
    actual = diagnostics.actual
    predicted = diagnostics.forecast.prediction
    sample = f"{sample_text(len(actual))}." if len(actual) > MOST_DOTS else ""
    scatters = [
        _image("Actual against predicted", partial(predicted_vs_actual, actual, predicted), _TALL),
        _image("Misses by size of prediction", partial(residuals, actual, predicted), _TALL),
    ]
    return [*(image._replace(note=sample) for image in scatters), _shape_image(diagnostics, family)]


def _shape_image(diagnostics: Diagnostics, family: Family) -> Image:
    """Only least squares expects a bell curve."""
    actual = diagnostics.actual
    predicted = diagnostics.forecast.prediction
    is_count = are_whole(actual) and len(np.unique(actual)) <= _FEW_VALUES
    if family.is_least_squares and not is_count:
        image = _image("Misses against a bell curve", partial(qq, actual, predicted), _TALL)
        return image._replace(note="Ends that leave the line are misses larger or smaller than a bell curve's.")
    image = _image("Is it right on average?", partial(calibration, actual, predicted, diagnostics.weights), _TALL)
    note = "Each dot is a group of rows with like predictions."
    if not family.predicts_mean:
        note += " The model predicts the median, so skewed values leave the line."
    return image._replace(note=note)


def _effect_images(diagnostics: Diagnostics) -> dict[int, Image]:
    return {
        position: _image(effect_title(one), partial(_unnamed_effect, one), _MEDIUM)
        for position, one in enumerate(diagnostics.effects)
        if not has_levels(one)
    }


def _unnamed_effect(found: Effect, ax: Axes) -> Axes:
    """The caption has the column's name, where it can wrap."""
    effect(found, ax=ax).set_xlabel(found.cycle.name if found.cycle else "")
    return ax


def _flexibility_images(diagnostics: Diagnostics, metric: str) -> list[Image]:
    curves = diagnostics.flexibility.items()
    return [_image(method, partial(validation_curve, curve, metric=metric), _SHORT) for method, curve in curves]


def _learning_images(diagnostics: Diagnostics, metric: str) -> list[Image]:
    learning = diagnostics.learning
    if learning is None:
        return []
    title = f"{learning.method}, refitted on fewer rows"
    return [_image(title, partial(learning_curve, learning.curve, metric=metric), _TALL)]


def _image(title: str, draw: Callable[..., Axes], height: float, width: float = _WIDTH) -> Image:
    """As an image rather than inline, so that nothing in a chart can act on the page."""
    figure = Figure((width, height), facecolor="none")
    ax = draw(ax=figure.add_axes((0, 0, 1, 1), facecolor="none"))
    fit_margins(ax, width, height)
    ax.set_title("", y=1)  # a title with no fixed place has the labels measured too

    svg = io.BytesIO()
    FigureCanvasSVG(figure).print_svg(svg, metadata=_NO_METADATA)
    return Image(title=title, url="data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
