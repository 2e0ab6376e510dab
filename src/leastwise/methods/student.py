"""Student's t distribution, by Wallace's approximation, which spares a prediction the import of SciPy."""

import math


def normal_equivalent(t: float, degrees_of_freedom: float) -> float:
    """The normal deviate that is as unlikely as `t`."""
    stretched = math.sqrt(degrees_of_freedom * math.log1p(t * t / degrees_of_freedom))
    return math.copysign(stretched * _correction(degrees_of_freedom), t)


def t_equivalent(z: float, degrees_of_freedom: float) -> float:
    """The value of t that is as unlikely as the normal deviate `z`."""
    stretched = z / _correction(degrees_of_freedom)
    return math.copysign(math.sqrt(degrees_of_freedom * math.expm1(stretched**2 / degrees_of_freedom)), z)


def _correction(degrees_of_freedom: float) -> float:
    return (8 * degrees_of_freedom + 1) / (8 * degrees_of_freedom + 3)
