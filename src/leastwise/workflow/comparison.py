"""The main job: from a table to a model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.listing import choose_methods
from leastwise.evaluation.engine import Runner, run_here
from leastwise.methods.families.listing import family_for
from leastwise.model.examples import Examples, typical_row
from leastwise.model.extrapolation import Domain
from leastwise.model.model import Model
from leastwise.model.summary import Summary
from leastwise.options import Options
from leastwise.runtime import threads
from leastwise.search.assembly import always_refits
from leastwise.search.outcome import decide
from leastwise.search.progress import Progress
from leastwise.search.ranking import Contender, score
from leastwise.search.search import Search
from leastwise.study.study import Study
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.inputs import TableLike
from leastwise.workflow.bounds import find_support
from leastwise.workflow.calibration import HeldOut, calibrate
from leastwise.workflow.checks.leakage import find_leaks
from leastwise.workflow.describe import write_out
from leastwise.workflow.loading import Loader, roles_of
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


def run_comparison(
    rows: TableLike, target: str, dialect: Dialect, options: Options, runner: Runner, progress: Progress
) -> Findings:
    started = time.monotonic()
    family = family_for(options.family, options.metric)
    methods = choose_methods(options.methods, timed=options.time is not None)
    roles = roles_of(target, options)
    source = open_table(rows, dialect, expected=[roles.target], numeric=roles.numeric)
    loader = Loader(
        roles=roles.resolved(source), dialect=dialect, options=options, family=family, methods=methods, runner=runner
    )
    study = loader.study(source)
    table = study.training
    support = find_support(study)
    study = replace(study, family=support.family)

    leaks = find_leaks(table)
    table_notes = notes_on_table(study, leaks)
    for note in table_notes:
        progress.note(note)

    # A streamed study spreads its passes over the cluster instead of its fits.
    search = Search(study, methods, run_here if study.is_streamed else runner, progress)
    with threads.limit(deadline=_deadline(study, started)):
        search.run()

    progress.advance(0, "blend and intervals")
    outcome = decide(search)
    winner = outcome.winner
    trusted = study.trusted_range(table.raw, table.y)
    domain = Domain.of(table.schema, table.raw, table.y, trusted, learned_targets=np.delete(table.y, study.outliers))
    intervals, held_out = calibrate(study, winner.predicted)
    revalidation = Revalidation(study=study, winner=winner, noise=intervals.noise)
    later = revalidation.on_later_dates()
    new_ids = revalidation.on_new_ids()

    schema = table.schema if outcome.blend.text_columns else table.schema.without_words()
    ignored = {column.name: "its words did not help" for column in schema.columns if column.is_ignored}
    model_notes = [f"Column {name!r} is left out: {why}." for name, why in ignored.items()]
    model_notes += [*support.notes, *notes_on_model(study, winner)]
    for note in model_notes:
        progress.note(note)
    summary = Summary(
        rows=study.total_rows,
        rows_without_target=table.rows_without_target,
        method=outcome.selection.method,
        weights=winner.shares,
        estimate=score(study, winner),
        later_estimate=later.estimate if later else None,
        new_id_estimates=new_ids.estimates,
        baseline=score(study, outcome.contenders[BASELINE.name]),
        beats_baseline=outcome.selection.beats_baseline,
        giveaways=leaks,
        leaderboard=outcome.board,
        simplest=outcome.selection.simplest,
        description=write_out(study, outcome, domain.had_gaps),
        validation=validation_text(study),
        left_out=table.left_out | ignored,
        notes=(*table_notes, *model_notes),
    )
    model = Model(
        schema=schema,
        target=table.target,
        blend=outcome.blend,
        intervals=replace(intervals, drift=later.drift if later else None, new_ids=new_ids.widenings),
        domain=domain,
        typical=typical_row(table.schema, table.raw),
        examples=Examples.of(table) if outcome.blend.holds_rows else None,
        summary=summary,
    )
    study.release_fold_data()
    return Findings(model=model, study=study, contenders=outcome.contenders, held_out=held_out, files=source.files)


def _deadline(study: Study, started: float) -> float | None:
    if not study.options.time_limit:
        return None
    now = time.monotonic()
    remaining = started + study.options.time_limit - now
    return now + remaining * (_SEARCH_SHARE_BEFORE_REFIT if always_refits(study) else _SEARCH_SHARE)
