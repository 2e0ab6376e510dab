"""The order of a category's levels in a formula, of which the first is the reference."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from leastwise.table.cells import as_text, level_key
from leastwise.table.inputs import TableLike
from leastwise.table.names import tidy
from leastwise.table.source import Source

# What Dask lists as the categories when each partition has its own.
_DASK_UNKNOWN = "__UNKNOWN_CATEGORIES__"


def pandas_categoricals(rows: TableLike, source: Source) -> set[str]:
    """The columns that are pandas Categoricals, or were before they were stored as Arrow or Parquet.

    These declare an order whether or not they are marked as ordered, which Arrow's own types cannot say.
    """
    dtypes = getattr(rows, "dtypes", None)
    if isinstance(dtypes, pd.Series):  # of a pandas or a Dask frame
        return {
            name
            for name, dtype in zip(source.columns, dtypes, strict=True)
            if isinstance(dtype, pd.CategoricalDtype) and _DASK_UNKNOWN not in dtype.categories
        }
    is_parquet = source.files and source.parts
    if is_parquet:
        import pyarrow.parquet as pq

        metadata = pq.read_schema(source.files[0]).pandas_metadata
    elif isinstance(rows, pa.Table):
        metadata = rows.schema.pandas_metadata
    else:
        return set()
    described = metadata["columns"] if metadata else []
    return {tidy(str(column["name"])) for column in described if column["pandas_type"] == "categorical"}


def in_order(levels: Iterable[str], cells: pa.ChunkedArray, from_pandas: bool) -> list[str]:
    """The levels in their declared order if they have one, and otherwise sorted, as in R."""
    # Any other dictionary lists its values as they happened to appear, and row order must not choose the reference.
    is_declared = pa.types.is_dictionary(cells.type) and (cells.type.ordered or from_pandas)
    if not is_declared:
        return sorted(levels)
    positions: dict[str, int] = {}
    for chunk in cells.chunks:
        for text in as_text(chunk.dictionary).drop_null().to_pylist():
            positions.setdefault(level_key(text), len(positions))
    return sorted(levels, key=lambda level: positions[level_key(level)])
