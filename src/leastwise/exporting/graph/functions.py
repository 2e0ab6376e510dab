"""NumPy's functions on symbolic arrays. Steps that would change nothing are left out, which keeps SQL short."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.tables import interpolated
from leastwise.exporting.graph.values import FUNCTIONS, Value, as_value, common_dtype, converted, elementwise
from leastwise.runtime.arrays import Array

# For each function, the constant that changes nothing as its second operand, and whether the operands can swap.
_NEUTRAL: dict[str, tuple[float, bool]] = {
    "add": (0, True),
    "subtract": (0, False),
    "multiply": (1, True),
    "divide": (1, False),
    "power": (1, False),
    "minimum": (np.inf, True),
    "maximum": (-np.inf, True),
    "logical_and": (True, True),
    "logical_or": (False, True),
}


def _simplified(function: str, *operands: Any) -> Array:
    result = elementwise(function, *operands)
    if function in _NEUTRAL:
        neutral, can_swap = _NEUTRAL[function]
        for kept, other in (operands, operands[::-1])[: 1 + can_swap]:
            is_neutral = not isinstance(other, Value) and np.all(other == neutral)
            if is_neutral and (kept.shape, kept.dtype) == (result.shape, result.dtype):
                return as_value(kept)
    return result


def filled_like(value: Array, constant: Array | float) -> Array:
    """A constant as a value, which has rows."""
    return elementwise(ops.WHERE, np.isnan(value), constant, constant)


def _where(condition: Any, then: Any, otherwise: Any) -> Array:
    if isinstance(condition, Value) or (np.any(condition) and not np.all(condition)):
        return elementwise(ops.WHERE, condition, then, otherwise)
    chosen, other = (then, otherwise) if np.all(condition) else (otherwise, then)
    has_full_shape = isinstance(chosen, Value) and chosen.shape == np.broadcast_shapes(chosen.shape, np.shape(other))
    return as_value(chosen) if has_full_shape else elementwise(ops.WHERE, condition, then, otherwise)


def _concatenate(parts: Sequence[Array], axis: int = 0) -> Array:
    """A constant part is the same for every row."""
    if len(parts) == 1:
        return parts[0]
    like = next(part for part in parts if isinstance(part, Value))
    axis %= like.ndim
    assert axis, "Rows cannot be joined."
    one_cell = like.reshape(1, -1)[:, 0].reshape((1,) * like.ndim)
    dtype = common_dtype(parts)
    values = [part if isinstance(part, Value) else filled_like(one_cell, part) for part in parts if part.size]
    shape = (*like.shape[:axis], sum(part.shape[axis] for part in parts), *like.shape[axis + 1 :])
    joined = tuple(as_value(converted(value, dtype)) for value in values)
    return Value(ops.Join(parts=joined, axis=axis), shape, dtype) if len(joined) > 1 else joined[0]


def _column_stack(parts: Sequence[Array]) -> Array:
    return _concatenate([part.reshape(1, -1) for part in parts], axis=1)


def _matmul(source: Array, matrix: Array) -> Array:
    dtype = common_dtype([source])
    matrix = np.asarray(matrix, dtype)
    operation = ops.Affine(source=as_value(converted(source, dtype)), matrix=matrix.reshape(len(matrix), -1))
    product = Value(operation, (*source.shape[:-1], operation.matrix.shape[1]), dtype)
    return product.reshape(*source.shape[:-1], *matrix.shape[1:])


def _isin(values: Array, known: Sequence[float]) -> Array:
    return reduce(np.logical_or, (values == one for one in dict.fromkeys(known)))


def _interp(x: Array, knots: Array, heights: Array) -> Array:
    """Mirrored, since NumPy gives a value on equal knots the last of their heights."""
    return interpolated(-x[:, None], [-knots[::-1]], [heights[::-1]])[:, 0]


_MADE_OF_OTHERS: dict[str, Callable[..., Any]] = {
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "greater": lambda first, second: np.less(second, first),
    "greater_equal": lambda first, second: np.less_equal(second, first),
    "not_equal": lambda first, second: ~np.equal(first, second),
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "floor_divide": lambda x, y: np.floor(x / y),
    "remainder": lambda x, y: x - y * np.floor(x / y),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "shape": lambda x: x.shape,
    "where": _where,
    "concatenate": _concatenate,
    "hstack": _column_stack,
    "column_stack": _column_stack,
    "matmul": _matmul,
    "isin": _isin,
    "interp": _interp,
}

FUNCTIONS.update({name: partial(_simplified, name) for name in (*ops.ARITHMETIC, *ops.CURVED, *ops.TESTS)})
FUNCTIONS.update(_MADE_OF_OTHERS)
