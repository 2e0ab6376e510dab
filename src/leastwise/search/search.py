"""Spend a fixed amount of work where it lowers the error: first a try of everything, then more of what did well."""

import math
from collections.abc import Sequence

import numpy as np

from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.listing import CATALOGUE, PILOT
from leastwise.catalogue.method import TIME, AnyMethod, NotApplicable
from leastwise.evaluation.engine import Failure, Runner
from leastwise.model.target import TINY
from leastwise.runtime import threads
from leastwise.search import extras
from leastwise.search.allocator import Standing, allocate
from leastwise.search.blending import blend_weights
from leastwise.search.fitting import Variant
from leastwise.search.planning import Planner
from leastwise.search.progress import Progress
from leastwise.search.trials import NO_PART, Trial, run_variants
from leastwise.study.study import Study

# Shares of the progress bar, for each round.
_OPENING_PROGRESS, _PROBE_PROGRESS, _FIRST_PROGRESS, _FOLLOW_UP_PROGRESS = 0.1, 0.1, 0.2, 0.55
# A try that takes at most this share of the budget goes first, in case the time runs out.
_QUICK_SHARE = 0.02
# A method that saw a sample gets more rows if its error is within this share of the best.
_IN_CONTENTION = 0.05


class Search:
    def __init__(self, study: Study, methods: Sequence[AnyMethod], runner: Runner, progress: Progress) -> None:
        self.study = study
        self.methods = methods
        self.runner = runner
        self.progress = progress
        self.planner = Planner(study)
        self.trials: list[Trial] = []
        self.skipped: dict[str, str] = {}  # why each method has no trial

    def run(self) -> None:
        allowed = self._allowed_methods()
        naive = [variant for method in allowed if method.is_naive for variant in self._first_tries(method)]
        with threads.limit(deadline=math.inf):  # there must always be something to return
            self._run(naive, progress_share=0.0)

        methods = [method for method in allowed if not method.is_naive]
        needs_pilot = any(method.takes_extras for method in methods)
        self.planner.require_extras(extras.required(self.study, has_pilot=needs_pilot))
        opening = [method for method in methods if method is PILOT or not method.takes_extras]
        tries = [variant for method in opening for variant in self._first_tries(method)]
        openers = [variant for variant in tries if self._opens(variant)]
        self._run(sorted(openers, key=self._opening_order), _OPENING_PROGRESS)
        scales = self._scales_best_first()
        if PILOT in methods:
            self._choose_extras()
        elif needs_pilot:
            self._choose_extras_by_a_guest_pilot()

        waiting = [variant for variant in tries if not self._opens(variant)]
        waiting += [variant for method in methods if method not in opening for variant in self._first_tries(method)]
        scaled = [scaled for one in waiting for scaled in self._on_best_scales(one, scales)]
        # Under a time limit the simple methods come first. Otherwise, the longest should not be left until last.
        self._run(scaled, _FIRST_PROGRESS, longest_first=threads.seconds_left() == math.inf)

        if len(self.study.folds) == 1:  # a long table's samples will not be needed again
            self.study.release_fold_data()
        self._run(self._follow_ups(methods), _FOLLOW_UP_PROGRESS, longest_first=True)
        for trial in self.trials:
            self.skipped.pop(trial.variant.method, None)

    def trials_of(self, method: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.variant.method == method]

    def withdraw(self, trial: Trial, failure: Failure) -> None:
        self.trials.remove(trial)
        if not self.trials_of(trial.variant.method):
            self.skipped[trial.variant.method] = failure.reason

    def _run(self, variants: list[Variant], progress_share: float, longest_first: bool = False) -> None:
        """The trials stand in the variants' order, whichever is begun first."""
        total = sum(variant.plan.cost for variant in variants) * len(self.study.folds) or 1.0

        def report(variant: Variant) -> None:
            self.progress.advance(progress_share * variant.plan.cost / total, variant.method)

        queue = sorted(variants, key=lambda variant: -variant.plan.cost) if longest_first else variants
        trials, failures = run_variants(self.study, queue, self.runner, report)
        places = {id(variant): place for place, variant in enumerate(variants)}
        self.trials += sorted(trials, key=lambda trial: places[id(trial.variant)])
        for variant, failure in failures:
            self.skipped.setdefault(variant.method, failure.reason)

    def _allowed_methods(self) -> list[AnyMethod]:
        for method in self.methods:
            if objection := _objection_to(method, self.study):
                self.skipped[method.name] = objection
        return [method for method in self.methods if method.name not in self.skipped]

    def _first_tries(self, method: AnyMethod) -> list[Variant]:
        try:
            return self.planner.first_tries(method)
        except NotApplicable as reason:
            self.skipped[method.name] = str(reason)
            return []

    def _is_slow(self, variant: Variant) -> bool:
        return variant.plan.cost > _QUICK_SHARE * self.planner.seconds

    def _opens(self, variant: Variant) -> bool:
        """Most methods wait for the pilot, so only quick tries may keep it company."""
        return bool(variant.plan.scale) and (variant.method == PILOT.name or not self._is_slow(variant))

    def _opening_order(self, variant: Variant) -> tuple[bool, bool]:
        return self._is_slow(variant), variant.method != PILOT.name

    def _best_trial(self, method: AnyMethod) -> Trial | None:
        return min(self.trials_of(method.name), key=lambda trial: trial.deviance, default=None)

    def _scales_best_first(self) -> list[str]:
        """Of the target, by how the pilot did on each."""
        return [trial.variant.scale for trial in sorted(self.trials_of(PILOT.name), key=lambda trial: trial.deviance)]

    def _on_best_scales(self, variant: Variant, best_first: list[str]) -> list[Variant]:
        """On the best that it can take, or without a pilot on the two likeliest."""
        if best_first:
            return self.planner.on_scales(variant, best_first, most=1)
        return self.planner.on_scales(variant, self.planner.scales, most=2)

    def _choose_extras(self) -> None:
        pilot = self._best_trial(PILOT)
        if pilot is None:
            return
        widths = extras.candidates(self.study, pilot.variant, self.runner)
        tried = len(self.trials)
        self._run(extras.probes(pilot.variant, list(widths)), _PROBE_PROGRESS)
        chosen = extras.helpful(self.study, pilot, self.trials[tried:])
        self.planner.use_extras(chosen, widths)

    def _choose_extras_by_a_guest_pilot(self) -> None:
        """So that a method which is asked for by name has the columns that it had in the whole comparison."""
        self._run(self._first_tries(PILOT), _OPENING_PROGRESS)
        self._choose_extras()
        self.trials = [trial for trial in self.trials if trial.variant.method != PILOT.name]
        self.skipped.pop(PILOT.name, None)

    def _follow_ups(self, methods: list[AnyMethod]) -> list[Variant]:
        best = {method.name: trial for method in methods if (trial := self._best_trial(method))}
        baseline = self._best_trial(BASELINE)
        if not (best and baseline):
            return []
        behind = self._shares_behind(best)
        weights = dict(zip(best, blend_weights(self.study, list(best.values()), NO_PART), strict=True))
        standings = {
            name: Standing(behind=behind[name], blend_weight=weights[name], room_to_improve=follow_up.room_to_improve)
            for name in best
            if (follow_up := CATALOGUE[name].follow_up)
        }
        allowances = allocate(standings, self.planner.follow_up_seconds, keep_all=self.planner.are_named)

        variants = []
        for name, trial in best.items():
            if name in allowances:
                variants += self.planner.follow_ups(CATALOGUE[name], trial, baseline, allowances[name])
            elif trial.variant.rows and behind[name] < _IN_CONTENTION:
                variants += self.planner.on_more_rows(CATALOGUE[name], trial.variant)
        return variants

    def _shares_behind(self, best: dict[str, Trial]) -> dict[str, float]:
        errors = self.study.family.error(np.array([trial.deviance for trial in best.values()]) + TINY)
        with np.errstate(over="ignore"):
            return dict(zip(best, (errors / errors.min() - 1).tolist(), strict=True))


def _objection_to(method: AnyMethod, study: Study) -> str | None:
    if reason := method.lacks(study.options.for_):
        return reason
    if study.options.no_rows and method.holds_rows:
        return "its model would hold training rows"
    if study.directions is not None and not method.can_be_monotone:
        return "it cannot guarantee an increasing or decreasing effect"
    if study.link and method.needs_even_noise:
        return f"it fits a straight line to the mean, which would leave the {study.family.name} family's support"
    if method.needs == TIME and study.training.time_column is None:
        return "the time column is left out"
    return None
