"""Cholesky routines that release the GIL, which SciPy's own wrappers hold."""

import ctypes
from collections.abc import Callable
from functools import cache

from numba.extending import get_cython_function_address

from leastwise.runtime.arrays import Array


@cache
def _routine(name: str) -> Callable[..., None]:
    """A routine whose arguments are (triangle, size, matrix, leading dimension, status)."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)


def _on_triangle(name: str, matrix: Array) -> bool:
    size = ctypes.c_int(len(matrix))
    status = ctypes.c_int()
    # Fortran's lower triangle is C's upper one.
    _routine(name)(b"L", ctypes.byref(size), matrix.ctypes.data, ctypes.byref(size), ctypes.byref(status))
    return status.value == 0


def factor(matrix: Array) -> bool:
    """Replace the upper triangle of a C-ordered matrix of doubles by U, with U'U the matrix. False if singular."""
    return _on_triangle("dpotrf", matrix)


def invert(factored: Array) -> None:
    """Replace U by the upper triangle of the original matrix's inverse."""
    _on_triangle("dpotri", factored)


def solve(factored: Array, right: Array) -> Array:
    """Solve the original system, given the result of `factor`."""
    from scipy.linalg.lapack import dpotrs  # predicting must not wait for SciPy

    solution, _ = dpotrs(factored.T, right, lower=True)
    return solution
