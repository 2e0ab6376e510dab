"""Cholesky routines that release the GIL, which SciPy's own wrappers hold."""

import ctypes
from collections.abc import Callable
from functools import cache

from numba.extending import get_cython_function_address

from leastwise.runtime.arrays import Array

_PREFIXES = {4: "s", 8: "d"}  # of the routines for floats of so many bytes


@cache
def _routine(name: str) -> Callable[..., None]:
    """A routine whose arguments are (triangle, size, matrix, leading dimension, status)."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)


def _on_triangle(name: str, matrix: Array) -> bool:
    size = ctypes.c_int(len(matrix))
    status = ctypes.c_int()
    # Fortran's lower triangle is C's upper one.
    routine = _routine(_PREFIXES[matrix.itemsize] + name)
    routine(b"L", ctypes.byref(size), matrix.ctypes.data, ctypes.byref(size), ctypes.byref(status))
    return status.value == 0


def factor(matrix: Array) -> bool:
    """Replace the upper triangle of a C-ordered matrix by U, with U'U the matrix. False if singular."""
    return _on_triangle("potrf", matrix)


def invert(factored: Array) -> None:
    """Replace U by the upper triangle of the original matrix's inverse."""
    _on_triangle("potri", factored)


def solve(factored: Array, right: Array) -> Array:
    """Solve the original system, given the result of `factor`."""
    from scipy.linalg import blas, lapack  # predicting must not wait for SciPy

    prefix = _PREFIXES[factored.itemsize]
    if right.ndim == 1:  # LAPACK would treat it as a matrix, which takes three times as long
        substitute = getattr(blas, prefix + "trsv")
        return substitute(factored.T, substitute(factored.T, right, lower=True), lower=True, trans=True)
    solution, _ = getattr(lapack, prefix + "potrs")(factored.T, right, lower=True)
    return solution
