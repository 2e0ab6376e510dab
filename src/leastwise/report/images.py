"""The report's charts, as images that the page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.report.charts.columns import effect
from leastwise.report.charts.forecasts import timeline
from leastwise.report.charts.misses import predicted_vs_actual, qq, residuals
from leastwise.report.charts.settings import learning_curve, validation_curve

_SLATE = "#4d5560"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leastwise",  # fixed, so that the same results give the same page
    "font.size": 9,
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": _SLATE,
    "ytick.color": _SLATE,
    "axes.labelcolor": _SLATE,
    "text.usetex": False,
}
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))

# Margins are fixed, since measuring the labels to fit them would take longer than drawing. These are in inches.
_WIDTH = 3.4
_LONG = 5.4
_WHOLE_PAGE = 10.8
_TALL = 2.5
_MEDIUM = 2.2
_SHORT = 1.9
_MARGIN_BELOW = 0.55
_MARGINS_ABOVE_AND_BELOW = 0.63
_X_LABEL_DROP = 0.39
_MARGIN_LEFT = 0.65
_MARGINS_BESIDE = 0.78
_Y_LABEL_GAP = 0.52


class Image(NamedTuple):
    title: str
    url: str


@dataclass(frozen=True)
class Images:
    timelines: list[Image]
    errors: list[Image]
    effects: list[Image]
    flexibility: list[Image]
    learning: list[Image]  # one, or none


def draw_images(diagnostics: Diagnostics, metric: str, target: str) -> Images:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the browser has the glyphs that Matplotlib's font may lack
        return Images(
            timelines=_timeline_images(diagnostics, target),
            errors=_error_images(diagnostics),
            effects=[_image(one.column.name, partial(effect, one), _MEDIUM) for one in diagnostics.effects],
            flexibility=_flexibility_images(diagnostics, metric),
            learning=_learning_images(diagnostics, metric),
        )


def _timeline_images(diagnostics: Diagnostics, target: str) -> list[Image]:
    timelines = diagnostics.forecasts.timelines if diagnostics.forecasts else []
    width = _WHOLE_PAGE if len(timelines) == 1 else _LONG
    return [_image(one.title, partial(timeline, one, target), _TALL, width) for one in timelines]


def _error_images(diagnostics: Diagnostics) -> list[Image]:
    actual = diagnostics.actual
    predicted = diagnostics.forecast.prediction
    return [
        _image("Actual against predicted", partial(predicted_vs_actual, actual, predicted), _TALL),
        _image("Misses by size of prediction", partial(residuals, actual, predicted), _TALL),
        _image("Misses against a bell curve", partial(qq, actual, predicted), _TALL),
    ]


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
    figure = Figure((width, height))
    box = (
        _MARGIN_LEFT / width,
        _MARGIN_BELOW / height,
        1 - _MARGINS_BESIDE / width,
        1 - _MARGINS_ABOVE_AND_BELOW / height,
    )
    ax = draw(ax=figure.add_axes(box))
    ax.xaxis.set_label_coords(0.5, -_X_LABEL_DROP / (height - _MARGINS_ABOVE_AND_BELOW))
    ax.yaxis.set_label_coords(-_Y_LABEL_GAP / (width - _MARGINS_BESIDE), 0.5)
    ax.set_title("", y=1)  # a title with no fixed place has the labels measured too

    svg = io.BytesIO()
    FigureCanvasSVG(figure).print_svg(svg, metadata=_NO_METADATA)
    return Image(title=title, url="data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
