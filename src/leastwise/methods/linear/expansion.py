"""A generalised linear model's deviance near one line, as a weighted least-squares problem."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.links import IDENTITY_LINK, LOG_LINK, Link
from leastwise.methods.families.tweedie import Tweedie
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.runtime.arrays import Array, for_kernel

# Of a row's expected curvature. Its observed curvature can vanish, or be negative.
_LEAST_CURVATURE = 0.01


class Working(NamedTuple):
    """Regressing the residuals on the columns, with these weights, gives Newton's step."""

    residuals: Array
    weights: Array


@dataclass(frozen=True)
class Glm:
    """A family with a link. The first column of Y is the target, and a second is an offset to the linear predictor."""

    family: LinkedFamily
    link: Link

    def means(self, predictor: Array, Y: Array) -> Array:
        with_offset = predictor + Y[:, 1] if Y.shape[1] > 1 else predictor
        return self.family.inside(self.link.mean(with_offset))

    def deviance(self, y: Array, means: Array, weights: Array) -> float:
        if self.link.name == IDENTITY_LINK.name and (means <= self.family.inside(np.zeros(1))).any():
            return np.inf  # only this link can leave the support
        return float(weights @ self.family.deviance(y, means))

    def information(self, means: Array) -> Array:
        """Half the deviance's expected curvature in the linear predictor."""
        slopes = self.link.slope(means)
        return slopes / self.family.variance(means) * slopes

    def scores(self, y: Array, means: Array, weights: Array) -> Array:
        """How fast half of each row's deviance falls as its linear predictor rises."""
        return weights * (y - means) * (self.link.slope(means) / self.family.variance(means))

    def expected_working(self, y: Array, means: Array, weights: Array) -> Working:
        """By the expected curvature, with which a gamma fit converges only linearly."""
        return Working(residuals=(y - means) / self.link.slope(means), weights=weights * self.information(means))

    def working(self, y: Array, means: Array, weights: Array, least_share: float = _LEAST_CURVATURE) -> Working:
        """By the observed curvature, taken to be at least this share of the expected."""
        expected = self.expected_working(y, means, weights)
        if not self._excess_power:
            return expected
        observed_share = np.maximum(1 + self._excess_power * (y / means - 1), least_share)
        return Working(residuals=expected.residuals / observed_share, weights=expected.weights * observed_share)

    @property
    def _excess_power(self) -> float:
        """The power of the mean in the variance over the link's slope. A canonical link has none."""
        if not isinstance(self.family, Tweedie):
            return 0.0
        return self.family.power - (self.link.name == LOG_LINK.name)


@dataclass(frozen=True)
class Expansion:
    """To the second order, about `line`."""

    line: Linear
    deviance: float

    @property
    def problem(self) -> Moments | ArrayRows:
        """Its target is the working response: the linear predictor plus the working residual."""
        raise NotImplementedError

    @property
    def weight(self) -> float:
        raise NotImplementedError

    def slope(self, step: Linear) -> float:
        """The rate at which half the deviance falls along this change to the line."""
        raise NotImplementedError

    def curvature(self, step: Linear) -> float:
        """The weighted sum of the squared changes to the linear predictor."""
        raise NotImplementedError

    def size(self, step: Linear) -> float:
        """The root mean square change to the linear predictor."""
        return float(np.sqrt(self.curvature(step) / self.weight))


@dataclass(frozen=True)
class TallExpansion(Expansion):
    """From one pass over rows that can be anywhere."""

    moments: Moments  # with two targets: the working response, and then the working residual

    @classmethod
    def of(cls, glm: Glm, rows: Rows, line: Linear) -> "TallExpansion":
        def summarise(X: Array, Y: Array, weights: Array) -> TallExpansion:
            X = for_kernel(X)
            with np.errstate(all="ignore"):  # a step that goes too far is known by its deviance
                predictor = line.predict(X)
                means = glm.means(predictor, Y)
                working = glm.working(Y[:, 0], means, weights)
                targets = np.column_stack([predictor + working.residuals, working.residuals])
                moments = Moments.of(X, targets, working.weights)
                return cls(line=line, deviance=glm.deviance(Y[:, 0], means, weights), moments=moments)

        return rows.reduce(summarise)

    def __add__(self, other: "TallExpansion") -> "TallExpansion":
        return replace(self, deviance=self.deviance + other.deviance, moments=self.moments + other.moments)

    @property
    def problem(self) -> Moments:
        both = self.moments
        return replace(both, origin=both.origin[:-1], offset=both.offset[:-1], scatter=both.scatter[:-1, :-1])

    @property
    def weight(self) -> float:
        return self.moments.weight

    def slope(self, step: Linear) -> float:
        about_mean = step.coef @ self.moments.scatter[:-2, -1]
        return float(about_mean + self.weight * self._mean_change(step) * self.moments.mean[-1])

    def curvature(self, step: Linear) -> float:
        about_mean = step.coef @ self.moments.scatter[:-2, :-2] @ step.coef
        return float(max(about_mean, 0) + self.weight * self._mean_change(step) ** 2)

    def _mean_change(self, step: Linear) -> Array:
        return step.predict(self.moments.mean[:-2])


@dataclass(frozen=True)
class WideExpansion(Expansion):
    """For rows in memory that are smaller than their moments."""

    rows: ArrayRows
    residuals: Array

    @classmethod
    def of(cls, glm: Glm, rows: ArrayRows, line: Linear) -> "WideExpansion":
        y = rows.Y[:, 0]
        with np.errstate(all="ignore"):
            predictor = line.predict(rows.X)
            means = glm.means(predictor, rows.Y)
            working = glm.working(y, means, rows.weights)
            deviance = glm.deviance(y, means, rows.weights)
        reweighted = ArrayRows(X=rows.X, y=predictor + working.residuals, weights=working.weights)
        return cls(line=line, deviance=deviance, rows=reweighted, residuals=working.residuals)

    @property
    def problem(self) -> ArrayRows:
        return self.rows

    @property
    def weight(self) -> float:
        return float(self.rows.weights.sum())

    def slope(self, step: Linear) -> float:
        return float(self.rows.weights @ (self.residuals * step.predict(self.rows.X)))

    def curvature(self, step: Linear) -> float:
        return float(self.rows.weights @ step.predict(self.rows.X) ** 2)
