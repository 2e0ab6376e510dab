"""`evaluate`: a model on labelled rows."""

from typing import Any

from leastwise.table.source import Dialect
from leastwise.workflow.assessment import Assessment, assess
from leastwise.workflow.model import Model


def evaluate(
    model: Model,
    table: Any,
    *,
    by: str | None = None,
    level: float = 0.9,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Assessment:
    """Error, signed bias and interval coverage: overall, by size of prediction, and `by` a column."""
    return assess(model, table, Dialect(sheet, decimal, dates), by, level)
