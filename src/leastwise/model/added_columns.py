"""The columns that a model adds to a table. An input column of the same name is kept, as `prediction_2`."""

from typing import TYPE_CHECKING

import pyarrow as pa

from leastwise.model.extrapolation import Reasons
from leastwise.model.forecast import Forecast
from leastwise.table.names import unique_names

if TYPE_CHECKING:
    import pandas

ADDED = ("prediction", "lower", "upper", "extrapolates")


def added_table(forecast: Forecast, reasons: Reasons) -> pa.Table:
    extrapolates = pa.array(reasons.texts, pa.string()).take(pa.array(reasons.text_of_row))
    return pa.table([forecast.prediction, forecast.lower, forecast.upper, extrapolates], list(ADDED))


def beside_arrow(table: pa.Table, added: pa.Table) -> pa.Table:
    names = [*unique_names(table.column_names, ADDED), *ADDED]
    return pa.table([*table.columns, *added.columns], names)


def beside_pandas(frame: "pandas.DataFrame", added: pa.Table) -> "pandas.DataFrame":
    """The frame keeps its index, its types and every label that does not clash, which Arrow would change."""
    import pandas

    if any(label in ADDED for label in frame.columns):
        renamed = zip(frame.columns, unique_names(frame.columns, ADDED), strict=True)
        labels = [new if old in ADDED else old for old, new in renamed]
        frame = frame.set_axis(labels, axis=1)
    columns = {name: added[name].to_numpy() for name in ADDED}
    return pandas.concat([frame, pandas.DataFrame(columns, index=frame.index)], axis=1)
