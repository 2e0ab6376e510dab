"""Learning an embedding, by gradient steps on neighbourhoods.

A random batch of a long table has no close pairs, and so says nothing of the distances at which predictions are made.
Each batch here is the rows nearest to a random one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.embedded.cells import Cells
from leastwise.methods.embedded.distances import distances_among
from leastwise.methods.embedded.embedding import Embedding
from leastwise.methods.kernel.adam import Adam
from leastwise.methods.neighbours.points import Points
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.long_tables import row_blocks
from leastwise.runtime.sampling import sample_rows

MOST_LEARNING_ROWS = 32_000  # each step searches them all
UNITS = 64
# The metric moves fast, and the bend slowly. Neighbours are sought in an embedding at most this many steps old.
METRIC_STEPS_PER_SEARCH, BEND_STEPS_PER_SEARCH = 2, 25

_METRIC_RATE = 0.3  # a step stretches a typical direction by up to this share
_ROUNDNESS = 0.3  # the precision of a prior on the metric's log stretches, about their mean
_OUTER_RATE, _INNER_RATE = 0.01, 0.03
_SHARE_OF_INPUTS = 0.3  # that a unit starts with, so that some bend a single feature
_TOUCHING = 1e-4  # points nearer than this have no direction between them
_TINY = 1e-12
_BLOCK_ROWS = 2048


@dataclass(frozen=True, kw_only=True)
class Sizes:
    batch_rows: int
    metric_steps: int
    bend_steps: int  # with none, the embedding is linear
    cell_rows: int  # at most
    partitions: int


class Rows(NamedTuple):
    X: Array
    y: Array
    weights: Array

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(X=self.X[rows], y=self.y[rows], weights=self.weights[rows])


class Criterion(Protocol):
    """What an embedding is to maximise."""

    first_distance: float  # between typical rows, at the start

    def slopes(self, distances: Array, batch: Rows, rate: float) -> Array:
        """In each pair's distance, as a symmetric matrix. It also moves any parameters of its own, at this rate."""


class Embedded(NamedTuple):
    """Distinct rows with standardised targets, and their cells."""

    rows: Rows
    centre: float
    spread: float
    embedding: Embedding
    cells: Cells


def embed(X: Array, y: Array, weights: Array, criterion: Criterion, sizes: Sizes, seed: int) -> Embedded:
    centre, spread = map(float, weighted.mean_and_spread(y, weights))
    merged, _ = Points.of(X, (y - centre) / spread, weights / weights.mean(), copy=False)
    single_weights = np.maximum(merged.weights.astype(np.float32), _TINY)
    rows = Rows(X=merged.locations, y=merged.targets[:, 0].astype(np.float32), weights=single_weights)

    random = np.random.default_rng(seed)
    sample = rows.take(sample_rows(len(rows.y), MOST_LEARNING_ROWS, seed))
    sample = sample._replace(X=sample.X.astype(np.float32))
    learner = _Learner(rows=sample, criterion=criterion, batch_rows=sizes.batch_rows, random=random)
    embedding = learner.learn_metric(sizes.metric_steps)
    if sizes.bend_steps:
        embedding = learner.learn_bend(embedding, sizes.bend_steps)
    cells = Cells.of(_points(embedding, merged.locations), sizes.cell_rows, sizes.partitions, random)
    return Embedded(rows=rows, centre=centre, spread=spread, embedding=embedding, cells=cells)


def _points(embedding: Embedding, X: Array) -> Array:
    """In blocks, whose units stay in the cache."""
    points = np.empty(X.shape, np.float32)

    def place(share: slice) -> None:
        for rows in blocks(share.stop - share.start, _BLOCK_ROWS):
            points[share][rows] = embedding(X[share][rows])

    threads.each(place, row_blocks(*X.shape))
    return points


