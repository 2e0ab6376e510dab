"""Every family that a comparison can use."""

from leastwise.errors import InputError
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.family import Family
from leastwise.methods.families.laplace import LAPLACE
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.tweedie import GAMMA, POISSON, TWEEDIE

FAMILIES: list[Family] = [NORMAL, LAPLACE, POISSON, GAMMA, TWEEDIE, BINOMIAL]


def family_for(name: str | None, metric: str) -> Family:
    """The one that is named, or else the first that is ranked by this metric."""
    metrics = dict.fromkeys(family.metric for family in FAMILIES if not isinstance(family, LinkedFamily))
    if metric not in metrics:
        raise InputError(f"The metric must be one of {', '.join(metrics)}, not {metric!r}.")
    if name is None:
        return next(family for family in FAMILIES if family.metric == metric)

    named = {family.name: family for family in FAMILIES}
    if name not in named:
        raise InputError(f"The family must be one of {', '.join(named)}, not {name!r}.")
    if metric not in (NORMAL.metric, named[name].metric):
        raise InputError(f"The {name} family has an error of its own, so it cannot go with --metric {metric}.")
    return named[name]
