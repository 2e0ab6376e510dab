"""A path of penalised lines through a link. A few reweightings serve all its penalties."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.linear.expansion import Expansion, Glm, WideExpansion
from leastwise.methods.linear.generalised import Newton, sample_for_a_start
from leastwise.methods.linear.model import Coefficients, Linear, linear_path
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.reweighting import Ending, Reweighting
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.separation import end_of_support, separation_error
from leastwise.methods.state import Path
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData

# With this many rows, and this many for each feature, only light penalties can win: one reweighting is near them all.
_LONG_ROWS, _LONG_ROWS_PER_FEATURE = 10_000, 100
_SHARED_TOLERANCE = 0.02
_MOST_SHARED_STEPS = 20
_PATH_ERROR = 0.03  # that is allowed in a fold's linear predictor, in root mean square
# With little noise the lightest penalty wins, so it is brought closer, for as long as each step cuts its error so much.
_LIGHTEST_ERROR, _FAST_SHRINKING = 1e-4, 0.25
_MOST_REWEIGHTINGS = 40
_MOST_FINAL_STEPS = 40
# What a fit usually takes, in passes over its rows.
_USUAL_PASSES, _USUAL_PASSES_IF_LONG = 10, 3


class Problem(NamedTuple):
    """Weighted least squares, and the units of its penalties, which must not change as it is reweighted."""

    squares: Moments | ArrayRows
    weight: float
    target_spread: float | None = None  # if not its own


# The lines for a problem, at each of some falling penalties.
Solver = Callable[[Problem, Array], Coefficients]


def usual_passes(rows: int, width: int) -> int:
    return _USUAL_PASSES_IF_LONG if _is_long(rows, width) else _USUAL_PASSES


def _is_long(rows: int, width: int) -> bool:
    return rows >= max(_LONG_ROWS, _LONG_ROWS_PER_FEATURE * width)


def linked_path(data: FoldData, family: LinkedFamily, solve: Solver, penalties: Array) -> Path:
    """Each line is one Newton step from a nearby one. In a final fit, that which is asked for is then made exact."""
    fit = _LinkedFit(data, family, solve)
    if end_of_support(family, fit.mean).any():  # then all the targets are the same
        return linear_path(penalties, *fit.constants(len(penalties)))

    is_streamed = data is not data.sample
    if is_streamed or _is_long(data.count, len(data.encoder)):
        lines = fit.lines(fit.shared_expansion(), penalties)
    else:
        lines = fit.walk(penalties)
    if not data.conditions.is_final:
        return linear_path(penalties, *lines)
    return Path(settings=penalties, state=lambda index: fit.exact(lines.line(index), penalties[index]))


class _LinkedFit:
    def __init__(self, data: FoldData, family: LinkedFamily, solve: Solver) -> None:
        self.data = data
        self.solve = solve
        self.glm = Glm(family=family, link=family.link)
        self.reweighting = Reweighting(glm=self.glm, rows=data.rows(), is_wide=data.is_wide)

        # Penalties take their units from the working problem of a constant.
        sample = data.sample
        self.mean = np.array([data.mean_target])
        mean = family.inside(self.mean)
        total_weight = sample.weights.sum() * data.count / sample.count
        spread = np.sqrt(weighted.mean((sample.y - mean) ** 2, sample.weights))
        self.weight = float(total_weight * self.glm.information(mean)[0])
        self.target_spread = float(spread / family.link.slope(mean)[0])
        self.intercept = family.link.predictor(mean)

    def constants(self, count: int) -> Coefficients:
        return Coefficients(coefs=np.zeros((count, len(self.data.encoder))), intercepts=self.intercept.repeat(count))

    def lines(self, here: Expansion, penalties: Array) -> Coefficients:
        problem = Problem(squares=here.problem, weight=self.weight, target_spread=self.target_spread)
        return self.solve(problem, penalties)

    def shared_expansion(self) -> Expansion:
        """About nearly the unpenalised fit. All the linear methods use it."""
        data = self.data

        def descend() -> Expansion:
            sample = sample_for_a_start(data.sample.rows()) if data is data.sample else self._held_in_stream_encoding()
            newton = Newton(glm=self.glm, tolerance=_SHARED_TOLERANCE, most_steps=_MOST_SHARED_STEPS, refines=False)
            descent, _ = newton.descend(data.rows(), sample)
            return descent.last

        return data.sample.cached(f"expansion of {self.glm.family} on {data.count} rows", descend, uses_target=True)

    def _held_in_stream_encoding(self) -> ArrayRows:
        sample = self.data.sample
        return ArrayRows(X=self.data.encoder(sample.raw), y=sample.y, weights=sample.weights)

    def walk(self, penalties: Array) -> Coefficients:
        """From heavy penalties to light. Each keeps its line from the expansion that was nearest to it."""
        best = self.constants(len(penalties))
        least_errors = np.full(len(penalties), np.inf)
        here = self.reweighting.expand(self.constants(1).line(0))
        for _ in range(_MOST_REWEIGHTINGS):
            lines = self.lines(here, penalties)
            errors = self._errors(here.line, lines)
            is_closing_in = _LIGHTEST_ERROR < errors[-1] < _FAST_SHRINKING * least_errors[-1]
            is_nearer = errors < least_errors
            best.coefs[is_nearer] = lines.coefs[is_nearer]
            best.intercepts[is_nearer] = lines.intercepts[is_nearer]
            least_errors[is_nearer] = errors[is_nearer]

            unfinished = np.flatnonzero(least_errors > _PATH_ERROR)
            if not len(unfinished) and not is_closing_in:
                break
            here = self.reweighting.step_toward(here, lines.line(int(min(unfinished, default=-1))))
        return best

    def _errors(self, start: Linear, lines: Coefficients) -> Array:
        """A Newton step misses a row's linear predictor by about half the square of its move."""
        rows = WideExpansion.of(self.glm, self.data.sample.rows(), start).rows
        moves = (lines.coefs - start.coef) @ rows.X.T
        moves += (lines.intercepts - start.intercept)[:, None]
        squares = np.square(moves, out=moves)
        return np.sqrt(np.square(squares, out=squares) @ rows.weights / self.weight) / 2

    def exact(self, rough: Linear, penalty: float) -> Linear:
        """Or the rough line, which is finite, if none is best and the method was not asked for alone."""
        start = self.reweighting.expand(rough)
        if not start.deviance < np.inf:
            return rough
        descent = self.reweighting.descend(
            start,
            lambda here: self.lines(here, np.array([penalty])).line(0),
            most_steps=_MOST_FINAL_STEPS,
            can_separate=not penalty,
        )
        if descent.ending is not Ending.SEPARATED:
            return descent.line
        if self.data.conditions.is_guarded:
            return rough
        names = self.data.encoder.names(self.data.sample.schema)
        units = start.problem if self.data.is_wide else self.data.moments
        raise separation_error(descent.line - descent.last.line, units, names)
