"""What each parameter may be. A name means the same in every estimator, unless one says otherwise."""

from collections.abc import Callable, Sequence
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.utils import check_random_state

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Default = TypeVar("Default")

_DRAWN_SEEDS = 2**31
_GIVEN_SEEDS = 2**32


class Rule(NamedTuple):
    """The values that a parameter allows, and the words for them in an error."""

    wording: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            wording=f"{self.wording} or {other.wording}",
            allows=lambda value: self.allows(value) or other.allows(value),
        )


def inert(default: Default) -> Default:
    """Declare a parameter that is checked by its rule, and then has no effect.

    This is only for scikit-learn's choices of algorithm, tolerance or logging, where our answer is at least as exact
    whichever is chosen. A parameter that would change the model is implemented or refused.
    """
    return field(default=default, metadata={"inert": True})


def inert_parameters(kind: type) -> list[str]:
    return [parameter.name for parameter in fields(kind) if parameter.metadata.get("inert")]


def one_of(*choices: str | float | None) -> Rule:
    def allows(value: object) -> bool:
        is_scalar = value is None or isinstance(value, (str, int, float))  # an array cannot be compared so
        return is_scalar and value in choices

    return Rule(wording=" or ".join(map(repr, choices)), allows=allows)


def whole(least: int, most: float = np.inf) -> Rule:
    def allows(value: object) -> bool:
        # The plain type comes first here and below, since checking an abstract one is slow.
        return isinstance(value, (int, Integral)) and least <= int(value) <= most

    upper_end = "up" if most == np.inf else f"to {most}"
    return Rule(wording=f"a whole number from {least} {upper_end}", allows=allows)


def real(wording: str, test: Callable[[float], bool]) -> Rule:
    return Rule(wording=wording, allows=lambda value: isinstance(value, (float, Real)) and test(cast(float, value)))


def each(rule: Rule) -> Rule:
    def allows(values: Sequence[float]) -> bool:
        return np.asarray(values, object).ndim == 1 and len(values) > 0 and all(map(rule.allows, values))

    return Rule(wording="a list of such", allows=allows)


NONE = one_of(None)
FLAG = Rule(wording="True or False", allows=lambda value: isinstance(value, (bool, np.bool_)))
NOT_NEGATIVE = real("a number from 0 up", lambda value: 0 <= value < np.inf)
POSITIVE = real("a positive number", lambda value: 0 < value < np.inf)
UNIT = real("a number from 0 to 1", lambda value: 0 <= value <= 1)
SHARE = real("a share above 0 and up to 1", lambda value: 0 < value <= 1)
PROPER_SHARE = real("a share between 0 and 1", lambda value: 0 < value < 1)

DECAY = real("a number from 0 to below 1", lambda value: 0 <= value < 1)
COUNT = whole(1)
THREADS = Rule(wording="a whole number other than 0", allows=lambda value: isinstance(value, Integral) and value != 0)
SEED = Rule(
    wording="a whole number, a Generator, a RandomState or None",
    allows=lambda value: value is None or isinstance(value, (Integral, np.random.RandomState, np.random.Generator)),
)
CALLABLE = Rule(wording="a function", allows=callable)
SCORER = CALLABLE | Rule(
    wording="a scorer's name", allows=lambda value: isinstance(value, str) and value in get_scorer_names()
)

RULES: dict[str, Rule] = {
    "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
    "alpha": NOT_NEGATIVE,
    "beta_1": DECAY,
    "beta_2": DECAY,
    "bootstrap": FLAG,
    "bootstrap_features": FLAG,
    "ccp_alpha": NOT_NEGATIVE,
    "copy_X": FLAG,
    "criterion": one_of("squared_error", "friedman_mse", "absolute_error", "poisson"),
    "degree": COUNT,
    "early_stopping": FLAG,
    "eps": SHARE,
    "epsilon": NOT_NEGATIVE,
    "extrapolation": NOT_NEGATIVE,
    "fit_intercept": FLAG,
    "gcv_mode": one_of("auto", "svd", "eigen", None),
    "interaction_only": FLAG,
    "l1_ratio": UNIT,
    "l2_regularization": NOT_NEGATIVE,
    "leaf_size": COUNT,
    "max_depth": COUNT | NONE,
    "max_features": COUNT | SHARE | one_of("sqrt", "log2", None),
    "max_iter": COUNT,
    "max_landmarks": COUNT,
    "max_leaf_nodes": whole(2) | NONE,
    "max_samples": POSITIVE | NONE,
    "min_impurity_decrease": NOT_NEGATIVE,
    "min_samples_leaf": COUNT | PROPER_SHARE,
    "min_samples_split": whole(2) | SHARE,
    "min_weight_fraction_leaf": real("a share from 0 to 0.5", lambda value: 0 <= value <= 0.5),
    "n_committees": COUNT,
    "n_estimators": COUNT,
    "n_iter_no_change": COUNT,
    "n_jobs": NONE | THREADS,
    "n_neighbors": COUNT,
    "oob_score": FLAG | CALLABLE,
    "positive": FLAG,
    "power_t": NOT_NEGATIVE,
    "pruning": NOT_NEGATIVE,
    "quantile": UNIT | NONE,
    "random_state": SEED,
    "rule": one_of("min", "one_se"),
    "selection": one_of("cyclic", "random"),
    "shuffle": FLAG,
    "smoothing": NOT_NEGATIVE,
    "tol": NOT_NEGATIVE,
    "validation_fraction": PROPER_SHARE,
    "verbose": FLAG | whole(0),
    "warm_start": FLAG,
}


def count_or_share(value: float | str | None, total: float, rounding: Callable[[float], float] = int) -> int:
    """A whole number is a count, a float is a share of `total`, and None is all. "sqrt" and "log2" are of `total`."""
    if value is None:
        return int(total)
    if isinstance(value, (int, Integral)):
        return int(value)
    if isinstance(value, str):
        count = np.sqrt(total) if value == "sqrt" else np.log2(total)
    else:
        count = rounding(value * total)
    return max(int(count), 1)


def seed_from(random_state: Seed) -> int:
    """As in scikit-learn, None draws from NumPy's global generator."""
    if isinstance(random_state, Integral):
        return int(random_state) % _GIVEN_SEEDS
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_DRAWN_SEEDS))
    return int(check_random_state(random_state).randint(_DRAWN_SEEDS))
