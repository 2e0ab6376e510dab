"""Users' arrays and frames, checked. Plain input takes a short cut; the rest goes through scikit-learn."""

from typing import TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from leastwise.errors import InputError
from leastwise.methods.families.family import Family
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.runtime.memory import require_memory
from leastwise.table.inputs import MatrixLike, is_frame, is_pandas, is_pandas_frame

# Checked floats, which are sparse only for an estimator that keeps them so.
Matrix: TypeAlias = Array | csr_matrix

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# NumPy's codes for kinds of dtype.
_NUMERIC_KINDS = "fiub"
_TEMPORAL_KINDS = "Mm"
_BYTES_PER_DOUBLE = 8.0
# Beyond these, sums of squares overflow or vanish.
_LARGEST_VALUE = np.float64(1e150)
_LEAST_WEIGHT_SCALE = 1e-100
_MOST_WEIGHT_SCALE = 1e100


def match_columns(estimator: BaseEstimator, X: MatrixLike, width: int, reset: bool) -> None:
    """Record the number and names of the columns, or check them against the record."""
    names = X.columns if is_frame(X) else None
    known_names = vars(estimator).get("feature_names_in_")
    if names is None and known_names is None:
        if reset or width == estimator.n_features_in_:
            estimator.n_features_in_ = width
            return
    elif not reset and names is not None and known_names is not None and list(names) == known_names.tolist():
        return

    # scikit-learn words the warnings and errors. It cannot count the columns of everything that NumPy converts.
    can_be_counted = names is not None or hasattr(X, "shape")
    validate_data(estimator, X if can_be_counted else np.empty((1, width)), reset=reset, skip_check_array=True)


def as_matrix(estimator: BaseEstimator, X: MatrixLike, keep_sparse: bool = False) -> Matrix:
    """Two-dimensional floats, not yet checked for NaN."""
    # pandas offers `sparse` only on a frame whose columns all are.
    if is_pandas_frame(X) and not hasattr(X, "sparse"):
        values = X.to_numpy()
        if values.dtype.kind in _NUMERIC_KINDS:
            X = values
    if _is_plain_array(X, ndim=2) and X.size:
        return X if X.dtype in _FLOATS else X.astype(np.float64)

    _refuse_dates(X)
    matrix = check_array(
        X, accept_sparse="csr", dtype=list(_FLOATS), ensure_all_finite=False, estimator=estimator, input_name="X"
    )
    if keep_sparse or not is_sparse(matrix):
        return matrix
    n_rows, n_columns = matrix.shape
    dense_bytes = _BYTES_PER_DOUBLE * n_rows * n_columns
    require_memory(dense_bytes, f"{type(estimator).__name__} on sparse input", "Use a linear method, or fewer columns.")
    return matrix.toarray()


def _is_plain_array(values: object, ndim: int) -> TypeGuard[Array]:
    """Of numbers, and no subclass such as a masked array."""
    return type(values) is np.ndarray and values.ndim == ndim and values.dtype.kind in _NUMERIC_KINDS


def _refuse_dates(X: MatrixLike) -> None:
    if not is_pandas_frame(X):
        return
    for name, dtype in X.dtypes.items():
        if dtype.kind in _TEMPORAL_KINDS:
            raise InputError(f"Column {name!r} holds dates or times. Convert it to numbers, or use AutoRegressor.")


def require_finite(matrix: Matrix, name: str, gaps: bool = False) -> None:
    """Refuse infinity, a value too large to square, and NaN unless `gaps` are allowed."""
    values = np.asarray(matrix.data) if is_sparse(matrix) else matrix
    # The sum of squares is the quickest way to touch every cell, and it overflows when the methods' own sums would.
    flat = values.ravel("K")
    if np.vdot(flat, flat) < np.inf:  # unlike `@`, it does not warn of overflow
        return

    is_refused = np.isinf(values) if gaps else ~np.isfinite(values)
    if is_refused.any():
        position = np.argwhere(is_refused)[0].tolist()
        what = "NaN" if np.isnan(values[tuple(position)]) else "infinity"
        raise InputError(f"Input {name} contains {what}, first at index {position}. Fill or drop those values.")
    largest = max(np.fmax.reduce(flat), -np.fmin.reduce(flat))
    if largest > _LARGEST_VALUE:
        raise InputError(f"Input {name} contains a value too large to square. Rescale it.")


def as_target(estimator: BaseEstimator, y: ArrayLike | None, n: int, several: bool) -> Array:
    """Finite doubles for `n` rows, in one column unless `several` targets are allowed."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    target = y.to_numpy() if is_pandas(y) else y
    if not _is_plain_array(target, ndim=1):
        target = check_array(
            target, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, estimator=estimator, input_name="y"
        )
        if not several:
            target = column_or_1d(target, warn=True)
    values = np.asarray(target, np.float64)
    if len(values) != n:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: X has {n} rows and y has {len(values)}."
        )
    require_finite(values, "y")
    return values


def as_weights(sample_weight: ArrayLike | None, n: int) -> Array:
    """A new array with a weight for each of `n` rows."""
    if sample_weight is None:
        return np.ones(n)
    weights = np.asarray(sample_weight).astype(np.float64)
    if np.isscalar(sample_weight):
        weights = np.full(n, weights)
    if weights.shape != (n,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected ({n},): one weight for each row.")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise InputError("Negative values, NaN and infinity are not allowed in sample_weight.")
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    if not _LEAST_WEIGHT_SCALE < weights.max() < _MOST_WEIGHT_SCALE:
        raise InputError("sample_weight is too large or too small to work with. Rescale it.")
    return weights


def as_groups(groups: ArrayLike, n: int) -> Array:
    """A code for each of `n` rows, in the order of their labels."""
    labels = np.asarray(groups)
    if labels.shape != (n,):
        raise InputError(f"groups must have one label for each of the {n} rows, but its shape is {labels.shape}.")
    try:
        distinct, codes = np.unique(labels, return_inverse=True)
        has_gap = any(label is None or label != label for label in distinct)
    except TypeError:  # a gap among texts cannot be compared with them
        has_gap = True
    if has_gap:
        raise InputError("groups must be all numbers or all texts, and none may be missing.")
    return codes


def require_support(y: Array, family: Family, setting: str, may_be_all_zero: bool = False) -> None:
    """For a family of targets that are never negative. `setting` is the parameter that asked for it."""
    outside = y[~family.supports(y)]
    if len(outside):
        raise InputError(f"With {setting}, y must be {family.support_in_words}, but it has {outside[0]:g}.")
    if not (may_be_all_zero or y.any(axis=0).all()):
        raise InputError(f"With {setting}, y must have a value above zero.")
