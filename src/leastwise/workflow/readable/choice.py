"""Which model is shown to be read."""

from dataclasses import replace
from typing import NamedTuple

from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.engine import Failure, attempt
from leastwise.features.text import TextMeasures
from leastwise.methods.linear.polynomial import Polynomial
from leastwise.methods.state import State
from leastwise.methods.trees.rules import count_rules
from leastwise.model.blend import Blend
from leastwise.model.summary import BLEND
from leastwise.search.assembly import member, refit
from leastwise.search.outcome import Outcome
from leastwise.search.selection import simplest_nearly_as_good
from leastwise.search.trials import Trial
from leastwise.study.folding import HOLDOUT_FROM
from leastwise.study.study import Study

# About a page of either.
_MOST_RULES, _MOST_PRODUCTS = 32, 50
# Under a time limit, a fold's model is written out in place of a refit that costs more than this.
_QUICK_REFIT = 0.1


class Shown(NamedTuple):
    blend: Blend  # of one member
    rows: int | None  # that it learned from, unless it is the saved model


def choose_readable(study: Study, outcome: Outcome) -> Shown | None:
    """The saved model if it can be read, or else the best method that can, or a simpler one that is nearly as good."""
    saved, *others = outcome.blend.members
    can_be_written = not others and CATALOGUE[saved.method].readable
    itself = Shown(blend=outcome.blend, rows=None) if can_be_written else None
    if itself and _is_short(saved.state):
        return itself
    method = _method_to_show(study, outcome)
    if method is None or (itself and method == saved.method):
        return itself
    found = attempt(_one_model_of, study, outcome.contenders[method].main_trial)
    return itself if isinstance(found, Failure) else found


def _method_to_show(study: Study, outcome: Outcome) -> str | None:
    simplest = outcome.selection.simplest
    if _can_be_read(outcome, simplest):
        return simplest
    best_first = [entry.method for entry in outcome.board if _can_be_read(outcome, entry.method)]
    worth_showing = [method for method in best_first if _is_worth_reading(outcome, method)]
    if not worth_showing:
        return None
    return simplest_nearly_as_good(study, outcome.contenders, worth_showing, worth_showing[0])


def _can_be_read(outcome: Outcome, method: str) -> bool:
    if method == BLEND or not CATALOGUE[method].readable:
        return False
    trial = outcome.contenders[method].main_trial
    return not CATALOGUE[method].can_be_long or _is_short(member(trial, trial.fits[0]).state)


def _is_short(state: State) -> bool:
    if isinstance(state, Polynomial):
        return len(state.basis) <= _MOST_PRODUCTS
    return count_rules(state) <= _MOST_RULES


def _is_worth_reading(outcome: Outcome, method: str) -> bool:
    """A worse model's only merit is what it tells, and a constant or the scores and topics of words tell nothing."""
    builders = outcome.contenders[method].main_trial.fits[0].encoder.builders
    return not CATALOGUE[method].is_naive and not any(isinstance(builder, TextMeasures) for builder in builders)


def _one_model_of(study: Study, trial: Trial) -> Shown:
    if study.options.time_limit and trial.variant.plan.cost >= _QUICK_REFIT:
        fitted = trial.fits[0]
    else:
        rows = min(trial.variant.rows or HOLDOUT_FROM, HOLDOUT_FROM)
        fitted = refit(study, trial, replace(trial.variant, rows=rows))
    return Shown(blend=Blend(members=(member(trial, fitted),), family=study.family), rows=fitted.rows)
