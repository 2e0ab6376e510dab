"""Penalised least squares for a sum of components, with each one's variance learned by empirical Bayes.

The marginal likelihood is greatest where each component's fitted values are as large, by its prior's measure, as
they would be on average if the model were true. So targets are simulated from the model, and fitted beside the real
one. Each variance is then multiplied by the ratio of the real size to the simulated. This is MacKay's update, with
sampling in place of an inverse, as in Antorán et al., "Sampling-based inference for large linear models" (2023).
"""

import copy
from collections.abc import Sequence

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.additive import banded
from leastwise.methods.additive.banded import N_DIAGONALS
from leastwise.methods.additive.components import Component
from leastwise.methods.additive.design import Design, Positions
from leastwise.methods.additive.lanes import LANES, REAL, SIMULATED, add_multiple, dot, lanes_of_zeros, white_noise
from leastwise.methods.additive.layout import Layout
from leastwise.methods.additive.working import Working
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

# Of conjugate gradients between updates. The simulated lanes are no nearer their solutions than the real one.
_STEPS_PER_ROUND = 12
_STEPS_TO_SETTLE, _STEPS_FROM_NOTHING = 25, 30
# Fewer are taken if a step gains less than this share of the noise of all the rows.
_NEGLIGIBLE_GAIN = 3e-4
_LEAST_NOISE = 1e-10  # as a share of the working target's variance
_MOST_CHANGE = 100  # of a variance in one round
# A variance stays above this share of that of the mean's estimate, from where it can still come back.
_LEAST_VARIANCE = 0.03
# A row that is fitted closely may still be noisy, so in the bands this share of every row's noise is the average.
_EVEN_NOISE = 0.25
_TINY = 1e-300


