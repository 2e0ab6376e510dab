"""An additive model. The first try has a few pairs, and if those helped, a follow-up has as many as it can afford."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FirstTry, FollowUp, Method, Plan, Shape
from leastwise.features.encoding import CODES
from leastwise.methods.additive.components import BEND_KNOTS
from leastwise.methods.additive.fitting import MOST_PAIRS, Recipe, Sample, additive_path, pair_counts
from leastwise.methods.additive.groups import constant_within_groups, group_codes
from leastwise.methods.additive.pairs import pair_knots
from leastwise.methods.additive.resolution import FINEST, Resolution
from leastwise.methods.families.links import LOG_LINK
from leastwise.methods.state import Path
from leastwise.model import size
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData, family_to_fit, feature_directions

_FIRST_PAIRS = 2
# Of a wider table, those that show the most alone are fitted.
_MOST_COLUMNS = 100
_STAGES_FOR_CURVES = 2

# In a query: the shares of its room for the curves and for the pairs, whose tables are smaller.
_ROOM_FOR_CURVES, _ROOM_FOR_PAIRS = 0.15, 0.45
_IN_A_QUERY = Resolution(pair_knots=10, paired_levels=24)
_CELLS_BESIDE_KNOTS = 2  # along a side: one for gaps, and about one for steps


class Settings(NamedTuple):
    most_pairs: int
    is_for_new_groups: bool
    has_group_effects: bool
    resolution: Resolution = FINEST


def _fit(data: FoldData, settings: Settings) -> Path:
    rows = Sample(X=data.sample.X, y=data.sample.y, weights=data.sample.weights)
    recipe = Recipe(
        family=family_to_fit(data),
        categorical=data.sample.encoder.categorical,
        directions=feature_directions(data),
        seed=data.conditions.seed,
        most_columns=_MOST_COLUMNS,
        resolution=settings.resolution,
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


def _work(shape: Shape, settings: Settings) -> Work:
    n_curves = min(shape.columns, _MOST_COLUMNS)
    curves = shape.rows * n_curves * costs.CURVE_ROW + costs.ADDITIVE_STAGE
    knots = shape.pieces(pair_knots(shape.rows, settings.resolution)) / shape.columns
    pair = shape.rows * costs.PAIR_ROW + knots**2 * costs.PAIR_CELL
    counts = pair_counts(settings.most_pairs)
    return shape.columns * costs.CURVE + (len(counts) - 1 + _STAGES_FOR_CURVES) * curves + sum(counts) * pair


def _within_room(shape: Shape, wanted: Settings) -> Settings:
    if math.isinf(shape.room):
        return wanted
    knots_in_room = _ROOM_FOR_CURVES * shape.room / size.KNOT
    fitting = [count for count in range(BEND_KNOTS, FINEST.curve_knots + 1) if shape.pieces(count) <= knots_in_room]
    each_pair = size.PAIR_CELL * (_IN_A_QUERY.pair_knots + _CELLS_BESIDE_KNOTS) ** 2
    return wanted._replace(
        most_pairs=min(wanted.most_pairs, int(_ROOM_FOR_PAIRS * shape.room / each_pair)),
        resolution=replace(_IN_A_QUERY, curve_knots=max(fitting, default=BEND_KNOTS)),
    )


def _largest_plan(shape: Shape, seconds: float, wanted: Settings) -> Plan[Settings]:
    """That the time allows, or else curves alone."""
    possible = shape.columns * (shape.columns - 1) // 2
    largest = _within_room(shape, wanted)
    tries = (largest._replace(most_pairs=count) for count in range(min(largest.most_pairs, possible), -1, -1))
    label = "allowing for groups" if wanted.has_group_effects else ""
    plans = (Plan(settings=settings, work=_work(shape, settings), label=label) for settings in tries)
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
