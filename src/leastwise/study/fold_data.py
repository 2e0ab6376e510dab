"""A fold's training rows, prepared once and shared by all methods."""

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from leastwise.features.encoding import Encoder, learn_encoder, uses_target
from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.exact.growing import SortedColumns
from leastwise.model.target import TargetScale
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows
from leastwise.table.columns.schema import Schema
from leastwise.table.wild import Range

Made = TypeVar("Made")

_BINNED_ROWS = 200_000  # from which the edges of bins are learned


class Shelf:
    """Things made at most once, however many threads ask. A copy starts empty."""

    def __init__(self) -> None:
        self.items: dict[Hashable, Any] = {}
        self.locks: dict[Hashable, threading.Lock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Shelf, ()

    def get(self, key: Hashable, make: Callable[[], Made]) -> Made:
        with self.locks.setdefault(key, threading.Lock()):
            if key not in self.items:
                self.items[key] = make()
            return self.items[key]


@dataclass(frozen=True)
class Prepared:
    """The rows in one view, with the target on one scale. Everything on `shelf` came from these rows alone."""

    schema: Schema
    raw: Array
    plain_y: Array
    weights: Array
    view: str
    scale: TargetScale
    seed: int = 0
    absolute: bool = False  # whether the error to minimise is absolute
    column_directions: Array | None = None
    time_column: int | None = None
    limits: Range | None = None  # of each column, if the fit may join a blend
    is_final: bool = False  # whether these are all the rows, and the fit will be saved
    shelf: Shelf = field(default_factory=Shelf)

    @property
    def count(self) -> int:
        return len(self.plain_y)

    @property
    def mean_target(self) -> float:
        return float(weighted.mean(self.y, self.weights))

    @property
    def is_wide(self) -> bool:
        return len(self.encoder) > self.count

    def rows_of_width(self, width: int) -> Any:
        return replace(self.rows, width=width)

    def blocks(self) -> Iterable[tuple[Array, Array, Array]]:
        return [(self.X, self.y, self.weights)]

    def exact_losses(self, path: Path) -> Array | None:
        """Only where the held-out rows are too many to keep."""
        return None

    @property
    def y(self) -> Array:
        return self.scale.forward(self.plain_y)

    def shared(self, what: str, make: Callable[[], Made], of_target: bool = False) -> Made:
        """A view depends on the target's scale only if it holds the effects of levels."""
        by_scale = of_target or uses_target(self.view, self.schema)
        return self.shelf.get((what, self.view, self.scale.name if by_scale else None), make)

    @property
    def is_guarded(self) -> bool:
        """Whether the fit may join a blend, which one wild prediction would spoil."""
        return self.limits is not None

    @property
    def _encoded(self) -> tuple[Encoder, Array]:
        def encode() -> tuple[Encoder, Array]:
            return learn_encoder(self.view, self.schema, self.raw, self.y, self.weights, self.seed, self.limits)

        return self.shared("rows", encode)

    @property
    def encoder(self) -> Encoder:
        return self._encoded[0]

    @property
    def X(self) -> Array:
        return self._encoded[1]

    @property
    def rows(self) -> Any:
        return ArrayRows(self.X, self.y, self.weights)

    @property
    def moments(self) -> Moments:
        return self.shared("moments", lambda: self.rows.reduce(Moments.of), of_target=True)

    @property
    def sorted(self) -> SortedColumns:
        return self.shared("sorted", lambda: SortedColumns.of(self.X, self.encoder.categorical))

    @property
    def bins(self) -> Bins:
        rows = sample_rows(len(self.X), _BINNED_ROWS)
        return self.shared("bins", lambda: Bins.of(self.X[rows], self.weights[rows], self.encoder.categorical))

    @property
    def binned(self) -> tuple[Bins, Array, Array, Array]:
        """The bins, and the rows' codes, targets and weights."""
        return self.bins, self.shared("codes", lambda: self.bins.codes(self.X)), self.y, self.weights

    @property
    def directions(self) -> Array:
        """For each feature, 1 if predictions must not fall as it rises, -1 for the reverse, and otherwise 0."""
        if self.column_directions is None:
            return np.zeros(len(self.encoder), np.int64)
        source, part, operation = self.encoder.steps.T
        return np.where((part == 0) & (operation == 0), self.column_directions[source], 0)
