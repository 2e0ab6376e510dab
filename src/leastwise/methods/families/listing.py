"""Every family that a comparison can use."""

from leastwise.errors import InputError
from leastwise.methods.families.family import Family
from leastwise.methods.families.laplace import LAPLACE
from leastwise.methods.families.normal import NORMAL

FAMILIES: list[Family] = [NORMAL, LAPLACE]


def family_for(metric: str) -> Family:
    for family in FAMILIES:
        if family.metric == metric:
            return family
    metrics = dict.fromkeys(family.metric for family in FAMILIES)
    raise InputError(f"The metric must be one of {', '.join(metrics)}, not {metric!r}.")
