"""Families whose variance follows their mean, and which are fitted through a link."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from leastwise.methods.families.family import Family
from leastwise.methods.families.links import Link
from leastwise.runtime.arrays import Array

DEVIANCE = "deviance"


@dataclass(frozen=True)
class LinkedFamily(Family):
    """An exponential dispersion family. Its deviance has no units of the target, and is reported as it is."""

    metric = DEVIANCE
    link: ClassVar[Link]

    def variance(self, mean: Array) -> Array:
        """Up to the dispersion."""
        raise NotImplementedError

    def inside(self, mean: Array) -> Array:
        """Means moved just off the ends of the support, where the link and the deviance are infinite."""
        raise NotImplementedError

    def working_variance(self, actual: Array, predicted: Array) -> Array:
        return self.variance(self.inside(predicted))

    def error(self, mean_deviance: Array) -> Array:
        return mean_deviance

    def deviance_per_error(self, one_error: float, other_error: float) -> float:
        return 1.0


def x_log_ratio(x: Array, y: Array) -> Array:
    """x log(x / y), which is zero where x is."""
    return x * np.log(np.where(x > 0, x, 1) / y)
