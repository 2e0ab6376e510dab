"""Which optional builders a comparison uses: those with which the pilot does better."""

from collections.abc import Sequence
from dataclasses import replace

from leastwise.evaluation.engine import Failure, Runner, run_folds
from leastwise.evaluation.paired import PROBABLE
from leastwise.features.encoding import NATIVE
from leastwise.features.learning import extras_for, own_columns
from leastwise.features.step import Step
from leastwise.features.text import TextMeasures
from leastwise.search.fitting import Variant
from leastwise.search.trials import NO_PART, Trial
from leastwise.study.fold_data import NO_EXTRAS, Extras
from leastwise.study.study import Study

# A builder that makes no difference to the pilot would only slow the other methods, and blur their distances.
_LEAST_SHARE = 0.01  # of its error


def candidates(study: Study, pilot: Variant, runner: Runner) -> dict[type[Step], int]:
    """The builders that find something to add on the first fold, with how many columns each adds."""
    table = study.training
    columns = own_columns(table.schema, table.raw, directions=study.directions, texts=table.texts)
    kinds = [kind for kind in extras_for(columns) if _is_allowed(kind, study) and kind not in pilot.extras.kinds]
    found = run_folds(_columns_added, study, probes(pilot, kinds), 1, runner)
    widths = [0 if isinstance(one, Failure) else one[0] for one in found]
    return {kind: width for kind, width in zip(kinds, widths, strict=True) if width}


def _columns_added(study: Study, probe: Variant, fold: int) -> int:
    kind = probe.extras.kinds[-1]
    return len(study.fold_data(fold, probe.request).sample.built(kind, probe.scale).builder)


def _is_allowed(kind: type[Step], study: Study) -> bool:
    if kind.needs_sketch and study.options.effort == "quick":  # it would take most of that budget
        return False
    if study.options.for_ and study.options.for_ not in kind.forms:
        return False
    if kind.holds_rows and study.options.no_rows:
        return False
    return not (kind.uses_target and study.is_streamed)  # a stream's rows cannot be cross-fitted


def required(study: Study, has_pilot: bool) -> dict[type[Step], int]:
    """Those that every method uses untried: text, if it was asked for, is all there is, or has no pilot to try it."""
    table = study.training
    is_text = table.schema.is_text
    if not (study.options.text or is_text.all() or (is_text.any() and not has_pilot)):
        return {}
    columns = own_columns(table.schema, table.raw, texts=table.texts)
    return {TextMeasures: len(TextMeasures.choose(columns, NATIVE))}


def probes(pilot: Variant, kinds: Sequence[type[Step]]) -> list[Variant]:
    """The pilot's best variant again, with each builder in turn."""
    return [replace(pilot, extras=Extras(kinds=(*pilot.extras.kinds, kind), scale=pilot.scale)) for kind in kinds]


def helpful(study: Study, pilot: Trial, probed: Sequence[Trial]) -> Extras:
    without = pilot.predictions(NO_PART)
    kinds = list(pilot.variant.extras.kinds)
    for trial in probed:
        lead = study.test_for_choices.lead(trial.predictions(NO_PART), without)
        if lead.share > _LEAST_SHARE and lead.evidence > PROBABLE:
            kinds.append(trial.variant.extras.kinds[-1])
    return Extras(kinds=tuple(kinds), scale=pilot.variant.scale) if kinds else NO_EXTRAS
