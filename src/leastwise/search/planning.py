"""Turn methods' plans into variants that the budget can afford, on fewer rows if need be."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.catalogue.listing import CATALOGUE
from leastwise.catalogue.method import AnyMethod, FirstTry, NotApplicable, Plan, Shape
from leastwise.features.step import Step
from leastwise.methods.families.links import LINKS
from leastwise.model.target import PLAIN, TINY
from leastwise.runtime.sampling import sample_of
from leastwise.search.budget import seconds_per_fold
from leastwise.search.fitting import Variant
from leastwise.search.trials import Trial
from leastwise.study.fold_data import NO_EXTRAS, Extras
from leastwise.study.study import Study
from leastwise.table.columns.schema import Schema
from leastwise.table.limits import MOST_SQL_COLUMNS

_LEAST_SAMPLE = 1000
_MOST_ROWS_AT_FIRST = 100_000
_LEAST_SECONDS = 0.002
# How many times its allowance a plan may cost: a first try, a follow-up, and either on the least sample.
_FIRST_OVERRUN, _FOLLOW_UP_OVERRUN, _FURTHER_OVERRUN_ON_LEAST_SAMPLE = 2, 1.3, 4
# A fit to less than this share of the rows is worth no overrun, unless it can earn the method a follow-up.
_SLIVER = 0.01
# Shares of a fold's budget: for all follow-ups, also where one method was named,
_FOLLOW_UP_SHARE, _FOLLOW_UP_SHARE_OF_ONE_METHOD = 0.68, 0.6
# for all named methods that have no follow-up, and for a method that is tried again on more rows.
_NAMED_SHARE, _MORE_ROWS_SHARE = 0.5, 0.1
# The first try of a named method that has a follow-up gets this many times its usual share.
_NAMED_FIRST_TRY = 2
# A follow-up that only repeats the first try with more work must have this many times as much.
_LEAST_GROWTH = 1.3

PlansFor = Callable[[Shape], list[Plan[Any]]]


class Planner:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.are_named = bool(study.options.methods)
        self.shape = _shape_of(study)
        self.seconds = seconds_per_fold(study.cells, len(study.folds), study.options.effort)
        self.scales = study.scales
        self._extras = NO_EXTRAS
        self._required = NO_EXTRAS
        self._widths: dict[type[Step], int] = {}  # the number of columns that each builder adds

    def require_extras(self, widths: Mapping[type[Step], int]) -> None:
        """From now on, even readable methods are planned with these builders and their columns."""
        self._required = self._extras = Extras(kinds=tuple(widths))
        self._widths.update(widths)

    def use_extras(self, extras: Extras, widths: Mapping[type[Step], int]) -> None:
        """From now on, methods that take them are planned with these builders and their columns."""
        self._extras = extras
        self._widths.update(widths)

    def _extras_for(self, method: AnyMethod) -> Extras:
        if not method.takes_extras:
            return self._required
        kinds = tuple(kind for kind in self._extras.kinds if method.encoding.for_trees or not kind.is_for_trees)
        return replace(self._extras, kinds=kinds) if kinds else NO_EXTRAS

    @property
    def follow_up_seconds(self) -> float:
        return self.seconds * (_FOLLOW_UP_SHARE_OF_ONE_METHOD if self.study.options.only_method else _FOLLOW_UP_SHARE)

    def first_tries(self, method: AnyMethod) -> list[Variant]:
        """Raises `NotApplicable` if there are none."""
        allowance = max(self.seconds * self._first_share(method), _LEAST_SECONDS)

        def plans_for(shape: Shape) -> list[Plan[Any]]:
            return method.plans(shape, allowance)

        if self._gets_every_row(method):
            return self._affordable(method, plans_for, limit=math.inf)
        return self._affordable(method, plans_for, _FIRST_OVERRUN * allowance, _MOST_ROWS_AT_FIRST)

    def quick_try(self, method: AnyMethod, most_rows: int) -> Variant:
        """Its first plan, on held rows and on its usual scale, whichever methods were asked for."""
        shape = replace(self.shape, rows=min(most_rows, self.study.held_fold_rows))
        plan = method.plans(shape, self.seconds * method.budget_share)[0]
        return self._rescaled(Variant(method=method.name, plan=plan, rows=shape.rows), [PLAIN])[0]

    def _first_share(self, method: AnyMethod) -> float:
        if not self.are_named:
            return method.budget_share
        return (
            _NAMED_FIRST_TRY * method.budget_share
            if method.follow_up
            else _NAMED_SHARE / len(self.study.options.methods)
        )

    def _gets_every_row(self, method: AnyMethod) -> bool:
        """A method asked for by name does, unless this is only a first look at a long table."""
        is_first_look = method.follow_up is not None and self.shape.rows >= 4 * _LEAST_SAMPLE
        return method.is_naive or (self.are_named and not is_first_look)

    def follow_ups(self, method: AnyMethod, trial: Trial, baseline: Trial, allowance: float) -> list[Variant]:
        """After the method's best first try."""
        follow_up = method.follow_up
        assert follow_up
        first = FirstTry(
            settings=trial.variant.plan.settings,
            best=float(trial.settings[trial.best]),
            most=float(trial.settings[-1]),
            rows=trial.fits[0].rows,
            unexplained=trial.deviance / (baseline.deviance + TINY),
        )
        limit = math.inf if self.are_named and method.streams else _FOLLOW_UP_OVERRUN * allowance
        try:
            variants = self._affordable(method, lambda shape: follow_up.plans(shape, allowance, first), limit)
        except NotApplicable:
            return []
        if follow_up.only_adds_work:
            variants = [one for one in variants if one.plan.cost > _LEAST_GROWTH * trial.variant.plan.cost]
        return [scaled for variant in variants for scaled in self.on_scales(variant, [trial.variant.scale])]

    def on_more_rows(self, method: AnyMethod, sampled: Variant) -> list[Variant]:
        allowance = self.seconds * method.budget_share
        try:
            variants = self._affordable(
                method, lambda shape: method.plans(shape, allowance), _MORE_ROWS_SHARE * self.seconds
            )
        except NotApplicable:
            return []
        larger = variants[0]
        has_more_rows = (larger.rows or math.inf) > (sampled.rows or math.inf)
        return self._rescaled(larger, [sampled.scale]) if has_more_rows else []

    def on_scales(self, variant: Variant, scales: Sequence[str], most: int = 1) -> list[Variant]:
        """On the first of these scales of the target that it can take, unless its plan names one."""
        return [variant] if variant.plan.scale else self._rescaled(variant, scales)[:most]

    def _rescaled(self, variant: Variant, scales: Sequence[str]) -> list[Variant]:
        """On each of these that it can take, or else on its usual one."""
        possible = self._scales_for(variant)
        taken = [scale for scale in scales if scale in possible] or possible[:1]
        return [replace(variant, scale=scale) for scale in taken]

    def _scales_for(self, variant: Variant) -> list[str]:
        """The usual one comes first. A stream gives the target as it is."""
        learns_links = CATALOGUE[variant.method].learns_links
        if self.study.link and learns_links:
            return [self.study.link.name]
        if self.study.is_streamed and variant.can_stream:
            return [PLAIN]
        return [scale for scale in self.scales if learns_links or scale not in LINKS]

    def _affordable(
        self, method: AnyMethod, plans_for: PlansFor, limit: float, most_rows: float = math.inf
    ) -> list[Variant]:
        """The plans, on as many rows as keep each within `limit`."""
        shape = self.shape.with_numbers(sum(self._widths[kind] for kind in self._extras_for(method).kinds))
        for rows in self._sample_sizes(method):
            if rows > most_rows:
                continue
            plans = plans_for(replace(shape, rows=rows))
            may_overrun = not _can_be_halved(rows) and (method.follow_up or rows >= _SLIVER * self.shape.rows)
            allowed = _FURTHER_OVERRUN_ON_LEAST_SAMPLE * limit if may_overrun else limit
            if max((plan.cost for plan in plans), default=0) <= allowed:
                return self._variants(method, plans, rows)
        raise NotApplicable("it would take too long at this effort; ask for it by name to run it anyway")

    def _sample_sizes(self, method: AnyMethod) -> Iterator[int]:
        """From all the rows down. Samples shrink by halves, so that methods share them."""
        held = self.study.held_fold_rows
        rows = self.shape.rows if method.streams and self.study.can_stream(method.encoding) else held
        yield rows
        while _can_be_halved(rows):
            rows = held if rows > held else rows // 2
            yield rows

    def _variants(self, method: AnyMethod, plans: list[Plan[Any]], rows: int) -> list[Variant]:
        """The plain scale stands for the usual one. Plans that name a scale which does not suit are left out."""
        most_rows = None if rows == self.shape.rows else rows
        extras = self._extras_for(method)
        variants = []
        for plan in plans:
            variant = Variant(method=method.name, plan=plan, rows=most_rows, extras=extras)
            usual, *others = self._scales_for(variant)
            if plan.scale in (None, PLAIN):
                variants.append(replace(variant, scale=usual))
            elif plan.scale in others:
                variants.append(replace(variant, scale=plan.scale))
        return variants


def _shape_of(study: Study) -> Shape:
    """Where each fold chooses its own columns, a sample of them stands for any choice."""
    schema, raw = study.training.schema, study.training.raw
    if study.is_narrowed:
        columns = sample_of(np.arange(len(schema.columns)), MOST_SQL_COLUMNS)
        schema, raw = Schema(columns=tuple(schema.columns[j] for j in columns)), raw[:, columns]
    test_rows = max(len(fold.test) for fold in study.folds)
    shape = Shape.of(schema, raw, study.fold_rows, test_rows, is_linked=study.link is not None)
    options = study.options
    return replace(shape, is_grouped=options.group is not None, is_compact=options.for_ is not None, room=study.room)


def _can_be_halved(rows: int) -> bool:
    return rows >= 2 * _LEAST_SAMPLE
