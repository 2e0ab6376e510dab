"""What forests and bagging share: the samples of rows, and the score out of the bag."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import DROPPED, Data, estimator, saves
from leastwise.estimators.growing_on import GrowsOn, require_kept
from leastwise.estimators.parameters import Seed, count_or_share, seed_from
from leastwise.evaluation.metrics import r2
from leastwise.methods.duplicates import canonical_order
from leastwise.methods.state import require
from leastwise.methods.trees.exact.columns import ROW
from leastwise.methods.trees.exact.sampling import Sampling, out_of_bag_mean
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.stored import Stored


class Pool(NamedTuple):
    """The rows as a randomised method sees them: in an order of their own, and perhaps repeated. X is not copied."""

    given: Data
    sources: Array  # of each row among those of `given`
    y: Array
    weights: Array
    weight_unit: float  # what the user calls a weight that is 1 here

    @classmethod
    def of(cls, given: Data, kept_whole: bool) -> "Pool":
        """Rows must be `kept_whole` if they are counted, or scored out of the bag."""
        order = canonical_order(given.X, given.y).astype(ROW)
        ordered = Data(X=order, y=given.y[order], weights=given.weights[order])
        rows = ordered if kept_whole else ordered.as_repeats()
        weight_unit = 1.0 if rows is ordered else float(given.weights.min())
        return cls(given=given, sources=rows.X, y=rows.y, weights=rows.weights, weight_unit=weight_unit)

    @property
    def origins(self) -> Array:
        """Of each row among the user's."""
        position = self.given.position
        if position is None:
            return self.sources.astype(np.int32)
        kept = np.flatnonzero(position != DROPPED)
        origins = np.empty(len(kept), np.int32)
        origins[position[kept]] = kept
        return origins[self.sources]

    def cells(self, rows: Array) -> Array:
        """Those of X in these rows."""
        return self.given.X.take(self.sources[rows], axis=0)

    def per_given_row(self, values: Array) -> Array:
        """A value for each row of a pool that was kept whole, put in the order of the user's."""
        in_given_order = np.empty_like(values)
        in_given_order[self.sources] = values
        return self.given.per_given_row(in_given_order)


@dataclass(frozen=True)
class MemberSamples(Stored):
    """Enough to draw again the samples of the members that one call of `fit` added."""

    n_members: int
    origins: Ints  # as in `Pool`
    checksum: int  # of the rows' targets, by which a later fit knows the same rows
    seed: int  # this and the rest are as in `Sampling`
    share: float
    replace: bool
    chances: Floats | None

    def drawn(self, member: int) -> Array:
        """As positions among the user's rows."""
        sampling = Sampling(
            weights=np.ones(len(self.origins)),
            seed=self.seed,
            share=self.share,
            replace=self.replace,
            chances=self.chances,
        )
        return self.origins[sampling.drawn(member)]

    def check(self) -> None:
        require(self.origins.ndim == 1 and len(self.origins) and self.origins.min() >= 0, "samples")
        require(self.n_members > 0 and self.seed >= 0 and self.share > 0, "samples")
        require(self.chances is None or self.chances.shape == self.origins.shape, "samples")


def _checksum(given: Data) -> int:
    return zlib.crc32(given.per_given_row(given.y).tobytes())


def _samples_by_member(fits: Sequence[MemberSamples]) -> list[MemberSamples]:
    return [samples for samples in fits for _ in range(samples.n_members)]


