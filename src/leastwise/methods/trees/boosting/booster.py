"""Gradient boosting of histogram trees: the part that runs in Python."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.errors import DivergenceError
from leastwise.methods import weighted
from leastwise.methods.families.derivatives import Likelihood, starting_mean
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.boosting.crew import Crew
from leastwise.methods.trees.boosting.histogram import Layout
from leastwise.methods.trees.boosting.inputs import ColumnCodes, Columns, LinkedRows, Rows, Rules
from leastwise.methods.trees.boosting.interactions import Interactions
from leastwise.methods.trees.boosting.losses import DEVIANCE, Loss
from leastwise.methods.trees.boosting.rounds import UNUSED, Trees
from leastwise.methods.trees.boosting.splitting import EVERY_THRESHOLD
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, column_of
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel

# A kernel cannot be interrupted, so each call does a bounded amount of work.
_CELLS_PER_CALL = 10**8
_ROUNDS_PER_CALL = 100
_LEAST_ROUNDS_PER_VALIDATION = 10  # predicting the held-out rows has a fixed cost
_DEEPEST_BINDING = 30  # a greater depth allows more leaves than any tree has
_DIVERGED = 1e12  # a residual, in units of the target's spread
_DIVERGED_CURVATURE = 1000  # times what it was at the start. Twice as much would overflow a histogram.
_TOTAL_TALLY = 2.0**60  # weights are tallied as whole numbers, so that no sum depends on the number of threads


_NO_TREES = Forest(
    starts=np.zeros(1, np.int32), test=np.empty(0, np.int32), number=np.empty(0), left=np.empty(0, np.int32)
)


@dataclass(frozen=True)
class Boosting:
    """The settings of a run."""

    rate: float = 0.1
    leaves: int | None = 31
    depth: int | None = None
    leaf_size: int = 20  # in rows, whatever they weigh
    l2: float = 0.0  # in rows of the mean weight, or under a link of the mean curvature at the start
    row_share: float = 1.0
    column_share: float = 1.0
    thresholds: int | None = None  # how many to try in each column, evenly spaced from a random start
    loss: str | LinkedFamily = "squared_error"  # for a family, the trees add up to its linear predictor
    level: float = 0.5  # of the quantile loss
    seed: int = 0
    interactions: Interactions | None = None
    tallies_weights: bool = False  # whether `node_weights` heeds unequal weights, which takes a pass in each round


class Start(NamedTuple):
    """The trees of an earlier run, and what they predict for this run's rows."""

    forest: Forest
    predicted: Array


