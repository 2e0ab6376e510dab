"""From a table to a model: search, blend, rank, calibrate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime import threads
from leastwise.table.opening import open_table
from leastwise.table.source import Dialect
from leastwise.table.training import Roles
from leastwise.workflow.blend import Blend, Member
from leastwise.workflow.blending import judged
from leastwise.workflow.budget import Search
from leastwise.workflow.calibration import HeldOut, calibrate
from leastwise.workflow.catalogue import BASELINE, CATALOGUE, choose_methods
from leastwise.workflow.describe import describe
from leastwise.workflow.explain import Examples, typical_row
from leastwise.workflow.extrapolation import Domain
from leastwise.workflow.forecasting import look_ahead
from leastwise.workflow.giveaways import find_giveaways
from leastwise.workflow.loading import HOLDOUT_FROM, load_study
from leastwise.workflow.model import Model
from leastwise.workflow.notes import notes_on_model, notes_on_table
from leastwise.workflow.options import Options
from leastwise.workflow.progress import Progress
from leastwise.workflow.ranking import Contender, paired_gap, rank, score, simplest_nearly_as_good
from leastwise.workflow.study import EVERYTHING, Fitted, Study
from leastwise.workflow.summary import BLEND, Description, Leaderboard, Summary, giveaway_warning
from leastwise.workflow.trials import ALL_PARTS, Trial

_SURE = 2.5  # standard errors
_PROMISING, _FAR_BEHIND = 0.05, 0.1


@dataclass(frozen=True)
class Findings:
    """The model, and the working that a report draws on."""

    model: Model
    study: Study
    contenders: dict[str, Contender]
    held_out: HeldOut
    files: Sequence[str]

    @property
    def winner(self) -> Contender:
        return self.contenders[self.model.summary.method]


def member(trial: Trial, fitted: Fitted, weight: float = 1.0) -> Member:
    factor = float(trial.factors[ALL_PARTS, trial.best] * fitted.factors[trial.best])
    return Member(trial.variant.method, fitted.encoder, fitted.path.state(trial.best), fitted.scale, weight * factor)


def run_comparison(
    rows: Any, roles: Roles, dialect: Dialect, options: Options, runner: Runner, progress: Progress
) -> Findings:
    started, methods = time.monotonic(), choose_methods(options.methods, timed=roles.time is not None)
    source = open_table(rows, dialect, [roles.target])
    study = load_study(source, roles, dialect, options, runner)
    table = study.training
    giveaways = find_giveaways(table.schema, table.raw, table.y)
    notes = [giveaway_warning(giveaways, table.target.name)] * bool(giveaways) + notes_on_table(study)
    for note in notes:
        progress.note(note)

    # A streamed study spreads its passes over the cluster instead of its fits.
    search = Search(study, methods, run_here if study.is_streamed else runner, progress)
    with threads.limit(deadline=_deadline(study, started)):
        search.run()
    progress.advance(0, "blend and intervals")
    floor = 0.0 if table.y.min() >= 0 and not options.only_method else -np.inf
    contenders = _contenders(study, search, floor)
    board = rank(
        study,
        {name: one for name, one in contenders.items() if _was_asked_for(name, options) or len(contenders) == 1},
        search.skipped,
    )
    name, beats_baseline = _choose(study, contenders, board)
    winner = contenders[name]

    blend = Blend(tuple(_members(study, winner)), floor)
    domain = Domain.of(table.schema, table.raw, table.y)
    intervals, held_out = calibrate(study, winner.predicted)
    later = look_ahead(study, winner, intervals.noise, floor)
    simplest = name if name == BASELINE.name else simplest_nearly_as_good(board)
    for note in notes_on_model(study, winner, floor):
        progress.note(note)
        notes.append(note)
    summary = Summary(
        rows=study.total_rows,
        rows_without_target=table.rows_without_target,
        method=name,
        weights=winner.shares,
        estimate=score(study, winner),
        later_estimate=later.estimate if later else None,
        baseline=score(study, contenders[BASELINE.name]),
        beats_baseline=beats_baseline,
        giveaways=giveaways,
        leaderboard=board,
        simplest=simplest,
        description=_description(study, contenders, board, simplest, blend, domain),
        validation=_validation(study),
        left_out=table.left_out,
        notes=tuple(notes),
    )
    intervals = replace(intervals, drift=later.drift if later else None)
    examples = Examples.of(table) if blend.holds_rows else None
    model = Model(
        table.schema, table.target, blend, intervals, domain, typical_row(table.schema, table.raw), examples, summary
    )
    return Findings(model, study, contenders, held_out, source.files)


def _always_refits(study: Study) -> bool:
    return bool(study.options.only_method) or study.training.times is not None


def _deadline(study: Study, started: float) -> float | None:
    """For the search, leaving time for the blend, the intervals and any refit."""
    if not study.options.time_limit:
        return None
    now = time.monotonic()
    return now + (started + study.options.time_limit - now) * (0.6 if _always_refits(study) else 0.85)


def _was_asked_for(name: str, options: Options) -> bool:
    """The baseline is always fitted, as the yardstick, but is ranked only if it was asked for."""
    return name == BLEND or name in options.methods or not options.methods


def _contenders(study: Study, search: Search, floor: float) -> dict[str, Contender]:
    options = study.options
    groups = {name: own for name in CATALOGUE if (own := [one for one in search.trials if one.variant.method == name])}
    wanted = [trial for trial in search.trials if _was_asked_for(trial.variant.method, options)]
    if not wanted:
        reasons = "; ".join(f"{name}: {reason.rstrip('.')}" for name, reason in search.skipped.items())
        raise InputError(f"No method that was asked for can be fitted. {reasons}.")
    if not options.only_method and len(groups) > 1:
        groups[BLEND] = wanted

    def contend(name: str) -> Contender:
        predicted, weights = judged(study, groups[name], name == BLEND or bool(CATALOGUE[name].follow_up))
        return Contender(groups[name], np.maximum(predicted, floor) if name == BLEND else predicted, weights)

    return dict(zip(groups, threads.each(contend, groups), strict=True))


def _best_method(board: Leaderboard) -> str:
    """The blend, unless it is far behind: saving whichever row came first would flatter the estimate."""
    rival, blend = board[0], next((entry for entry in board if entry.method == BLEND), None)
    if blend is None:
        return rival.method
    if blend.mae < rival.mae:
        # Only a few odd rows put it behind. Another method that extrapolates was merely lucky on those.
        rival = next((entry for entry in board if not entry.extrapolates), blend)
    return rival.method if blend[board.metric] > (1 + _FAR_BEHIND) * rival[board.metric] else BLEND


def _choose(study: Study, contenders: dict[str, Contender], board: Leaderboard) -> tuple[str, bool]:
    """What to save, and whether it surely beats the baseline."""
    options, baseline, metric = study.options, contenders[BASELINE.name], board.metric
    name = _best_method(board)
    pair = baseline.predicted, contenders[name].predicted
    (lead, spread), (usual_lead, usual_spread) = (
        paired_gap(study, *pair, options.absolute),
        paired_gap(study, *pair, True),
    )
    own, plain = (score(study, one) for one in (contenders[name], baseline))
    sure = bool(lead > _SURE * spread and own[metric] < plain[metric])
    # A large lead is worth keeping even if the rows are too few to be sure, or a few large misses hide it.
    promising = lead > max(spread, _PROMISING * plain[metric]) or usual_lead > max(
        _SURE * usual_spread, _PROMISING * plain.mae
    )
    return name if options.methods or sure or promising else BASELINE.name, sure


def _members(study: Study, winner: Contender) -> list[Member]:
    """The fold models, averaged, or else one model of all the rows for each trial."""
    lone = len(winner.chosen) == 1 and CATALOGUE[winner.chosen[0][0].variant.method].readable

    def of(pair: tuple[Trial, float]) -> list[Member]:
        trial, weight = pair
        fits = [study.fit(trial.variant, EVERYTHING)] if lone or _always_refits(study) else trial.fits
        return [member(trial, fitted, weight / len(fits)) for fitted in fits]

    return [one for own in threads.each(of, winner.chosen) for one in own]


def _description(
    study: Study, contenders: dict[str, Contender], board: Leaderboard, simplest: str, blend: Blend, domain: Domain
) -> Description | None:
    """Of the saved model if it can be read, or else the simplest good one, or else the best straight line."""
    shown = blend.members[0]
    if len(blend.members) > 1 or not CATALOGUE[shown.method].readable:
        lines = [entry.method for entry in board if entry.method in ("linear", "lasso", "ridge")]
        names = [name for name in (simplest, *lines) if name != BLEND and CATALOGUE[name].readable]
        if not names:
            return None
        trial = contenders[names[0]].chosen[0][0]
        quick = trial.variant.plan.cost < 0.1 or not study.options.time_limit
        variant = replace(trial.variant, rows=min(trial.variant.rows or HOLDOUT_FROM, HOLDOUT_FROM))
        shown = member(trial, study.fit(variant, EVERYTHING) if quick else trial.fits[0])
    table = study.training
    return Description(shown.method, tuple(describe(shown, table.schema, table.target.name, domain.had_gaps)))


def _validation(study: Study) -> str:
    table, count = study.training, len(study.folds)
    what = f"{len(study.scored):,} held-out rows" if count == 1 else f"{count}-fold cross-validation"
    what += ", each predicted from earlier rows" * (table.times is not None)
    return what + ", with each group kept whole" * (table.groups is not None)
