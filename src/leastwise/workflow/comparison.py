"""From a table to a model: search, blend, rank, calibrate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.catalogue.listing import BASELINE, CATALOGUE, choose_methods
from leastwise.errors import InputError
from leastwise.evaluation.engine import Failure, Runner, run_here
from leastwise.model.blend import Blend, Member
from leastwise.model.examples import Examples, typical_row
from leastwise.model.extrapolation import Domain
from leastwise.model.model import Model
from leastwise.model.summary import BLEND, Leaderboard, Summary, giveaway_warning
from leastwise.runtime import threads
from leastwise.search.assembly import always_refits, members_by_trial, write_out
from leastwise.search.blending import judged
from leastwise.search.budget import Search
from leastwise.search.progress import Progress
from leastwise.search.ranking import Contender, rank, score
from leastwise.search.selection import Selection, select
from leastwise.study.options import Options
from leastwise.study.study import Study
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.training import Roles
from leastwise.workflow.bounds import Bounds, find_bounds
from leastwise.workflow.calibration import HeldOut, calibrate
from leastwise.workflow.checks.leakage import find_giveaways
from leastwise.workflow.loading import load_study
from leastwise.workflow.notes import notes_on_model, notes_on_table, validation_text
from leastwise.workflow.second_estimates import Revalidation

# The search's share of a time limit. The rest is for the blend, the intervals and any refit.
_SEARCH_SHARE, _SEARCH_SHARE_BEFORE_REFIT = 0.85, 0.6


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


@dataclass(frozen=True)
class Outcome:
    """How the methods compare, and the predictor that is saved."""

    contenders: dict[str, Contender]
    board: Leaderboard
    selection: Selection
    blend: Blend


def run_comparison(
    rows: Any, roles: Roles, dialect: Dialect, options: Options, runner: Runner, progress: Progress
) -> Findings:
    started = time.monotonic()
    methods = choose_methods(options.methods, timed=roles.time is not None)
    source = open_table(rows, dialect, expected=[roles.target], numeric=roles.numeric)
    study = load_study(source, roles, dialect, options, runner)
    table = study.training
    bounds = find_bounds(study)

    giveaways = find_giveaways(table)
    table_notes = notes_on_table(study)
    if giveaways:
        table_notes.insert(0, giveaway_warning(giveaways, table.target.name))
    for note in table_notes:
        progress.note(note)

    # A streamed study spreads its passes over the cluster instead of its fits.
    search = Search(study, methods, run_here if study.is_streamed else runner, progress)
    with threads.limit(deadline=_deadline(study, started)):
        search.run()

    progress.advance(0, "blend and intervals")
    outcome = _decide(study, search, bounds)
    contenders, selection, blend = outcome.contenders, outcome.selection, outcome.blend
    winner = contenders[selection.method]
    trusted = study.trusted_range(table.raw, table.y)
    domain = Domain.of(table.schema, table.raw, table.y, trusted, learned_targets=np.delete(table.y, study.outliers))
    intervals, held_out = calibrate(study, winner.predicted)
    revalidation = Revalidation(study=study, winner=winner, noise=intervals.noise, bounds=bounds)
    later = revalidation.on_later_dates()
    new_ids = revalidation.on_new_ids()

    model_notes = [*bounds.notes, *notes_on_model(study, winner)]
    for note in model_notes:
        progress.note(note)
    summary = Summary(
        rows=study.total_rows,
        rows_without_target=table.rows_without_target,
        method=selection.method,
        weights=winner.shares,
        estimate=score(study, winner),
        later_estimate=later.estimate if later else None,
        new_id_estimates=new_ids.estimates,
        baseline=score(study, contenders[BASELINE.name]),
        beats_baseline=selection.beats_baseline,
        giveaways=giveaways,
        leaderboard=outcome.board,
        simplest=selection.simplest,
        description=write_out(study, contenders, outcome.board, selection.simplest, blend, domain),
        validation=validation_text(study),
        left_out=table.left_out,
        notes=(*table_notes, *model_notes),
    )
    model = Model(
        schema=table.schema,
        target=table.target,
        blend=blend,
        intervals=replace(intervals, drift=later.drift if later else None, new_ids=new_ids.widenings),
        domain=domain,
        typical=typical_row(table.schema, table.raw),
        examples=Examples.of(table) if blend.holds_rows else None,
        summary=summary,
    )
    study.release_prepared_rows()
    return Findings(model=model, study=study, contenders=contenders, held_out=held_out, files=source.files)


def _deadline(study: Study, started: float) -> float | None:
    if not study.options.time_limit:
        return None
    now = time.monotonic()
    remaining = started + study.options.time_limit - now
    return now + remaining * (_SEARCH_SHARE_BEFORE_REFIT if always_refits(study) else _SEARCH_SHARE)


def _decide(study: Study, search: Search, bounds: Bounds) -> Outcome:
    """A trial that cannot give its final model is listed as a failure, and the choice is made again without it."""
    while True:
        contenders = _contenders(study, search, bounds)
        ranked = {name: one for name, one in contenders.items() if _was_asked_for(name, study.options)}
        board = rank(study, ranked, search.skipped)
        selection = select(study, contenders, board)

        members: list[Member] = []
        complete = True
        for trial, found in members_by_trial(study, contenders[selection.method]).items():
            if isinstance(found, Failure):
                search.withdraw(trial, found)
                complete = False
            else:
                members += found
        if complete:
            blend = Blend(members=tuple(members), floor=bounds.floor, ceiling=bounds.ceiling)
            return Outcome(contenders=contenders, board=board, selection=selection, blend=blend)


def _was_asked_for(name: str, options: Options) -> bool:
    """The baseline is always fitted, as the yardstick, but is ranked only if it was asked for."""
    return name == BLEND or name in options.methods or not options.methods


def _contenders(study: Study, search: Search, bounds: Bounds) -> dict[str, Contender]:
    trials = {name: own for name, method in CATALOGUE.items() if (own := search.trials_of(method))}
    wanted = [trial for trial in search.trials if _was_asked_for(trial.variant.method, study.options)]
    if not wanted or BASELINE.name not in trials:
        reasons = "; ".join(f"{name}: {reason.rstrip('.')}" for name, reason in search.skipped.items())
        raise InputError(f"No method that was asked for can be fitted. {reasons}.")
    if not study.options.only_method and len(trials) > 1:
        trials[BLEND] = wanted

    def contend(name: str) -> Contender:
        blended = name == BLEND or bool(CATALOGUE[name].follow_up)
        predicted, weights = judged(study, trials[name], blended)
        held = bounds.hold(predicted)
        return Contender(trials=trials[name], predicted=held, weights=weights, was_held=bool((held != predicted).any()))

    return dict(zip(trials, threads.each(contend, trials), strict=True))
