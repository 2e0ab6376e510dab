"""Solve a small symmetric linear system inside a kernel."""

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step


@step
def factor_small(matrix: Array, size: int) -> None:
    """Replace the lower triangle by L and D of L D L'. A column that the earlier ones explain gets D = 0."""
    for j in range(size):
        row = matrix[j]
        pivot = whole = row[j]
        for k in range(j):
            above, value = matrix[k], row[k]
            for m in range(k):
                value -= row[m] * above[m]
            row[k] = value
        for k in range(j):
            scaled = row[k] / matrix[k, k] if matrix[k, k] > 0 else 0.0
            pivot -= scaled * row[k]
            row[k] = scaled
        row[j] = pivot if pivot > 1e-10 * whole else 0.0


@step
def solve_small(factor: Array, size: int, vector: Array) -> None:
    """Solve in place with the result of `factor_small`, giving zero for each column that it dropped."""
    for j in range(size):
        value = vector[j]
        for k in range(j):
            value -= factor[j, k] * vector[k]
        vector[j] = value
    for j in range(size):
        vector[j] = vector[j] / factor[j, j] if factor[j, j] > 0 else 0.0
    for j in range(size - 1, 0, -1):
        value = vector[j]
        for k in range(j):
            vector[k] -= factor[j, k] * value
