"""Which model is saved, and what may be said of it. One paired test makes every choice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.paired import CLEAR, DECISIVE, PROBABLE, SURE, Lead
from leastwise.model.summary import BLEND, Leaderboard
from leastwise.search.ranking import Contender, leads_over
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
    reason: str  # why that one, as a sentence
    baseline: str  # the naive method that it is compared with
    beats_baseline: bool
    simplest: str  # the simplest method that is nearly as good
    clearly_worse: set[str]  # than the saved model. None of these is nearly as good

    def marked(self, board: Leaderboard) -> Leaderboard:
        entries = tuple(replace(entry, clearly_worse=entry.method in self.clearly_worse) for entry in board)
        return replace(board, entries=entries, saved=self.method, why_saved=self.reason)


def select(study: Study, contenders: Mapping[str, Contender], board: Leaderboard) -> Selection:
    method = _best(study, contenders, board)
    reason = _why_best(method, contenders[method].shares, board)
    naive = _best_naive(study, contenders)
    baseline = contenders[naive].predicted
    lead, best_lead = (
        study.test_for_choices.lead(contenders[one].predicted, baseline) for one in (method, board[0].method)
    )
    if _is_negligible(lead) and best_lead.evidence <= SURE and not study.options.methods:
        method = naive
        reason = "No method is surely better, and a fitted model would gain little or nothing."

    wasteful = _losing_much_of_the_lead(study, contenders, method)
    beats_baseline = study.test_for_claims.lead(contenders[method].predicted, baseline).evidence > SURE
    worse = _clearly_worse(study, contenders, board, method, wasteful)
    if not beats_baseline:  # a claim that takes more evidence than a mark does
        worse.discard(naive)
    return Selection(
        method=method,
        reason=reason,
        baseline=naive,
        simplest=simplest_nearly_as_good(study, contenders, [entry.method for entry in board], method),
        beats_baseline=beats_baseline,
        clearly_worse=worse,
    )


def _best_naive(study: Study, contenders: Mapping[str, Contender]) -> str:
    """In time order the overall average is no yardstick, unless nothing else is left. A forecast's is a recent one."""
    naive = [name for name in contenders if name != BLEND and CATALOGUE[name].is_naive]
    if len(naive) > 1 and not study.options.forecasts:
        naive.remove(BASELINE.name)
    return min(naive, key=lambda name: contenders[name].scores[study.family.metric])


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


def _why_best(best: str, shares: Mapping[str, float], board: Leaderboard) -> str:
    first = board[0].method
    if len(board) == 1:
        return "No other method was compared."
    if best == BLEND and list(shares) == [first]:
        return f"It gives all its weight to {first}, which has the least error."
    if best != first:
        return f"The lead of {first} is not decisive, and the first of many methods is partly lucky."
    if best != BLEND and any(entry.method == BLEND for entry in board):
        return "It has the least error, and is decisively better than the blend."
    return "It has the least error."


def _losing_much_of_the_lead(study: Study, contenders: Mapping[str, Contender], saved: str) -> set[str]:
    """Under a link, the methods that give up too much of the saved model's lead over the baseline."""
    if not study.link:
        return set()
    deviances = {name: contender.scores.deviance for name, contender in contenders.items()}
    allowance = _MOST_LEAD_LOST * max(deviances[BASELINE.name] - deviances[saved], 0)
    return {name for name, deviance in deviances.items() if not deviance <= deviances[saved] + allowance}


def _clearly_worse(
    study: Study, contenders: Mapping[str, Contender], board: Leaderboard, saved: str, wasteful: set[str]
) -> set[str]:
    """Behind the saved model beyond doubt, and by too much to be nearly as good."""
    order = [entry.method for entry in board]
    behind = order[order.index(saved) + 1 :]
    leads = leads_over(study, contenders[saved], [contenders[name] for name in behind])
    worse = set()
    for name, lead in zip(behind, leads, strict=True):
        if lead.evidence > CLEAR and (lead.share > _NEARLY or name in wasteful):
            worse.add(name)
    return worse


def simplest_nearly_as_good(study: Study, contenders: Mapping[str, Contender], among: list[str], saved: str) -> str:
    close = set(among) - _losing_much_of_the_lead(study, contenders, saved)
    for method in CATALOGUE:
        if method in close and _is_nearly_as_good(study, contenders[method], contenders[saved]):
            return method
    return saved


def _is_nearly_as_good(study: Study, contender: Contender, saved: Contender) -> bool:
    for test in (study.test_for_choices, study.test_for_claims):
        error = test.error(contender.predicted)
        if error - test.error(saved.predicted) > _NOT_FAR * error:  # which spares most methods the test
            return False
        lead = test.lead(saved.predicted, contender.predicted)
        if lead.share > _NEARLY and lead.evidence > PROBABLE:
            return False
    return True
