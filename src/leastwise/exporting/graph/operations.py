"""The operations that a printer must know. Each works on one row at a time, whatever the other rows are.

An operand is a `Value`, or a NumPy array that is the same for every row. NaN is a gap, and behaves as it does in NumPy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, TypeAlias

from leastwise.methods.trees.forest import Forest
from leastwise.runtime.arrays import Array

if TYPE_CHECKING:
    from leastwise.exporting.graph.values import Value

Operand: TypeAlias = "Value | Array"

# The functions of `Elementwise`, by their names in NumPy.
ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "negative", "absolute", "minimum", "maximum")
CURVED = ("exp", "log", "sqrt", "sin", "tanh", "floor")
TESTS = ("less", "less_equal", "equal", "isnan", "logical_and", "logical_or", "logical_not")
WHERE = "where"
# Those of `Reduce`.
SUM, LEAST, GREATEST = "sum", "min", "max"


@dataclass(frozen=True, eq=False)
class Operation:
    @property
    def inputs(self) -> list["Value"]:
        """The values that it reads."""
        given = [getattr(self, field.name) for field in fields(self)]
        flat = [item for one in given for item in (one if isinstance(one, tuple) else [one])]
        return [item for item in flat if hasattr(item, "operation")]

    @property
    def working_cells(self) -> int:
        """For each row, in the widest array that it needs on the way to its result."""
        return 0


@dataclass(frozen=True, eq=False)
class Input(Operation):
    name: str


class NumberInput(Input):
    pass


class DateInput(Input):
    """In seconds since 1970."""


@dataclass(frozen=True, eq=False)
class LevelInput(Input):
    """A column of strings, as the number that stands for each."""

    numbers: Mapping[str, float]  # by each spelling. That of "" is also that of a null
    unseen: float
    ignores_case: bool  # and surrounding spaces. If so, every level is also listed in lower case


@dataclass(frozen=True, eq=False)
class Elementwise(Operation):
    """The operands have one dtype, but for the condition of `where`. Their shapes broadcast as in NumPy."""

    function: str
    operands: tuple[Operand, ...]


@dataclass(frozen=True, eq=False)
class Convert(Operation):
    """To the result's dtype: double, single or boolean."""

    source: "Value"


@dataclass(frozen=True, eq=False)
class Pick(Operation):
    """A row's cells at these flat positions, in the positions' own shape. It serves for slicing and reshaping."""

    source: "Value"
    positions: Array


@dataclass(frozen=True, eq=False)
class Join(Operation):
    parts: tuple["Value", ...]
    axis: int


@dataclass(frozen=True, eq=False)
class Affine(Operation):
    """`source @ matrix`."""

    source: "Value"
    matrix: Array


@dataclass(frozen=True, eq=False)
class Reduce(Operation):
    """The axis goes. No cell is NaN."""

    function: str
    source: "Value"
    axis: int


@dataclass(frozen=True, eq=False)
class Lookup(Operation):
    """`table[index]`. The index is whole and within the table, and for each of its cells from `low` to `high`."""

    table: Array
    index: "Value"
    low: Array
    high: Array
    tolerance: float = 0.0  # how far a printer may round the table's numbers, to save room


@dataclass(frozen=True, eq=False)
class Trees(Operation):
    """A column for each forest: the plain sum of its leaves, without its base and scale."""

    features: "Value"
    forests: tuple[Forest, ...]


@dataclass(frozen=True, eq=False)
class Variations(Operation):
    """More rows: each row itself, and for each of its gaps in `columns`, a copy with each of that column's `fills`."""

    source: "Value"
    columns: Array
    fills: Array  # (columns, copies)

    @property
    def working_cells(self) -> int:
        return (1 + self.fills.size) * self.source.size


@dataclass(frozen=True, eq=False)
class Outcomes(Operation):
    """One number for each row of `variations`, brought back to the row that it came from.

    The first cell is the row's own. Then come those of the copies, column by column, with NaN for any not made.
    `source` is worked out from `variations` alone.
    """

    source: "Value"
    variations: "Value"


# The rest are for ONNX alone. SQL has no form for the parts of a model that need them.


@dataclass(frozen=True, eq=False)
class Nearest(Operation):
    """The indices of the k nearest points and of all that tie with the last, nearest first. Others may follow.

    So the axis of neighbours is longer than the result's shape says, and `Pick` must not be used on what has it.
    """

    queries: "Value"
    points: Array
    k: int
    manhattan: bool

    @property
    def working_cells(self) -> int:
        return self.points.size if self.manhattan else len(self.points)


class NearestDistances(Nearest):
    """The distances to those points."""


@dataclass(frozen=True, eq=False)
class Groups(Operation):
    """`points[members[index]]`, with its last two axes swapped. A point is stored once, however many groups have it."""

    points: Array
    members: Array  # (groups, size)
    index: "Value"


@dataclass(frozen=True, eq=False)
class Take(Operation):
    """`numpy.take`."""

    source: "Value"
    positions: Array
    axis: int


@dataclass(frozen=True, eq=False)
class ExpandDims(Operation):
    source: "Value"
    axis: int


@dataclass(frozen=True, eq=False)
class SumsBefore(Operation):
    """For each cell, the sum of those before it on the last axis."""

    source: "Value"


@dataclass(frozen=True, eq=False)
class InnerProducts(Operation):
    """`left.T @ right`, of each row's two matrices."""

    left: "Value"
    right: "Value"
