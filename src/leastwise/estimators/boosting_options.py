"""Boosting's `interaction_cst` and `scoring`, in the terms of its method."""

from collections.abc import Callable, Collection, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from leastwise.errors import InputError
from leastwise.estimators.base import Data
from leastwise.estimators.scorers import Scorer, negated_score
from leastwise.methods.families.links import Link
from leastwise.methods.trees.boosting.booster import Booster
from leastwise.methods.trees.boosting.interactions import Interactions
from leastwise.runtime.arrays import Array

ColumnGroups: TypeAlias = str | Sequence[Collection[int | str]] | None
Scoring: TypeAlias = str | Scorer | None

_COLUMNS_IN_A_BRANCH = {"no_interactions": 1, "pairwise": 2}


def interactions_from(given: ColumnGroups, names: list[str]) -> Interactions | None:
    """The columns that no group lists make one more."""
    if given is None:
        return None
    n_columns = len(names)
    if isinstance(given, str) and given in _COLUMNS_IN_A_BRANCH:
        return Interactions(groups=np.ones((1, n_columns), np.bool_), most_columns=_COLUMNS_IN_A_BRANCH[given])

    def is_list(value: object) -> bool:
        return isinstance(value, Collection) and not isinstance(value, str)

    def is_column(item: object) -> bool:
        return item in range(n_columns) if isinstance(item, Integral) else item in names

    if not (is_list(given) and all(is_list(group) and all(map(is_column, group)) for group in given)):
        raise InputError(
            "interaction_cst must be 'pairwise', 'no_interactions' or a list of groups of columns, "
            f"each by name or by position from 0 to {n_columns - 1}, not {given!r}."
        )
    groups = np.zeros((len(given) + 1, n_columns), np.bool_)
    for flags, group in zip(groups, given, strict=False):
        flags[[names.index(item) if isinstance(item, str) else item for item in group]] = True
    groups[-1] = ~groups.any(axis=0)
    return Interactions(groups=groups, most_columns=n_columns)


class _Stage(RegressorMixin, BaseEstimator):
    """The first trees of a run, as a scorer sees them. Their sums for the held-out rows are already known."""

    def __init__(self, booster: Booster, link: Link | None, rounds: int, held_out: Array, sums: Array) -> None:
        self.booster = booster
        self.link = link
        self.rounds = rounds
        self.held_out = held_out
        self.sums = sums

    def predict(self, X: Array) -> Array:
        sums = self.sums if X is self.held_out else self.booster.forest().first(self.rounds).predict(np.asarray(X))
        return self.link.mean(sums) if self.link else sums


def judge_by(scoring: Scoring, booster: Booster, link: Link | None, rows: Data) -> Callable[[int, Array], float] | None:
    """Minus the score, as `Booster.run_until_stalled` takes it."""
    if scoring == "loss":
        return None
    scorer = check_scoring(scoring="r2" if scoring is None else scoring)

    def judge(rounds: int, sums: Array) -> float:
        stage = _Stage(booster=booster, link=link, rounds=rounds, held_out=rows.X, sums=sums)
        return negated_score(scorer, stage, rows)

    return judge
