"""Copied rows. A copy of a held-out row in training would give its target away.

Rows also coincide by chance where columns have few values. Holding all of those out together would hide
what new rows will be like, so the two are told apart.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.duplicates import distinct_rows
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.schema import CATEGORY, Column, Schema
from leastwise.workflow.checks.near_rows import label_near_rows

# Targets agree if they are within this share of the typical difference between two rows' targets.
_SAME_TARGET = 0.2
# Copies' targets disagree at most this often, as a share of how often unrelated rows' targets do.
_RARELY = 0.2
# A number with more values than this is a setting of a design only if its values are evenly spaced.
_FEW_VALUES = 12
# Rows fill a grid if they take up this share of all the combinations of their columns' values.
_FILLED = 0.9
# A target's values are sparse, and so do not tie by chance, if their usual step is this many times the least.
_SPARSE = 5
# Ties are no evidence of copying once this share of the different targets also occur under other columns.
_RECURRING = 0.04
# Copies can differ in a label or a time of loading: in this share of the columns, or in one.
_ADDED_COLUMNS = 0.25
_NEARLY_ALWAYS = 0.9
# Rows that agree in this many measurements are the same row, and not merely of the same kind.
_LEAST_MEASUREMENTS = 2
# Fewer rows than this that are only nearly alike are so by chance.
_LEAST_INEXACT_ROWS, _LEAST_INEXACT_SHARE = 4, 0.01
_LEAST_PASTED_ROWS = 16
_SAMPLED_ROWS = 10_000


@dataclass(frozen=True)
class Copies:
    labels: Array  # rows with one label are copies of each other
    count: int  # of the rows that repeat an earlier one
    exact: bool

    @property
    def note(self) -> str:
        kind = "exact" if self.exact else "exact or near"
        rows = f"{self.count:,} rows are {kind} copies of others"
        if self.count == 1:
            rows = "1 row is a copy of another"
        return f"{rows}. Copies are held out together, so none flatters the error."


def find_copies(schema: Schema, raw: Array, y: Array) -> Copies | None:
    copied = _columns_of_copies(schema, raw, y)
    has_all_columns = len(copied) == raw.shape[1]
    if not has_all_columns:
        schema, raw = Schema(columns=tuple(schema.columns[j] for j in copied)), raw[:, copied]

    first_rows, identical = distinct_rows(raw)
    distinct = raw if len(first_rows) == len(raw) else raw[first_rows]
    # Each row's original is the first row whose columns are the same, or nearly so.
    near_originals = first_rows[label_near_rows(schema, distinct)[identical]]
    exact_originals = first_rows[identical]
    if np.array_equal(near_originals, np.arange(len(y))):
        return None

    own = np.arange(len(y))
    first_whole_rows, whole_row = distinct_rows(np.column_stack([identical, y]))
    whole_originals = first_whole_rows[whole_row]
    for originals in (near_originals, exact_originals):
        if _targets_are_copied(y, originals) and not _fill_a_grid(schema, raw[np.unique(originals)]):
            inexact = np.count_nonzero(originals != whole_originals)
            if inexact < max(_LEAST_INEXACT_ROWS, _LEAST_INEXACT_SHARE * len(y)):
                return _copies(whole_originals, exact=has_all_columns)
            return _copies(originals, exact=False)

    is_price_list = len(first_whole_rows) == len(first_rows) and _fill_a_grid(schema, distinct)
    if is_price_list or len(first_whole_rows) == len(y):
        return None
    if _repeat_equally_often(whole_row):
        return _copies(whole_originals, exact=has_all_columns)
    return _copies(np.where(_have_rare_targets(y, first_whole_rows)[whole_row], whole_originals, own), has_all_columns)


def _columns_of_copies(schema: Schema, raw: Array, y: Array) -> list[int]:
    """All columns, unless rows with the same target have the same measurements, and differ only in a few others."""
    everything = list(range(raw.shape[1]))
    first_rows, target = distinct_rows(y[:, None])
    repeats = sample_of(np.flatnonzero(first_rows[target] != np.arange(len(y))), _SAMPLED_ROWS)
    if not len(repeats):
        return everything

    rows, originals = raw[repeats], raw[first_rows[target[repeats]]]
    agree = (rows == originals) | (np.isnan(rows) & np.isnan(originals))
    copied = np.flatnonzero(agree.mean(axis=0) >= _NEARLY_ALWAYS).tolist()
    if not 0 < len(everything) - len(copied) <= max(_ADDED_COLUMNS * len(everything), 1):
        return everything
    sample = sample_of(raw, _SAMPLED_ROWS)
    measurements = sum(not _is_setting(schema.columns[j], np.unique(sample[:, j])) for j in copied)
    return copied if measurements >= _LEAST_MEASUREMENTS else everything


def _copies(originals: Array, exact: bool) -> Copies | None:
    count = int(np.count_nonzero(originals != np.arange(len(originals))))
    return Copies(labels=originals, count=count, exact=exact) if count else None


def _targets_are_copied(y: Array, originals: Array) -> bool:
    """Whether rows that repeat another's columns nearly always repeat its target, far more than others would."""
    repeats = np.flatnonzero(originals != np.arange(len(y)))
    differences = np.abs(y - np.random.default_rng(0).permutation(y))
    if not (len(repeats) and differences.any()):
        return False
    tolerance = _SAME_TARGET * np.median(differences[differences > 0])
    disagreeing = np.mean(np.abs(y[repeats] - y[originals[repeats]]) > tolerance)
    return bool(disagreeing <= _RARELY * np.mean(differences > tolerance))


def _fill_a_grid(schema: Schema, distinct: Array) -> bool:
    """Whether the rows are a price list or a designed experiment, whose new rows will be these again."""
    combinations = 1.0
    for column, cells in zip(schema.columns, distinct.T, strict=True):
        values = np.unique(cells)
        combinations *= len(values) if _is_setting(column, values) else np.inf
        if len(distinct) < _FILLED * combinations:
            return False
    return True


def _is_setting(column: Column, values: Array) -> bool:
    """Whether a column of these different values was chosen from a list, rather than measured."""
    return column.kind == CATEGORY or len(values) <= _FEW_VALUES or not _are_sparse(values)


def _are_sparse(ordered: Array) -> bool:
    steps = np.diff(ordered[~np.isnan(ordered)])
    return bool(len(steps) and np.median(steps) > _SPARSE * steps.min())


def _repeat_equally_often(whole_row: Array) -> bool:
    """As in a table that was pasted twice. By chance, no count above one is had by much over a quarter of the rows."""
    rows_by_count = np.bincount(np.bincount(whole_row))
    distinct = rows_by_count.sum()
    return bool(distinct >= _LEAST_PASTED_ROWS and 2 * rows_by_count[2:].max() > distinct)


def _have_rare_targets(y: Array, distinct: Array) -> Array:
    """Which of these different rows have a target that no other has, and that a row would not repeat by chance."""
    _, target, counts = np.unique(y[distinct], return_inverse=True, return_counts=True)
    ties_are_common = np.count_nonzero(counts > 1) > _RECURRING * len(counts)
    if ties_are_common or not _are_sparse(np.unique(sample_of(y, _SAMPLED_ROWS))):
        return np.zeros(len(distinct), bool)
    return np.asarray(counts[target] == 1)
