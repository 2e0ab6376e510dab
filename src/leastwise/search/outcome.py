"""From the trials to a leaderboard and the predictor that is saved."""

from dataclasses import dataclass

from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.listing import CATALOGUE
from leastwise.errors import InputError
from leastwise.evaluation.engine import Failure
from leastwise.model.blend import Blend, Member
from leastwise.model.summary import BLEND, Leaderboard
from leastwise.options import Options
from leastwise.runtime import threads
from leastwise.search.assembly import members_by_trial
from leastwise.search.blending import nested_predictions
from leastwise.search.ranking import Contender, rank
from leastwise.search.search import Search
from leastwise.search.selection import Selection, select


@dataclass(frozen=True)
class Outcome:
    contenders: dict[str, Contender]
    board: Leaderboard
    selection: Selection
    blend: Blend

    @property
    def winner(self) -> Contender:
        return self.contenders[self.selection.method]


def decide(search: Search) -> Outcome:
    """A trial that cannot give its final model is listed as a failure, and the choice is made again without it."""
    study = search.study
    while True:
        contenders = _contenders(search)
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
            blend = Blend(members=tuple(members), family=study.family)
            return Outcome(contenders=contenders, board=selection.marked(board), selection=selection, blend=blend)


def _was_asked_for(name: str, options: Options) -> bool:
    """Naive methods are always fitted, as yardsticks, but are ranked only if they were asked for."""
    return name == BLEND or name in options.methods or not options.methods


def _contenders(search: Search) -> dict[str, Contender]:
    study = search.study
    trials = {name: own for name in CATALOGUE if (own := search.trials_of(name))}
    wanted = [trial for trial in search.trials if _was_asked_for(trial.variant.method, study.options)]
    if not wanted or BASELINE.name not in trials:
        reasons = "; ".join(f"{name}: {reason.rstrip('.')}" for name, reason in search.skipped.items())
        raise InputError(f"No method that was asked for can be fitted. {reasons}.")
    if not study.options.only_method and len(trials) > 1:
        trials[BLEND] = wanted

    def contend(name: str) -> Contender:
        blends = name == BLEND or CATALOGUE[name].averages_its_tries
        nested = nested_predictions(study, trials[name], blends)
        held = study.family.hold(nested.predicted)
        was_held = bool((held != nested.predicted).any())
        return Contender(study=study, trials=trials[name], predicted=held, weights=nested.weights, was_held=was_held)

    return dict(zip(trials, threads.each(contend, trials), strict=True))
