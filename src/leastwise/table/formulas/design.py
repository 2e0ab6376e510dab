"""A table as a formula's design matrix. A formula is code: it comes from the user, never from a file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.formula_options import FormulaOptions
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.tweedie import Poisson
from leastwise.methods.glm.choosing import require_absorbable
from leastwise.methods.linear.assumptions import FREQUENCY
from leastwise.methods.linear.terms import Term
from leastwise.methods.panel.groups import Groups
from leastwise.methods.panel.perfect_fits import PerfectFits, perfect_fits
from leastwise.runtime.arrays import Array
from leastwise.table.cells import is_numeric, is_text, plain
from leastwise.table.columns.inference import Interpreted, Interpreter
from leastwise.table.columns.schema import CATEGORY, NUMBER, Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.footer import without_footer
from leastwise.table.formulas import matrix as formula_matrix
from leastwise.table.formulas.ids import Grouping, Ids, on_rows
from leastwise.table.formulas.levels import in_order, pandas_categoricals
from leastwise.table.formulas.names import mask
from leastwise.table.formulas.new_rows import NewRows, Variable, choose_probes
from leastwise.table.formulas.target import Target, require_finite, target_of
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
    exposure: Array | None
    effects: list[Grouping]  # those that are absorbed
    n_singletons: int  # rows that were left out for being alone in a level of one
    n_all_zero: int  # or for being in a level whose targets are all zero
    clusters: list[Grouping]
    periods: Groups | None
    row_numbers: Array
    notes: list[str]
    of_new: NewRows


@dataclass(frozen=True)
class _Table:
    """The columns that a fit needs."""

    cells: pa.Table
    columns: dict[str, Interpreted]
    ids: dict[str, Ids]
    decimal: str | None
    notes: list[str]

    def groupings(self, columns: Sequence[tuple[str, ...]], rows: Array) -> dict[tuple[str, ...], Grouping]:
        return {names: Grouping.of({name: self.ids[name] for name in names}, rows) for names in columns}


def design_for(
    formula: str,
    rows: TableLike,
    dialect: Dialect,
    options: FormulaOptions,
    *,
    family: Family = NORMAL,
    exposure: str | None = None,
) -> Design:
    words_of_target = re.findall(r"\w+", formula.partition("~")[0])
    source = open_table(rows, dialect, numeric=words_of_target)
    weight = source.find([options.weight])[0] if options.weight else None
    time = source.find([options.time])[0] if options.time else None
    exposure = source.find([exposure])[0] if exposure else None
    clusters = _cluster_columns(source, options.cluster)
    reserved = [name for name in (weight, time, exposure) if name]
    masked = mask(formula, source.columns, source.name, [*reserved, *clusters])
    sides = formula_matrix.parse(masked, formula)
    left = masked.columns_in(str(sides.left))
    right = masked.columns_in(str(sides.right))
    if not left:
        raise InputError(f"The target of {formula!r} names no column.")
    if masked.effects and isinstance(family, LinkedFamily):
        require_absorbable(family)
    ids = [*(name for effect in masked.effects for name in effect), *clusters]
    table = _read(
        source, dialect, targets=list(left.values()), predictors=list(right.values()), reserved=reserved, ids=ids
    )

    gaps = [*map(_gaps, table.columns.values()), *(found.gaps for found in table.ids.values())]
    complete = ~np.logical_or.reduce(gaps)
    if not complete.any():
        raise InputError(f"No row of {source.name} has all of {listing(list(table.columns | table.ids))}.")
    weights = _weights(table.columns[weight], complete) if weight else np.ones(len(complete))
    # Rows of zero weight go first, so that they choose no reference level, knot or centre.
    used = np.flatnonzero(complete & (weights > 0))
    notes = list(table.notes)
    if not complete.all():
        notes.append(_left_out_note(~complete, "missing values"))
    categoricals = pandas_categoricals(rows, source)

    def target_on(chosen: Array) -> Target:
        frame = _frame(table, _variables(table, left, chosen, categoricals).values(), chosen)
        return target_of(sides.left, frame, masked, family, row_numbers=chosen + 1)

    if exposure:
        is_exposed = _are_exposed(table.columns[exposure], used)
        if not is_exposed.all():
            notes.append(_left_out_note(~is_exposed, "an exposure of zero"))
            used = used[is_exposed]

    effects = table.groupings(masked.effects, used)
    is_zero = target_on(used).y == 0 if effects and isinstance(family, Poisson) else None
    perfect = _fitted_perfectly(list(effects.values()), on_rows(weights, used), options.weight_kind, is_zero)
    if perfect.rows.any():
        used = used[~perfect.rows]
        effects = table.groupings(masked.effects, used)

    target = target_on(used)
    variables = _variables(table, right, used, categoricals)
    frame = _frame(table, variables.values(), used)
    formula_matrix.require_few_dummies(sides.right, frame, masked)
    matrix = formula_matrix.evaluate(sides.right, frame, masked)
    spec = matrix.model_spec
    names = formula_matrix.column_names(spec, masked)
    X = formula_matrix.without_intercept(matrix)
    row_numbers = used + 1
    require_finite(X, names, row_numbers)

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
        effects=list(effects.values()),
        exposure=table.columns[exposure].column if exposure else None,
    )
    return Design(
        target=target.name,
        names=names,
        terms=formula_matrix.terms_of(spec, frame, masked),
        intercept=formula_matrix.has_intercept(spec),
        X=X,
        y=target.y,
        weights=on_rows(weights, used),
        exposure=on_rows(table.columns[exposure].values, used) if exposure else None,
        effects=list(effects.values()),
        n_singletons=int(np.count_nonzero(perfect.is_single)),
        n_all_zero=int(np.count_nonzero(perfect.is_all_zero)),
        clusters=[effects.get((name,)) or Grouping.of({name: table.ids[name]}, used) for name in clusters],
        periods=_periods(table.columns[time], used) if time else None,
        row_numbers=row_numbers,
        notes=notes,
        of_new=of_new,
    )


def _cluster_columns(source: Source, cluster: str | Sequence[str] | None) -> list[str]:
    if not cluster:
        return []
    names = [cluster] if isinstance(cluster, str) else cluster
    return list(dict.fromkeys(source.find([name])[0] for name in names))


def _left_out_note(is_left_out: Array, reason: str) -> str:
    count = np.count_nonzero(is_left_out)
    return f"1 row with {reason} is left out." if count == 1 else f"{count:,} rows with {reason} are left out."


def _are_exposed(found: Interpreted, rows: Array) -> Array:
    exposure = found.values[rows]
    if found.column.kind != NUMBER or exposure.min() < 0 or not exposure.any():
        raise InputError(f"The exposure {found.column.name!r} must hold numbers, none negative and not all zero.")
    return exposure > 0


def _fitted_perfectly(
    effects: list[Grouping], weights: Array, weight_kind: str | None, is_zero: Array | None
) -> PerfectFits:
    is_repeated = weights > 1 if weight_kind == FREQUENCY else np.zeros(len(weights), bool)
    perfect = perfect_fits([effect.groups for effect in effects], is_repeated, is_zero)
    if perfect.rows.all():
        or_zero = ", or its level has only zeros" if perfect.is_all_zero.any() else ""
        raise InputError(
            f"The fixed effects of {listing([effect.name for effect in effects])} fit every row exactly, since each is "
            f"alone in a level, or is once the others that are alone have gone{or_zero}. "
            "Absorb fewer or coarser effects."
        )
    return perfect


def _periods(found: Interpreted, rows: Array) -> Groups:
    if found.column.kind == CATEGORY:
        raise InputError(f"The time {found.column.name!r} must hold numbers or dates, so that it has an order.")
    return Groups.of(found.values[rows])


def _read(
    source: Source, dialect: Dialect, targets: list[str], predictors: list[str], reserved: list[str], ids: list[str]
) -> _Table:
    names = list(dict.fromkeys([*targets, *predictors, *reserved]))
    source = without_footer(source, targets[0]).as_written([*reserved, *ids])
    cells = source.read()
    if not cells.num_rows:
        raise InputError(f"{source.name} has no rows.")
    found_ids = {name: Ids.read(cells[name], dialect) for name in dict.fromkeys(ids)}
    # Other columns of numbers can show the codes for missing, as they do to `fit`.
    amounts = {name for name in cells.column_names if is_numeric(cells[name]) and name not in ids}
    cells = cells.select([name for name in cells.column_names if name in names or name in amounts])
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
    notes += [note for name, own in found_ids.items() for note in own.notes(name)]
    return _Table(cells=cells, columns=columns, ids=found_ids, decimal=interpret.decimal, notes=notes)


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
        cells[variable.placeholder] = variable.cells(on_rows(values, rows))
    return pd.DataFrame(cells, index=range(len(rows)), copy=False)


def _levels_in(found: Interpreted, rows: Array) -> list[str]:
    if found.column.kind != CATEGORY:
        return []
    return [found.column.levels[code] for code in np.unique(found.values[rows]).astype(int)]


def _weights(found: Interpreted, complete: Array) -> Array:
    weights = found.values[complete]
    if found.column.kind != NUMBER or weights.min() < 0 or not weights.any():
        raise InputError(f"The weight {found.column.name!r} must hold numbers, none negative and not all zero.")
    return found.values
