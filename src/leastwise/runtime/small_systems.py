"""Solve a small symmetric linear system inside a kernel."""

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

# A pivot under this share of its diagonal entry is what rounding leaves of zero.
LEAST_PIVOT = 1e-10


@step
def factor_small(matrix: Array, size: int) -> None:
    """Replace the lower triangle by L and D of L D L'. A column that the earlier ones explain gets D = 0."""
    for j in range(size):
        row = matrix[j]
        diagonal = row[j]
        for k in range(j):  # the row of L D
            above = matrix[k]
            value = row[k]
            for m in range(k):
                value -= row[m] * above[m]
            row[k] = value
        pivot = diagonal
        for k in range(j):  # the row of L
            scaled = row[k] / matrix[k, k] if matrix[k, k] > 0 else 0.0
            pivot -= scaled * row[k]
            row[k] = scaled
        row[j] = pivot if pivot > LEAST_PIVOT * diagonal else 0.0


@step
def solve_small(factor: Array, size: int, vector: Array) -> None:
    """Solve in place with the result of `factor_small`, giving zero for each column that it dropped."""
    for j in range(size):  # forward substitution
        value = vector[j]
        for k in range(j):
            value -= factor[j, k] * vector[k]
        vector[j] = value
    for j in range(size):
        vector[j] = vector[j] / factor[j, j] if factor[j, j] > 0 else 0.0
    for j in range(size - 1, 0, -1):  # back substitution
        value = vector[j]
        for k in range(j):
            vector[k] -= factor[j, k] * value
