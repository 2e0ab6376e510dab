"""A program as one SELECT, which keeps a table's columns and adds the outputs."""

import re
from collections.abc import Iterable

from leastwise.errors import InputError
from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.program import Program
from leastwise.exporting.graph.values import values_needed
from leastwise.exporting.limits import NotExportable
from leastwise.exporting.sql import literals
from leastwise.exporting.sql.arithmetic import Arithmetic
from leastwise.exporting.sql.cells import Cells
from leastwise.exporting.sql.dialects import Dialect, dialect_named
from leastwise.exporting.sql.layers import arrange
from leastwise.exporting.sql.statement import Names, Statement
from leastwise.exporting.sql.terms import Term

_PREFIX = "_w"
# No node of a tree is shorter, so a vast forest can be refused before it is written.
_LEAST_BYTES_OF_A_NODE = 10
_VARIABLE = re.compile(r"\$\{[^\s}]*\}?")
_REMEDY = "Fit with --for sql, which keeps a model small, or export it as .onnx."


def print_sql(program: Program, dialect: str, table: str) -> str:
    engine = dialect_named(dialect)
    _require_distinct(program.input_names, engine)
    _require_size(_LEAST_BYTES_OF_A_NODE * _count_nodes(program), engine)

    names = Names(_unused_prefix([*program.input_names, table]))
    make = Arithmetic(engine)
    cells = Cells(make, table=names.table, copy_column=names.copy)
    outputs = _outputs(program, cells)
    results = [make.as_double(term) if term.is_constant else term for term in outputs.values()]
    columns = {output: _unused_name(output, program.input_names) for output in outputs}
    statement = Statement(
        dialect=engine,
        names=names,
        table=literals.table_name(table, engine),
        outputs=[literals.name(column, engine) for column in columns.values()],
        model=arrange(results, cells.copies.is_made if cells.copies else None, names.prefix),
        copies=cells.copies.numbers if cells.copies else [],
    )
    _require_width(statement.count_columns(), engine)

    renamed = [f"The table has a column {old}, so that output is {new}." for old, new in columns.items() if old != new]
    sql = "\n".join([*map(literals.comment, [*program.about, *renamed]), statement.sql(), ""])
    _require_size(len(sql.encode()), engine)
    _require_no_variables(sql, engine)
    return sql


def _outputs(program: Program, cells: Cells) -> dict[str, Term]:
    """Those of several targets are numbered from 1."""
    outputs = {}
    for name, terms in zip(program.outputs, cells.of(list(program.outputs.values())), strict=True):
        for number, term in enumerate(terms.flat, start=1):
            outputs[f"{name}_{number}" if terms.size > 1 else name] = term
    return outputs


def _unused_prefix(taken: list[str]) -> str:
    prefix = _PREFIX
    while any(name.lower().lstrip('"').startswith(prefix) for name in taken):
        prefix += "w"
    return prefix


def _unused_name(name: str, taken: Iterable[str]) -> str:
    in_lower_case = {one.lower() for one in taken}
    unused, number = name, 1
    while unused in in_lower_case:
        number += 1
        unused = f"{name}_{number}"
    return unused


def _count_nodes(program: Program) -> int:
    operations = [value.operation for value in values_needed(program.outputs.values())]
    return sum(len(forest.test) for one in operations if isinstance(one, ops.Trees) for forest in one.forests)


def _require_distinct(columns: list[str], dialect: Dialect) -> None:
    first_spellings: dict[bytes, str] = {}
    for column in columns:
        first = first_spellings.setdefault(column.encode().lower(), column)  # of ASCII letters alone
        if dialect.names_ignore_case and first != column:
            raise InputError(
                f"{dialect.name} takes {first!r} and {column!r} for one column. Rename one, and fit again."
            )


def _require_no_variables(sql: str, dialect: Dialect) -> None:
    if dialect.expands_variables and (found := _VARIABLE.search(sql)):
        raise InputError(
            f"A name or a level holds {found[0]!r}, which {dialect.name} would replace even within quotes. "
            "Rename it, and fit again."
        )


def _require_size(n_bytes: int, dialect: Dialect) -> None:
    if n_bytes > dialect.most_bytes:
        raise NotExportable(
            f"The query would take at least {n_bytes:,} bytes, and the limit for {dialect.name} is "
            f"{dialect.most_bytes:,}. {_REMEDY}"
        )


def _require_width(n_columns: int, dialect: Dialect) -> None:
    if n_columns > dialect.most_columns:
        raise NotExportable(
            f"The query would need {n_columns:,} working columns, and the limit for {dialect.name} is "
            f"{dialect.most_columns:,}. {_REMEDY}"
        )
