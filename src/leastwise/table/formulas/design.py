"""A table as a formula's design matrix. A formula is code: it comes from the user, never from a file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.methods.linear.terms import Term
from leastwise.runtime.arrays import Array
from leastwise.table.cells import is_numeric, is_text, plain
from leastwise.table.columns.inference import Interpreted, Interpreter
from leastwise.table.columns.schema import CATEGORY, NUMBER, Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.footer import without_footer
from leastwise.table.formulas import matrix as formula_matrix
from leastwise.table.formulas.levels import in_order, pandas_categoricals
from leastwise.table.formulas.names import mask
from leastwise.table.formulas.new_rows import NewRows, Variable, choose_probes
from leastwise.table.inputs import TableLike
from leastwise.table.names import listing
from leastwise.table.source import Source

_ADVICE_FOR_FIT = re.compile(r" \(use --categorical [^)]*\)")


@dataclass(frozen=True)
class Design:
    """The rows that have a positive weight and every value the formula needs. `X` has no intercept column."""

    target: str
    names: list[str]
    terms: list[Term]
    intercept: bool
    X: Array
    y: Array
    weights: Array
    clusters: Array | None
    row_numbers: Array
    notes: list[str]
    of_new: NewRows


@dataclass(frozen=True)
class _Table:
    """The columns that a fit needs."""

    cells: pa.Table
    columns: dict[str, Interpreted]
    decimal: str | None
    notes: list[str]


def design_for(
    formula: str, rows: TableLike, dialect: Dialect, weight: str | None = None, cluster: str | None = None
) -> Design:
    words_of_target = re.findall(r"\w+", formula.partition("~")[0])
    source = open_table(rows, dialect, numeric=words_of_target)
    weight = source.find([weight])[0] if weight else None
    cluster = source.find([cluster])[0] if cluster else None
    reserved = [name for name in (weight, cluster) if name]
    masked = mask(formula, source.columns, source.name, reserved)
    sides = formula_matrix.parse(masked, formula)
    left = masked.columns_in(str(sides.left))
    right = masked.columns_in(str(sides.right))
    if not left:
        raise InputError(f"The target of {formula!r} names no column.")
    table = _read(source, dialect, targets=list(left.values()), predictors=list(right.values()), reserved=reserved)

    complete = np.logical_and.reduce([~_gaps(found) for found in table.columns.values()])
    if not complete.any():
        raise InputError(f"No row of {source.name} has all of {listing(list(table.columns))}.")
    weights = _weights(table.columns[weight], complete) if weight else np.ones(len(complete))
    # Rows of zero weight go first, so that they choose no reference level, knot or centre.
    used = np.flatnonzero(complete & (weights > 0))

    variables = _variables(table, left | right, used, categoricals=pandas_categoricals(rows, source))
    frame = _frame(table, variables.values(), used)

    response = formula_matrix.evaluate(sides.left, frame, masked)
    if response.shape[1] != 1 or response.model_spec.factor_contrasts:
        raise InputError(f"The target {listing(list(left.values()))} must be one column of numbers.")
    matrix = formula_matrix.evaluate(sides.right, frame, masked)
    spec = matrix.model_spec
    target = masked.unmask(response.columns[0])
    names = formula_matrix.column_names(spec, masked)
    y = np.asarray(response, float)[:, 0]
    X = formula_matrix.without_intercept(matrix)
    row_numbers = used + 1
    _require_finite(y[:, None], [target], row_numbers)
    _require_finite(X, names, row_numbers)

    notes = list(table.notes)
    if not complete.all():
        notes.append(f"{np.count_nonzero(~complete):,} rows with missing values are left out.")
    predictors = [variables[placeholder] for placeholder in right]
    columns = tuple(variable.column for variable in predictors)
    probes = choose_probes(len(used))
    of_new = NewRows(
        masked=masked,
        spec=spec,
        variables=predictors,
        schema=Schema(columns=columns, decimal=table.decimal, missing=dialect.declared_missing),
        probe_rows=frame.iloc[probes],
        probe_X=X[probes],
    )
    return Design(
        target=target,
        names=names,
        terms=formula_matrix.terms_of(spec, frame, masked),
        intercept=formula_matrix.has_intercept(spec),
        X=X,
        y=y,
        weights=weights[used],
        clusters=table.columns[cluster].values[used] if cluster else None,
        row_numbers=row_numbers,
        notes=notes,
        of_new=of_new,
    )


def _read(source: Source, dialect: Dialect, targets: list[str], predictors: list[str], reserved: list[str]) -> _Table:
    names = list(dict.fromkeys([*targets, *predictors, *reserved]))
    source = without_footer(source, targets[0]).as_written(reserved)
    cells = source.read()
    if not cells.num_rows:
        raise InputError(f"{source.name} has no rows.")
    # Other columns of numbers can show the codes for missing, as they do to `fit`.
    cells = cells.select([name for name in cells.column_names if name in names or is_numeric(cells[name])])
    # In a data frame, text that looks like numbers was made text on purpose.
    codes = [name for name in predictors if not source.files and is_text(plain(cells[name][:0]))]
    interpret = Interpreter(cells, source.name, dialect, categorical=codes, numeric=targets)
    columns = {name: interpret(name) for name in names}
    notes = list(source.notes)
    for name, found in columns.items():
        if found.column.kind == CATEGORY and not found.column.levels:  # so many that they were taken for IDs
            if name not in reserved:
                raise InputError(f"Column {name!r} has a different text in most rows. Leave it out of the formula.")
            columns[name] = Interpreter(cells.select([name]), source.name, dialect, categorical=[name])(name)
        notes += [_ADVICE_FOR_FIT.sub("", note) for note in found.sentences()]
    return _Table(cells=cells, columns=columns, decimal=interpret.decimal, notes=notes)


def _gaps(found: Interpreted) -> Array:
    if "" in found.column.levels:
        return found.values == found.column.levels.index("")
    return np.isnan(found.values)


def _variables(table: _Table, names: dict[str, str], rows: Array, categoricals: set[str]) -> dict[str, Variable]:
    """By placeholder, as `names` is, each with the levels that occur in these rows."""
    variables = {}
    for placeholder, name in names.items():
        found = table.columns[name]
        levels = in_order(_levels_in(found, rows), table.cells[name], from_pandas=name in categoricals)
        variables[placeholder] = Variable(placeholder=placeholder, column=found.column, levels=levels)
    return variables


def _frame(table: _Table, variables: Iterable[Variable], rows: Array) -> pd.DataFrame:
    """These rows, as Formulaic takes them."""
    cells = {}
    for variable in variables:
        values = table.columns[variable.column.name].values
        cells[variable.placeholder] = variable.cells(values[rows])
    return pd.DataFrame(cells)


def _levels_in(found: Interpreted, rows: Array) -> list[str]:
    if found.column.kind != CATEGORY:
        return []
    return [found.column.levels[code] for code in np.unique(found.values[rows]).astype(int)]


def _weights(found: Interpreted, complete: Array) -> Array:
    weights = found.values[complete]
    if found.column.kind != NUMBER or weights.min() < 0 or not weights.any():
        raise InputError(f"The weight {found.column.name!r} must hold numbers, none negative and not all zero.")
    return found.values


def _require_finite(values: Array, names: Sequence[str], row_numbers: Array) -> None:
    bad = np.argwhere(~np.isfinite(values))
    if len(bad):
        row, column = bad[0]
        raise InputError(f"{names[column]} is not a finite number in row {row_numbers[row]:,}.")
