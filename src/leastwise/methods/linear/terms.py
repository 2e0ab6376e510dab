"""Type II tests: each term of a formula after all the terms that do not contain it.

A hypothesis is stated as the smaller model that it leaves, never as coefficients that are zero, since what a
coefficient means depends on the reference levels and on which columns were found to be aliased.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from leastwise.methods.linear.inference import Inference, Test
from leastwise.runtime.arrays import Array

# Relations between columns hold to about 14 digits, so a direction this much weaker than the strongest is rounding.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Term:
    name: str
    factors: frozenset[str]
    columns: tuple[int, ...]  # positions in the design, where 0 is the intercept
    # A column for every level, if the term's own columns leave out something that it spans. Otherwise no columns.
    full_coding: Array

    def contains(self, other: "Term") -> bool:
        return self.factors > other.factors


@dataclass(frozen=True)
class _Relations:
    """Columns that belong to a term but have no coefficient, as combinations of those that have one."""

    combinations: Array  # shaped (design columns, such columns)
    owners: Array  # the position of each one's term
    sizes: Array  # of the design's columns, in proportion to their norms


def type_two_tests(inference: Inference, terms: Sequence[Term]) -> dict[str, Test]:
    """Wald F tests by the fit's own covariance."""
    relations = _relations(inference, terms)

    def constraints_to_drop(dropped: list[int]) -> Array:
        columns = [column for position in dropped for column in terms[position].columns]
        return _constraints([column for column in columns if not inference.aliased[column]], dropped, relations)

    tests = {}
    for position, term in enumerate(terms):
        containing = [other_position for other_position, other in enumerate(terms) if other.contains(term)]
        tests[term.name] = inference.further_test(
            constraints=constraints_to_drop([position, *containing]),
            given=constraints_to_drop(containing),
        )
    return tests


def _relations(inference: Inference, terms: Sequence[Term]) -> _Relations:
    size = len(inference.aliased)
    owners = np.full(size, -1)
    for position, term in enumerate(terms):
        owners[list(term.columns)] = position
    extra_owners = np.repeat(np.arange(len(terms)), [term.full_coding.shape[1] for term in terms])
    owners = np.concatenate([owners, extra_owners])

    sweep = inference.sweep
    if len(extra_owners):
        sweep = inference.sweep_with(np.column_stack([term.full_coding for term in terms]))
    return _Relations(
        combinations=sweep.null_directions()[:size],
        owners=owners[sweep.aliased_columns],
        sizes=sweep.noise[:size],
    )


def _constraints(columns: list[int], dropped: list[int], relations: _Relations) -> Array:
    """Rows c such that c @ coef = 0 leaves the model without the `dropped` terms, which have these `columns`.

    Their coefficients are zero, except along directions that the remaining terms can still reach.
    """
    sizes = relations.sizes[columns]
    remaining = ~np.isin(relations.owners, dropped)
    reachable = relations.combinations[columns][:, remaining] * sizes[:, None]  # free of the columns' units
    reachable = reachable[:, reachable.any(axis=0)]
    if reachable.size:
        directions = reachable / np.linalg.norm(reachable, axis=0)
        unreachable = linalg.null_space(directions.T, rcond=_RANK_TOLERANCE).T
    else:
        unreachable = np.eye(len(columns))
    constraints = np.zeros((len(unreachable), len(relations.sizes)))
    constraints[:, columns] = unreachable * sizes
    return constraints