class Booster:
    """A run in progress. It holds the rows only as bin codes."""

    def __init__(
        self,
        bins: Bins,
        codes: Array,
        y: Array,
        weights: Array,
        recipe: Boosting,
        directions: Array | None = None,
        start: Start | None = None,
    ) -> None:
        n_rows = len(codes)
        self.rounds = len(start.forest) if start else 0
        self._pieces: list[Forest] = [start.forest] if start else []
        self._first_new_node = len(start.forest.test) if start else 0
        self._gains = [np.empty(0)]  # of the nodes that this run grew, piece by piece
        self._tallies = [np.empty(0, np.int64)]
        self._weights = for_kernel(weights)
        self._family = recipe.loss if isinstance(recipe.loss, LinkedFamily) else None

        equal_weights = self._family is None and weighted.are_equal(self._weights)
        layout = Layout.of(n_rows, int(bins.sizes.sum()), equal_weights)
        if isinstance(recipe.loss, LinkedFamily):
            mean = (
                recipe.loss.link.mean(np.array(start.forest.base)) if start else starting_mean(recipe.loss, y, weights)
            )
            likelihood = Likelihood.at(recipe.loss, mean)
            self._loss = Loss(kind=DEVIANCE, likelihood=likelihood)
            self._base = likelihood.base
            self._scale = 1.0
            self._rows = _linked_rows_for(codes, y, self._weights)
            if start:
                self._rows.linked.changes[:] = start.predicted - self._base
        else:
            # Trees are fitted to the standardised target, so that no tolerance depends on its unit.
            self._loss = Loss.named(recipe.loss, recipe.level)
            _, spread = weighted.mean_and_spread(y, weights)
            self._base = start.forest.base if start else self._loss.starting_value(y, weights)
            self._scale = start.forest.scale if start else float(spread)
            residuals = y - (start.predicted if start else self._base)
            self._rows = _rows_for(codes, residuals / self._scale, self._weights, layout)
        self._tally_unit = float(self._weights[0])
        if recipe.tallies_weights and not weighted.are_equal(self._weights):
            self._tally_unit = self._weights.sum() / _TOTAL_TALLY
            tallies = np.maximum(np.rint(self._weights / self._tally_unit), 1)  # no leaf may weigh nothing
            self._rows = self._rows._replace(tallies=tallies.astype(np.int64))
        self._rules = _rules_for(recipe, n_rows, layout)
        self._crew = Crew(
            rows=self._rows, columns=_columns_for(bins, directions), interactions=recipe.interactions, rules=self._rules
        )

    def advance(self, rounds: int) -> Forest:
        """Add trees, and return them as the change that they make to a prediction."""
        first_piece = len(self._pieces)
        goal = self.rounds + rounds
        while self.rounds < goal:
            threads.checkpoint()
            if self._loss.adapts:
                self._loss = self._loss.adapted_to(self._rows.residuals, self._weights)
                count = 1
            else:
                affordable = max(_CELLS_PER_CALL // self._rows.codes.size, 1)
                count = min(goal - self.rounds, affordable, _ROUNDS_PER_CALL)
            self._keep(self._crew.grow(self._loss, self.rounds, count))
            self._require_convergence()
        return Forest.join([_NO_TREES, *self._pieces[first_piece:]], base=0.0, scale=self._scale)

    def forest(self) -> Forest:
        """The model so far."""
        return Forest.join([_NO_TREES, *self._pieces], base=self._base, scale=self._scale)

    def gains_by_column(self, rounds: int) -> Array:
        """Summed over the splits that this run made in the first trees."""
        tests = self._new_tests(rounds)
        splits = np.flatnonzero(tests != LEAF)
        gains = np.concatenate(self._gains)[splits]
        return np.bincount(column_of(tests[splits]), gains, minlength=self._rows.codes.shape[1])

    def node_weights(self, rounds: int) -> Array:
        """The training weight in each node that this run grew in the first trees."""
        return np.concatenate(self._tallies)[: len(self._new_tests(rounds))] * self._tally_unit

    def _new_tests(self, rounds: int) -> Array:
        return self.forest().first(rounds).test[self._first_new_node :]

    def run_until_stalled(
        self,
        most: int,
        X: Array,
        y: Array,
        weights: Array,
        patience: int,
        tol: float,
        judge: Callable[[int, Array], float] | None = None,
    ) -> Array:
        """Boost until `patience` rounds fail to lower these rows' loss by the share `tol`.

        Return the loss at the start and after each round. A `judge` gives another loss, from the number of trees
        and their sum for each row.
        """
        family = self._family

        # A target may have no linear predictor, so under a link the residuals are measured from zero.
        goal = y if family is None else np.zeros(len(y))

        def mean_loss(rounds: int, residuals: Array) -> float:
            if judge is not None:
                return judge(rounds, goal - residuals)
            if family is None:
                return self._loss.mean(residuals, weights)
            return float(weighted.mean(family.deviance(y, family.link.mean(-residuals)), weights)) / 2

        first_round = self.rounds
        residuals = goal - (self.forest().predict(X) if first_round else self._base)
        losses = [mean_loss(first_round, residuals)]
        to_beat = _lowered(losses[0], tol)
        stalled_for = 0
        while self.rounds < most:
            count = min(max(patience, _LEAST_ROUNDS_PER_VALIDATION), most - self.rounds)
            changes = self.advance(count).staged(X, np.arange(1, count + 1))
            staged_residuals = residuals - changes
            residuals = staged_residuals[-1]
            for after_a_round in staged_residuals:
                loss = mean_loss(first_round + len(losses), after_a_round)
                losses.append(loss)
                stalled_for += 1
                if loss < to_beat:
                    to_beat = _lowered(loss, tol)
                    stalled_for = 0
                if stalled_for == patience:
                    return np.array(losses)
        return np.array(losses)

    def _keep(self, trees: Trees) -> None:
        used = trees.test != UNUSED
        self._gains.append(trees.gains[used])
        self._tallies.append(trees.tallies.sum(axis=0)[used])
        self._pieces.append(_as_forest(trees))
        self.rounds += len(trees.test)

    def _require_convergence(self) -> None:
        residuals = self._rows.residuals
        largest = max(residuals.max(), -residuals.min())
        curvature = self._rows.whole_weights.mean() / self._rules.layout.mean_weight if self._family else 1.0
        if math.isnan(largest) or largest >= _DIVERGED or curvature >= _DIVERGED_CURVATURE:
            raise DivergenceError(f"Boosting diverged with a learning rate of {self._rules.rate:g}. Lower it.")


def boosting_path(forest: Forest, rounds: Array) -> Path:
    """Every number of rounds from one run."""
    return Path(
        settings=rounds,
        state=lambda index: forest.first(int(rounds[index])),
        shortcut=lambda X: forest.staged(X, rounds),
    )


def _lowered(loss: float, share: float) -> float:
    """A judge's loss may be negative or infinite."""
    return loss if loss == np.inf else loss * (1 - share if loss > 0 else 1 + share)


def _rows_for(codes: Array, residuals: Array, weights: Array, layout: Layout) -> Rows:
    relative = weights / weights.mean() if layout.weight_plane else np.ones(len(weights))
    whole = np.maximum(np.rint(relative * layout.mean_weight), 1)  # no leaf may weigh nothing
    return Rows(
        codes=codes,
        by_column=ColumnCodes.of(codes),
        residuals=residuals,
        weights=relative,
        whole_weights=whole.astype(np.int64),
        packed=np.empty(len(weights), np.int64),
        total_weight=float(relative.sum()),
        tallies=np.empty(0, np.int64),
        linked=LinkedRows(y=np.empty(0), weights=np.empty(0), changes=np.empty(0)),
    )


def _linked_rows_for(codes: Array, y: Array, weights: Array) -> Rows:
    """Each round fills in the residuals and the whole weights, with the rows' weights already in them."""
    n_rows = len(y)
    return Rows(
        codes=codes,
        by_column=ColumnCodes.of(codes),
        residuals=np.empty(n_rows),
        weights=np.ones(n_rows),
        whole_weights=np.empty(n_rows, np.int64),
        packed=np.empty(n_rows, np.int64),
        total_weight=float(n_rows),
        tallies=np.empty(0, np.int64),
        linked=LinkedRows(y=for_kernel(y), weights=weights / weights.mean(), changes=np.zeros(n_rows)),
    )


def _columns_for(bins: Bins, directions: Array | None) -> Columns:
    if directions is None:
        directions = np.zeros(len(bins.sizes), np.int64)
    return Columns(
        offsets=np.append(0, np.cumsum(bins.sizes)),
        edges=bins.edges,
        categorical=bins.categorical,
        directions=for_kernel(directions, np.int64),
    )


def _rules_for(recipe: Boosting, n_rows: int, layout: Layout) -> Rules:
    """Each number is given its plain type, so that the kernel compiles only once."""
    depth = int(recipe.depth or n_rows)
    leaves_by_depth = 2 ** min(depth, _DEEPEST_BINDING)
    leaves_by_size = max(n_rows // int(recipe.leaf_size), 1)
    leaves = min(int(recipe.leaves or n_rows), leaves_by_depth, leaves_by_size)
    return Rules(
        layout=layout,
        rate=float(recipe.rate),
        most_nodes=2 * leaves - 1,
        most_depth=depth,
        leaf_size=int(recipe.leaf_size),
        l2=float(recipe.l2 * layout.mean_weight),
        thresholds=int(recipe.thresholds or EVERY_THRESHOLD),
        row_share=float(recipe.row_share),
        column_share=float(recipe.column_share),
        seed=int(recipe.seed),
    )


def _as_forest(trees: Trees) -> Forest:
    used = trees.test != UNUSED
    starts = np.zeros(len(used) + 1, np.int32)
    starts[1:] = used.sum(axis=1).cumsum()
    return Forest(starts=starts, test=trees.test[used], number=trees.number[used], left=trees.left[used])
