"""Categorical columns for the estimators that take them as they are: trees, and the additive model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator, saves
from leastwise.estimators.validation import Matrix, as_matrix, match_columns, require_finite
from leastwise.methods.categories import MOST_NATIVE_LEVELS, level_means
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.table.inputs import Frame, MatrixLike, is_frame, is_pandas

_FROM_DTYPE = "from_dtype"
# How the names of pandas' and Polars' dtypes for labels start.
_LABEL_DTYPES = ("cat", "str", "enum", "large_str")
_GAP = ""  # as a cell's text


@estimator
class WithCategories(Regressor):
    """It takes gaps as NaN, and categories from a frame's dtypes or as `categorical_features` lists them.

    A category of more levels than it can take is target encoded: each level is replaced by its cross-fitted effect.
    """

    _: KW_ONLY
    categorical_features: str | Sequence[str] | ArrayLike | None = _FROM_DTYPE

    _takes_gaps = True
    _most_levels: ClassVar[float] = MOST_NATIVE_LEVELS
    _saved = saves("categories_", effects="_effects", had_gaps="_had_gaps")

    def _matrix(self, X: MatrixLike, reset: bool = False) -> Matrix:
        if reset:
            self.categories_: dict[int, list[str]] = {}
            self._effects: dict[int, Array] = {}  # of each level of a target-encoded column, and last that of a gap
        may_have_categories = self._could_find_categories_in(X) if reset else bool(self.categories_)
        if not may_have_categories:
            return super()._matrix(X, reset)

        table = _as_table(X)
        if len(table.shape) != 2 or not table.shape[0]:
            return super()._matrix(table, reset)  # which words the error
        match_columns(self, table, table.shape[1], reset)
        categorical = self._categorical_columns(table) if reset else list(self.categories_)
        if not categorical:
            return super()._matrix(table, reset)

        matrix = np.empty(table.shape)
        numeric = [j for j in range(table.shape[1]) if j not in categorical]
        if numeric:
            matrix[:, numeric] = as_matrix(self, _columns_at(table, numeric))
        for j in categorical:
            texts, codes = _distinct_texts(_columns_at(table, j))
            if reset:
                self.categories_[j] = sorted(set(texts) - {_GAP})
            matrix[:, j] = self._encode(j, texts)[codes]
        require_finite(matrix, "X", gaps=True)
        return matrix

    def _could_find_categories_in(self, X: MatrixLike) -> bool:
        names_columns = not isinstance(self.categorical_features, str | None)
        return names_columns or is_frame(X)

    def _categorical_columns(self, table: Frame | Array) -> list[int]:
        given = self.categorical_features
        if given is None:
            return []
        if isinstance(given, str) and given == _FROM_DTYPE:
            return _columns_of_labels(table)

        width = table.shape[1]
        chosen = np.asarray(given)
        if chosen.dtype == bool and chosen.shape == (width,):
            return list(map(int, np.flatnonzero(chosen)))
        names = self._column_names()
        if chosen.ndim != 1 or not all(item in names or item in range(width) for item in chosen.tolist()):
            raise InputError(
                f"categorical_features must list columns of X by name or position, or be a mask, not {given!r}."
            )
        return sorted({names.index(item) if isinstance(item, str) else int(item) for item in chosen.tolist()})

    def _encode(self, column: int, texts: list[str]) -> Array:
        """Each text's code, or NaN for a gap or an unseen level. Under target encoding, its effect, or 0 if unseen."""
        levels = self.categories_[column]
        if column in self._effects:
            effect_of = dict(zip([*levels, _GAP], self._effects[column], strict=True))
            return np.array([effect_of.get(text, 0.0) for text in texts])
        code_of = {level: code for code, level in enumerate(levels)}
        return np.array([code_of.get(text, np.nan) for text in texts])

    def _data(self, X: MatrixLike, y: ArrayLike | None, sample_weight: ArrayLike | None, reset: bool = True) -> Data:
        if not reset and self._effects:
            name = self._column_names()[min(self._effects)]
            raise InputError(f"warm_start cannot add to a fit in which {name!r} is target encoded for its many levels.")
        data = super()._data(X, y, sample_weight, reset)
        with_many_levels = [j for j, levels in self.categories_.items() if len(levels) > self._most_levels]
        if with_many_levels:
            data = data.canonical()  # so that the folds of the cross-fitting do not depend on the rows' order
        for j in with_many_levels:
            self._target_encode(data, j)
        has_gaps = _columns_with_gaps(data.X)
        self._had_gaps: Array = has_gaps if reset else has_gaps | self._had_gaps
        return data

    def _target_encode(self, data: Data, column: int) -> None:
        """Learn the column's effects, and put cross-fitted ones in place of its codes. A gap is one more level."""
        n_levels = len(self.categories_[column])
        codes = np.nan_to_num(data.X[:, column], nan=n_levels).astype(np.intp)
        mean_of_targets = data.y.reshape(len(codes), -1).mean(axis=1)
        effects, cross_fitted = level_means(codes, n_levels + 1, mean_of_targets, data.weights)
        self._effects[column] = effects
        data.X[:, column] = cross_fitted

    @property
    def _native(self) -> Array:
        """Which columns hold the codes of levels."""
        flags = np.zeros(self.n_features_in_, np.bool_)
        for j in self.categories_:
            flags[j] = j not in self._effects
        return flags

    def _directions(self, given: ArrayLike | Mapping[str, int] | None) -> Array:
        """A value of `monotonic_cst` as one number for each column."""
        if given is None:
            return np.zeros(self.n_features_in_, np.int64)
        names = self._column_names()
        if isinstance(given, Mapping):
            directions = np.array([given.get(name, 0) for name in names])
            has_unknown_names = not set(given) <= set(names)
        else:
            directions = np.asarray(given)
            has_unknown_names = False
        if has_unknown_names or directions.shape != (len(names),) or not np.isin(directions, (-1, 0, 1)).all():
            raise InputError(f"monotonic_cst must give -1, 0 or 1 for each column, in order or by name, not {given!r}.")
        if any(directions[column] for column in self.categories_):
            raise InputError("A categorical column cannot have a monotonic constraint.")
        return directions

    def _check_loaded(self) -> None:
        super()._check_loaded()
        require(set(self._effects) <= set(self.categories_) <= set(range(self.n_features_in_)), "categories")
        for j, effects in self._effects.items():
            require(effects.shape == (len(self.categories_[j]) + 1,), "categories")


