"""How the bytes of a query are shared among a model's parts, in the nominal bytes of `model/size.py`."""

from leastwise.errors import InputError
from leastwise.model import size
from leastwise.table.columns.pooling import bytes_to_list
from leastwise.table.columns.schema import DATE, Column, Schema
from leastwise.table.limits import MOST_SQL_BYTES, MOST_SQL_COLUMNS

NOISE_LEAVES = 280  # in all the trees of the model of the noise
_READINGS_OF_NOISE = 2  # one on each side of the prediction
_INTERVALS = 25_000  # apart from that model
# A column is read, checked for codes of gaps, and tried at its ends. Its name is written several times.
_INPUT, _MENTIONS = 500, 6
_MOST_DATE_PARTS = 6
_LEAST_ROOM = 100_000


def room_for_members(schema: Schema) -> float:
    """What is left for the blend, whichever of the columns it reads."""
    largest = sorted(map(_size_outside_members, schema.columns))[-MOST_SQL_COLUMNS:]
    room = MOST_SQL_BYTES - _INTERVALS - _READINGS_OF_NOISE * NOISE_LEAVES * size.TREE_LEAF - sum(largest)
    if room < _LEAST_ROOM:
        raise InputError(
            "The columns' names and dates alone would fill most of a query. Shorten the names, or use --drop."
        )
    return room


def _size_outside_members(column: Column) -> float:
    """As an input, and as features for the model of the noise."""
    as_input = _INPUT + _MENTIONS * len(column.name.encode()) + sum(map(bytes_to_list, column.levels))
    parts = _MOST_DATE_PARTS * size.DATE_PART if column.kind == DATE else 0
    return as_input + size.FEATURE + size.ENTRY * len(column.levels) + parts
