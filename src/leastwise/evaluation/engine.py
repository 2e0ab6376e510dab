"""Run candidates over folds, here or elsewhere. The engine knows no method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

from leastwise.errors import InputError
from leastwise.runtime import threads

Candidate = TypeVar("Candidate")
Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


class RunnerError(InputError):
    """The runner cannot go on. No candidate is to blame, so it ends the whole comparison."""


class Runner(Protocol):
    def __call__(
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[Task],
        deliver: Callable[[int, Result], None],
    ) -> None:
        """Call `deliver(index, function(shared, task))` for each task, in any order. May raise `Stopped`."""


def run_here(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    deliver: Callable[[int, Result], None],
) -> None:
    threads.each(lambda index: deliver(index, function(shared, tasks[index])), range(len(tasks)))


@dataclass(frozen=True)
class Failure:
    reason: str


OUT_OF_TIME = Failure("the time limit ended before it had finished every fold")


def attempt(work: Callable[..., Result], *arguments: object) -> Result | Failure:
    """One candidate's failure, of whatever kind, must not cost the others' results."""
    try:
        return work(*arguments)
    except RunnerError:
        raise
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def _attempt_task(
    fit: Callable[[Shared, Candidate, int], Result], shared: Shared, task: tuple[Candidate, int]
) -> Result | Failure:
    return attempt(fit, shared, *task)


def run_folds(
    fit: Callable[[Shared, Candidate, int], Result],
    shared: Shared,
    candidates: Sequence[Candidate],
    n_folds: int,
    runner: Runner = run_here,
    on_done: Callable[[Candidate], None] = lambda _: None,
) -> list[list[Result] | Failure]:
    """For each candidate, `fit(shared, candidate, fold)` for every fold, or the first failure among them."""
    tasks = [(candidate, fold) for candidate in candidates for fold in range(n_folds)]
    results: list[Result | Failure] = [OUT_OF_TIME] * len(tasks)

    def deliver(index: int, result: Result | Failure) -> None:
        results[index] = result
        on_done(tasks[index][0])

    try:
        runner(partial(_attempt_task, fit), shared, tasks, deliver)
    except threads.Stopped:
        if not threads.out_of_time():
            raise
    return [_all_or_first_failure(results[start : start + n_folds]) for start in range(0, len(tasks), n_folds)]


def _all_or_first_failure(outcomes: Sequence[Result | Failure]) -> list[Result] | Failure:
    results = []
    for outcome in outcomes:
        if isinstance(outcome, Failure):
            return outcome
        results.append(outcome)
    return results
