"""What the training rows near a place say: their targets, what other columns leave of those, and how dense they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from leastwise.features.atlas import FARTHEST, FROM_NEIGHBOURS, NEIGHBOURHOODS, Atlas, Chart
from leastwise.features.coordinates import Coordinates, find_coordinates
from leastwise.features.encoding import Encoding
from leastwise.features.sketch import LEAST_ROWS, sketch_of
from leastwise.features.step import BUILT, Columns, Learned, Step, Target, as_sources
from leastwise.methods import weighted
from leastwise.methods.neighbours.search import Index
from leastwise.methods.state import require
from leastwise.options import ONNX
from leastwise.runtime.arrays import Array, Floats
from leastwise.runtime.sampling import sample_of
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import Column
from leastwise.table.columns.texts import Texts

_MOST_PLACES = 2  # such as a journey's two ends
_MOST_ROWS = 100_000
_FOLDS = 10
_ANGLES = np.radians([30, 60, 120, 150])
# A place is far if its nearest spot is well beyond the gap to the next that all but one spot in 200 are within.
_USUAL_SHARE, _FAR = 0.995, 2.0
_SPOTS_FOR_REACH = 2000
_LABELS = (
    *(f"{what} near {{place}}, {size} spots" for size in NEIGHBOURHOODS for what in ("target", "residual")),
    "sparseness at {place}",
    *(f"{{place}} turned {np.degrees(angle):.0f}°" for angle in _ANGLES),
)


@dataclass(frozen=True)
class Spots(Stored):
    """The distinct positions of some rows, with their sums."""

    north: int
    east: int
    east_scale: float  # degrees of longitude are shorter than those of latitude
    points: Floats
    weights: Floats  # in rows of the mean weight
    sums: Floats  # (spots, 2): of the weighted targets, less their mean, and of the weighted residuals

    def positions(self, values: Array) -> Array:
        return np.column_stack([values[:, self.north], values[:, self.east] * self.east_scale])

    def of_rows(self, positions: Array, weights: Array, outcomes: Array) -> "Spots":
        points, spot_of_row = _distinct(positions)
        sums = np.column_stack([np.bincount(spot_of_row, weights * outcome) for outcome in outcomes.T])
        return replace(self, points=points, weights=np.bincount(spot_of_row, weights), sums=sums)

    @cached_property
    def _index(self) -> Index:
        return Index(self.points)

    @property
    def chart(self) -> Chart:
        return Chart(points=self.points, weights=self.weights, sums=self.sums)

    @cached_property
    def _atlas(self) -> Atlas | None:
        return Atlas([self.chart]) if len(self.points) else None

    def describe(self, positions: Array) -> Array:
        [described] = _described(self._atlas, positions)
        return described

    def are_far(self, values: Array) -> Array:
        """For each row, whether no spot is near. One with a gap in either coordinate is not far."""
        positions = self.positions(values)
        is_far = np.zeros(len(values), bool)
        placed = ~np.isnan(positions).any(axis=1)
        if placed.any() and len(self.points) > 1:
            is_far[placed] = self._distances(positions[placed], rank=1) > self._reach
        return is_far

    @cached_property
    def _reach(self) -> float:
        gaps = self._distances(sample_of(self.points, _SPOTS_FOR_REACH), rank=2)  # the first is the spot itself
        return _FAR * float(np.quantile(gaps, _USUAL_SHARE))

    def _distances(self, positions: Array, rank: int) -> Array:
        """To the spot that is this far down each one's list of the nearest."""
        out = np.empty(len(positions))

        def keep(rows: Array, distances: Array, _nearest: Array) -> None:
            out[rows] = distances[:, rank - 1]

        self._index.visit(np.clip(positions, -FARTHEST, FARTHEST), rank, keep, with_ties=False)
        return out

    def check(self, n_columns: int) -> None:
        require(0 <= self.north < n_columns and 0 <= self.east < n_columns, "coordinates")
        shape = self.weights.size, 2
        require(self.weights.ndim == 1 and self.points.shape == self.sums.shape == shape, "spots")
        require(np.isfinite(self.points).all(), "spots")


