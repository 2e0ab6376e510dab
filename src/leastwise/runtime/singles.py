"""How far a sum of products in single precision can be from the true one."""

from typing import TypeVar

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

Magnitude = TypeVar("Magnitude", float, Array)

_ROUNDOFF = 6e-8
_FURTHER_ROUNDINGS = 8  # for scaling the terms, and converting them
_UNDERFLOW = 1e-30


@step
def rounding_bound(additions: int, magnitude: Magnitude) -> Magnitude:
    """No term goes through more than so many `additions`, and `magnitude` bounds the sum of their sizes."""
    return (additions + _FURTHER_ROUNDINGS) * _ROUNDOFF * magnitude + _UNDERFLOW
