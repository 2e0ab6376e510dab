"""Newton's method for a linked family.

The deviance's curvature takes the place of a row's weight. A leaf's mean gradient is then its Newton step, and
a split's gain the fall in deviance to second order, so trees grow just as they do for squared error.
"""

import numpy as np

from leastwise.methods.families.derivatives import Likelihood, derivatives
from leastwise.methods.trees.boosting.histogram import Layout
from leastwise.methods.trees.boosting.inputs import Rows
from leastwise.methods.trees.boosting.workspace import Member
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

# A leaf that expected almost nothing and met an event would step far beyond where the curvature holds.
_LONGEST_STEP = 2.0
_MOST_WHOLE_WEIGHT = 2.0**62  # so that even a diverging fit converts to integers


@step
def linearise(rows: Rows, likelihood: Likelihood, layout: Layout, member: Member) -> None:
    """Make the member's residuals the weighted gradients, and its whole weights the weighted curvatures."""
    own = slice(member.row_start, member.row_stop)
    y = rows.linked.y[own]
    weights = rows.linked.weights[own]
    changes = rows.linked.changes[own]
    residuals = rows.residuals[own]
    whole_weights = rows.whole_weights[own]
    for row in range(len(y)):
        gradient, curvature = derivatives(y[row], changes[row], likelihood)
        residuals[row] = weights[row] * gradient
        whole = np.rint(weights[row] * curvature * layout.mean_weight)
        whole_weights[row] = np.int64(min(max(whole, 1.0), _MOST_WHOLE_WEIGHT))  # no leaf may weigh nothing


@step
def bound_steps(tree: Array) -> None:
    for index in range(len(tree)):
        node = tree[index]
        node.value = min(max(node.value, -_LONGEST_STEP), _LONGEST_STEP)
