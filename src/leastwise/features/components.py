"""Principal components, where many columns are nearly the same thing, as the channels of a spectrum are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import BUILT, Columns, Learned, Step, Target, as_sources
from leastwise.features.values import varying_columns
from leastwise.methods.rounding import divisor
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.schema import NUMBER, Column

_LEAST_COLUMNS, _LEAST_ROWS = 12, 30
_MOST_COMPONENTS = 15
# Columns are collinear if components as many as a quarter of them, or of the rows, hold this share of their variance.
_FEW_COMPONENTS, _COLLINEAR = 0.25, 0.9
_JUDGED_ROWS, _LEARNED_ROWS = 150, 500
# A lesser component, against the first, is rounding error.
_LEAST_SIZE = 1e-7


@dataclass(frozen=True)
class Components(Step):
    """A gap counts as its column's centre."""

    columns: Ints
    centres: Floats
    loadings: Floats  # (columns, components), in the columns' own units

    builds = BUILT
    extra = "principal components"

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        free = table.free(NUMBER)
        columns = as_sources(free[varying_columns(table)[free]])
        count = min(_MOST_COMPONENTS, len(columns) // 2) if _are_collinear(table.values, columns) else 0
        return cls(
            sources=np.repeat(columns[:1], count),
            columns=columns,
            centres=np.zeros(len(columns)),
            loadings=np.zeros((len(columns), count)),
        )

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        sample = _Standardised.of(sample_of(table.values, _LEARNED_ROWS)[:, self.columns])
        _, sizes, directions = np.linalg.svd(sample.values, full_matrices=False)
        directions = directions[sizes > _LEAST_SIZE * sizes[0]][: len(self)]
        # Which way a direction points depends on the library, so its largest loading is made positive.
        largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
        loadings = (directions * np.sign(largest) / sample.spreads).T.copy()
        return Learned(
            replace(self, sources=self.sources[: len(directions)], centres=sample.centres, loadings=loadings)
        )

    def write(self, values: Array, places: Array, out: Array) -> None:
        out[:, places] = np.nan_to_num(values[:, self.columns] - self.centres) @ self.loadings

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        return f"component {feature + 1}"

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        require(self.columns.ndim == 1 and indexes_into(self.columns, n_columns), "components")
        require(self.centres.shape == self.columns.shape, "components")
        require(self.loadings.shape == (len(self.columns), len(self)), "components")


class _Standardised(NamedTuple):
    values: Array
    centres: Array
    spreads: Array

    @classmethod
    def of(cls, values: Array) -> "_Standardised":
        centres = np.nansum(values, axis=0) / np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        deviations = np.nan_to_num(values - centres)
        spreads = divisor(centres, deviations.std(axis=0))
        return cls(values=deviations / spreads, centres=centres, spreads=spreads)


def _are_collinear(values: Array, columns: Array) -> bool:
    if len(columns) < _LEAST_COLUMNS or len(values) < _LEAST_ROWS:
        return False
    sample = _Standardised.of(sample_of(values, _JUDGED_ROWS)[:, columns]).values
    variances = np.linalg.svd(sample, compute_uv=False) ** 2
    few = min(int(_FEW_COMPONENTS * min(sample.shape)), _MOST_COMPONENTS)
    return bool(variances[:few].sum() > _COLLINEAR * variances.sum())
