"""Functions of a column that can take its place in a polynomial."""

from collections.abc import Callable, Sequence

import numpy as np

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array, for_kernel

IDENTITY = "identity"
TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    IDENTITY: np.positive,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "square": np.square,
}


def transform(X: Array, source: Array, transforms: Sequence[str]) -> Array:
    """Column j of the result is `transforms[j]` of column `source[j]`."""
    variables = np.array(for_kernel(X)[:, source], order="C")
    for j, name in enumerate(transforms):
        if name == IDENTITY:
            continue
        values = _apply(name, variables[:, j])
        undefined = np.flatnonzero(~np.isfinite(values))
        if len(undefined):
            raise InputError(f"Cannot take the {name} of {variables[undefined[0], j]:g}, in column {source[j]}.")
        variables[:, j] = values
    return variables


def can_transform(X: Array, source: Array, transforms: Sequence[str]) -> Array:
    """For each row, whether all its transformed values are finite."""
    finite = np.ones(len(X), np.bool_)
    for column, name in zip(source, transforms, strict=True):
        finite &= np.isfinite(_apply(name, X[:, column]))
    return finite


def _apply(name: str, values: Array) -> Array:
    with np.errstate(all="ignore"):
        return TRANSFORMS[name](values)
