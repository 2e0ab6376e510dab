"""All that depends on the loss: the starting value, the gradients, the leaves' values, and the loss itself."""

from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.derivatives import Likelihood
from leastwise.methods.trees.boosting.histogram import gradient_in
from leastwise.methods.trees.boosting.inputs import Rows, Rules
from leastwise.methods.trees.boosting.newton import bound_steps
from leastwise.methods.trees.boosting.quickselect import WEIGHTED_VALUE, weighted_quantile
from leastwise.methods.trees.boosting.workspace import Team
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import meet
from leastwise.runtime.kernel import step

SQUARED = 0
HUBER = 1
PINBALL = 2
DEVIANCE = 3  # of a family with a link
_KINDS = {"squared_error": SQUARED, "huber": HUBER, "absolute_error": PINBALL, "quantile": PINBALL}

_MEDIAN = 0.5
_HUBER_INLIERS = 0.9  # the share of the residuals that Huber's loss squares
_EXACT_FIT = 1e-12  # a smaller residual is rounding error, and its sign means nothing


class Loss(NamedTuple):
    """One record serves every loss, so that the kernel need not be compiled for each."""

    kind: int
    level: float = _MEDIAN  # the quantile that the pinball loss aims at, and from which robust losses start
    threshold: float = np.inf  # beyond which Huber's loss is linear, in the units of the training residuals
    likelihood: Likelihood = Likelihood()  # of the deviance

    @classmethod
    def named(cls, name: str, level: float) -> "Loss":
        return cls(kind=_KINDS[name], level=float(level) if name == "quantile" else _MEDIAN)

    def starting_value(self, y: Array, weights: Array) -> float:
        if self.kind == SQUARED:
            return float(weighted.mean(y, weights))
        return weighted.quantile(y, weights, self.level)

    @property
    def adapts(self) -> bool:
        """Whether each round needs the loss `adapted_to` its residuals."""
        return self.kind == HUBER

    def adapted_to(self, residuals: Array, weights: Array) -> "Loss":
        threshold = weighted.quantile(np.abs(residuals), weights, _HUBER_INLIERS)
        return self._replace(threshold=threshold or np.inf)  # a threshold of zero would end all learning

    def mean(self, residuals: Array, weights: Array) -> float:
        """Huber's threshold comes from these residuals. The training rows' shrinks, and would flatter later rounds."""
        if self.kind == PINBALL:
            losses = np.maximum(self.level * residuals, (self.level - 1) * residuals)
        else:
            threshold = self.adapted_to(residuals, weights).threshold if self.adapts else np.inf
            sizes = np.abs(residuals)
            clipped = np.minimum(sizes, threshold)
            losses = clipped * (sizes - clipped / 2)
        return float(losses @ weights / weights.sum())

    def allocate_sample(self, n_rows: int) -> Array | None:
        """A member's room for a leaf's residuals. Where it is None, Numba compiles no code for quantiles."""
        return np.empty(n_rows, WEIGHTED_VALUE) if self.kind == PINBALL else None


@step
def negative_gradient(residual: float, loss: Loss) -> float:
    """What a tree is fitted to. The rest of the package calls it the gradient, for short."""
    if loss.kind == PINBALL:
        slope = loss.level if residual > 0 else loss.level - 1
        return slope if abs(residual) > _EXACT_FIT else 0.0
    return min(max(residual, -loss.threshold), loss.threshold)


@step
def set_leaf_values(
    tree: Array,
    rows: Rows,
    rules: Rules,
    loss: Loss,
    gradient_scale: float,
    team: Team,
    rank: int,
    sample: Array | None,
) -> bool:
    """Give each leaf the value that lowers its rows' loss most. Say whether the team, which all call this, held."""
    if sample is None:
        _set_leaves_to_means(tree, rules, gradient_scale)
        if loss.kind == DEVIANCE:
            bound_steps(tree)
        return True
    return _set_leaves_to_quantiles(tree, rows, loss, team, rank, sample)


@step
def _set_leaves_to_means(tree: Array, rules: Rules, gradient_scale: float) -> None:
    """Each leaf takes its mean gradient, shrunk by the penalty."""
    for index in range(len(tree)):
        node = tree[index]
        if node.weight:
            mean = gradient_in(node.sums, rules.layout) / (node.weight + rules.l2)
            node.value = mean * rules.layout.mean_weight / gradient_scale
        else:
            node.value = 0.0  # the bag is empty


@step
def _set_leaves_to_quantiles(tree: Array, rows: Rows, loss: Loss, team: Team, rank: int, sample: Array) -> bool:
    """Each leaf takes the quantile of its residuals.

    Members take turns at the leaves. Each gathers a leaf's rows from all the shards, and tells everyone the result.
    """
    if not meet(team.barrier, rank):
        return False
    for index in range(rank, len(tree), team.barrier.members):
        if tree[index].test != LEAF:
            continue
        size = 0
        for other in range(team.barrier.members):
            shard = team.nodes[other, index]
            for at in range(shard.start, shard.stop):
                row = team.order[at]
                sample[size].value = rows.residuals[row]
                sample[size].weight = rows.weights[row]
                size += 1
        value = weighted_quantile(sample, size, loss.level) if size else 0.0
        for other in range(team.barrier.members):
            team.nodes[other, index].value = value
    return meet(team.barrier, rank)