@dataclass(frozen=True)
class Places(Step):
    spots: tuple[Spots, ...]  # for each pair of coordinates

    builds = BUILT
    extra = "what is known of nearby places"
    needs_sketch = True
    uses_target = True
    holds_rows = True
    forms = (ONNX,)

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        found = find_coordinates(table)[:_MOST_PLACES] if len(table.values) >= LEAST_ROWS else []
        sources = as_sources(np.repeat([coordinates.north for coordinates in found], len(_LABELS)))
        return cls(sources=sources, spots=tuple(_no_spots(table, coordinates) for coordinates in found))

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        sketch = sketch_of(table, target)
        residuals = sketch.residuals_without(np.array([[spots.north, spots.east] for spots in self.spots]).ravel())
        outcomes = np.column_stack([target.y - weighted.mean(target.y, target.weights), residuals])
        learned = [_learn_spots(spots, table.values, outcomes, target) for spots in self.spots]
        return Learned(
            replace(self, spots=tuple(spots for spots, _ in learned)),
            cross_fitted=np.hstack([cross_fitted for _, cross_fitted in learned]),
        )

    def write(self, values: Array, places: Array, out: Array) -> None:
        out[:, places] = np.hstack([spots.describe(spots.positions(values)) for spots in self.spots])

    @classmethod
    def together(cls, builders: Sequence[Self]) -> Callable[[Array, Texts], list[Array]]:
        return _SharedSearch(builders)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        which, label = divmod(feature, len(_LABELS))
        spots = self.spots[which]
        return _LABELS[label].format(place=f"({columns[spots.north].name}, {columns[spots.east].name})")

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        require(len(self) == len(self.spots) * len(_LABELS) > 0, "places")
        for spots in self.spots:
            spots.check(n_columns)


class _SharedSearch:
    """Builds for several `Places`, with one atlas for all their spots that take the same positions."""

    def __init__(self, builders: Sequence[Places]) -> None:
        self._builders = builders
        groups: dict[tuple[int, int, float], list[Spots]] = {}
        for spots in (spots for builder in builders for spots in builder.spots if len(spots.points)):
            groups.setdefault((spots.north, spots.east, spots.east_scale), []).append(spots)
        self._atlases = [(group, Atlas([spots.chart for spots in group])) for group in groups.values()]

    def __call__(self, values: Array, texts: Texts) -> list[Array]:
        shared: dict[int, Array] = {}
        for group, atlas in self._atlases:
            shared.update(zip(map(id, group), _described(atlas, group[0].positions(values)), strict=True))

        def described(spots: Spots) -> Array:
            return shared[id(spots)] if id(spots) in shared else spots.describe(spots.positions(values))

        by_builder = [[described(spots) for spots in builder.spots] for builder in self._builders]
        return [np.hstack(parts) if len(parts) > 1 else parts[0] for parts in by_builder]


def _described(atlas: Atlas | None, positions: Array) -> Array:
    """For each chart, the columns that `_LABELS` names. A row with a gap in either coordinate gets gaps."""
    positions, position_of_row = _distinct(positions)  # rows often share one, such as a district's or a station's
    out = np.empty((len(atlas) if atlas else 1, len(positions), len(_LABELS)))
    out[:, :, FROM_NEIGHBOURS:] = turned(positions)
    n_placed = np.count_nonzero(~np.isnan(positions).any(axis=1)) if atlas else 0
    out[:, n_placed:, :FROM_NEIGHBOURS] = np.nan
    if atlas and n_placed:
        atlas.summarise(positions[:n_placed], out)
    return out.take(position_of_row, axis=1)


def _distinct(positions: Array) -> tuple[Array, Array]:
    """The different ones in order, and which of those each is. Any that have a gap come last."""
    different, which = np.unique(positions.view(complex)[:, 0], return_inverse=True)
    return np.column_stack([different.real, different.imag]), which


def turned(positions: Array) -> Array:
    """Along each of several slanting directions, so that a tree can cut across them."""
    return positions @ np.array([np.sin(_ANGLES), np.cos(_ANGLES)])


def _no_spots(table: Columns, coordinates: Coordinates) -> Spots:
    # In whole degrees, so that folds agree on it and can share a search.
    latitude = np.round(np.median(table.present(coordinates.north))) if coordinates.in_degrees else 0.0
    return Spots(
        north=coordinates.north,
        east=coordinates.east,
        east_scale=float(np.cos(np.radians(latitude))),
        points=np.empty((0, 2)),
        weights=np.empty(0),
        sums=np.empty((0, 2)),
    )


def _learn_spots(empty: Spots, values: Array, outcomes: Array, target: Target) -> tuple[Spots, Array]:
    """Also each training row's columns, from the rows of other folds.

    Leaving out only the row itself would let a tree work its target out from what the rest of its spot adds up to.
    """
    positions = empty.positions(values)
    weights = target.weights / target.weights.mean()
    known = sample_of(np.flatnonzero(~np.isnan(positions).any(axis=1)), _MOST_ROWS, target.seed)

    def spots_of(rows: Array) -> Spots:
        return empty.of_rows(positions[rows], weights[rows], outcomes[rows])

    folds = target.folds(_FOLDS)
    cross_fitted = np.empty((len(values), len(_LABELS)))
    for fold in np.unique(folds):
        cross_fitted[folds == fold] = spots_of(known[folds[known] != fold]).describe(positions[folds == fold])
    return spots_of(known), cross_fitted
