"""What a model needs beside its blend: intervals, promises, a domain, a profile, and a row to explain others from."""

from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.evaluation.scores import Scores
from leastwise.features.history.history import History
from leastwise.model.blend import Blend
from leastwise.model.examples import Examples, typical_row
from leastwise.model.extrapolation import Domain
from leastwise.model.forecasting import without_place
from leastwise.model.intervals import Intervals
from leastwise.model.profile import Profile
from leastwise.model.promise import Promises
from leastwise.runtime.arrays import Array
from leastwise.search.ranking import Contender
from leastwise.study.forecast import ForecastStudy
from leastwise.study.study import Study
from leastwise.table.training import Training
from leastwise.workflow.calibration import HeldOut, calibrate, calibrate_forecasts
from leastwise.workflow.profiling import learn_profile
from leastwise.workflow.promising import Promiser
from leastwise.workflow.second_estimates import Revalidation


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    intervals: Intervals
    held_out: HeldOut
    promises: Promises
    domain: Domain
    profile: Profile
    typical: Array
    examples: Examples | None = None
    history: History | None = None
    later_estimate: Scores | None = None
    new_id_estimates: dict[str, Scores] = field(default_factory=dict)


def surroundings_of(study: Study, winner: Contender, blend: Blend) -> Surroundings:
    table = study.training
    trusted = study.trusted_range(table.raw, table.y)
    intervals, held_out = calibrate(study, winner.predicted)
    promiser = Promiser(study=study, estimate=winner.scores)
    revalidation = Revalidation(study=study, winner=winner, sizes=intervals.sizes, promiser=promiser)
    later = revalidation.on_later_dates()
    new_ids = revalidation.on_new_ids()
    harder_promises = [later.promise, *new_ids.promises] if later else new_ids.promises
    learned_rates = np.delete(table.rates, study.outliers)
    return Surroundings(
        intervals=replace(intervals, drift=later.drift if later else None, new_ids=new_ids.widenings),
        held_out=held_out,
        promises=promiser.of_table(winner.predicted, harder_promises),
        profile=learn_profile(study, table, winner.predicted),
        domain=Domain.of(study.final_schema, table.raw, table.rates, trusted, learned_targets=learned_rates),
        typical=typical_row(table.schema, table.raw),
        examples=Examples.of(table) if blend.holds_rows else None,
        later_estimate=later.estimate if later else None,
        new_id_estimates=new_ids.estimates,
    )


def surroundings_of_forecasts(study: ForecastStudy, table: Training, winner: Contender) -> Surroundings:
    """`table` is the user's own, of which the study's examples were made."""
    history = study.history
    intervals, held_out = calibrate_forecasts(study, winner.predicted)
    trusted = study.trusted_range(table.raw, table.y)
    promiser = Promiser(study=study, estimate=winner.scores)
    typical = typical_row(table.schema, table.raw)
    typical[history.keys.time_column] = history.next_times()[0]
    typical[history.keys.series_columns] = history.keys.codes[np.argmax(history.panel.last_steps)]
    return Surroundings(
        intervals=intervals,
        held_out=held_out,
        promises=promiser.of_forecasts(winner.predicted),
        profile=learn_profile(study, table, winner.predicted),
        domain=Domain.of(table.schema, without_place(history, table.raw), table.y, trusted, learned_targets=table.y),
        typical=typical,
        history=history,
    )
