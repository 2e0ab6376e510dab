"""Formulaic's part of the work: parsing a masked formula, and making its columns."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS, basis_spline, stateful_transform
from formulaic.utils.stateful_transforms import stateful_eval

from leastwise.errors import InputError
from leastwise.methods.linear.terms import Term
from leastwise.runtime.arrays import Array
from leastwise.table.formulas.names import MaskedFormula

_INTERCEPT = "Intercept"
# The work grows as the cube of the columns, and beyond this it takes minutes.
_MOST_DUMMIES = 2000
# What to write in place of the functions that users of R and fixest reach for.
_IN_PLACE_OF = {
    "factor": "Write C(x) for a category.",
    "i": "Write C(x) for a category, and C(x):z for a slope at each level.",
    "offset": "For offset(log(x)), give x as the exposure of glm.",
    "cbind": "For successes and failures, give their share as the target, and the trials as the weight.",
}


@stateful_transform
def _basis_spline(x: Array, *arguments: Any, _state: dict[str, Any], **options: Any) -> dict[int, Array]:
    """Missing for a row beyond the outer knots, where Formulaic by default refuses every row."""
    extrapolation = options.pop("extrapolation", "na")
    basis = basis_spline(x, *arguments, extrapolation=extrapolation, _state=_state, **options)
    if extrapolation == "na":  # Formulaic leaves zeros there at degree 0
        outside = np.asarray((x < _state["lower_bound"]) | (x > _state["upper_bound"]))
        for column in basis.values():
            column[outside] = np.nan
    return basis


def _power_of_ten(x: Array) -> Array:
    """Formulaic 1.2's `exp10` is x to the tenth."""
    return np.power(10.0, x)


_OWN_TRANSFORMS = {"bs": _basis_spline, "exp10": _power_of_ten}


@dataclass(frozen=True)
class Sides:
    left: formulaic.SimpleFormula
    right: formulaic.SimpleFormula


def parse(masked: MaskedFormula, formula: str) -> Sides:
    try:
        parsed = formulaic.Formula(masked.text, _context={"__formulaic_variables_available__": masked.others})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise InputError(f"Cannot read the formula {formula!r}: {masked.unmask_message(error)}") from error
    left = getattr(parsed, "lhs", None)
    right = getattr(parsed, "rhs", None)
    if not (isinstance(left, formulaic.SimpleFormula) and isinstance(right, formulaic.SimpleFormula)):
        raise InputError(f'The formula needs one target and one sum of terms, as in "y ~ x1 + x2", not {formula!r}.')
    for term in [*left, *right]:
        # Formulaic would scale the column but not its name, which makes the printed equation false.
        if 0 < len(_factors(term)) < len(term.factors):
            raise InputError(f"The term {masked.unmask(str(term))} has a number as a factor. Write 2:x as I(2 * x).")
    return Sides(left=left, right=right)


@contextmanager
def _running(masked: MaskedFormula) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # Formulaic would treat a level that `levels=` omits as the reference.
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            yield
    except Exception as error:  # whatever the user's own expression raised
        message = f"Cannot evaluate the formula: {masked.unmask_message(error)}"
        if isinstance(error.__cause__, NameError) and error.__cause__.name in _IN_PLACE_OF:
            message += f" {_IN_PLACE_OF[error.__cause__.name]}"
        raise InputError(message) from error


def evaluate(
    side: formulaic.SimpleFormula, frame: pd.DataFrame, masked: MaskedFormula, full_rank: bool = True
) -> formulaic.ModelMatrix:
    """One side's columns for the training rows. Without `full_rank`, every level has a column."""
    with _running(masked):
        return formulaic.model_matrix(
            side, frame, context=_OWN_TRANSFORMS, na_action="ignore", ensure_full_rank=full_rank
        )


def require_few_dummies(side: formulaic.SimpleFormula, frame: pd.DataFrame, masked: MaskedFormula) -> None:
    """Before any is made."""
    with _running(masked):
        widths = {term: math.prod(_count_levels(factor, frame) for factor in _factors(term)) for term in side}
    n_dummies = sum(width for width in widths.values() if width > 1)
    if n_dummies > _MOST_DUMMIES:
        widest = max(widths, key=lambda term: widths[term])
        effect = "^".join(masked.unmask(column) for column in masked.columns_in(str(widest)))
        raise InputError(
            f"The term {masked.unmask(str(widest))} makes about {widths[widest]:,} dummies, and a formula can have "
            f'{_MOST_DUMMIES:,} in all. Absorb them as a fixed effect, as in "y ~ x | {effect}".'
        )


