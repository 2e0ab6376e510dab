"""Turn the chosen trials into the members of the predictor that is saved."""

import numpy as np

from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.engine import Failure, attempt
from leastwise.model.blend import Member
from leastwise.model.size import size_of
from leastwise.runtime import threads
from leastwise.search.fitting import Fitted, Variant, fit_variant
from leastwise.search.ranking import Contender
from leastwise.search.trials import NO_PART, TOO_LARGE, Trial, require_same_settings
from leastwise.study.study import EVERYTHING, Study


def always_refits(study: Study) -> bool:
    return bool(study.options.only_method or study.options.for_) or study.training.times is not None


def member(trial: Trial, fitted: Fitted, weight: float = 1.0, further: int = 0) -> Member:
    """At the trial's best setting, or so many settings `further` along its path."""
    setting = min(trial.best + further, len(fitted.path.settings) - 1)
    factor = float(trial.factors[NO_PART, setting] * fitted.factors[setting])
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
        method = CATALOGUE[trial.variant.method]
        has_several_fits = len(trial.fits) > 1
        if is_readable or always_refits(study) or (method.refits and has_several_fits):
            return [member(trial, refit(study, trial, trial.variant), weights[trial])]
        further = method.further_when_averaged if has_several_fits else 0
        return [member(trial, fitted, weights[trial] / len(trial.fits), further) for fitted in trial.fits]

    outcomes = threads.each(lambda trial: attempt(members, trial), weights)
    return _within_room(study, dict(zip(weights, outcomes, strict=True)))


def _within_room(study: Study, outcomes: dict[Trial, list[Member] | Failure]) -> dict[Trial, list[Member] | Failure]:
    """If the refits have outgrown their room, the one that grew most has failed."""
    if np.isinf(study.room):
        return outcomes
    sizes = {trial: size_of(tuple(one)) / study.room for trial, one in outcomes.items() if not isinstance(one, Failure)}
    if sum(sizes.values()) <= 1:
        return outcomes
    grew_most = max(sizes, key=lambda trial: sizes[trial] - trial.sizes[NO_PART])
    return outcomes | {grew_most: Failure(TOO_LARGE)}


def refit(study: Study, trial: Trial, variant: Variant) -> Fitted:
    fitted = fit_variant(study, variant, EVERYTHING)
    require_same_settings([trial.fits[0], fitted])
    return fitted
