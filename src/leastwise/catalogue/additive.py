"""An additive model. The first try has a few pairs, and if those helped, a follow-up has as many as it can afford."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FirstTry, FollowUp, Method, Plan, Shape
from leastwise.features.encoding import CODES
from leastwise.methods.additive.fitting import MOST_PAIRS, Recipe, Sample, additive_path, pair_counts
from leastwise.methods.additive.groups import constant_within_groups, group_codes
from leastwise.methods.additive.pairs import pair_knots
from leastwise.methods.families.links import LOG_LINK
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData, family_to_fit, feature_directions

_FIRST_PAIRS = 2
# Of a wider table, those that show the most alone are fitted.
_MOST_COLUMNS = 100
_STAGES_FOR_CURVES = 2


class Settings(NamedTuple):
    most_pairs: int
    is_for_new_groups: bool
    has_group_effects: bool


def _fit(data: FoldData, settings: Settings) -> Path:
    rows = Sample(X=data.sample.X, y=data.sample.y, weights=data.sample.weights)
    recipe = Recipe(
        family=family_to_fit(data),
        categorical=data.sample.encoder.categorical,
        directions=feature_directions(data),
        seed=data.conditions.seed,
        most_columns=_MOST_COLUMNS,
    )
    codes = group_codes(data.sample.groups) if settings.is_for_new_groups else None
    if codes is not None:
        recipe = replace(recipe, smooth_columns=constant_within_groups(rows.X, codes))
    if codes is not None and settings.has_group_effects:
        recipe = replace(
            recipe,
            categorical=np.append(recipe.categorical, True),
            directions=np.append(recipe.directions, 0),
            group_column=rows.X.shape[1],
        )
        rows = rows._replace(X=np.column_stack([rows.X, codes]))
    return additive_path(rows, recipe, settings.most_pairs, with_bands=data.conditions.is_final)


def _work(shape: Shape, most_pairs: int) -> Work:
    n_curves = min(shape.columns, _MOST_COLUMNS)
    curves = shape.rows * n_curves * costs.CURVE_ROW + costs.ADDITIVE_STAGE
    knots = shape.pieces(pair_knots(shape.rows)) / shape.columns
    pair = shape.rows * costs.PAIR_ROW + knots**2 * costs.PAIR_CELL
    counts = pair_counts(most_pairs)
    return shape.columns * costs.CURVE + (len(counts) - 1 + _STAGES_FOR_CURVES) * curves + sum(counts) * pair


def _largest_plan(shape: Shape, seconds: float, wanted: Settings) -> Plan[Settings]:
    """That the time allows, or else curves alone."""
    possible = shape.columns * (shape.columns - 1) // 2
    counts = range(min(wanted.most_pairs, possible), -1, -1)
    label = "allowing for groups" if wanted.has_group_effects else ""
    plans = (
        Plan(settings=wanted._replace(most_pairs=count), work=_work(shape, count), label=label) for count in counts
    )
    return next(plan for plan in plans if plan.cost <= seconds or plan.settings.most_pairs == 0)


def _first_plans(shape: Shape, seconds: float) -> list[Plan[Settings]]:
    """Effects may add or multiply. Trees can follow either, so the pilot's scale says little here.

    Group effects do harm where a column acts differently within groups and between them, so they are only tried.
    """
    plain = Settings(most_pairs=_FIRST_PAIRS, is_for_new_groups=shape.is_grouped, has_group_effects=False)
    tries = [plain._replace(has_group_effects=True), plain] if shape.is_grouped else [plain]
    plans = [_largest_plan(shape, seconds, settings) for settings in tries]
    return [replace(plan, scale=scale) for plan in plans for scale in (PLAIN, LOG_LINK.name)]


def _follow_up_plans(shape: Shape, seconds: float, first: FirstTry[Settings]) -> list[Plan[Settings]]:
    had_enough_pairs = first.has_settled(shape, share=1)
    wanted = first.settings if had_enough_pairs else first.settings._replace(most_pairs=MOST_PAIRS)
    return [_largest_plan(shape, seconds, wanted)]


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
