"""The largest input that is accepted."""

from leastwise.errors import InputError

MOST_COLUMNS = 20_000
MOST_LEVELS = 100_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_LINE_BYTES = 2_000_000


def check_width(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{source} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Keep the useful ones.")


# Before the columns are known: for reading a cell, and for a comparison on a table of plain numbers.
BYTES_PER_CELL = 64

# Of a model that is fitted for SQL. BigQuery takes a query of a megabyte, and PostgreSQL 1,664 columns in any step of
# one, where each of the table's columns stands once for each member of the blend.
MOST_SQL_BYTES = 1_000_000
MOST_SQL_COLUMNS = 100
