"""A table as a formula's design matrix. A formula is code: it comes from the user, never from a file."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array
from leastwise.table.cells import is_text, plain
from leastwise.table.inference import Interpreter
from leastwise.table.names import find_columns, listing
from leastwise.table.opening import open_table
from leastwise.table.schema import CATEGORY, UNSEEN, Column, Reader, Schema
from leastwise.table.source import Dialect
from leastwise.table.totals import without_totals


def _series(column: Column, values: Array) -> Any:
    """Levels are sorted, so that the first is the reference, as in R."""
    if column.kind == CATEGORY:
        labels = np.array([level or None for level in column.levels] + [None], object)
        return pd.Categorical(labels[np.nan_to_num(values, nan=-1).astype(int)], sorted(filter(None, column.levels)))
    return values


@dataclass(frozen=True)
class Design:
    """The rows that have every value the formula needs. `X` has no intercept column."""

    target: str
    names: list[str]
    terms: dict[str, list[int]]  # positions counted from 1
    intercept: bool
    X: Array
    y: Array
    extras: dict[str, Array]
    row_numbers: Array
    notes: list[str]
    schema: Schema
    variables: list[str]
    spec: Any

    def of_new(self, rows: Any) -> Array:
        source = open_table(rows, Dialect(), self.schema.names)
        raw = Reader(self.schema, source.name)(source.read())
        for column, values in zip(self.schema.columns, raw.T, strict=True):
            if len(bad := np.flatnonzero(np.isnan(values) | ((values == UNSEEN) & (column.kind == CATEGORY)))):
                what = "missing" if np.isnan(values[bad[0]]) else "a level that the fit never saw"
                raise InputError(f"In row {bad[0] + 1:,}, {column.name!r} is {what}.")
        frame = pd.DataFrame(
            {
                name: _series(column, values)
                for name, column, values in zip(self.variables, self.schema.columns, raw.T, strict=True)
            },
            range(len(raw)),
        )
        return np.asarray(_evaluate(self.spec, frame)[self.names], float)


def _evaluate(formula: Any, frame: Any) -> Any:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            return formulaic.model_matrix(formula, frame, context={}, na_action="ignore")
    except Exception as error:  # whatever the user's own expression raised
        raise InputError(f"Cannot evaluate the formula: {str(error).splitlines()[0]}") from error


def _variables(formula: str, columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns that the formula uses, on its left and on its right."""
    try:
        parsed = formulaic.Formula(formula, _context={"__formulaic_variables_available__": list(columns)})
        sides = parsed.lhs, parsed.rhs
        left, right = (sorted(map(str, side.required_variables)) for side in sides)
    except AttributeError as error:
        raise InputError(f'The formula needs a target and its terms, as in "y ~ x1 + x2", not {formula!r}.') from error
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise InputError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]} Put a name with spaces in `backticks`."
        ) from error
    # Formulaic does not report the arguments of transforms that keep state, such as splines.
    words = re.findall(r"""`[^`]+`|(?<![\w.'"])\w+(?![\w('"]| ?=[^=])""", formula.split("~")[-1])
    return left, sorted({*right, *(set(columns) & {word.strip("`") for word in words})})


def design_for(formula: str, rows: Any, dialect: Dialect, extra: Sequence[str] = ()) -> Design:
    """`extra` columns, such as weights, must also be present in a row for it to be used."""
    source = open_table(rows, dialect)
    left, right = _variables(formula, source.columns)
    wanted = list(dict.fromkeys([*left, *right, *extra]))
    spelled = dict(zip(wanted, find_columns(wanted, source.columns, source.name), strict=True))
    table = source.read().select(list(dict.fromkeys(spelled.values())))
    if not table.num_rows:
        raise InputError(f"{source.name} has no rows.")
    table, totals = without_totals(table, spelled[left[0]]) if left else (table, [])
    # In a data frame, text that looks like numbers was made text on purpose.
    codes = [spelled[name] for name in right if not source.files and is_text(plain(table[spelled[name]][:0]))]
    interpret = Interpreter(table, source.name, dialect, codes)
    found = {
        name: interpret(spelled[name]) for name in sorted(wanted, key=lambda name: source.columns.index(spelled[name]))
    }
    frame = pd.DataFrame({name: _series(one.column, one.values) for name, one in found.items()}).dropna()
    for name, cells in frame.items():
        if hasattr(cells, "cat"):
            frame[name] = cells.cat.remove_unused_categories()
    if frame.empty:
        raise InputError(f"No row of {source.name} has all of {listing(wanted)}.")
    response, matrix = _evaluate(formula, frame[[name for name in frame if name in left + right]])
    if response.shape[1] != 1:
        raise InputError(f"The target {listing(left)} must be one column of numbers.")
    names, numbers = [name for name in matrix.columns if name != "Intercept"], frame.index.to_numpy() + 1
    values = np.column_stack([np.asarray(response, float), np.asarray(matrix[names], float)])
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise InputError(
            f"{[response.columns[0], *names][bad[0, 1]]} is not a finite number in row {numbers[bad[0, 0]]:,}."
        )
    intercept, spec = "Intercept" in matrix.columns, matrix.model_spec
    terms = {
        str(term): [index + (not intercept) for index in indices]
        for term, indices in spec.term_indices.items()
        if str(term) != "1"
    }
    notes = totals + [f"Column {one.column.name!r} {one.note.split(' (use')[0]}." for one in found.values() if one.note]
    notes += [f"{table.num_rows - len(frame):,} rows with missing values are left out."] * (len(frame) < table.num_rows)
    schema = Schema(tuple(found[name].column for name in right), interpret.decimal)
    extras = {name: frame[name].to_numpy() for name in extra}
    return Design(
        response.columns[0],
        names,
        terms,
        intercept,
        values[:, 1:],
        values[:, 0],
        extras,
        numbers,
        notes,
        schema,
        right,
        spec,
    )
