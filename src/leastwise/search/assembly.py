"""Turn the chosen trials into the predictor that is saved, and into its written-out form."""

from collections.abc import Mapping
from dataclasses import replace

from leastwise.catalogue.listing import CATALOGUE, STRAIGHT_LINES
from leastwise.evaluation.engine import Failure, attempt
from leastwise.model.blend import Blend, Member
from leastwise.model.extrapolation import Domain
from leastwise.model.summary import BLEND, Description, Leaderboard
from leastwise.runtime import threads
from leastwise.search.describe import describe
from leastwise.search.ranking import Contender
from leastwise.search.trials import ALL_PARTS, Trial, require_same_settings
from leastwise.study.study import EVERYTHING, Fitted, Study, Variant
from leastwise.workflow.loading import HOLDOUT_FROM

# Under a time limit, a fold's model is written out in place of a refit that costs more than this.
_QUICK_REFIT = 0.1


def always_refits(study: Study) -> bool:
    return bool(study.options.only_method) or study.training.times is not None


def member(trial: Trial, fitted: Fitted, weight: float = 1.0, further: int = 0) -> Member:
    """At the trial's best setting, or so many settings `further` along its path."""
    setting = min(trial.best + further, len(fitted.path.settings) - 1)
    factor = float(trial.factors[ALL_PARTS, setting] * fitted.factors[setting])
    return Member(
        method=trial.variant.method,
        encoder=fitted.encoder,
        state=fitted.path.state(setting),
        scale=fitted.scale,
        weight=weight * factor,
    )


def members_by_trial(study: Study, winner: Contender) -> dict[Trial, list[Member] | Failure]:
    """For each chosen trial its fold models, to be averaged, or else one model of all the rows."""
    weights = dict(winner.chosen)
    is_readable = len(weights) == 1 and all(CATALOGUE[trial.variant.method].readable for trial in weights)

    def members(trial: Trial) -> list[Member]:
        if is_readable or always_refits(study):
            return [member(trial, _refit(study, trial, trial.variant), weights[trial])]
        further = CATALOGUE[trial.variant.method].further_when_averaged if len(trial.fits) > 1 else 0
        return [member(trial, fitted, weights[trial] / len(trial.fits), further) for fitted in trial.fits]

    outcomes = threads.each(lambda trial: attempt(members, trial), weights)
    return dict(zip(weights, outcomes, strict=True))


def _refit(study: Study, trial: Trial, variant: Variant) -> Fitted:
    fitted = study.fit(variant, EVERYTHING)
    require_same_settings([trial.fits[0], fitted])
    return fitted


def write_out(
    study: Study, contenders: Mapping[str, Contender], board: Leaderboard, simplest: str, blend: Blend, domain: Domain
) -> Description | None:
    """The saved model if it can be read, or else the simplest good one, or else the best straight line."""
    shown: Member | Failure = blend.members[0]
    if len(blend.members) > 1 or not CATALOGUE[blend.members[0].method].readable:
        lines = [entry.method for entry in board if entry.method in STRAIGHT_LINES]
        readable = [name for name in (simplest, *lines) if name != BLEND and CATALOGUE[name].readable]
        if not readable:
            return None
        shown = attempt(_readable_member, study, contenders[readable[0]].main_trial)
    if isinstance(shown, Failure):
        return None

    table = study.training
    text = describe(replace(blend, members=(shown,)), table.schema, table.target.name, domain.had_gaps)
    return Description(method=shown.method, lines=tuple(text))


def _readable_member(study: Study, trial: Trial) -> Member:
    if study.options.time_limit and trial.variant.plan.cost >= _QUICK_REFIT:
        return member(trial, trial.fits[0])
    rows = min(trial.variant.rows or HOLDOUT_FROM, HOLDOUT_FROM)
    return member(trial, _refit(study, trial, replace(trial.variant, rows=rows)))
