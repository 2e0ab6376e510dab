"""One generalised linear model, with an optional ridge penalty, by Newton's method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.families.links import IDENTITY_LINK
from leastwise.methods.linear.expansion import Expansion, Glm, TallExpansion, WideExpansion
from leastwise.methods.linear.least_squares import least_squares, suits_products
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import require_room_for_products
from leastwise.methods.linear.reweighting import MOST_STEPS, TOLERANCE, Descent, Ending, Reweighting
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.methods.linear.separation import end_of_support, separation_error
from leastwise.methods.linear.spectrum import pseudo_inverse
from leastwise.runtime.arrays import Array

# A long table starts from a rough fit to one row in so many, if that leaves enough rows for each column.
_SAMPLED_ONE_IN = 23  # a prime, so as not to fall in step with a cycle in the rows
_LEAST_SAMPLE = 2000
_LEAST_SAMPLED_ROWS_PER_COLUMN = 50
_ROUGH_TOLERANCE = 0.05
_MOST_ROUGH_STEPS = 12
# That fit is given up if its mean deviance on all the rows is this many times a constant's on the sample.
_MISLEADING = 1.5
# After a step this small the curvature hardly changes, so it is kept while each step is this share of the last.
_SETTLED_STEP = 0.1
_FAST_SHRINKING = 0.1


@dataclass(frozen=True, kw_only=True)
class Newton:
    """Minimises the deviance plus `penalty` times the squared coefficients."""

    glm: Glm
    intercept: bool = True
    penalty: float = 0.0
    tolerance: float = TOLERANCE
    most_steps: int = MOST_STEPS
    refines: bool = True  # if not, the last expansion is always within the tolerance of the fit

    def fit(self, rows: Rows, names: Sequence[str], guess: Linear | None = None) -> Descent:
        """Raises `InputError` if no finite fit is best, with the `names` of the columns that are to blame."""
        descent, start = self.descend(rows, sample=_thinned(rows), guess=guess)
        if descent.ending is Ending.SEPARATED:
            raise separation_error(descent.line - descent.last.line, start.problem, names)
        return descent

    def descend(
        self, rows: Rows, sample: ArrayRows | None = None, guess: Linear | None = None
    ) -> tuple[Descent, Expansion]:
        """Also where it started from: a rough fit to the `sample`, if there is one, or a `guess` that fits better."""
        is_wide = not suits_products(rows)
        if not is_wide:
            require_room_for_products(rows.shape[1])
        reweighting = Reweighting(glm=self.glm, rows=rows, is_wide=is_wide)
        start = self._from_sample(reweighting, sample) if sample else None
        start = start or reweighting.expand(self._constant(rows))
        if guess is not None:
            # Without an intercept no step moves it, so the guess may not bring one.
            guessed = reweighting.expand(guess if self.intercept else replace(guess, intercept=np.zeros(())))
            start = guessed if guessed.deviance < start.deviance else start

        has_units = self.glm.link.name == IDENTITY_LINK.name
        tolerance = self.tolerance * (start.size(start.line) if has_units else 1.0)
        # In a stream a pass costs the same whatever it sums.
        refines = self.refines and sample is not None and isinstance(rows, ArrayRows) and not has_units
        descent = reweighting.descend(
            start,
            self._solve,
            tolerance=tolerance,
            most_steps=self.most_steps,
            can_separate=not self.penalty and not has_units,
            refine=(lambda here, goal: self._refine(rows, here, goal)) if refines else None,
        )
        return descent, start

    def _constant(self, rows: Rows) -> Linear:
        """The line without slopes whose means are about the target's."""
        family, link = self.glm.family, self.glm.link
        no_slopes = np.zeros(rows.shape[1])
        if not self.intercept:
            if link.name == IDENTITY_LINK.name:
                raise InputError("With the identity link, the mean needs an intercept to keep it above zero.")
            return Linear(coef=no_slopes, intercept=np.zeros(()))

        def sums(X: Array, Y: Array, weights: Array) -> Array:
            of_offsets = link.mean(Y[:, 1:])
            return np.array([weights.sum(), weights @ Y[:, 0], *(weights @ of_offsets)])

        totals = rows.reduce(sums)
        means = totals[1:] / totals[0]
        if end_of_support(family, means[:1]).any():
            raise InputError(f"The targets average {means[0]:g}, which this model's means can approach but not reach.")
        of_target, *of_offset = link.predictor(means)
        return Linear(coef=no_slopes, intercept=np.asarray(of_target - sum(of_offset)))

    def _from_sample(self, reweighting: Reweighting, sample: ArrayRows) -> Expansion | None:
        """None if the sample misleads, as it can about a column with a long tail."""
        share = sample.shape[0] / reweighting.rows.shape[0]
        rough = replace(self, penalty=self.penalty * share, tolerance=_ROUGH_TOLERANCE, most_steps=_MOST_ROUGH_STEPS)
        try:
            descent, constant = rough.descend(sample)
        except InputError:  # all the rows may not have the fault
            return None
        if descent.ending is not Ending.CONVERGED:
            return None

        line = descent.line
        if self.refines and isinstance(reweighting.rows, ArrayRows):
            # A step by the sample's curvature is cheap, and brings that of all the rows near enough to be kept.
            step, size = rough._step_by_scores(descent.last, line, share * self._score_sums(reweighting.rows, line))
            line = line.moved(step) if size <= _SETTLED_STEP else line
        start = reweighting.expand(line)
        return start if start.deviance * share < _MISLEADING * constant.deviance else None

    def _solve(self, here: Expansion) -> Linear:
        if isinstance(here, WideExpansion):
            return least_squares(here.problem, self.intercept, self.penalty).model.only_target()
        assert isinstance(here, TallExpansion)
        xy = here.moments.products(self.intercept).xy[:, -1]
        total = here.weight * here.moments.mean[-1]
        return here.line.moved(self._step(here, here.line, xy, total))

    def _step(self, curved_as: TallExpansion, line: Linear, xy: Array, total: float) -> Linear:
        """From the scores' products with the centred columns, and their total.

        Solving for the step, rather than for the line, lets each step mend the rounding errors of the last.
        """
        xx = curved_as.moments.products(self.intercept).xx
        coef = pseudo_inverse(xx + self.penalty * np.eye(len(xx))) @ (xy - self.penalty * line.coef)
        centre = curved_as.moments.centres().x
        intercept = total / curved_as.weight - centre @ coef if self.intercept else 0.0
        return Linear(coef=coef, intercept=np.asarray(intercept))

    def _refine(self, rows: Rows, here: Expansion, line: Linear) -> tuple[Linear, bool]:
        """Further steps with the same curvature, which need no products of columns. Also whether they converged."""
        size = here.size(line - here.line)
        while self.tolerance < size <= _SETTLED_STEP:
            last_size = size
            step, size = self._step_by_scores(here, line, self._score_sums(rows, line))
            if not size < _FAST_SHRINKING * last_size:
                return line, False
            line = line.moved(step)
        return line, size <= self.tolerance

    def _step_by_scores(self, curved_as: Expansion, line: Linear, sums: Array) -> tuple[Linear, float]:
        """With its size, which is not finite if the scores overflowed."""
        assert isinstance(curved_as, TallExpansion)
        centre = curved_as.moments.centres(self.intercept).x
        with np.errstate(all="ignore"):
            step = self._step(curved_as, line, xy=sums[:-1] - centre * sums[-1], total=sums[-1])
            return step, curved_as.size(step)

    def _score_sums(self, rows: Rows, line: Linear) -> Array:
        """The scores' products with each column, and then their total."""

        def summarise(X: Array, Y: Array, weights: Array) -> Array:
            with np.errstate(all="ignore"):
                scores = self.glm.scores(Y[:, 0], self.glm.means(line.predict(X), Y), weights)
                return np.append(scores @ X, scores.sum())

        return rows.reduce(summarise)


def _thinned(rows: Rows) -> ArrayRows | None:
    return sample_for_a_start(rows) if isinstance(rows, ArrayRows) and suits_products(rows) else None


def sample_for_a_start(rows: ArrayRows) -> ArrayRows | None:
    """None if the rows are too few to gain by one."""
    n_rows, n_columns = rows.shape
    if n_rows < _SAMPLED_ONE_IN * max(_LEAST_SAMPLE, _LEAST_SAMPLED_ROWS_PER_COLUMN * n_columns):
        return None
    taken = np.arange(0, n_rows, _SAMPLED_ONE_IN)
    return ArrayRows(X=rows.X[taken], y=rows.y[taken], weights=rows.weights[taken])
