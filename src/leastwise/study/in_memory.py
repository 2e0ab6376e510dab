"""A fold's training rows, held in memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from leastwise.features.encoder import Encoder
from leastwise.features.encoding import TARGET_ENCODED, Encoding
from leastwise.features.learning import Built, Encoded, learn_builder, learn_encoder, own_columns
from leastwise.features.step import Columns, Step, Target
from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.model.target import TargetScale
from leastwise.runtime.arrays import Array
from leastwise.runtime.cache import Cache, Made
from leastwise.runtime.sampling import sample_rows
from leastwise.study.fold_data import NO_EXTRAS, BinnedRows, Block, Conditions, Extras
from leastwise.table.columns.schema import Schema
from leastwise.table.columns.texts import Texts
from leastwise.table.wild import Range

_BINNED_ROWS = 200_000  # from which the edges of bins are learned


@dataclass(frozen=True)
class FoldInMemory:
    """A `FoldData`. Copies in other encodings and scales share the cache, which holds only what these rows gave."""

    schema: Schema
    raw: Array
    plain_y: Array  # in the target's own units
    weights: Array
    conditions: Conditions
    texts: Texts = field(default_factory=dict)
    groups: Array | None = None  # of rows that are held out together
    encoding: Encoding = TARGET_ENCODED
    scale: TargetScale = field(default_factory=TargetScale)
    extras: Extras = NO_EXTRAS
    limits: Range | None = None  # of each column, if the fit is guarded
    cache: Cache = field(default_factory=Cache)

    @property
    def sample(self) -> Self:
        return self

    @property
    def count(self) -> int:
        return len(self.plain_y)

    @property
    def y(self) -> Array:
        return self.scale.forward(self.plain_y, self.raw)

    @property
    def X(self) -> Array:
        return self._encoded.X

    @property
    def encoder(self) -> Encoder:
        return self._encoded.encoder

    @property
    def _encoded(self) -> Encoded:
        def encode() -> Encoded:
            target = Target(y=self.y, weights=self.weights, seed=self.conditions.seed)
            extras = [self.built(kind, self.extras.scale) for kind in self.extras.kinds]
            return learn_encoder(self.encoding, self.columns, target, extras)

        return self.cached("encoded", encode)

    @property
    def columns(self) -> Columns:
        return self.cache.get(
            "columns", lambda: own_columns(self.schema, self.raw, self.limits, self.conditions.directions, self.texts)
        )

    def built(self, kind: type[Step], scale: str) -> Built:
        """A builder is costly, so it is learned on one scale of the target, and serves the others too."""
        return self.cache.get((kind.__name__, scale), lambda: learn_builder(kind, self.columns, self._target_on(scale)))

    def _target_on(self, scale: str) -> Target:
        def make() -> Target:
            named = self.conditions.scale_named(scale)
            held = named.held_to_usual(self.plain_y, self.raw, self.weights) if named.anchor else named
            return Target(
                y=held.forward(self.plain_y, self.raw),
                weights=self.weights,
                seed=self.conditions.seed,
                groups=self.groups,
                keeps_rows=self.conditions.keeps_rows,
            )

        return self.cache.get(("target", scale), make)

    def cached(self, name: str, make: Callable[[], Made], uses_target: bool = False) -> Made:
        """Something made of the features. It is shared between the target's scales if those cannot change it."""
        depends_on_scale = uses_target or self.encoding.uses_target(self.schema)
        return self.cache.get((name, self.encoding, self.extras, self.scale if depends_on_scale else None), make)

    @property
    def is_wide(self) -> bool:
        return len(self.encoder) > self.count

    @property
    def moments(self) -> Moments:
        return self.cached("moments", lambda: self.rows().reduce(Moments.of), uses_target=True)

    @property
    def mean_target(self) -> float:
        return float(weighted.mean(self.y, self.weights))

    @property
    def sorted_columns(self) -> TreeColumns:
        return self.cached("sorted", lambda: TreeColumns.of(self.X, self.encoder.categorical).sorted())

    @property
    def bins(self) -> Bins:
        rows = sample_rows(self.count, _BINNED_ROWS)
        return self.cached("bins", lambda: Bins.of(self.X[rows], self.weights[rows], self.encoder.categorical))

    @property
    def binned(self) -> BinnedRows:
        codes = self.cached("codes", lambda: self.bins.codes(self.X))
        return BinnedRows(bins=self.bins, codes=codes, y=self.y, weights=self.weights)

    def rows(self, width: int = 0) -> ArrayRows:
        return ArrayRows(X=self.X, y=self.y, weights=self.weights, width=width)

    def blocks(self) -> Iterable[Block]:
        return [Block(X=self.X, y=self.y, weights=self.weights)]

    def held_out_deviances(self, path: Path) -> Array | None:
        return None
