"""Keep the curves from learning each group's own level, which says nothing of a new group.

Columns that describe whole groups stay smooth, and each group can have a random effect, which is then left out.
"""

from dataclasses import replace

import numpy as np

from leastwise.methods.additive.model import Additive
from leastwise.methods.additive.working import Working
from leastwise.methods.families.linked import LinkedFamily
from leastwise.runtime.arrays import Array

# In smaller groups, on average, a group's effect cannot be told from its rows' noise.
_LEAST_MEAN_SIZE = 2
_NEWTON_STEPS, _LONGEST_STEP = 8, 1.0


def group_codes(groups: Array | None) -> Array | None:
    """As a column of levels, if their effects can be learned."""
    if groups is None:
        return None
    distinct, codes = np.unique(groups, return_inverse=True)
    return codes if 1 < len(distinct) <= len(groups) / _LEAST_MEAN_SIZE else None


def constant_within_groups(X: Array, codes: Array) -> frozenset[int]:
    """The columns whose steps and fine detail could not be told from the groups' own levels."""
    _, first_rows = np.unique(codes, return_index=True)
    leaders = first_rows[codes]
    return frozenset(j for j, values in enumerate(X.T) if np.array_equal(values[leaders], values, equal_nan=True))


def for_new_groups(model: Additive, group_column: int, X: Array, working: Working) -> Additive:
    """Without the term of the column that holds the groups' codes.

    Through a link the average group is not that of no effect, so the intercept moves until the totals agree.
    """
    model = replace(model, terms=tuple(term for term in model.terms if group_column not in term.columns))
    if not isinstance(working.family, LinkedFamily):
        return model
    link, weights = working.family.link, working.given_weights
    predictor = model.predict(X)
    shift = 0.0
    for _ in range(_NEWTON_STEPS):
        means = working.family.inside(link.mean(predictor + shift))
        step = weights @ (working.y - means) / (weights @ link.slope(means))
        shift += float(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
    return replace(model, intercept=model.intercept + shift)
