"""How much work a comparison may do, in the nominal core-seconds of `catalogue/costs.py`."""

BY_EFFORT = {"quick": 0.07, "normal": 1.0, "thorough": 12.0}
# At normal effort a table of this size gets this much, and the budget grows far more slowly than the table,
_REFERENCE_CELLS, _REFERENCE_SECONDS, _GROWTH = 5000, 3.4, 0.3
# until merely visiting each cell often enough takes longer.
_SECONDS_PER_CELL = 2.5e-6
_LEAST_SECONDS = 2.5
# With a lone held-out set, all of the budget would go into one fit.
_SHARE_FOR_A_HOLDOUT = 0.7


def seconds_per_fold(cells: int, folds: int, effort: str) -> float:
    growing = _REFERENCE_SECONDS * (cells / _REFERENCE_CELLS) ** _GROWTH
    at_normal_effort = max(growing, cells * _SECONDS_PER_CELL, _LEAST_SECONDS)
    share = _SHARE_FOR_A_HOLDOUT if folds == 1 else 1.0
    return BY_EFFORT[effort] * share * at_normal_effort / folds
