"""Users' arrays and frames, checked. Plain input takes a short cut; the rest goes through scikit-learn."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.runtime.memory import require_memory
from leastwise.table.inputs import is_pandas, is_pandas_frame

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def match_columns(estimator: Any, X: Any, width: int, reset: bool) -> None:
    """Record the number and names of the columns, or check them against the record."""
    columns, known = getattr(X, "columns", None), vars(estimator)
    if columns is None and "feature_names_in_" not in known and (reset or width == known["n_features_in_"]):
        estimator.n_features_in_ = width
    elif (
        reset
        or columns is None
        or "feature_names_in_" not in known
        or list(columns) != known["feature_names_in_"].tolist()
    ):
        validate_data(
            estimator,
            X if columns is not None or hasattr(X, "shape") else np.empty((1, width)),
            reset=reset,
            skip_check_array=True,
        )


def as_matrix(estimator: Any, X: Any, keep_sparse: bool = False) -> Any:
    """Two-dimensional floats, not yet checked for NaN."""
    if is_pandas_frame(X) and not hasattr(X, "sparse") and (values := X.to_numpy()).dtype.kind in "fiub":
        X = values
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X if X.dtype in _FLOATS else X.astype(np.float64)
    if is_pandas_frame(X) and (dated := [name for name, kind in X.dtypes.items() if kind.kind in "Mm"]):
        raise InputError(f"Column {dated[0]!r} holds dates or times. Convert it to numbers, or use AutoRegressor.")
    X = check_array(
        X, accept_sparse="csr", dtype=list(_FLOATS), ensure_all_finite=False, estimator=estimator, input_name="X"
    )
    if is_sparse(X) and not keep_sparse:
        require_memory(
            8.0 * X.shape[0] * X.shape[1],
            f"{type(estimator).__name__} on sparse input",
            "Use a linear method, or fewer columns.",
        )
        return X.toarray()
    return X


def require_finite(values: Any, name: str, gaps: bool = False) -> None:
    values = values.data if is_sparse(values) else values
    # The sum of squares is the quickest way to touch every cell, and it overflows when the methods' own sums would.
    flat = values.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        if flat @ flat < np.inf:
            return
    if np.isinf(flat).any() or (not gaps and np.isnan(flat).any()):
        position = np.argwhere(np.isinf(values) if gaps else ~np.isfinite(values))[0]
        what = "NaN" if np.isnan(values[tuple(position)]) else "infinity"
        raise InputError(
            f"Input {name} contains {what}, first at index {position.tolist()}. Fill or drop those values."
        )
    if max(np.fmax.reduce(flat), -np.fmin.reduce(flat)) > np.float64(1e150):
        raise InputError(f"Input {name} contains a value too large to square. Rescale it.")


def as_target(estimator: Any, y: Any, n: int, several: bool) -> Array:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    if is_pandas(y):
        y = y.to_numpy()
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiub"):
        y = check_array(
            y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, estimator=estimator, input_name="y"
        )
        y = y if several else column_or_1d(y, warn=True)
    if len(y) != n:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: X has {n} rows and y has {len(y)}."
        )
    y = y.astype(np.float64, copy=False)
    require_finite(y, "y")
    return np.asarray(y)


def as_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    weights = np.array(np.asarray(sample_weight), np.float64) * (np.ones(n) if np.isscalar(sample_weight) else 1)
    if weights.shape != (n,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected ({n},): one weight for each row.")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise InputError("Negative values, NaN and infinity are not allowed in sample_weight.")
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    if not 1e-100 < weights.max() < 1e100:
        raise InputError("sample_weight is too large or too small to work with. Rescale it.")
    return weights
