"""Gradient boosting of histogram trees."""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import DivergenceError
from leastwise.methods import weighted
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.boosting.histogram_splits import EVERY_THRESHOLD, Rules
from leastwise.methods.trees.boosting.leafwise import SPARE_STOP
from leastwise.methods.trees.boosting.rounds import boost
from leastwise.methods.trees.forest import Forest
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_zeros, for_kernel, round_up
from leastwise.runtime.memory import require_memory

_CELLS_PER_MEMBER = 50_000
_LARGEST_TEAM = 8
_CELLS_PER_CALL = 10**8
_HUBER_LEVEL = 0.9
_WEIGHT_BITS = 52  # that all the weights together take up in fixed point, so that a double holds any sum exactly
_ALL_BITS = -1


@dataclass(frozen=True)
class Boosting:
    rate: float = 0.1
    leaves: int | None = 31
    depth: int | None = None
    leaf_size: int = 20  # in rows, whatever they weigh
    l2: float = 0.0  # in rows of the mean weight
    row_share: float = 1.0
    column_share: float = 1.0
    thresholds: int | None = None  # how many to try in each column, evenly spaced from a random start
    loss: str = "squared_error"
    level: float = 0.5
    seed: int = 0


def _rules(recipe: Boosting, rows: int, weight_plane: int) -> Rules:
    shift = rows.bit_length()
    count_mask = (1 << shift) - 1
    per_row = 2.0 ** (_WEIGHT_BITS - shift) if weight_plane else 1.0
    return Rules(
        shift=shift,
        count_mask=count_mask,
        weight_plane=weight_plane,
        weight_mask=_ALL_BITS if weight_plane else count_mask,
        per_row=per_row,
        leaf_size=int(recipe.leaf_size),
        l2=float(recipe.l2 * per_row),
        thresholds=int(recipe.thresholds or EVERY_THRESHOLD),
        column_share=float(recipe.column_share),
    )


