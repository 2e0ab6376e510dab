"""Distances in single precision. They are summed from differences: products would lose the short ones, which matter."""

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel, step


def distances_among(points: Array) -> Array:
    distances = np.empty((len(points), len(points)), np.float32)
    _measure_all(for_kernel(points, np.float32), for_kernel(points.T, np.float32), distances)
    return distances


@kernel
def _measure_all(points: Array, coordinates: Array, distances: Array) -> None:
    for row in range(len(points)):
        _measure(points[row], coordinates, distances[row])


@step
def _measure(point: Array, coordinates: Array, distances: Array) -> None:
    """`coordinates` has a row for each axis."""
    for other in range(len(distances)):
        distances[other] = 0
    for axis in range(len(point)):
        own = point[axis]
        others = coordinates[axis]
        for other in range(len(distances)):
            difference = others[other] - own
            distances[other] += difference * difference
    for other in range(len(distances)):
        distances[other] = np.sqrt(distances[other])
