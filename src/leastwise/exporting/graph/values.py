"""Symbolic arrays. NumPy code that is given them records what it would have done, so most of a model lowers itself.

A value stands for one row: its first axis has length 1. It cannot be changed in place, or decide an `if`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.order import in_order
from leastwise.runtime.arrays import Array

# To the type checker a value is an array, as it is to the code that it is handed to.
if TYPE_CHECKING:
    _ArrayLike = Array
else:
    _ArrayLike = NDArrayOperatorsMixin

# What takes the place of each NumPy function, by its name. `functions.py` adds those that are made of others.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


class Value(_ArrayLike):
    def __init__(self, operation: ops.Operation, shape: Sequence[int], dtype: DTypeLike = np.float64) -> None:
        self.operation = operation
        self._shape = tuple(shape)
        self._dtype = np.dtype(dtype)

    if not TYPE_CHECKING:  # which knows these from the array
        shape = property(lambda self: self._shape)
        dtype = property(lambda self: self._dtype)
        ndim = property(lambda self: len(self._shape))
        size = property(lambda self: int(np.prod(self._shape)))
        __hash__ = object.__hash__

        def __len__(self):
            return 1

        def __bool__(self):
            raise TypeError("A symbolic array cannot decide a branch. Use numpy.where.")

        def __array__(self, *_, **__):
            raise TypeError("A symbolic array has no numbers.")

        def __array_ufunc__(self, ufunc, method, *operands, out=None):
            """`a += b` gives a new value, which Python binds to `a`."""
            if method != "__call__" or (out and out[0] is not operands[0]):
                return NotImplemented
            return FUNCTIONS[ufunc.__name__](*operands)

        def __array_function__(self, function, _types, arguments, keywords):
            return FUNCTIONS[function.__name__](*arguments, **keywords)

        def __getitem__(self, key):
            return rearranged(self, lambda positions: positions[key])

        def reshape(self, *shape):
            return rearranged(self, lambda positions: positions.reshape(*shape))

        def astype(self, dtype, **_):
            return converted(self, dtype)

        def sum(self, axis):
            return reduced(ops.SUM, self, axis)

        def min(self, axis):
            return reduced(ops.LEAST, self, axis)

        def max(self, axis):
            return reduced(ops.GREATEST, self, axis)


def as_value(array: Array) -> Value:
    """For the type checker, which takes the results of NumPy's functions for plain arrays."""
    assert isinstance(array, Value)
    return array


def converted(operand: Any, dtype: DTypeLike) -> Array:
    if not isinstance(operand, Value):
        return np.asarray(operand, dtype)
    return operand if operand.dtype == dtype else Value(ops.Convert(source=operand), operand.shape, dtype)


def common_dtype(operands: Iterable[Any]) -> np.dtype[Any]:
    """Single precision if the values are, and otherwise double."""
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Value)} - {np.dtype(bool)}
    return np.dtype(np.float32 if dtypes == {np.dtype(np.float32)} else np.float64)


def elementwise(function: str, *given: Any) -> Value:
    if function.startswith("logical"):
        operands = [converted(operand, bool) for operand in given]
    elif function == ops.WHERE:
        dtype = common_dtype(given[1:])
        operands = [converted(given[0], bool), *(converted(operand, dtype) for operand in given[1:])]
    else:
        operands = [converted(operand, common_dtype(given)) for operand in given]
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    if shape[0] != 1 or any(isinstance(operand, Value) and operand.ndim != len(shape) for operand in operands):
        raise TypeError(f"The rows of shapes {[operand.shape for operand in operands]} are not on the same axis.")
    dtype = np.dtype(bool) if function in ops.TESTS else operands[-1].dtype
    return Value(ops.Elementwise(function=function, operands=tuple(operands)), shape, dtype)


def rearranged(source: Value, rearrange: Callable[[Array], Array]) -> Value:
    """By doing the same to an array of each cell's position."""
    own_positions = np.arange(source.size).reshape(source.shape)
    if isinstance(source.operation, ops.Pick):
        own_positions = source.operation.positions[None]
        source = source.operation.source
    positions = rearrange(own_positions)
    if positions.shape[:1] != (1,):
        raise TypeError("The rows must stay on the first axis.")
    if positions.shape == source.shape and np.array_equal(positions.ravel(), np.arange(source.size)):
        return source
    return Value(ops.Pick(source=source, positions=np.asarray(positions[0])), positions.shape, source.dtype)


def reduced(function: str, source: Value, axis: int) -> Value:
    source = as_value(converted(source, common_dtype([source])))
    axis %= source.ndim
    shape = source.shape[:axis] + source.shape[axis + 1 :]
    if source.shape[axis] == 1:
        return as_value(source.reshape(shape))
    return Value(ops.Reduce(function=function, source=source, axis=axis), shape, source.dtype)


def values_needed(results: Iterable[Value]) -> list[Value]:
    return in_order(results, lambda value: value.operation.inputs)
