"""Kernel regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.parameters import NONE, POSITIVE, Rule, each, seed_from
from leastwise.methods.kernel import kernel_path, learn_scales
from leastwise.methods.state import Path, State


@estimator
class KernelRegression(Regressor):
    """Kernel ridge with a Matérn 5/2 kernel: a Gaussian process's mean. Far from all rows it returns to their mean.

    The penalty `alpha` and a `length_scale` for each column are learned by marginal likelihood unless
    given. The fit is exact up to `max_landmarks` rows, and beyond that uses as many landmark rows.
    Fitted: `alpha_`, `length_scale_`.
    """

    alpha: float | None = None
    _: KW_ONLY
    length_scale: Any = None
    max_landmarks: int = 2000
    random_state: Any = 0

    _rules: ClassVar[dict[str, Rule]] = {"alpha": POSITIVE | NONE, "length_scale": POSITIVE | each(POSITIVE) | NONE}

    def _solve(self, data: Data, alphas: Sequence[float] | None) -> Path:
        data, seed, p = data.canonical(), seed_from(self.random_state), self.n_features_in_
        if np.size(self.length_scale) not in (1, p):
            raise InputError(f"length_scale must be one number, or one for each of the {p} columns.")
        given = None if self.length_scale is None else np.full(p, self.length_scale, float)
        if given is None or not alphas:
            self.length_scale_, alpha = learn_scales(data.X, data.y, data.weights, seed, steps=40, lengths=given)
        else:
            self.length_scale_ = given
        return kernel_path(
            data.X,
            data.y,
            data.weights,
            self.length_scale_,
            np.array(alphas or [alpha], float),
            self.max_landmarks,
            seed,
        )

    def _fit(self, data: Data) -> State:
        path = self._solve(data, [self.alpha] if self.alpha else None)
        self.alpha_ = float(path.settings[0])
        return path.state(0)

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        return self._solve(data, list(values)) if name == "alpha" and None not in values else None