class Booster:
    """A run in progress. It holds the rows only as bin codes."""

    def __init__(
        self, bins: Bins, codes: Array, y: Array, weights: Array, recipe: Boosting, directions: Array | None = None
    ) -> None:
        n, p = codes.shape
        self.recipe, self.weights = recipe, for_kernel(weights)
        self.level = {"absolute_error": 0.5, "quantile": recipe.level}.get(recipe.loss, 0.0)
        mean, spread = weighted.mean_and_spread(y, weights)
        self.base = float(mean) if recipe.loss == "squared_error" else weighted.quantile(y, weights, self.level or 0.5)
        self.scale = float(spread)
        self.residuals = (y - self.base) / self.scale
        self.clip = np.inf
        self.pieces: list[Forest] = []
        self.rounds, self.gains = 0, np.zeros(p)

        most_by_size = n // recipe.leaf_size
        most_by_depth = 2 ** min(recipe.depth or 30, 30)
        self.leaves = max(min(recipe.leaves or n, most_by_depth, most_by_size), 1)

        offsets = np.append(0, np.cumsum(bins.sizes))
        plane_width = round_up(int(offsets[-1]), 8)
        equal_weights = weighted.are_equal(self.weights)
        rules = _rules(recipe, n, weight_plane=0 if equal_weights else plane_width)
        scaled = np.ones(n) if equal_weights else self.weights / self.weights.mean()
        units = np.maximum(np.rint(scaled * rules.per_row), 1).astype(np.int64)

        directions = np.zeros(p, np.int64) if directions is None else for_kernel(directions, np.int64)
        by_row = self.residuals, scaled, units, np.empty(n, np.int64)
        self.data = codes, bins.edges, (offsets, bins.categorical, directions), by_row
        self.shape = (self.leaves, int(recipe.depth or n)), rules, float(recipe.row_share), int(recipe.seed)
        members = min(threads.count(), threads.cores(), _LARGEST_TEAM, p, codes.size // _CELLS_PER_MEMBER)
        self._allocate(max(members, 1), plane_width + rules.weight_plane, scaled.sum())

    def _allocate(self, members: int, width: int, total_weight: float) -> None:
        """What the team shares, and each member's own scratch space. `width` is a histogram's."""
        n, leaves, nodes = len(self.weights), self.leaves, 2 * self.leaves
        require_memory(8.0 * width * leaves, f"Boosting with {leaves:,} leaves a tree", "Allow fewer leaves.")
        self.arrivals, all_nodes = np.zeros(16, np.int64), np.zeros((members, nodes + 1, SPARE_STOP + 1), np.int64)
        counts, pool, offers = (
            aligned_zeros(shape, np.int64) for shape in ((members, width), (leaves, width), (members, 2, 8))
        )
        team = self.arrivals, np.empty(n, np.uint32), all_nodes, counts, pool, offers
        self.shared = team, np.full((members, 8), total_weight), np.empty(nodes)

        def scratch() -> tuple[Array, ...]:
            spare_rows, goes_right = np.empty(n // members + 2, np.uint32), np.empty(256, np.uint8)
            return np.empty((nodes, 4)), spare_rows, goes_right, np.empty((64, 2)), np.empty((leaves, 2), np.int64)

        self.own = [scratch() for _ in range(members)]
        self.pairs = [np.empty((n, 2)) if self.level else None for _ in range(members)]

    def advance(self, rounds: int) -> Forest:
        """Add trees, and return them as the change that they make to a prediction."""
        first, goal = len(self.pieces), self.rounds + rounds
        while self.rounds < goal:
            threads.checkpoint()
            count = min(goal - self.rounds, max(_CELLS_PER_CALL // self.data[0].size, 1), 100)
            if self.recipe.loss == "huber":
                count = 1
                self.clip = weighted.quantile(np.abs(self.residuals), self.weights, _HUBER_LEVEL) or np.inf
            self.pieces.append(self._grow(count))
            self.rounds += count
        return Forest.join(self.pieces[first:], 0.0, self.scale)

    def _grow(self, count: int) -> Forest:
        size = count, 2 * self.leaves
        test, number, left = np.full(size, -1, np.int32), np.empty(size), np.empty(size, np.int32)
        objective = float(self.recipe.rate), float(self.clip), float(self.level)
        trees = test, number, left, self.gains

        def work(member: int) -> None:
            try:
                boost(
                    self.data,
                    self.shape,
                    objective,
                    self.shared,
                    self.own[member],
                    self.pairs[member],
                    member,
                    self.rounds,
                    trees,
                )
            except BaseException:
                self.arrivals[0] += 2**40
                raise

        threads.team(work, len(self.own))
        if not max(self.residuals.max(), -self.residuals.min()) < 1e12:
            raise DivergenceError(f"Boosting diverged with a learning rate of {self.recipe.rate:g}. Lower it.")
        used = test >= 0
        return Forest(np.append(0, np.cumsum(used.sum(axis=1))).astype(np.int32), test[used], number[used], left[used])

    def forest(self) -> Forest:
        return Forest.join(self.pieces, self.base, self.scale)

    def loss(self, residuals: Array, weights: Array) -> Array:
        """The mean loss along the last axis."""
        if self.level:
            losses = np.maximum(self.level * residuals, (self.level - 1) * residuals)
        else:
            inner = np.minimum(np.abs(residuals), self.clip * self.scale)
            losses = inner * (np.abs(residuals) - inner / 2)
        return losses @ weights / weights.sum()

    def run_until_stalled(self, most: int, X: Array, y: Array, weights: Array, patience: int, tol: float) -> Array:
        """Boost until `patience` rounds fail to lower these rows' loss by the share `tol`. Return each round's loss."""
        residuals = y - self.base
        losses, best = [float(self.loss(residuals, weights))], 0
        while self.rounds < most and len(losses) - 1 - best < patience:
            piece = self.advance(min(max(patience, 10), most - self.rounds))
            staged = residuals - piece.staged(X, np.arange(1, len(piece) + 1))
            residuals = staged[-1]
            for loss in self.loss(staged, weights):
                if len(losses) - 1 - best < patience:
                    losses.append(float(loss))
                    best = len(losses) - 1 if loss < losses[best] * (1 - tol) else best
        return np.array(losses)


def boosting_path(forest: Forest, rounds: Array) -> Path:
    """Every number of rounds from one run."""
    return Path(rounds, lambda index: forest.first(int(rounds[index])), lambda X: forest.staged(X, rounds))
