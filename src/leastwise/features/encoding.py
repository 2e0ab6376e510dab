"""The forms in which methods take a table's columns."""

import math
from dataclasses import dataclass

from leastwise.methods.categories import MOST_NATIVE_LEVELS
from leastwise.table.columns.schema import Schema


@dataclass(frozen=True)
class Encoding:
    """What a kind of method needs of its features. Each step reads this to decide what it makes."""

    name: str
    most_levels: float  # a category with more is replaced by each level's effect on the target
    for_trees: bool = False  # gaps and the codes of levels stay as they are
    is_scaled: bool = False  # skewed columns are straightened, and all are brought to one scale

    @property
    def is_in_own_units(self) -> bool:
        """Whether features are the columns' own values and indicators, as an equation shows them."""
        return not (self.for_trees or self.is_scaled)

    def uses_target(self, schema: Schema) -> bool:
        return schema.most_levels > self.most_levels


NATIVE = Encoding(name="native", most_levels=MOST_NATIVE_LEVELS, for_trees=True)
CODES = Encoding(name="codes", most_levels=math.inf, for_trees=True)
TARGET_ENCODED = Encoding(name="target-encoded", most_levels=2, for_trees=True)
LINEAR = Encoding(name="linear", most_levels=64)
# For a stream, whose rows cannot be cross-fitted.
ONE_HOT = Encoding(name="one-hot", most_levels=2000)
# For distances and networks.
SCALED = Encoding(name="scaled", most_levels=12, is_scaled=True)
# For the baseline, which reads no column.
NO_FEATURES = Encoding(name="no features", most_levels=math.inf)
