"""Which family a comparison uses, and whether the target can be of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.catalogue.listing import PILOT
from leastwise.errors import InputError
from leastwise.evaluation.engine import run_here
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.listing import family_for
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.tweedie import GAMMA, POISSON, TWEEDIE
from leastwise.model.target import is_skewed
from leastwise.options import Options
from leastwise.runtime.arrays import Array, are_whole
from leastwise.search.planning import Planner
from leastwise.search.trials import NO_PART, run_variants
from leastwise.study.study import Study
from leastwise.table.outcomes import require_support
from leastwise.table.training import Training

_PILOT_ROWS = 20_000
# Whole numbers that never come down to this are likelier to be rounded amounts than counts.
_SMALL_COUNT = 5
_LOOKS = {
    BINOMIAL: "lies between 0 and 1",
    POISSON: "looks like a count",
    TWEEDIE: "is skewed, and sometimes zero",
    GAMMA: "is positive and skewed",
}


class Choice(NamedTuple):
    family: Family
    notes: tuple[str, ...] = ()


def family_asked_for(options: Options) -> Family | None:
    """None if the options leave it open."""
    family = family_for(options.family, options.metric)
    if options.forecasts and isinstance(family, LinkedFamily):
        raise InputError(
            f"A forecast is learned as a change from its series' level, which the {family.name} family cannot take. "
            "Leave out --family, or use --time without a horizon."
        )
    if family is BINOMIAL and options.exposure is not None:
        raise InputError("A share has no exposure. Give its number of trials with --weight.")
    return None if family is NORMAL and options.family is None else family


def settle_family(study: Study, asked_for: Family | None, source: str) -> Choice:
    table = study.training
    notes = []
    if asked_for:
        family = asked_for
    elif table.schema.exposure is None:
        return Choice(family=NORMAL, notes=() if study.options.forecasts else _suggestion(table))
    elif are_whole(table.y):
        family = POISSON
        notes.append(f"{table.target.name!r} has an exposure and is in whole numbers, so the family is poisson.")
    else:
        family = TWEEDIE
        notes.append(f"{table.target.name!r} has an exposure and is not in whole numbers, so the family is tweedie.")

    require_support(family, table.target, table.y, table.row_numbers, source)
    _require_something_to_learn(table, family, source)
    if family is TWEEDIE:
        power = _validated_power(replace(study, family=TWEEDIE))
        family = replace(TWEEDIE, power=power)
        notes.append(f"The Tweedie power is {power:g}: the variance is taken to grow as that power of the mean.")
    return Choice(family=family, notes=tuple(notes))


def _suggestion(table: Training) -> tuple[str, ...]:
    family = _likely_family(table.y)
    if family is None:
        return ()
    return (f"{table.target.name!r} {_LOOKS[family]}, so --family {family.name} may suit it better than RMSE does.",)


def _likely_family(y: Array) -> LinkedFamily | None:
    if BINOMIAL.supports(y).all() and np.ptp(y):
        return BINOMIAL
    if not is_skewed(y):
        return None
    if y.min() <= _SMALL_COUNT and are_whole(y):
        return POISSON
    return GAMMA if y.min() > 0 else TWEEDIE


def _require_something_to_learn(table: Training, family: Family, source: str) -> None:
    name = table.target.name
    for end in (family.floor, family.ceiling):
        if (table.y == end).all():
            raise InputError(f"In {source}, {name!r} is {end:g} in every row, so there is no rate to learn.")


def _validated_power(study: Study) -> float:
    """That under which the targets are likeliest, given a quick model's held-out predictions."""
    from leastwise.methods.families.tweedie_power import likeliest_power  # SciPy is slow to import

    pilot = Planner(study).quick_try(PILOT, _PILOT_ROWS)
    trials, _ = run_variants(study, [pilot], run_here, lambda _: None)
    if not trials:
        return TWEEDIE.power
    return likeliest_power(study.training.y[study.scored], trials[0].predictions(NO_PART), study.choosing_weights)
