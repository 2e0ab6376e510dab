"""Categorical columns for the tree estimators."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.validation import as_matrix, match_columns, require_finite
from leastwise.methods.categories import MOST_NATIVE_LEVELS, level_means
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import is_frame, is_pandas

_LABELLED = ("cat", "str", "enum", "large_str")


def _has_text(cells: Any) -> bool:
    return any(isinstance(cell, str) for cell in cells)


def _texts(cells: Any) -> tuple[list[str], Array]:
    from leastwise.table.cells import distinct
    from leastwise.table.files.frames import arrow_column

    texts, codes = distinct(arrow_column(cells))
    return texts.to_pylist(), codes


@estimator
class TreeRegressor(Regressor):
    """Trees take gaps as NaN, and categories from a frame's dtypes or as `categorical_features` lists them.

    A category of more than 63 levels is replaced by each level's cross-fitted effect on the target.
    """

    _: KW_ONLY
    categorical_features: Any = "from_dtype"

    _takes_gaps = True

    def _categorical_columns(self, X: Any, width: int) -> list[int]:
        chosen = self.categorical_features
        if isinstance(chosen, str) and chosen == "from_dtype":
            kinds = map(str, X.dtypes) if is_frame(X) and hasattr(X, "dtypes") else ()
            cells = getattr(X, "iloc", X)
            return [
                j
                for j, kind in enumerate(kinds)
                if kind.lower().startswith(_LABELLED) or (kind == "object" and _has_text(cells[:, j]))
            ]
        chosen, names = np.asarray([] if chosen is None else chosen), self._column_names()
        if chosen.dtype == bool and chosen.shape == (width,):
            return list(map(int, np.flatnonzero(chosen)))
        if chosen.ndim != 1 or any(
            item not in (names if isinstance(item, str) else range(width)) for item in chosen.tolist()
        ):
            raise InputError(
                "categorical_features must list columns of X by name or position, or be a mask, "
                f"not {self.categorical_features!r}."
            )
        return sorted({names.index(item) if isinstance(item, str) else int(item) for item in chosen.tolist()})

    def _matrix(self, X: Any, reset: bool = False) -> Any:
        frame = is_frame(X)
        if reset:
            self.categories_: dict[int, list[str]] = {}
            self._effects: dict[int, Array] = {}
        if not (self.categories_ or (reset and (frame or not isinstance(self.categorical_features, str | None)))):
            return super()._matrix(X, reset)
        X = X if frame else np.asarray(X.toarray() if hasattr(X, "toarray") else X)
        if len(X.shape) != 2 or not X.shape[0]:
            return super()._matrix(X, reset)
        match_columns(self, X, X.shape[1], reset)
        columns = self._categorical_columns(X, X.shape[1]) if reset else list(self.categories_)
        if not columns:
            return super()._matrix(X, reset)
        cells = X.iloc if is_pandas(X) else X
        matrix, numeric = np.empty(X.shape), [j for j in range(X.shape[1]) if j not in columns]
        if numeric:
            matrix[:, numeric] = as_matrix(self, cells[:, numeric])
        for j in columns:
            texts, codes = _texts(cells[:, j])
            if reset:
                self.categories_[j] = sorted(set(texts) - {""})
            known = {level: code for code, level in enumerate(self.categories_[j])}
            values = np.array([known.get(text, np.nan) for text in texts])
            if j in self._effects:  # the last effect is that of a gap, and an unseen level has none
                values = np.array(
                    [self._effects[j][known.get(text, -1)] if text in known or not text else 0.0 for text in texts]
                )
            matrix[:, j] = values[codes]
        require_finite(matrix, "X", gaps=True)
        return matrix

    def _data(self, X: Any, y: Any, sample_weight: Any, reset: bool = True) -> Data:
        data = super()._data(X, y, sample_weight, reset)
        many = [j for j, levels in self.categories_.items() if len(levels) > MOST_NATIVE_LEVELS]
        data = data.canonical() if many else data
        for j in many:
            size = len(self.categories_[j])
            codes = np.nan_to_num(data.X[:, j], nan=size).astype(np.intp)
            self._effects[j], data.X[:, j] = level_means(
                codes, size + 1, data.y.reshape(len(codes), -1).mean(axis=1), data.weights
            )
        self._had_gaps = np.isnan(data.X.min(axis=0)) if np.isnan(data.X.min()) else np.zeros(data.X.shape[1], bool)
        return data

    @property
    def _native(self) -> Array:
        flags = np.zeros(self.n_features_in_, np.bool_)
        for j in self.categories_:
            flags[j] = j not in self._effects
        return flags

    def _check_loaded(self) -> None:
        super()._check_loaded()
        require(set(self._effects) <= set(self.categories_) <= set(range(self.n_features_in_)), "categories")
        require(
            all(effects.shape == (len(self.categories_[j]) + 1,) for j, effects in self._effects.items()), "categories"
        )
