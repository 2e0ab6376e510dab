"""The left side of a formula, as numbers that the family can give."""

from collections.abc import Sequence
from dataclasses import dataclass

import formulaic
import numpy as np
import pandas as pd

from leastwise.errors import InputError
from leastwise.methods.families.binomial import Binomial
from leastwise.methods.families.family import Family
from leastwise.runtime.arrays import Array
from leastwise.runtime.long_tables import each_column
from leastwise.table.columns.schema import truth_of
from leastwise.table.formulas import matrix as formula_matrix
from leastwise.table.formulas.names import MaskedFormula
from leastwise.table.names import listing


@dataclass(frozen=True)
class Target:
    name: str
    y: Array


def target_of(
    side: formulaic.SimpleFormula, frame: pd.DataFrame, masked: MaskedFormula, family: Family, row_numbers: Array
) -> Target:
    """`frame` has the columns that this side names."""
    is_category = str(side) in frame and isinstance(frame[str(side)].dtype, pd.CategoricalDtype)
    if is_category and isinstance(family, Binomial):
        return _yes_or_no(masked.unmask(str(side)), frame[str(side)])

    response = formula_matrix.evaluate(side, frame, masked)
    if response.shape[1] != 1 or response.model_spec.factor_contrasts:
        columns = list(masked.columns_in(str(side)).values())
        raise InputError(f"The target {listing(columns)} must be one column of numbers.")
    name = masked.unmask(response.columns[0])
    y = np.asarray(response, float)[:, 0]
    require_finite(y[:, None], [name], row_numbers)
    outside = np.flatnonzero(~family.supports(y))
    if len(outside):
        raise InputError(
            f"{name} is {y[outside[0]]:g} in row {row_numbers[outside[0]]:,}, "
            f"but the {family.name} family needs a target that is {family.support_in_words}."
        )
    return Target(name=name, y=y)


def _yes_or_no(name: str, cells: pd.Series) -> Target:
    levels = list(cells.cat.categories)
    truths = [truth_of(level) for level in levels]
    if None in truths:
        raise InputError(
            f"The target {name!r} must hold 0 and 1, yes and no, or shares, but it has {listing(levels)}. "
            f"Say which level counts as 1, as in I({name} == {levels[-1]!r})."
        )
    return Target(name=name, y=np.array(truths, float)[cells.cat.codes])


def require_finite(values: Array, names: Sequence[str], row_numbers: Array) -> None:
    if not all(each_column(lambda column: np.isfinite(column).all(), values.T, len(values))):
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(f"{names[column]} is not a finite number in row {row_numbers[row]:,}.")