@estimator
class Bagged(GrowsOn):
    """An ensemble whose members each see a sample of the rows."""

    _: KW_ONLY
    max_samples: int | float | None = None
    bootstrap: bool = True
    oob_score: bool | Callable[[Array, Array], float] = False
    random_state: Seed = None

    _saved: ClassVar[dict[str, str]] = saves("oob_prediction_", "oob_score_", samples="_samples")

    @property
    def estimators_(self) -> list[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """True even before a fit, when it has no length."""
        return True

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that were drawn for each member, with their repeats. They are drawn again when asked for."""
        self._require_fitted()
        require_kept(self, "_samples", "estimators_samples_", AttributeError)
        return [samples.drawn(member) for member, samples in enumerate(_samples_by_member(self._samples))]

    def _new_members(self, given: Data, n_estimators: int) -> range:
        """The numbers of those that this fit adds."""
        if not self._is_warm:
            return range(n_estimators)
        require_kept(self, "_samples", "warm_start")
        n_fitted = sum(samples.n_members for samples in self._samples)
        self._require_no_fewer("n_estimators", n_fitted)
        if self.oob_score and any(samples.checksum != _checksum(given) for samples in self._samples):
            raise InputError("With warm_start, oob_score needs the same rows in the same order in every fit.")
        if n_estimators == n_fitted:
            warnings.warn("With warm_start and the same n_estimators, no member is added.", stacklevel=4)
        return range(n_fitted, n_estimators)

    def _sampling(self, pool: Pool) -> Sampling:
        n_rows = len(pool.y)
        share = count_or_share(self.max_samples, n_rows, round) / n_rows
        if not (self.bootstrap or isinstance(self.max_samples, Integral) or share <= 1):
            raise InputError("A share above 1 as max_samples needs bootstrap=True.")
        leaves_rows_out = self.bootstrap or share < 1
        if self.oob_score and not leaves_rows_out:
            raise InputError("oob_score needs rows that are left out of the bag: set bootstrap=True.")
        return Sampling(weights=pool.weights, seed=seed_from(self.random_state), share=share, replace=self.bootstrap)

    def _all_samples(self, pool: Pool, sampling: Sampling, members: range) -> list[MemberSamples]:
        """Those of any earlier fits, and then of these new members."""
        earlier = self._samples if self._is_warm else []
        new = MemberSamples(
            n_members=len(members),
            origins=pool.origins,
            checksum=_checksum(pool.given),
            seed=sampling.seed,
            share=sampling.share,
            replace=bool(sampling.replace),
            chances=sampling.chances,
        )
        return [*earlier, new] if members else earlier

    def _keep_samples(
        self, fits: list[MemberSamples], pool: Pool, predictors: Sequence[Callable[[int, Array], Array]]
    ) -> None:
        """And score out of the bag, if asked. Each target has a predictor, which takes a member and rows of `pool`."""
        if self.oob_score:
            self._score_out_of_bag(_samples_by_member(fits), pool, predictors)
        else:
            self.__dict__.pop("oob_score_", None)
            self.__dict__.pop("oob_prediction_", None)
        self._samples: list[MemberSamples] = fits

    def _score_out_of_bag(
        self, by_member: list[MemberSamples], pool: Pool, predictors: Sequence[Callable[[int, Array], Array]]
    ) -> None:
        origins = pool.origins
        n_given = origins.max() + 1

        def unseen(member: int) -> Array:
            repeats = np.bincount(by_member[member].drawn(member), minlength=n_given)
            return np.flatnonzero(repeats[origins] == 0)

        by_target = [out_of_bag_mean(predict, unseen, len(pool.y), len(by_member)) for predict in predictors]
        predicted = np.column_stack(by_target).reshape(pool.y.shape)
        scored = ~np.isnan(by_target[0])  # a row that every member saw has no such prediction
        if not scored.any():
            self.oob_score_ = np.nan
        elif callable(self.oob_score):
            self.oob_score_ = self.oob_score(pool.y[scored], predicted[scored])
        else:
            self.oob_score_ = r2(pool.y[scored], predicted[scored], pool.weights[scored])
        self.oob_prediction_ = pool.per_given_row(predicted)

    def _check_samples(self, n_members: int) -> None:
        if hasattr(self, "_samples"):
            require(all(isinstance(samples, MemberSamples) for samples in self._samples), "samples")
            require(sum(samples.n_members for samples in self._samples) == n_members, "samples")
            for samples in self._samples:
                samples.check()