def _as_table(X: Any) -> Frame | Array:
    if is_frame(X):
        return X
    return np.asarray(X.toarray() if is_sparse(X) else X)


def _columns_at(table: Any, positions: int | list[int]) -> Any:
    """One column or several, of the table's own kind."""
    return table.iloc[:, positions] if is_pandas(table) else table[:, positions]


def _columns_of_labels(table: Frame | Array) -> list[int]:
    """Those that a frame stores as categories or text. An array declares none."""
    columns = []
    for j, dtype in enumerate(map(str, getattr(table, "dtypes", ()))):
        has_text_objects = dtype == "object" and any(isinstance(cell, str) for cell in _columns_at(table, j))
        if has_text_objects or dtype.lower().startswith(_LABEL_DTYPES):
            columns.append(j)
    return columns


def _distinct_texts(cells: Iterable[object]) -> tuple[list[str], Array]:
    """The different texts, and which one each cell has. Arrow is imported only for a table that has categories."""
    from leastwise.table.cells import distinct
    from leastwise.table.files.frames import arrow_column

    found = distinct(arrow_column(cells))
    return found.texts.to_pylist(), found.codes


def _columns_with_gaps(X: Array) -> Array:
    if not np.isnan(X.min()):  # the usual case, and much quicker than by columns
        return np.zeros(X.shape[1], bool)
    return np.isnan(X.min(axis=0))
