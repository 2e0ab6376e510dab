"""pandas periods, which Arrow stores as counts of steps since 1970."""

import json

import numpy as np
import pyarrow as pa

_EXTENSION = "pandas.period"
# By pandas' name for a frequency: NumPy's unit, and how many of them make a step.
_STEPS = {
    "Y": ("Y", 1),
    "A": ("Y", 1),
    "Q": ("M", 3),
    "M": ("M", 1),
    "W": ("D", 7),
    "D": ("D", 1),
    "h": ("h", 1),
    "H": ("h", 1),
    "min": ("m", 1),
    "T": ("m", 1),
    "s": ("s", 1),
    "S": ("s", 1),
    "ms": ("ms", 1),
    "us": ("us", 1),
    "ns": ("ns", 1),
}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
# Week 0 of weeks that end on a Sunday starts on 22 December 1969.
_START_OF_WEEK_ZERO = -10


def periods_as_dates(table: pa.Table) -> pa.Table:
    """Each period becomes the moment at which it starts. It needs no pandas, which the command line never imports."""
    for position, field in enumerate(table.schema):
        frequency, _, anchor = _frequency(field).lstrip("0123456789").partition("-")
        if frequency in _STEPS:
            cells = table.column(position).combine_chunks()
            starts = _starts(getattr(cells, "storage", cells), frequency, anchor)
            table = table.set_column(position, field.name, starts)
    return table


def _frequency(field: pa.Field) -> str:
    """Arrow knows the type only once pandas has registered it, and until then keeps it as metadata."""
    if getattr(field.type, "extension_name", None) == _EXTENSION:
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == _EXTENSION.encode():
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return ""


def _starts(steps: pa.Array, frequency: str, anchor: str) -> pa.Array:
    unit, size = _STEPS[frequency]
    starts = (steps.fill_null(0).to_numpy() * size).astype(f"datetime64[{unit}]")
    if anchor in _MONTHS:  # the month in which the year ends
        starts = starts + np.timedelta64(_MONTHS.index(anchor) + 1 - len(_MONTHS), "M")
    elif anchor in _WEEKDAYS:  # the day on which the week ends
        starts = starts + np.timedelta64(_START_OF_WEEK_ZERO + (_WEEKDAYS.index(anchor) + 1) % len(_WEEKDAYS), "D")
    return pa.array(starts.astype("datetime64[us]"), mask=steps.is_null().to_numpy(zero_copy_only=False))