def _count_levels(factor: str, frame: pd.DataFrame) -> int:
    """One for a factor that is not a category."""
    if factor.startswith("C("):
        values = stateful_eval(factor, _namespace(frame), None, {}, None)
        return int(pd.Series(getattr(values, "__wrapped__", values)).nunique())
    is_category = factor in frame and isinstance(frame[factor].dtype, pd.CategoricalDtype)
    return len(frame[factor].cat.categories) if is_category else 1


def _namespace(frame: pd.DataFrame) -> dict[Any, Any]:
    return TRANSFORMS | _OWN_TRANSFORMS | dict(frame.items())


def has_intercept(spec: formulaic.ModelSpec) -> bool:
    return _INTERCEPT in spec.column_names


def _after_intercept(spec: formulaic.ModelSpec) -> list[str]:
    return [name for name in spec.column_names if name != _INTERCEPT]


def without_intercept(matrix: formulaic.ModelMatrix) -> Array:
    return np.asarray(matrix.drop(columns=_INTERCEPT, errors="ignore"), float)


def evaluate_new(spec: formulaic.ModelSpec, frame: pd.DataFrame, masked: MaskedFormula) -> Array:
    """The columns for new rows that have no gaps. A row with a level that the fit never saw is NaN."""
    X = np.full((len(frame), len(_after_intercept(spec))), np.nan)
    if not len(frame):
        return X
    with _running(masked):
        seen = _has_seen_levels(spec, frame)
        if seen.any():
            seen_rows = frame[seen].reset_index(drop=True)
            X[seen] = without_intercept(spec.get_model_matrix(seen_rows, context=_OWN_TRANSFORMS))
    return X


def _has_seen_levels(spec: formulaic.ModelSpec, frame: pd.DataFrame) -> Array:
    """Each factor is evaluated, since an expression such as `C(year)` makes levels that no column declares."""
    namespace = _namespace(frame)
    seen = np.ones(len(frame), bool)
    for expression, (kind, state) in spec.encoder_state.items():
        if kind is Factor.Kind.CATEGORICAL and "categories" in state:
            values = stateful_eval(expression, namespace, None, spec.transform_state, spec)
            seen &= pd.Series(getattr(values, "__wrapped__", values)).isin(state["categories"]).to_numpy()
    return seen


def _mistakable_names(spec: formulaic.ModelSpec, masked: MaskedFormula) -> set[str]:
    """Those that two things would share, such as a column called "Intercept" and the intercept."""
    columns = Counter(masked.unmask(name) for name in spec.column_names)
    terms = Counter(masked.unmask(str(term)) for term in spec.terms)
    repeated = {name for name, count in (columns | terms).items() if count > 1}
    return {_INTERCEPT} | repeated


def column_names(spec: formulaic.ModelSpec, masked: MaskedFormula) -> list[str]:
    """Of the columns after the intercept."""
    mistakable = _mistakable_names(spec, masked)
    return [masked.unmask(name, mistakable) for name in _after_intercept(spec)]


def terms_of(spec: formulaic.ModelSpec, frame: pd.DataFrame, masked: MaskedFormula) -> list[Term]:
    """The terms after the intercept."""
    mistakable = _mistakable_names(spec, masked)
    positions = {name: position for position, name in enumerate(_after_intercept(spec), 1)}
    in_model = {_factors(row.term) for row in spec.structure}
    terms = []
    for row in spec.structure:
        factors = _factors(row.term)
        if not factors:
            continue
        # A factor loses its reference level when an earlier term spans the rest of this one. Unless that rest is
        # a term itself, it can be tested away, and this term must then be seen with all its levels.
        reduced = {part.factor.expr for scoped in row.scoped_terms for part in scoped.factors if part.reduced}
        stands_alone = all(factors - {factor} in in_model for factor in reduced)
        if stands_alone:
            full_coding = np.empty((len(frame), 0))
        else:
            alone = formulaic.SimpleFormula([row.term])
            full_coding = without_intercept(evaluate(alone, frame, masked, full_rank=False))
        terms.append(
            Term(
                name=masked.unmask(str(row.term), mistakable),
                factors=factors,
                columns=tuple(positions[name] for name in row.columns),
                full_coding=full_coding,
            )
        )
    return terms


def _factors(term: formulaic.parser.types.Term) -> frozenset[str]:
    """Without numbers, so the intercept has none."""
    return frozenset(factor.expr for factor in term.factors if factor.eval_method is not Factor.EvalMethod.LITERAL)
