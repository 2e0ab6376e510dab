"""Run candidates over folds, here or elsewhere. The engine knows no method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from leastwise.errors import InputError
from leastwise.runtime import threads

Candidate = TypeVar("Candidate")
Result = TypeVar("Result")


class Runner(Protocol):
    def __call__(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        tasks: Sequence[Any],
        deliver: Callable[[int, Any], None],
    ) -> None:
        """Call `deliver(index, function(shared, task))` for each task, in any order. May raise `Stopped`."""


def run_here(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], deliver: Callable[[int, Any], None]
) -> None:
    threads.each(lambda index: deliver(index, function(shared, tasks[index])), range(len(tasks)))


@dataclass(frozen=True)
class Failure:
    reason: str


OUT_OF_TIME = Failure("the time limit ended before it had finished every fold")


def attempt(work: Callable[..., Result], *arguments: Any) -> Result | Failure:
    """One candidate's failure, of whatever kind, must not cost the others' results."""
    try:
        return work(*arguments)
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def _attempt_task(fit: Callable[..., Result], shared: Any, task: tuple[Any, int]) -> Result | Failure:
    return attempt(fit, shared, *task)


def run_folds(
    fit: Callable[[Any, Candidate, int], Result],
    shared: Any,
    candidates: Sequence[Candidate],
    n_folds: int,
    runner: Runner = run_here,
    on_done: Callable[[Candidate], None] = lambda _: None,
) -> list[list[Result] | Failure]:
    """For each candidate, `fit(shared, candidate, fold)` for every fold, or the first failure among them."""
    tasks = [(candidate, fold) for candidate in candidates for fold in range(n_folds)]
    results: list[Any] = [OUT_OF_TIME] * len(tasks)

    def deliver(index: int, result: Any) -> None:
        results[index] = result
        on_done(tasks[index][0])

    try:
        runner(partial(_attempt_task, fit), shared, tasks, deliver)
    except threads.Stopped:
        if not threads.out_of_time():
            raise
    by_candidate = [results[start : start + n_folds] for start in range(0, len(tasks), n_folds)]
    return [next((result for result in folds if isinstance(result, Failure)), folds) for folds in by_candidate]
