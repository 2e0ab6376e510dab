"""Copied rows. A copy of a held-out row in training would give its target away.

Rows also coincide by chance where columns have few values. Holding all of those out together would hide
what new rows will be like, so the two are told apart.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.duplicates import distinct_rows
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.schema import CATEGORY, Schema
from leastwise.workflow.checks.near_rows import label_near_rows

# Targets agree if they are within this share of the typical difference between two rows' targets.
_SAME_TARGET = 0.05
# Copies' targets disagree at most this often, as a share of how often unrelated rows' targets do.
_RARELY = 0.2
# A number with more values than this is a setting of a design only if its values are evenly spaced.
_FEW_VALUES = 12
# Rows fill a grid if they take up this share of all the combinations of their columns' values.
_FILLED = 0.25
# A target's values are sparse, and so do not tie by chance, if their usual step is this many times the least.
_SPARSE = 5
# Ties are no evidence of copying once this share of the different targets also occur under other columns.
_RECURRING = 0.04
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
            rows = f"1 row is an {kind} copy of another"
        return f"{rows}. Copies are held out together, so none flatters the error."


def find_copies(schema: Schema, raw: Array, y: Array) -> Copies | None:
    first_rows, identical = distinct_rows(raw)
    distinct = raw if len(first_rows) == len(raw) else raw[first_rows]
    # Each row's original is the first row whose columns are the same, or nearly so.
    near_originals = first_rows[label_near_rows(schema, distinct)[identical]]
    exact_originals = first_rows[identical]
    if np.array_equal(near_originals, np.arange(len(y))):
        return None

    for originals in (near_originals, exact_originals):
        if _targets_are_copied(y, originals):
            if _fill_a_grid(schema, raw[np.unique(originals)]):
                return None
            exact = np.array_equal(originals, exact_originals) and np.array_equal(y, y[originals])
            return _copies(originals, exact)
    return _copies(_originals_of_rare_targets(y, identical), exact=True)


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
        is_setting = column.kind == CATEGORY or len(values) <= _FEW_VALUES or not _are_sparse(values)
        combinations *= len(values) if is_setting else np.inf
        if len(distinct) < _FILLED * combinations:
            return False
    return True


def _are_sparse(ordered: Array) -> bool:
    steps = np.diff(ordered[~np.isnan(ordered)])
    return bool(len(steps) and np.median(steps) > _SPARSE * steps.min())


def _originals_of_rare_targets(y: Array, identical: Array) -> Array:
    """Where columns coincide by chance, a row is still a copy if it also repeats a target that no other row has."""
    own = np.arange(len(y))
    first_rows, whole_row = distinct_rows(np.column_stack([identical, y]))
    if len(first_rows) == len(y) or not _are_sparse(np.unique(sample_of(y, _SAMPLED_ROWS))):
        return own
    _, target, counts = np.unique(y[first_rows], return_inverse=True, return_counts=True)
    is_rare = counts[target] == 1
    if np.count_nonzero(counts > 1) > _RECURRING * len(counts):
        return own
    return np.where(is_rare[whole_row], first_rows[whole_row], own)
