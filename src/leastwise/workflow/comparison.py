"""From a study to a model: search, blend, rank, calibrate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime import threads
from leastwise.table.opening import open_table
from leastwise.table.schema import CATEGORY, NUMBER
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
from leastwise.workflow.loading import HOLDOUT_FROM, load_study
from leastwise.workflow.model import Model
from leastwise.workflow.options import Options
from leastwise.workflow.progress import Progress
from leastwise.workflow.ranking import Contender, paired_gap, rank, score, simplest_nearly_as_good
from leastwise.workflow.study import EVERYTHING, Fitted, Study
from leastwise.workflow.summary import BLEND, Description, Leaderboard, Summary
from leastwise.workflow.trials import Trial

_MOST_EXAMPLE_CELLS = 200_000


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
    factor = float(trial.factors[-1, trial.best])
    return Member(trial.variant.method, fitted.encoder, fitted.path.state(trial.best), fitted.scale, weight * factor)


def run_comparison(
    rows: Any, roles: Roles, dialect: Dialect, options: Options, runner: Runner, progress: Progress
) -> Findings:
    started, methods = time.monotonic(), choose_methods(options.methods)
    source = open_table(rows, dialect, [roles.target])
    study = load_study(source, roles, dialect, options, runner)
    table = study.training
    for note in table.notes:
        progress.note(note)
    # A streamed study spreads its passes over the cluster instead.
    search = Search(study, methods, runner if type(study) is Study else run_here, progress)
    refits = bool(options.only_method) or table.times is not None
    deadline = None
    if options.time_limit:  # leave time to finish: the blend, the intervals, and any refit
        remaining = started + options.time_limit - time.monotonic()
        deadline = time.monotonic() + remaining * (0.6 if refits else 0.85)
    with threads.limit(deadline=deadline):
        search.run()
    progress.advance(0, "blend and intervals")

    non_negative = not options.only_method and table.y.min() >= 0
    contenders = _contenders(study, search.trials, non_negative)
    if options.only_method and options.only_method not in contenders:
        raise InputError(
            f"The method {options.only_method} cannot be fitted: {search.skipped[options.only_method].rstrip('.')}."
        )
    board = rank(
        study,
        {
            name: one
            for name, one in contenders.items()
            if name == BLEND or name in (options.methods or CATALOGUE) or len(contenders) == 1
        },
        search.skipped,
    )
    # Saving whichever row came first would flatter the estimate: the blend's own choosing is already paid for.
    name = options.only_method or (BLEND if BLEND in contenders else board[0].method)
    lead, spread = paired_gap(study, contenders[BASELINE.name].predicted, contenders[name].predicted)
    beats_baseline, baseline = bool(lead > 2.5 * spread), score(study, contenders[BASELINE.name])
    promising = lead > max(spread, 0.05 * baseline[options.metric])  # large, though the rows are too few to be sure
    if not (options.methods or beats_baseline or promising):
        name = BASELINE.name
    winner = contenders[name]

    lone = len(winner.chosen) == 1 and CATALOGUE[winner.chosen[0][0].variant.method].readable
    blend = Blend(tuple(_members(study, winner, refits or lone)), bool(non_negative))
    domain = Domain.of(table.schema, table.raw, table.y)
    simplest = name if name == BASELINE.name else simplest_nearly_as_good(board)
    notes = _notes(study, blend)
    for note in notes:
        progress.note(note)
    summary = Summary(
        study.total_rows,
        table.rows_without_target,
        name,
        winner.shares,
        score(study, winner),
        baseline,
        beats_baseline,
        board,
        simplest,
        _description(study, contenders, board, simplest, blend, domain),
        _validation(study),
        table.left_out,
        tuple(table.notes + notes),
    )
    examples = None
    if blend.holds_rows:
        kept = slice(None, None, -(-table.raw.size // _MOST_EXAMPLE_CELLS))
        examples = Examples(table.raw[kept].copy(), table.y[kept].copy(), table.row_numbers[kept].astype(np.int64))
    intervals, held_out = calibrate(study, winner.predicted)
    model = Model(
        table.schema, table.target, blend, intervals, domain, typical_row(table.schema, table.raw), examples, summary
    )
    return Findings(model, study, contenders, held_out, source.files)


def _contenders(study: Study, trials: list[Trial], non_negative: bool) -> dict[str, Contender]:
    groups = {name: own for name in CATALOGUE if (own := [trial for trial in trials if trial.variant.method == name])}
    if len(groups) > 2 or (len(groups) == 2 and not study.options.only_method):
        groups[BLEND] = [trial for trial in trials if trial.variant.method in (study.options.methods or CATALOGUE)]

    def contend(name: str) -> Contender:
        predicted, weights = judged(study, groups[name], name == BLEND or bool(CATALOGUE[name].follow_up))
        return Contender(
            groups[name], np.maximum(predicted, 0) if non_negative and name == BLEND else predicted, weights
        )

    return dict(zip(groups, threads.each(contend, groups), strict=True))


def _members(study: Study, winner: Contender, refit: bool) -> list[Member]:
    """The fold models, averaged, or with `refit` one model of all the rows for each trial."""

    def of(pair: tuple[Trial, float]) -> list[Member]:
        trial, weight = pair
        fits = [study.fit(trial.variant, EVERYTHING)] if refit else trial.fits
        return [member(trial, fitted, weight / len(fits)) for fitted in fits]

    return [one for own in threads.each(of, winner.chosen) for one in own]


def _description(
    study: Study, contenders: dict[str, Contender], board: Leaderboard, simplest: str, blend: Blend, domain: Domain
) -> Description | None:
    """Of the saved model if it can be read, or else the simplest good one, or else the best that can be."""
    shown = blend.members[0]
    if len(blend.members) > 1 or not CATALOGUE[shown.method].readable:
        names = [
            name
            for name in (simplest, *(entry.method for entry in board if entry.method in ("linear", "lasso", "ridge")))
            if name != BLEND and CATALOGUE[name].readable
        ]
        if not names:
            return None
        trial = contenders[names[0]].chosen[0][0]
        quick = trial.variant.plan.cost < 0.1 or not study.options.time_limit
        variant = replace(trial.variant, rows=min(trial.variant.rows or 10**9, HOLDOUT_FROM))
        shown = member(trial, study.fit(variant, EVERYTHING) if quick else trial.fits[0])
    return Description(
        shown.method, tuple(describe(shown, study.training.schema, study.training.target.name, domain.had_gaps))
    )


def _validation(study: Study) -> str:
    table, count = study.training, len(study.folds)
    what = f"{len(study.scored):,} held-out rows" if count == 1 else f"{count}-fold cross-validation"
    return (
        what
        + ", each predicted from earlier rows" * (table.times is not None)
        + ", with each group kept whole" * (table.groups is not None)
    )


def _notes(study: Study, blend: Blend) -> list[str]:
    options, table = study.options, study.training
    notes = []
    if options.folds and len(study.folds) < options.folds:
        notes.append(f"The rows allow only {len(study.folds)} folds, not {options.folds}.")
    if blend.non_negative:
        notes.append(
            f"{table.target.name!r} was never negative, so predictions and their bounds are never negative either."
        )
    if options.drop_outliers:
        notes.append("Outliers were left out of training, but every row was scored.")
    if table.times is None and any(column.kind not in (NUMBER, CATEGORY) for column in table.schema.columns):
        notes.append(
            "The error is for dates among the training dates. To forecast later ones, name the date column with --time."
        )
    return notes
