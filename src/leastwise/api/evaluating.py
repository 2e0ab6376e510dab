"""`evaluate`: a model on labelled rows."""

from typing import Any, Unpack

from leastwise.analysis.assessment import Assessment, assess
from leastwise.model.model import Model
from leastwise.table.dialect import Dialect, DialectOptions


def evaluate(
    model: Model,
    table: Any,
    *,
    by: str | None = None,
    level: float = 0.9,
    **dialect: Unpack[DialectOptions],
) -> Assessment:
    """Error, signed bias and interval coverage: overall, by size of prediction, and `by` a column."""
    return assess(model, table, Dialect(**dialect), by, level)
