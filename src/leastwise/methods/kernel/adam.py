"""Adam, for searches that take their steps in Python."""

from dataclasses import dataclass

import numpy as np

from leastwise.runtime.arrays import Array


@dataclass(kw_only=True)
class Adam:
    momentum: float  # beta 1
    memory: float  # beta 2
    epsilon: float
    count: int = 0
    first_moment: Array | float = 0.0
    second_moment: Array | float = 0.0

    def direction(self, gradient: Array, squares: float | None = None) -> Array:
        """That of the next step. Given `squares`, all entries share that scale, and so keep their proportions."""
        self.count += 1
        squared = gradient**2 if squares is None else squares
        self.first_moment = self.momentum * self.first_moment + (1 - self.momentum) * gradient
        self.second_moment = self.memory * self.second_moment + (1 - self.memory) * squared
        first = self.first_moment / (1 - self.momentum**self.count)
        second = self.second_moment / (1 - self.memory**self.count)
        return first / (np.sqrt(second) + self.epsilon)
