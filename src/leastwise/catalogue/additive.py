"""An additive model. The first try has a few pairs, and if those helped, a follow-up has as many as it can afford."""

from dataclasses import replace

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FirstTry, FollowUp, Method, Plan, Shape
from leastwise.features.encoding import CODES
from leastwise.methods.additive.fitting import MOST_PAIRS, Recipe, Sample, additive_path, pair_counts
from leastwise.methods.additive.pairs import pair_knots
from leastwise.methods.families.links import LOG_LINK
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData, family_to_fit, feature_directions

_FIRST_PAIRS = 2
# Of a wider table, those that show the most alone are fitted.
_MOST_COLUMNS = 100
_STAGES_FOR_CURVES = 2


def _fit(data: FoldData, most_pairs: int) -> Path:
    rows = Sample(X=data.sample.X, y=data.sample.y, weights=data.sample.weights)
    recipe = Recipe(
        family=family_to_fit(data),
        categorical=data.sample.encoder.categorical,
        directions=feature_directions(data),
        seed=data.conditions.seed,
        most_columns=_MOST_COLUMNS,
    )
    return additive_path(rows, recipe, most_pairs, with_bands=data.conditions.is_final)


def _work(shape: Shape, most_pairs: int) -> Work:
    n_curves = min(shape.columns, _MOST_COLUMNS)
    curves = shape.rows * n_curves * costs.CURVE_ROW + costs.ADDITIVE_STAGE
    knots = shape.pieces(pair_knots(shape.rows)) / shape.columns
    pair = shape.rows * costs.PAIR_ROW + knots**2 * costs.PAIR_CELL
    counts = pair_counts(most_pairs)
    return shape.columns * costs.CURVE + (len(counts) - 1 + _STAGES_FOR_CURVES) * curves + sum(counts) * pair


def _largest_plan(shape: Shape, seconds: float, most_pairs: int) -> Plan[int]:
    """That the time allows, or else curves alone."""
    possible = shape.columns * (shape.columns - 1) // 2
    plans = (Plan(settings=count, work=_work(shape, count)) for count in range(min(most_pairs, possible), -1, -1))
    return next(plan for plan in plans if plan.cost <= seconds or plan.settings == 0)


def _first_plans(shape: Shape, seconds: float) -> list[Plan[int]]:
    """Effects may add or multiply. Trees can follow either, so the pilot's scale says little here."""
    plan = _largest_plan(shape, seconds, _FIRST_PAIRS)
    return [replace(plan, scale=scale) for scale in (PLAIN, LOG_LINK.name)]


def _follow_up_plans(shape: Shape, seconds: float, first: FirstTry[int]) -> list[Plan[int]]:
    had_enough_pairs = first.has_settled(shape, share=1)
    return [_largest_plan(shape, seconds, first.settings if had_enough_pairs else MOST_PAIRS)]


ADDITIVE = Method(
    name="additive",
    encoding=CODES,
    fit=_fit,
    plans=_first_plans,
    flexibility="pairs",
    extrapolates=True,
    budget_share=0.025,
    follow_up=FollowUp(plans=_follow_up_plans, room_to_improve=0.2, only_adds_work=True),
    readable=True,
    learns_links=True,
    can_be_monotone=True,
    least_rows=6,
)