class Smoother:
    def __init__(self, X: Array, working: Working, random: np.random.Generator, offset: Array | float = 0.0) -> None:
        self.design = Design(Positions(X), tables=[])
        self.working = working
        self.random = random
        self.components: list[Component] = []
        self.variances = np.empty(0)
        self._unit = working.variance
        self._least_noise = max(working.least_noise, _LEAST_NOISE * self._unit)
        self.noise = float(np.var(working.target - offset))  # the variance of a row of unit weight
        self.intercept = float(weighted.mean(working.target, working.weights))
        self.residuals = working.target - self.intercept
        self.offset: Array | float = offset  # a part of the linear predictor that is held fixed

        self.values = lanes_of_zeros(0)  # of the cells
        self._prior_draws = lanes_of_zeros(0)  # at a variance of one
        self._noise_draws = white_noise(len(X), random)
        self._precision = np.empty((0, N_DIAGONALS))
        self._gram = np.empty((0, N_DIAGONALS))

    def add(self, components: Sequence[Component]) -> None:
        """They start at zero. Every array is made anew, so a shallow copy from before stays as it was."""
        n_known = len(self.components)
        self.components = [*self.components, *components]
        self.design = Design(self.design.positions, [component.axes for component in self.components])
        unexplained = min(self.noise, self._unit)
        starting = [unexplained * component.kind.starting_variance for component in components]
        self.variances = np.append(self.variances, starting)

        self._prior_draws = self._extended(self._prior_draws, _draws_from(components, self.random))
        self.values = self._extended(self.values, 0.0)
        self._precision = np.concatenate([self._precision, *(component.precision for component in components)])
        self._gram = np.concatenate([self._gram, self.design.gram(self.working.weights, n_known)])

    def _extended(self, lanes: Array, more: Array | float) -> Array:
        extended = lanes_of_zeros(self.design.n_cells)
        extended[: len(lanes)] = lanes
        extended[len(lanes) :] = more
        return extended

    def learn(self, rounds: int) -> None:
        for _ in range(rounds):
            self._update_variances(self.solve(_STEPS_PER_ROUND))
            self._reweight()

    def settle(self) -> None:
        """Solve at the present variances."""
        self.solve(_STEPS_TO_SETTLE)
        if not self.working.is_exact:
            self._reweight()
            self.solve(_STEPS_PER_ROUND)

    def _reweight(self) -> None:
        if not self.working.is_exact:
            self.working = self.working.near(self.working.target - self.residuals)
            self._gram = self.design.gram(self.working.weights)

    def solve(self, steps: int) -> Array:
        """Bring every lane nearer to its solution, and return their weighted sums of squared residuals."""
        weights = self.working.weights
        targets = self._noise_draws * np.sqrt(self.noise / weights)[:, None]
        targets[:, REAL] = self.working.target - self.offset
        truth = self._truth()
        gradient = self.design.centred_sums(targets - self.design.times(self.values - truth), weights)
        banded.multiply(self.design.layout, self._precision, -self.noise / self.variances, self.values, gradient)
        self._descend(gradient, steps)

        residuals = targets - self.design.times(self.values - truth)
        means = weights @ residuals / weights.sum()
        residuals -= means
        self.intercept = float(means[REAL])
        self.residuals = residuals[:, REAL].copy()
        return weights @ np.square(residuals, out=residuals)

    def _truth(self) -> Array:
        """The values from which the simulated targets are made."""
        return self._prior_draws * self._for_each_cell(np.sqrt(self.variances))

    def _for_each_cell(self, by_component: Array) -> Array:
        return np.repeat(by_component, np.diff(self.design.layout.starts))[:, None]

    def _descend(self, gradient: Array, steps: int) -> None:
        """Conjugate gradients, preconditioned by solving for each component alone."""
        layout = self.design.layout
        penalties = self.noise / self.variances
        factors = banded.factored(layout, self._gram + self._for_each_cell(penalties) * self._precision)
        direction = lanes_of_zeros(len(gradient))
        preconditioned = lanes_of_zeros(len(gradient))
        last_size = np.full(LANES, np.inf)
        for _ in range(steps):
            threads.checkpoint()
            preconditioned[:] = gradient
            banded.solve(layout, factors, preconditioned, True)
            size = dot(gradient, preconditioned) + _TINY
            add_multiple(preconditioned, size / last_size, direction, direction)
            last_size = size

            curvature = self.design.centred_sums(self.design.times(direction), self.working.weights)
            banded.multiply(layout, self._precision, penalties, direction, curvature)
            lengths = size / (dot(direction, curvature) + _TINY)
            add_multiple(self.values, lengths, direction, self.values)
            add_multiple(gradient, -lengths, curvature, gradient)
            if (lengths * size).max() < _NEGLIGIBLE_GAIN * self.noise * len(self.residuals):
                break

    def _update_variances(self, squared_residuals: Array) -> None:
        self.noise = max(self.noise * float(_real_over_simulated(squared_residuals)), self._least_noise)
        changes = _real_over_simulated(self._products(self.values, self._precision, self.values))
        least = _LEAST_VARIANCE * self.noise / self.working.weights.sum()
        updated = np.maximum(self.variances * changes, least)
        self.values[:, SIMULATED] *= self._for_each_cell(np.sqrt(updated / self.variances))
        self.variances = updated

    def _products(self, left: Array, matrix: Array, right: Array) -> Array:
        """Left' matrix right, within each component: (components, lanes)."""
        layout = self.design.layout
        product = lanes_of_zeros(len(right))
        banded.multiply(layout, matrix, np.ones(len(self.components)), right, product)
        return np.add.reduceat(left * product, layout.starts[:-1])

    def means_and_strengths(self) -> tuple[Array, Array]:
        """Each component's mean over the rows, and its weighted sum of squares about that, in units of the noise."""
        ones = np.ones_like(self.values)
        means = self._products(ones, self._gram, self.values)[:, REAL] / self.working.weights.sum()
        centred = self.values - self._for_each_cell(means)
        return means, self._products(centred, self._gram, centred)[:, REAL] / self.noise

    def simulated_errors(self, random: np.random.Generator) -> Array:
        """(cells, simulated lanes): fitted less true values, for fresh draws whose noise is as uneven as the real."""
        squares = self.working.weights * self.residuals**2
        unevenness = _EVEN_NOISE + (1 - _EVEN_NOISE) * squares / (squares.mean() + _TINY)
        trial = copy.copy(self)
        trial._noise_draws = white_noise(len(squares), random) * np.sqrt(unevenness)[:, None]
        trial._prior_draws = _draws_from(self.components, random)
        trial.values = lanes_of_zeros(len(self.values))
        trial.solve(_STEPS_FROM_NOTHING)
        return (trial.values - trial._truth())[:, SIMULATED]

    def split(self, by_cell: Array) -> dict[Component, Array]:
        """Each component's cells, in its own shape."""
        parts = np.split(by_cell, self.design.layout.starts[1:-1])
        return {
            component: part.reshape(*component.shape, *part.shape[1:])
            for component, part in zip(self.components, parts, strict=True)
        }


def _draws_from(components: Sequence[Component], random: np.random.Generator) -> Array:
    """From their priors, at a variance of one."""
    layout = Layout.of([component.axes for component in components])
    precision = np.concatenate([component.precision for component in components])
    draws = white_noise(len(precision), random)
    banded.solve(layout, banded.factored(layout, precision), draws, False)
    return draws


def _real_over_simulated(sizes: Array) -> Array:
    ratios = sizes[..., REAL] / (sizes[..., SIMULATED].mean(axis=-1) + _TINY)
    return np.clip(ratios, 1 / _MOST_CHANGE, _MOST_CHANGE)
