"""The user's choice of a family, checked."""

from numbers import Real

from leastwise.errors import InputError
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.family import Family
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.tweedie import GAMMA, POISSON, TWEEDIE, Tweedie

_FAMILIES = {family.name: family for family in (NORMAL, POISSON, GAMMA, TWEEDIE, BINOMIAL)}


def checked_family(name: str, *, power: float | None, has_exposure: bool) -> Family:
    family = _FAMILIES.get(str(name).lower())
    if family is None:
        raise InputError(f"The family must be one of {', '.join(_FAMILIES)}, not {name!r}.")
    if has_exposure and not isinstance(family, Tweedie):
        advice = " For shares, give the numbers of trials as the weight." if family is BINOMIAL else ""
        raise InputError(f"An exposure needs a log link, which the {family.name} family does not have.{advice}")
    if power is None:
        return family
    if family is not TWEEDIE:
        raise InputError(f"The power is for the tweedie family, not for {family.name}.")
    if not (isinstance(power, Real) and 1 < power < 2):
        raise InputError(f"The power must be between 1 (poisson) and 2 (gamma), not {power!r}.")
    return Tweedie(power=float(power))


def require_absorbable(family: Family) -> None:
    """That a linked family can have fixed effects."""
    if family is POISSON:
        return
    if family is BINOMIAL:
        reason = "estimating an effect from a level's few rows biases the slopes (the incidental parameter problem)"
        advice = "Put an effect with few levels among the terms, as C(column), or use ols for a linear probability."
    else:
        reason = "estimating an effect from a level's few rows can bias the slopes and the dispersion"
        advice = "Use poisson with clustered errors, which suits any target that is never negative, or C(column)."
    raise InputError(f"The {family.name} family cannot absorb fixed effects: {reason}. {advice}")
