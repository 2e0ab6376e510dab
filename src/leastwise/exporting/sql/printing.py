"""A program as one SELECT."""

from leastwise.exporting.graph.program import Program
from leastwise.exporting.limits import NotExportable


def print_sql(program: Program, dialect: str, table: str) -> str:
    raise NotExportable("SQL cannot be written yet.")
