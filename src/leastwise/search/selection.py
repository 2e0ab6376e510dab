"""Which model is saved, and what may be said of it. One paired test makes every choice."""

from collections.abc import Mapping
from dataclasses import dataclass

from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.paired import CLEAR, DECISIVE, PROBABLE, SURE, Lead
from leastwise.model.summary import BLEND, Leaderboard
from leastwise.search.ranking import Contender, score
from leastwise.study.study import Study

# The baseline is saved only if the lead over it is clearly under this share.
_WORTH_HAVING = 0.06
# A method is nearly as good if it is within the first share, or within the second and the lead may well be luck.
_NEARLY, _NOT_FAR = 0.03, 0.1
# Most of a rare event's deviance is chance, so it must also give up at most this share of the lead over the baseline.
_MOST_LEAD_LOST = 0.25


@dataclass(frozen=True)
class Selection:
    method: str
    baseline: str  # the naive method that it is compared with
    beats_baseline: bool
    simplest: str  # the simplest method that is nearly as good


def select(study: Study, contenders: Mapping[str, Contender], board: Leaderboard) -> Selection:
    method = _best(study, contenders, board)
    naive = _best_naive(study, contenders)
    baseline = contenders[naive].predicted
    lead, best_lead = (
        study.test_for_choices.lead(contenders[one].predicted, baseline) for one in (method, board[0].method)
    )
    if _is_negligible(lead) and best_lead.evidence <= SURE and not study.options.methods:
        method = naive

    return Selection(
        method=method,
        baseline=naive,
        beats_baseline=study.test_for_claims.lead(contenders[method].predicted, baseline).evidence > SURE,
        simplest=_simplest_nearly_as_good(study, contenders, board, method),
    )


def _best_naive(study: Study, contenders: Mapping[str, Contender]) -> str:
    """In time order the overall average is no yardstick, unless nothing else is left. A forecast's is a recent one."""
    naive = [name for name in contenders if name != BLEND and CATALOGUE[name].is_naive]
    if len(naive) > 1 and not study.options.forecasts:
        naive.remove(BASELINE.name)
    return min(naive, key=lambda name: score(study, contenders[name])[study.family.metric])


def _is_negligible(lead: Lead) -> bool:
    """On few rows a lead is seldom sure, but is not thereby small. Dropping it would cost accuracy and honesty."""
    most = lead.size + CLEAR * lead.standard_error
    return lead.evidence <= CLEAR and most <= _WORTH_HAVING * lead.other_error


def _best(study: Study, contenders: Mapping[str, Contender], board: Leaderboard) -> str:
    """The blend, unless a method is decisively better: saving whichever came first would flatter the estimate."""
    first = board[0].method
    if BLEND not in contenders:
        return first
    lead = study.test_for_choices.lead(contenders[first].predicted, contenders[BLEND].predicted)
    return first if lead.evidence > DECISIVE else BLEND


def _simplest_nearly_as_good(study: Study, contenders: Mapping[str, Contender], board: Leaderboard, saved: str) -> str:
    ranked = {entry.method for entry in board}
    if study.link:
        deviances = {name: score(study, contender).deviance for name, contender in contenders.items()}
        allowance = _MOST_LEAD_LOST * max(deviances[BASELINE.name] - deviances[saved], 0)
        ranked = {name for name in ranked if deviances[name] <= deviances[saved] + allowance}
    for method in CATALOGUE:
        if method in ranked and _is_nearly_as_good(study, contenders[method], contenders[saved]):
            return method
    return saved


def _is_nearly_as_good(study: Study, contender: Contender, saved: Contender) -> bool:
    for test in (study.test_for_choices, study.test_for_claims):
        lead = test.lead(saved.predicted, contender.predicted)
        if lead.share > (_NEARLY if lead.evidence > PROBABLE else _NOT_FAR):
            return False
    return True
