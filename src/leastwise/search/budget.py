"""Spend a fixed amount of work where it lowers the error: first a try of everything, then more of what did well."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.catalogue.listing import BASELINE, SCOUT
from leastwise.catalogue.method import Early, Method, NotApplicable, Plan, Shape
from leastwise.evaluation.engine import Failure, Runner
from leastwise.model.target import PLAIN, scales_worth_trying
from leastwise.runtime import threads
from leastwise.search.blending import blend_weights
from leastwise.search.progress import Progress
from leastwise.search.trials import ALL_PARTS, Trial, run_variants
from leastwise.study.study import Study, Variant

_EFFORT = {"quick": 0.07, "normal": 1.0, "thorough": 8.0}
_FOLLOW_UP_SHARE = 0.68
_LEAST_SAMPLE, _MOST_ROWS_AT_FIRST = 1000, 100_000
_LEAST_ALLOWANCE = 0.002
# A method that saw a sample gets all the rows if its error is within this share of the best.
_IN_CONTENTION = 0.1


def total_budget(study: Study) -> float:
    """Nominal core-seconds for all folds together. It grows far more slowly than the table."""
    cells = study.total_rows * len(study.training.schema.columns)
    one_fit = 0.7 if len(study.folds) == 1 else 1.0
    return _EFFORT[study.options.effort] * one_fit * max(4.0 * (cells / 5000) ** 0.3, cells * 2.5e-6, 3.0)


@dataclass
class Search:
    study: Study
    methods: Sequence[Method]
    runner: Runner
    progress: Progress
    trials: list[Trial] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        study = self.study
        test_rows = max(len(fold.test) for fold in study.folds)
        self.shape = Shape.of(study.training.schema, study.training.raw, study.fold_rows, test_rows)
        self.allowance = total_budget(study) / len(study.folds)
        self.scales = scales_worth_trying(study.training.y)
        self.named = bool(study.options.methods)

    def run(self) -> None:
        with threads.limit(deadline=np.inf):  # there must always be something to return
            self._run(self._first_tries(BASELINE), 0.0)
        methods = [method for method in self.methods if method is not BASELINE and self._allowed(method)]
        # These fix the target's scale themselves, and the scout's results choose it for the rest.
        tries = {method.name: self._first_tries(method) for method in methods}
        opening = [variant for method in methods for variant in tries[method.name] if variant.plan.scale != "best"]
        self._run(
            sorted(
                opening,
                key=lambda variant: (variant.plan.cost > 0.02 * self.allowance) + (variant.method != SCOUT.name) / 2,
            ),
            0.2,
        )
        scouts = self.trials_of(SCOUT)
        scales = [min(scouts, key=lambda trial: trial.loss).variant.scale] if scouts else self.scales[:2]
        later = [
            scaled
            for own in tries.values()
            for variant in own
            if variant.plan.scale == "best"
            for scaled in self._on_scales(variant, scales)
        ]
        self._run(later, 0.2)
        if len(self.study.folds) == 1:  # a long table's samples will not be needed again
            self.study.release_prepared_rows()
        self._run(sorted(self._follow_ups(methods), key=lambda variant: -variant.plan.cost), 0.55)
        for trial in self.trials:
            self.skipped.pop(trial.variant.method, None)

    def withdraw(self, trial: Trial, failure: Failure) -> None:
        self.trials.remove(trial)
        if not any(other.variant.method == trial.variant.method for other in self.trials):
            self.skipped[trial.variant.method] = failure.reason

    def _on_scales(self, variant: Variant, scales: Sequence[str]) -> list[Variant]:
        """The variant on each of these scales of the target, or on the plain one if it can take no other."""
        allowed = scales if self.study.allows_transform(variant) else [PLAIN]
        return [replace(variant, scale=scale) for scale in allowed]

    def _run(self, variants: list[Variant], share: float) -> None:
        total = sum(variant.plan.cost for variant in variants) * len(self.study.folds) or 1.0

        def report(variant: Variant) -> None:
            self.progress.advance(share * variant.plan.cost / total, variant.method)

        trials, failures = run_variants(self.study, variants, self.runner, report)
        self.trials += trials
        for variant, failure in failures:
            self.skipped.setdefault(variant.method, failure.reason)

    def trials_of(self, method: Method) -> list[Trial]:
        return [trial for trial in self.trials if trial.variant.method == method.name]

    def _allowed(self, method: Method) -> bool:
        if self.study.options.no_rows and method.holds_rows:
            self.skipped[method.name] = "its model would hold training rows"
        elif self.study.directions is not None and not method.can_be_monotone:
            self.skipped[method.name] = "it cannot guarantee an increasing or decreasing effect"
        elif method.needs_time and self.study.training.time_column is None:
            self.skipped[method.name] = "the time column is left out"
        return method.name not in self.skipped

    def _within(
        self, method: Method, plan: Callable[[Shape], list[Plan]], limit: float, most_rows: float = np.inf
    ) -> list[Variant]:
        """The plans, on as many rows as keep each within `limit`. Samples shrink by halves, so methods share them."""
        held, rows_left = max(len(fold.train) for fold in self.study.folds), self.shape.rows
        if not method.streams:
            rows_left = held
        while True:
            plans = plan(replace(self.shape, rows=rows_left)) if rows_left <= most_rows else []
            cost = max((plan.cost for plan in plans), default=np.inf)
            if plans and (cost <= limit or (rows_left < 2 * _LEAST_SAMPLE and cost <= 4 * limit)):
                break
            if rows_left < 2 * _LEAST_SAMPLE:
                raise NotApplicable("it would take too long at this effort; ask for it by name to run it anyway")
            rows_left = held if rows_left > held else rows_left // 2
        rows = None if rows_left == self.shape.rows else rows_left
        variants = []
        for one in plans:
            variant = Variant(method=method.name, plan=one, scale=PLAIN, rows=rows)
            if one.scale in ("best", PLAIN):
                variants.append(variant)
            elif one.scale in self.scales and self.study.allows_transform(variant):
                variants.append(replace(variant, scale=one.scale))
        return variants

    def _first_tries(self, method: Method) -> list[Variant]:
        share = method.share
        if self.named:
            share = 2 * share if method.follow_up else 0.5 / len(self.methods)
        allowance = max(self.allowance * share, _LEAST_ALLOWANCE)
        # A method asked for by name gets every row, unless this is only a first look at a long table.
        unlimited = self.named and (not method.follow_up or self.shape.rows < 4 * _LEAST_SAMPLE)
        limits = (np.inf, np.inf) if unlimited or method is BASELINE else (2 * allowance, _MOST_ROWS_AT_FIRST)
        try:
            return self._within(method, lambda shape: method.plans(shape, allowance), *limits)
        except NotApplicable as reason:
            self.skipped[method.name] = str(reason)
            return []

    def _follow_ups(self, methods: list[Method]) -> list[Variant]:
        best = {
            method.name: min(own, key=lambda trial: trial.loss) for method in methods if (own := self.trials_of(method))
        }
        if not best:
            return []
        power = 1 if self.study.options.absolute else 0.5
        least = min(trial.loss for trial in best.values())
        behind = {name: ((trial.loss + 1e-300) / (least + 1e-300)) ** power - 1 for name, trial in best.items()}
        weights = dict(zip(best, blend_weights(self.study, list(best.values()), ALL_PARTS), strict=True))
        claims = {
            method.name: method.appetite
            * (np.exp(-behind[method.name] / (0.25 * method.appetite)) + 2 * weights[method.name])
            for method in methods
            if method.follow_up and method.name in best
        }
        claims = {
            name: claim for name, claim in claims.items() if self.named or claim > max(0.1 * sum(claims.values()), 0.01)
        }
        spare = self.allowance * (0.5 if self.study.options.only_method else _FOLLOW_UP_SHARE)
        variants = []
        for method in methods:
            trial = best.get(method.name)
            if trial and method.name in claims:
                variants += self._follow_up(
                    method, trial, spare * (claims[method.name] + 1e-9) / (sum(claims.values()) + 1e-9)
                )
            elif trial and trial.variant.rows and behind[method.name] < _IN_CONTENTION:
                variants += self._on_more_rows(method, trial.variant)
        return variants

    def _on_more_rows(self, method: Method, sampled: Variant) -> list[Variant]:
        allowance = self.allowance * method.share
        try:
            larger = self._within(method, lambda shape: method.plans(shape, allowance), 0.1 * self.allowance)[0]
        except NotApplicable:
            return []
        has_more_rows = (larger.rows or np.inf) > (sampled.rows or np.inf)
        return self._on_scales(larger, [sampled.scale]) if has_more_rows else []

    def _follow_up(self, method: Method, trial: Trial, allowance: float) -> list[Variant]:
        follow_up, settings = method.follow_up, trial.fits[0].path.settings
        assert follow_up
        early = Early(trial.variant.plan.settings, float(settings[trial.best]), float(settings[-1]), trial.fits[0].rows)
        try:
            variants = self._within(
                method,
                lambda shape: follow_up(shape, allowance, early),
                np.inf if self.named and method.streams else 1.3 * allowance,
            )
        except NotApplicable:
            return []
        worthwhile = [one for one in variants if one.plan.cost > 1.3 * trial.variant.plan.cost or method.appetite >= 1]
        return [
            scaled
            for variant in worthwhile
            for scaled in self._on_scales(
                variant, [trial.variant.scale if variant.plan.scale == "best" else variant.scale]
            )
        ]
