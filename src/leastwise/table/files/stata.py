"""Stata's .dta."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pyarrow as pa
import pyreadstat

from leastwise.errors import InputError
from leastwise.table.files.frames import arrow_column
from leastwise.table.names import name_key, unique_names
from leastwise.table.source import Source


def open_stata(path: Path, name: str, encoding: str | None, numeric: Collection[str]) -> Source:
    """A variable whose every value has a label is a category of those labels, unless it is wanted as `numeric`."""
    try:
        variables, metadata = pyreadstat.read_dta(path, encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{name} is damaged or is not a Stata file: {error}.") from error
    numeric_keys = set(map(name_key, numeric))
    columns = []
    for title, values in variables.items():
        labels = None if name_key(title) in numeric_keys else metadata.variable_value_labels.get(title)
        columns.append(_labelled(arrow_column(values), labels or {}))
    return Source.of(name, pa.table(columns, unique_names(variables)))


def _labelled(cells: pa.Array, labels: Mapping[float | int, str]) -> pa.Array:
    values = sorted(cells.unique().drop_null().to_pylist()) if labels else []
    if not values or not all(value in labels for value in values):
        return cells
    positions = {value: position for position, value in enumerate(values)}
    codes = pa.array(map(positions.get, cells.to_pylist()), pa.int32())
    return pa.DictionaryArray.from_arrays(codes, [labels[value] for value in values], ordered=True)
