"""What each parameter may be. A name means the same in every estimator, unless one says otherwise."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    wording: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.wording} or {other.wording}", lambda value: self.allows(value) or other.allows(value))


def one_of(*choices: Any) -> Rule:
    return Rule(
        " or ".join(map(repr, choices)),
        lambda value: (value is None or isinstance(value, str | int | float)) and value in choices,
    )


def whole(least: int, most: float = np.inf) -> Rule:
    wording = f"a whole number from {least} " + ("up" if most == np.inf else f"to {most}")
    return Rule(
        wording, lambda value: (type(value) is int or isinstance(value, Integral)) and least <= int(value) <= most
    )


def real(wording: str, test: Callable[[Any], bool]) -> Rule:
    return Rule(wording, lambda value: (type(value) is float or isinstance(value, Real)) and test(value))


def each(rule: Rule) -> Rule:
    return Rule(
        "a list of such", lambda values: np.ndim(values) == 1 and len(values) > 0 and all(map(rule.allows, values))
    )


NONE = one_of(None)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
NOT_NEGATIVE = real("a number from 0 up", lambda value: 0 <= value < np.inf)
POSITIVE = real("a positive number", lambda value: 0 < value < np.inf)
UNIT = real("a number from 0 to 1", lambda value: 0 <= value <= 1)
SHARE = real("a share above 0 and up to 1", lambda value: 0 < value <= 1)
PROPER_SHARE = real("a share between 0 and 1", lambda value: 0 < value < 1)

RULES: dict[str, Rule] = {
    **dict.fromkeys(
        (
            "fit_intercept",
            "positive",
            "shuffle",
            "bootstrap",
            "oob_score",
            "interaction_only",
            "early_stopping",
        ),
        FLAG,
    ),
    **dict.fromkeys(
        (
            "alpha",
            "ccp_alpha",
            "l2_regularization",
            "min_impurity_decrease",
            "tol",
            "epsilon",
            "power_t",
            "smoothing",
            "pruning",
            "extrapolation",
        ),
        NOT_NEGATIVE,
    ),
    **dict.fromkeys(
        ("max_iter", "n_estimators", "n_iter_no_change", "n_neighbors", "degree", "n_committees", "max_landmarks"),
        whole(1),
    ),
    **dict.fromkeys(("validation_fraction", "eps"), PROPER_SHARE),
    **dict.fromkeys(("beta_1", "beta_2"), real("a number from 0 to below 1", lambda value: 0 <= value < 1)),
    "l1_ratio": UNIT,
    "quantile": UNIT | NONE,
    "max_depth": whole(1) | NONE,
    "max_leaf_nodes": whole(2) | NONE,
    "min_samples_leaf": whole(1) | PROPER_SHARE,
    "min_samples_split": whole(2) | SHARE,
    "max_features": whole(1) | SHARE | one_of("sqrt", "log2", None),
    "max_samples": whole(1) | SHARE | NONE,
    "criterion": one_of("squared_error", "absolute_error"),
    "rule": one_of("min", "one_se"),
    "n_jobs": NONE | Rule("a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0),
}


def count_or_share(value: Any, total: float, rounding: Callable[[float], Any] = int) -> int:
    """A whole number is a count, and a float is a share of `total`."""
    if value in ("sqrt", "log2"):
        return max(int(np.sqrt(total) if value == "sqrt" else np.log2(total)), 1)
    return (
        int(total)
        if value is None
        else int(value)
        if isinstance(value, Integral)
        else max(int(rounding(value * total)), 1)
    )


def seed_from(random_state: Any) -> int:
    """As in scikit-learn, None draws from NumPy's global generator."""
    if isinstance(random_state, Integral):
        return int(random_state) % 2**32
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))
