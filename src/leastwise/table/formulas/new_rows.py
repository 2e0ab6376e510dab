"""The design matrix of new rows, by a formula that has been fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import formulaic
import numpy as np
import pandas as pd

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array
from leastwise.table.columns.adapting import open_by
from leastwise.table.columns.schema import CATEGORY, Column, Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.formulas import matrix as formula_matrix
from leastwise.table.formulas.ids import Grouping, Ids
from leastwise.table.formulas.names import MaskedFormula
from leastwise.table.inputs import TableLike
from leastwise.table.source import Source

# Training rows that are evaluated again, each alone, to find a term that looks at other rows. Nearly any one row
# shows `x - x.mean()`; a threshold such as `x > x.median()` needs several.
_PROBE_ROWS = 8
# The share of a column's size by which a row alone may differ from itself in a batch: rounding, with room to spare.
_PROBE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Variable:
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
class NewDesign:
    X: Array
    levels: list[Array]  # each row's, of each fixed effect, or -1 for one that the fit never saw
    exposure: Array | None  # NaN where it is missing or negative


@dataclass(frozen=True)
class NewRows:
    """Makes the design matrix of new rows, with NaN or infinity in any row that the formula cannot take."""

    masked: MaskedFormula
    spec: formulaic.ModelSpec
    variables: list[Variable]
    schema: Schema
    probe_rows: pd.DataFrame
    probe_X: Array
    effects: list[Grouping]
    exposure: Column | None

    def __call__(self, rows: TableLike) -> Array:
        return self.read(rows).X

    def read(self, rows: TableLike) -> NewDesign:
        id_names = list(dict.fromkeys(name for effect in self.effects for name in effect.columns))
        exposure_names = [self.exposure.name] if self.exposure else []
        source = open_table(rows, Dialect(), [*self.schema.names, *id_names, *exposure_names])
        return NewDesign(
            levels=self._levels(source, id_names) if self.effects else [],
            X=self._columns(source),
            exposure=self._exposure(source, self.exposure) if self.exposure else None,
        )

    def _levels(self, source: Source, names: list[str]) -> list[Array]:
        spellings = source.find(names)
        cells = source.as_written(spellings).read()
        ids = {name: Ids.read(cells[spelling], Dialect()) for name, spelling in zip(names, spellings, strict=True)}
        return [effect.levels_of(ids) for effect in self.effects]

    def _exposure(self, source: Source, column: Column) -> Array:
        values = _read(source, replace(self.schema, columns=(column,)))[:, 0]
        return np.where(values >= 0, values, np.nan)

    def _columns(self, source: Source) -> Array:
        if self._looks_at_other_rows:
            raise InputError(
                "This formula cannot predict, because a term such as x - x.mean() depends on the other rows. "
                "Make that column beforehand, or use center(x) or scale(x), at most once in an expression."
            )
        raw = _read(source, self.schema)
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


def _read(source: Source, schema: Schema) -> Array:
    source, read = open_by(schema, source, Dialect())
    return read(source.read())


def choose_probes(n_rows: int) -> Array:
    """Drawn at random, since evenly spaced rows of a regular table can be all alike."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, _PROBE_ROWS), replace=False)
