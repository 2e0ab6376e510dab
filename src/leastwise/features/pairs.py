"""Ratios, products, differences and sums of the columns that matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.sketch import LEAST_ROWS, largest_gains, sketch_of
from leastwise.features.step import BUILT, Columns, Learned, Step, Target
from leastwise.features.values import held_within, varying_columns
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.kernel import kernel
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.numbers import LARGEST
from leastwise.table.columns.schema import DATE, NUMBER, Column

_SIGNS = ("/", "*", "-", "+")
RATIO, PRODUCT, DIFFERENCE, SUM = range(len(_SIGNS))

_MOST_COLUMNS = 10
_MOST_PAIRS = 8
# Two columns can be added or subtracted if their spreads are within this factor, as those of one unit tend to be.
_ALIKE_SPREADS = 4
# A ratio is taken in logarithms, after adding this share of a typical value to each side, so that zero does no harm.
_OFFSET = 0.01
_SAMPLED_ROWS = 2000


class _Pair(NamedTuple):
    first: int
    second: int
    operation: int


@dataclass(frozen=True)
class Pairs(Step):
    others: Ints  # the second column of each
    operations: Ints
    offsets: Floats  # for each of the table's columns

    builds = BUILT
    extra = "ratios, products and differences"
    names_its_picks = True
    needs_sketch = True
    is_for_trees = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        usable = _quantities(table).tolist() if len(table.values) >= LEAST_ROWS else []
        stand_ins = [_Pair(first, second, SUM) for first, second in combinations(usable[:_MOST_COLUMNS], 2)]
        return cls._of(stand_ins[: min(_MOST_PAIRS, len(usable))], np.zeros(len(table.columns)))

    @classmethod
    def _of(cls, pairs: Sequence[_Pair], offsets: Array) -> Self:
        firsts, seconds, operations = np.array(pairs, np.int32).reshape(-1, len(_Pair._fields)).T.copy()
        return cls(sources=firsts, others=seconds, operations=operations, offsets=offsets)

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        """Those from which a small booster gains most."""
        sketch = sketch_of(table, target)
        columns = sketch.important(_quantities(table), _MOST_COLUMNS).tolist()
        offsets = np.zeros(len(table.columns))
        spreads = {}
        for column in columns:
            values = sample_of(table.present(column), _SAMPLED_ROWS)
            offsets[column] = _OFFSET * np.median(np.abs(values[values != 0])) if values.any() else 1.0
            spreads[column] = values.std()

        pairs = [
            _Pair(first, second, operation)
            for first, second in combinations(columns, 2)
            for operation in _operations(table, first, second, spreads)
        ]
        if pairs:
            candidates = self._of(pairs, offsets).results(table.values[sketch.rows])
            pairs = [pairs[position] for position in largest_gains(sketch.gains_beside_own(candidates), len(self))]
        return Learned(self._of(pairs, offsets))

    def write(self, values: Array, places: Array, out: Array) -> None:
        _write_pairs(values, self.sources, self.others, self.operations, self.offsets, places, out)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        first, second = columns[self.sources[feature]], columns[self.others[feature]]
        formula = f"{first.name} {_SIGNS[self.operations[feature]]} {second.name}"
        return f"log({formula})" if self.operations[feature] == RATIO else f"({formula})"

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(self.others, self.operations)
        require(indexes_into(self.others, n_columns) and self.offsets.shape == (n_columns,), "pairs of columns")
        require(indexes_into(self.operations, len(_SIGNS)), "pairs of columns")


def _quantities(table: Columns) -> Array:
    free = table.free(NUMBER, DATE)
    return free[varying_columns(table)[free]]


def _operations(table: Columns, first: int, second: int, spreads: dict[int, float]) -> list[int]:
    """Those that can mean something for these two."""
    kinds = {table.columns[first].kind, table.columns[second].kind}
    if DATE in kinds:
        return [DIFFERENCE] if len(kinds) == 1 else []
    operations = [PRODUCT]
    if min(table.ranges.low[first], table.ranges.low[second]) >= 0:
        operations.append(RATIO)
    if max(spreads[first], spreads[second]) <= _ALIKE_SPREADS * min(spreads[first], spreads[second]):
        operations += [DIFFERENCE, SUM]
    return operations


@kernel
def _write_pairs(
    values: Array, firsts: Array, seconds: Array, operations: Array, offsets: Array, places: Array, out: Array
) -> None:
    for row in range(len(values)):
        for pair in range(len(places)):
            first = values[row, firsts[pair]]
            second = values[row, seconds[pair]]
            if operations[pair] == RATIO:
                above = held_within(first, 0.0, np.inf) + offsets[firsts[pair]]
                below = held_within(second, 0.0, np.inf) + offsets[seconds[pair]]
                result = np.log(above / below)
            elif operations[pair] == PRODUCT:
                result = first * second
            elif operations[pair] == DIFFERENCE:
                result = first - second
            else:
                result = first + second
            out[row, places[pair]] = held_within(result, -LARGEST, LARGEST)