@dataclass(frozen=True, kw_only=True)
class _Learner:
    rows: Rows
    criterion: Criterion
    batch_rows: int
    random: np.random.Generator

    def learn_metric(self, steps: int) -> Embedding:
        """Each step multiplies the metric by a matrix exponential, so that stretches can part a hundredfold."""
        X = self.rows.X
        typical_distance = np.sqrt(2 * X.var(axis=0).sum()) or 1.0
        embedding = Embedding.linear(np.eye(X.shape[1]) * self.criterion.first_distance / typical_distance)
        metric = embedding.metric
        adam = Adam(momentum=0.7, memory=0.9, epsilon=_TINY)
        for batch, cooling in self._batches(embedding, steps, METRIC_STEPS_PER_SEARCH):
            rate = _METRIC_RATE * cooling
            points = embedding(batch.X)
            gradient = points.T @ point_slopes(points, batch, self.criterion, rate) + _pull_to_round(metric)
            direction = adam.direction(gradient, squares=np.square(gradient).sum() / len(gradient))
            log_stretches, axes = np.linalg.eigh(rate * direction)
            metric[:] = metric @ (axes * np.exp(log_stretches)) @ axes.T
        return embedding

    def learn_bend(self, linear: Embedding, steps: int) -> Embedding:
        """The units start with no effect, and each turns at a random row."""
        X = self.rows.X
        shape = (X.shape[1], UNITS)
        is_used = self.random.random(shape) < _SHARE_OF_INPUTS
        inner = self.random.standard_normal(shape, np.float32) * is_used
        offsets = -(X[self.random.integers(len(X), size=UNITS)] * inner.T).sum(axis=1)
        outer = np.zeros(shape[::-1], np.float32)
        embedding = replace(linear, inner=inner, offsets=offsets, outer=outer)

        spread_of_points = np.sqrt(_points(linear, X).var(axis=0).mean())
        parameters = (inner, offsets, outer)
        rates = (_INNER_RATE, _INNER_RATE, _OUTER_RATE * spread_of_points)
        adams = [Adam(momentum=0.9, memory=0.99, epsilon=_TINY) for _ in parameters]
        for batch, cooling in self._batches(embedding, steps, BEND_STEPS_PER_SEARCH):
            slopes = point_slopes(embedding(batch.X), batch, self.criterion, _INNER_RATE * cooling)
            units = embedding.units(batch.X)
            input_slopes = (slopes @ outer.T) * (1 - units * units)
            gradients = (batch.X.T @ input_slopes, input_slopes.sum(axis=0), units.T @ slopes)
            for parameter, gradient, rate, adam in zip(parameters, gradients, rates, adams, strict=True):
                parameter += rate * cooling * adam.direction(gradient)
        return embedding

    def _batches(self, embedding: Embedding, steps: int, steps_per_search: int) -> Iterator[tuple[Rows, float]]:
        """Neighbourhoods in an embedding that is changed in place, each with the share of the steps still to come."""
        for run in blocks(steps, steps_per_search):
            threads.checkpoint()
            for step, rows in enumerate(self._neighbourhoods(embedding, run.stop - run.start), start=run.start):
                yield self.rows.take(rows), 1 - step / steps

    def _neighbourhoods(self, embedding: Embedding, count: int) -> Array:
        n_rows = len(self.rows.y)
        if n_rows <= self.batch_rows:
            return np.tile(np.arange(n_rows), (count, 1))
        points = _points(embedding, self.rows.X)
        anchors = points[self.random.integers(n_rows, size=count)]
        remoteness = np.einsum("ij,ij->i", points, points) - 2 * anchors @ points.T
        return np.argpartition(remoteness, self.batch_rows)[:, : self.batch_rows]


def point_slopes(points: Array, batch: Rows, criterion: Criterion, rate: float) -> Array:
    """The criterion's gradient in each point."""
    distances = distances_among(points)
    pushes = criterion.slopes(distances, batch, rate)
    distances[distances < _TOUCHING] = np.inf
    pushes /= distances
    centred = points - points.mean(axis=0)
    return pushes.sum(axis=1, keepdims=True) * centred - pushes @ centred


def _pull_to_round(metric: Array) -> Array:
    """The prior's gradient. Without it, directions that a batch says little about drift to nothing."""
    _, stretches, axes = np.linalg.svd(metric)
    logs = np.log(stretches + _TINY)
    return -_ROUNDNESS * (axes.T * (logs - logs.mean())) @ axes
