"""The main job: from a table to a model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from leastwise.catalogue.listing import choose_methods
from leastwise.catalogue.method import Method
from leastwise.evaluation.cluster.partitions import compute_by
from leastwise.evaluation.engine import Runner, run_here
from leastwise.model.model import Model
from leastwise.model.provenance import Provenance
from leastwise.model.summary import Summary
from leastwise.options import Options
from leastwise.runtime import threads
from leastwise.search.assembly import always_refits
from leastwise.search.outcome import Outcome, decide
from leastwise.search.progress import Progress
from leastwise.search.ranking import Contender
from leastwise.search.search import Search
from leastwise.study.forecast import ForecastStudy
from leastwise.study.study import Study
from leastwise.table.columns.schema import Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.inputs import TableLike
from leastwise.workflow.balance import balanced
from leastwise.workflow.bounds import find_support
from leastwise.workflow.calibration import HeldOut
from leastwise.workflow.checks.leakage import find_leaks
from leastwise.workflow.describe import write_out
from leastwise.workflow.family import family_asked_for, settle_family
from leastwise.workflow.forecasting import forecast_study
from leastwise.workflow.loading import Loader, roles_of
from leastwise.workflow.notes import (
    note_on_narrowing,
    notes_on_forecast,
    notes_on_model,
    notes_on_table,
    validation_text,
)
from leastwise.workflow.readable.choice import Shown, choose_readable
from leastwise.workflow.recording import record_fit, without_paths
from leastwise.workflow.spare_compilers import spare_compilers
from leastwise.workflow.surroundings import Surroundings, surroundings_of, surroundings_of_forecasts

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


@dataclass(frozen=True, kw_only=True)
class _Account:
    """What the user is told of their own table, of which a forecast's study holds only examples."""

    rows: int
    rows_without_target: int
    leaks: tuple[str, ...]
    left_out: dict[str, str]
    notes: tuple[str, ...]
    provenance: Provenance


def run_comparison(
    rows: TableLike, target: str, dialect: Dialect, options: Options, runner: Runner, progress: Progress, route: str
) -> Findings:
    methods = choose_methods(options)
    with spare_compilers(methods):
        return _compare(methods, rows, target, dialect, options, runner, progress, route)


def _compare(
    methods: Sequence[Method],
    rows: TableLike,
    target: str,
    dialect: Dialect,
    options: Options,
    runner: Runner,
    progress: Progress,
    route: str,
) -> Findings:
    started = time.monotonic()
    named_family = family_asked_for(options)
    roles = roles_of(target, options)
    source = open_table(
        rows, dialect, expected=[roles.target], numeric=roles.numeric, compute=partial(compute_by, runner)
    )
    provenance = record_fit(rows, options, dialect, route)
    loader = Loader(roles=roles.resolved(source), dialect=dialect, options=options, methods=methods, runner=runner)
    study = loader.study(source)
    choice = settle_family(study, named_family, source.name)
    support = find_support(study, choice.family)
    study = study.with_family(support.family)

    leaks = find_leaks(study.training)
    table_notes = [*notes_on_table(study, leaks), *choice.notes]
    table = study.training
    n_rows = study.total_rows
    if options.forecasts:
        study = forecast_study(study, loader.roles, source.name)
        table_notes += notes_on_forecast(study)
    for note in table_notes:
        progress.note(note)

    outcome = _best_of(study, methods, runner, progress, started)
    winner = outcome.winner
    if isinstance(study, ForecastStudy):
        shown, surroundings = None, surroundings_of_forecasts(study, table, winner)
    else:
        shown, surroundings = threads.both(
            partial(choose_readable, study, outcome), partial(surroundings_of, study, winner, outcome.blend)
        )

    schema = table.schema if outcome.blend.text_columns else table.schema.without_words()
    ignored = _ignored_columns(schema, outcome)
    model_notes = [f"Column {name!r} is left out: {why}." for name, why in ignored.items()]
    if study.is_narrowed:
        schema = study.final_schema
        model_notes.append(note_on_narrowing(schema))
    model_notes += [*support.notes, *notes_on_model(study, winner, outcome.blend)]
    for note in model_notes:
        progress.note(note)
    account = _Account(
        rows=n_rows,
        rows_without_target=table.rows_without_target,
        leaks=leaks,
        left_out=table.left_out | ignored,
        notes=without_paths([*table_notes, *model_notes], source.name),
        provenance=provenance,
    )
    model = Model(
        schema=schema,
        target=table.target,
        weight=table.weight,
        blend=outcome.blend,
        intervals=surroundings.intervals,
        domain=surroundings.domain,
        typical=surroundings.typical,
        examples=surroundings.examples,
        history=surroundings.history,
        promises=surroundings.promises,
        profile=surroundings.profile,
        summary=_summary(study, outcome, shown, surroundings, account),
    )
    study.release_fold_data()
    return Findings(
        model=model, study=study, contenders=outcome.contenders, held_out=surroundings.held_out, files=source.files
    )


def _best_of(study: Study, methods: Sequence[Method], runner: Runner, progress: Progress, started: float) -> Outcome:
    # A streamed study spreads its passes over the cluster instead of its fits.
    search = Search(study, methods, run_here if study.is_streamed else runner, progress)
    with threads.limit(deadline=_deadline(study, started)):
        search.run()
    progress.advance(0, "blend and intervals")
    outcome = decide(search)
    return replace(outcome, blend=balanced(study, outcome.blend))


def _ignored_columns(schema: Schema, outcome: Outcome) -> dict[str, str]:
    """The columns of text that the saved model does not read, and why."""
    is_baseline = outcome.selection.method == outcome.selection.baseline
    why = "the saved model is the baseline, which reads no text" if is_baseline else "its words did not help"
    return {column.name: why for column in schema.columns if column.is_ignored}


def _summary(
    study: Study, outcome: Outcome, shown: Shown | None, surroundings: Surroundings, account: _Account
) -> Summary:
    selection = outcome.selection
    return Summary(
        rows=account.rows,
        rows_without_target=account.rows_without_target,
        method=selection.method,
        weights=outcome.winner.shares,
        estimate=outcome.winner.scores,
        later_estimate=surroundings.later_estimate,
        new_id_estimates=surroundings.new_id_estimates,
        baseline=outcome.contenders[selection.baseline].scores,
        baseline_method=selection.baseline,
        beats_baseline=selection.beats_baseline,
        giveaways=account.leaks,
        leaderboard=outcome.board,
        simplest=selection.simplest,
        description=write_out(study, outcome, shown, surroundings.domain) if shown else None,
        validation=validation_text(study),
        left_out=account.left_out,
        notes=account.notes,
        provenance=account.provenance,
    )


def _deadline(study: Study, started: float) -> float | None:
    if not study.options.time_limit:
        return None
    now = time.monotonic()
    remaining = started + study.options.time_limit - now
    return now + remaining * (_SEARCH_SHARE_BEFORE_REFIT if always_refits(study) else _SEARCH_SHARE)
