"""The additive model."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from typing import ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from leastwise.estimators.abilities import HoldsRowsOut
from leastwise.estimators.base import Data, estimator
from leastwise.estimators.categories import WithCategories
from leastwise.estimators.parameters import Rule, Seed, one_of, real, seed_from, whole
from leastwise.estimators.splits import CrossValidator, folds_for
from leastwise.estimators.validation import require_support
from leastwise.evaluation.folds import Fold
from leastwise.methods.additive.fitting import MOST_PAIRS, Recipe, Sample, additive_path
from leastwise.methods.additive.model import Additive
from leastwise.methods.additive.written import NamedCurve, NamedPair, named_curves, named_pairs
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.listing import FAMILIES
from leastwise.methods.families.through_link import path_through, without_link
from leastwise.methods.families.tweedie import TWEEDIE
from leastwise.methods.state import Path, State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

_FAMILIES = {family.name: family for family in FAMILIES}
# By default, only as many of five folds are tried as it takes to score this many rows.
_ENOUGH_SCORED_ROWS = 800
_LEAST_ROWS_FOR_PAIRS = 10
# More pairs must lower the held-out deviance by more than this share.
_LEAST_GAIN = 0.002


@estimator
class AdditiveRegressor(HoldsRowsOut, WithCategories):
    """A sum of one curve for each number, one effect for each level, and a table for each of a few pairs of columns.

    Each curve is as smooth as the marginal likelihood finds best, and can have sharp steps. A column that adds
    nothing is dropped. Held-out rows decide how many pairs there are. Gaps may be NaN, and get an effect of their own.

    Parameters
    ----------
    max_pairs : int, default=32
        The most pairs to try. With 0 the model is purely additive, and no rows are held out.
    family : {"normal", "laplace", "poisson", "gamma", "tweedie", "binomial"}, default="normal"
        The deviance to minimise. "laplace" predicts the median. The terms of "binomial" add up to the log odds, and
        those of the other three to the log of the mean. With an exposure, fit the rate and weight it by the exposure.
    power : float, default=1.5
        That of the Tweedie family, between 1 and 2.
    monotonic_cst : array-like or dict, optional
        For each column 1 if predictions must not fall as it rises, -1 for the reverse, or 0. Such a column joins
        no pair.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    cv : int, splitter or iterable, optional
        The folds that choose the number of pairs. By default, as many of five as it takes to score 800 rows.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds, and the simulations that set the smoothing and the bands.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    intercept_ : float
        What the terms are added to.
    curves_ : dict of str to NamedCurve
        By column, the largest first. Each has its `axis` of `knots` or `levels`, its `values`, and the `lower` and
        `upper` ends of its 95% band. The first value is for gaps and unseen levels.
    pairs_ : tuple of NamedPair
        The largest first. Each has a `first` and a `second` axis, and a table of `values`.
    term_names_ : list of str
        Those of the curves and then of the pairs, as the columns of `contributions` come.
    categories_ : dict of int to list of str
        The levels of each categorical column.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-3, 3, (1000, 3))
    >>> y = np.sin(X[:, 0]) + 4 * (X[:, 1] > 1) + random.normal(0, 0.1, 1000)
    >>> model = lw.AdditiveRegressor().fit(X, y)
    >>> model.term_names_
    ['x1', 'x0']
    >>> model.predict([[1.6, 0.9, 0], [1.6, 1.1, 0]]).round(1)
    array([1., 5.])
    """

    max_pairs: int = MOST_PAIRS
    _: KW_ONLY
    family: str = "normal"
    power: float = TWEEDIE.power
    monotonic_cst: ArrayLike | Mapping[str, int] | None = None
    cv: CrossValidator = None
    random_state: Seed = 0

    _most_levels = math.inf
    _rules: ClassVar[dict[str, Rule]] = {
        "max_pairs": whole(0),
        "family": one_of(*_FAMILIES),
        "power": real("a number between 1 and 2", lambda value: 1 < value < 2),
    }

    def contributions(self, X: MatrixLike) -> Array:
        """Say what each term adds to each row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_samples, n_terms)
            In the order of `term_names_`. With `intercept_` they add up to the prediction, or under a link to its log
            or log odds.
        """
        model = self._model
        return model.contributions(self._matrix(X)).T

    @property
    def intercept_(self) -> float:
        return self._model.intercept

    @property
    def curves_(self) -> dict[str, NamedCurve]:
        curves = named_curves(self._model, self._column_names(), self.categories_)
        return {curve.axis.name: curve for curve in curves}

    @property
    def pairs_(self) -> tuple[NamedPair, ...]:
        return named_pairs(self._model, self._column_names(), self.categories_)

    @property
    def term_names_(self) -> list[str]:
        terms = self._model.terms
        names = self._column_names()
        return [" & ".join(names[column] for column in sorted(term.columns)) for term in terms]

    @property
    def _model(self) -> Additive:
        self._require_fitted()
        return cast(Additive, without_link(self.state_))

    @property
    def _family(self) -> Family:
        return replace(TWEEDIE, power=self.power) if self.family == TWEEDIE.name else _FAMILIES[self.family]

    @property
    def _counts_rows(self) -> bool:
        return True

    def _fit(self, data: Data) -> State:
        family = self._family
        if isinstance(family, LinkedFamily):
            require_support(data.y, family, f"family={self.family!r}")
        recipe = Recipe(
            family=family,
            categorical=self._native,
            directions=self._directions(self.monotonic_cst),
            seed=seed_from(self.random_state),
        )
        data = data.canonical()
        folds = self._folds(data, recipe.seed)
        most_pairs = self.max_pairs if folds else 0

        # The path of all the rows is fitted beside the folds, which then say how far along it to go.
        samples = [data, *(data.take(fold.train) for fold in folds)]
        whole, *of_folds = threads.each(
            lambda rows: additive_path(_sample(rows), recipe, most_pairs, with_bands=rows is data), samples
        )
        deviances = np.zeros(len(whole.settings))
        for fold, path in zip(folds, of_folds, strict=True):
            test = data.take(fold.test)
            deviances += family.deviance(test.y, _of_means(path, family).predict(test.X)) @ test.weights
        is_nearly_best = deviances <= (1 + _LEAST_GAIN) * deviances.min()
        return _of_means(whole, family).state(int(np.argmax(is_nearly_best)))

    def _folds(self, data: Data, seed: int) -> list[Fold]:
        """None if there can be no pairs."""
        if self.max_pairs == 0 or self.n_features_in_ < 2 or len(data.y) < _LEAST_ROWS_FOR_PAIRS:
            return []
        folds = folds_for(self.cv, data, seed)
        return folds[: math.ceil(_ENOUGH_SCORED_ROWS / len(folds[0].test))] if self.cv is None else folds

    def _check_loaded(self) -> None:
        super()._check_loaded()
        require(isinstance(self._model, Additive), "estimator")
        for axis in (axis for term in self._model.terms for axis in term.axes if axis.is_category):
            require(len(axis.knots) <= len(self.categories_.get(axis.column, ())), "categories")


def _sample(data: Data) -> Sample:
    return Sample(X=data.X, y=data.y, weights=data.weights)


def _of_means(path: Path, family: Family) -> Path:
    return path_through(family.link, path) if isinstance(family, LinkedFamily) else path
