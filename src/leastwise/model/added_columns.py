"""The columns that a model adds to a table. An input column of the same name is kept, as `prediction_2`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from leastwise.model.distribution import Distribution
from leastwise.model.extrapolation import Reasons
from leastwise.table.names import unique_names

if TYPE_CHECKING:
    import pandas


def added_table(distribution: Distribution, level: float, quantiles: Sequence[float], reasons: Reasons) -> pa.Table:
    lower, upper = distribution.interval(level)
    by_name = {f"q{np.format_float_positional(one)}": distribution.quantile(one) for one in quantiles}
    texts = ["; ".join(listed) for listed in reasons.lists]
    extrapolates = pa.array(texts, pa.string()).take(pa.array(reasons.list_of_row))
    return pa.table(
        {"prediction": distribution.predicted, "lower": lower, "upper": upper, **by_name, "extrapolates": extrapolates}
    )


def beside_arrow(table: pa.Table, added: pa.Table) -> pa.Table:
    names = [*unique_names(table.column_names, added.column_names), *added.column_names]
    return pa.table([*table.columns, *added.columns], names)


def beside_pandas(frame: "pandas.DataFrame", added: pa.Table) -> "pandas.DataFrame":
    """The frame keeps its index, its types and every label that does not clash, which Arrow would change."""
    import pandas

    names = added.column_names
    if any(label in names for label in frame.columns):
        renamed = zip(frame.columns, unique_names(frame.columns, names), strict=True)
        labels = [new if old in names else old for old, new in renamed]
        frame = frame.set_axis(labels, axis=1)
    columns = {name: added[name].to_numpy() for name in names}
    return pandas.concat([frame, pandas.DataFrame(columns, index=frame.index)], axis=1)
