"""Sum the scores in every group by one or two facets, and list the groups that are worth a full test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from leastwise.analysis.weakness.evidence import FaultTest
from leastwise.analysis.weakness.facets import Condition, Facet
from leastwise.runtime.arrays import Array

# The chance of any false claim. Groups by one column have half of it, and those by two the other half.
FALSE_ALARMS = 0.05
# A group of more than this share of the rows is no spot.
_MOST_SHARE = 0.6
# A second condition that keeps more than this share of the first one's rows only makes the group harder to read.
_MOST_KEPT_BY_SECOND = 2 / 3
# Pairs are made of this many facets: those that show the most alone.
_MOST_PAIRED = 14
# For each fault, so many of the groups that one facet or pair makes go on to a full test.
_KEPT = 3


class Candidate(NamedTuple):
    facets: tuple[Facet, ...]
    conditions: tuple[Condition, ...]  # one of each facet
    test: FaultTest
    promise: float
    needed: float  # the evidence that allows for the search

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(facet.column for facet in self.facets))

    def holds(self) -> Array:
        """For each row."""
        return reduce(np.logical_and, map(Facet.rows_where, self.facets, self.conditions))


@dataclass(frozen=True)
class Screen:
    tests: Sequence[FaultTest]  # with the same shares
    least_rows: int

    def candidates(self, facets: Sequence[Facet]) -> list[Candidate]:
        """Those that are furthest beyond what they need come first."""
        shares = self.tests[0].shares
        amounts = [1.0 * (shares > 0), shares, shares**2, *(test.terms for test in self.tests)]
        alone = {facet: self._promises([facet], amounts) for facet in facets}
        needed = self._needed(sum(len(facet.conditions) for facet in facets))
        found = [one for facet in facets for one in self._best([facet], alone[facet], needed)]

        # The scores chose which facets to pair, so every pair that might have been chosen counts as searched.
        pairable = [facet.for_pairs() for facet in sorted(facets, key=lambda facet: -alone[facet].max())]
        counts = np.array([len(facet.conditions) for facet in pairable])
        needed = self._needed(int(counts.sum() ** 2 - counts @ counts) // 2)
        for pair in combinations(pairable[:_MOST_PAIRED], 2):
            found += self._best(pair, self._promises(pair, amounts), needed)
        return sorted(found, key=lambda one: one.needed - one.promise)

    def _needed(self, n_groups: int) -> float:
        """By Bonferroni's bound."""
        return -NormalDist().inv_cdf(FALSE_ALARMS / 2 / (max(n_groups, 1) * len(self.tests)))

    def _promises(self, facets: Sequence[Facet], amounts: Sequence[Array]) -> Array:
        """With an axis for the tests, and one for each facet's conditions."""
        rows, share, squared_shares, *totals = _sums(facets, amounts)
        has_fair_size = (rows >= self.least_rows) & (share <= _MOST_SHARE)
        if len(facets) > 1:
            has_fair_size &= rows <= _MOST_KEPT_BY_SECOND * np.minimum.outer(facets[0].counts, facets[1].counts)
        promises = [test.promise(total, share, squared_shares) for test, total in zip(self.tests, totals, strict=True)]
        return np.where(has_fair_size, promises, 0)

    def _best(self, facets: Sequence[Facet], promises: Array, needed: float) -> list[Candidate]:
        found = []
        for test, by_group in zip(self.tests, promises, strict=True):
            places = np.argwhere(by_group > needed)
            for place in places[np.argsort(-by_group[by_group > needed], kind="stable")[:_KEPT]]:
                conditions = tuple(facet.conditions[k] for facet, k in zip(facets, place, strict=True))
                promise = float(by_group[tuple(place)])
                found.append(
                    Candidate(facets=tuple(facets), conditions=conditions, test=test, promise=promise, needed=needed)
                )
        return found


def _sums(facets: Sequence[Facet], amounts: Sequence[Array]) -> Array:
    """Of each amount, over the rows that meet each condition, or each pair of conditions."""
    first, *others = facets
    if not others:
        return np.array([np.bincount(first.bins, amount) for amount in amounts]) @ first.membership.T
    [second] = others
    cells = first.bins * second.n_bins + second.bins
    by_cell = np.array([np.bincount(cells, amount, first.n_bins * second.n_bins) for amount in amounts])
    return first.membership @ by_cell.reshape(-1, first.n_bins, second.n_bins) @ second.membership.T
