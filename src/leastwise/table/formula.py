"""A table as a formula's design matrix. A formula is code: it comes from the user, never from a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import formulaic
import numpy as np
import pandas as pd
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.methods.linear.terms import Term
from leastwise.runtime.arrays import Array
from leastwise.table import formula_matrix
from leastwise.table.cells import is_numeric, is_text, plain
from leastwise.table.columns.adapting import open_by
from leastwise.table.columns.inference import Interpreted, Interpreter
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column, Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.footer import without_footer
from leastwise.table.formula_levels import in_order, pandas_categoricals
from leastwise.table.formula_names import MaskedFormula, mask
from leastwise.table.inputs import TableLike
from leastwise.table.names import listing
from leastwise.table.source import Source

# Training rows that are evaluated again, each alone, to find a term that looks at other rows. Nearly any one row
# shows `x - x.mean()`; a threshold such as `x > x.median()` needs several.
_PROBE_ROWS = 8
# The share of a column's size by which a row alone may differ from itself in a batch: rounding, with room to spare.
_PROBE_TOLERANCE = 1e-9
_ADVICE_FOR_FIT = re.compile(r" \(use --categorical [^)]*\)")


@dataclass(frozen=True)
class _Variable:
    placeholder: str
    column: Column
    levels: Sequence[str]  # the reference first; none unless the column is a category

    def cells(self, values: Array) -> Array | pd.Categorical:
        """Values without gaps, as Formulaic takes them."""
        if self.column.kind != CATEGORY:
            return values
        labels = np.array(self.column.levels, object)[values.astype(int)]
        return pd.Categorical(labels, self.levels)

    def can_take(self, values: Array) -> Array:
        if self.column.kind != CATEGORY:
            return ~np.isnan(values)
        fitted = set(self.levels)
        return np.isin(values, [code for code, level in enumerate(self.column.levels) if level in fitted])


@dataclass(frozen=True)
class NewRows:
    """Makes the design matrix of new rows, with NaN or infinity in any row that the formula cannot take."""

    masked: MaskedFormula
    spec: formulaic.ModelSpec
    variables: list[_Variable]
    schema: Schema
    probe_rows: pd.DataFrame
    probe_X: Array

    def __call__(self, rows: TableLike) -> Array:
        if self._looks_at_other_rows:
            raise InputError(
                "This formula cannot predict, because a term such as x - x.mean() depends on the other rows. "
                "Make that column beforehand, or use center(x) or scale(x), at most once in an expression."
            )
        source, read = open_by(self.schema, open_table(rows, Dialect(), self.schema.names), Dialect())
        raw = read(source.read())
        columns = list(zip(self.variables, raw.T, strict=True))
        usable = np.ones(len(raw), bool)
        for variable, values in columns:
            usable &= variable.can_take(values)
        cells = {variable.placeholder: variable.cells(values[usable]) for variable, values in columns}
        frame = pd.DataFrame(cells, index=range(np.count_nonzero(usable)))
        X = np.full((len(raw), self.probe_X.shape[1]), np.nan)
        X[usable] = formula_matrix.evaluate_new(self.spec, frame, self.masked)
        return X

    @cached_property
    def _looks_at_other_rows(self) -> bool:
        alone = [
            formula_matrix.evaluate_new(self.spec, self.probe_rows.iloc[[row]], self.masked)
            for row in range(len(self.probe_rows))
        ]
        allowed = _PROBE_TOLERANCE * np.abs(self.probe_X).max(axis=0)
        return not (np.abs(np.vstack(alone) - self.probe_X) <= allowed).all()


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
    source = open_table(rows, dialect, numeric=re.findall(r"\w+", formula.partition("~")[0]))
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
    frame = pd.DataFrame(
        {
            placeholder: variable.cells(table.columns[variable.column.name].values[used])
            for placeholder, variable in variables.items()
        }
    )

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
    # Drawn at random, since evenly spaced rows of a regular table can be all alike.
    probes = np.random.default_rng(0).permutation(len(used))[:_PROBE_ROWS]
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
        of_new=NewRows(
            masked=masked,
            spec=spec,
            variables=[variables[placeholder] for placeholder in right],
            schema=Schema(
                columns=tuple(variables[placeholder].column for placeholder in right),
                decimal=table.decimal,
                missing=dialect.declared_missing,
            ),
            probe_rows=frame.iloc[probes],
            probe_X=X[probes],
        ),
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


def _variables(table: _Table, names: dict[str, str], rows: Array, categoricals: set[str]) -> dict[str, _Variable]:
    """By placeholder, as `names` is, each with the levels that occur in these rows."""
    variables = {}
    for placeholder, name in names.items():
        found = table.columns[name]
        levels = in_order(_levels_in(found, rows), table.cells[name], from_pandas=name in categoricals)
        variables[placeholder] = _Variable(placeholder=placeholder, column=found.column, levels=levels)
    return variables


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
    if len(bad := np.argwhere(~np.isfinite(values))):
        row, column = bad[0]
        raise InputError(f"{names[column]} is not a finite number in row {row_numbers[row]:,}.")
