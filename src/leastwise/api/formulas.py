"""`ols` and `glm`: linear models by formula."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from leastwise.declaring import as_parameter, declared_in, values_for, with_options_documented
from leastwise.formula_options import FormulaOptions
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.tweedie import TWEEDIE
from leastwise.methods.glm.absorbed import fit_absorbed_poisson
from leastwise.methods.glm.choosing import checked_family
from leastwise.methods.glm.fitting import fit_glm, with_likeliest_power
from leastwise.methods.glm.observed import Observed
from leastwise.methods.linear.assumptions import Assumptions, checked_assumptions
from leastwise.methods.linear.inference import Inference
from leastwise.methods.linear.terms import type_two_tests
from leastwise.methods.panel.inference import AbsorbedInference
from leastwise.report.write_up import WriteUp
from leastwise.report.write_up_absorbed import AbsorbedWriteUp
from leastwise.report.write_up_base import BaseWriteUp
from leastwise.report.write_up_glm import AbsorbedGlmWriteUp, GlmWriteUp
from leastwise.runtime import threads
from leastwise.table.dialect import Dialect
from leastwise.table.formulas.design import Design, design_for
from leastwise.table.inputs import TableLike

_Function = TypeVar("_Function", bound=Callable[..., object])
_WriteUp = TypeVar("_WriteUp", bound=BaseWriteUp)

_POWER_NOTE = "The power is the likeliest of 1.1, 1.2, ..., 1.9. The errors take it as known."


def _takes_options(function: _Function) -> _Function:
    """Spell out its `**options`, for help() and for completion in a notebook."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    declared = [as_parameter(one, one.annotation) for one in declared_in(FormulaOptions, Dialect)]
    function.__signature__ = signature.replace(parameters=own + declared)  # type: ignore[attr-defined]
    function.__doc__ = with_options_documented(function.__doc__, FormulaOptions, Dialect)
    return function


@_takes_options
def ols(formula: str, table: TableLike, **options: Any) -> WriteUp:
    """Fit a formula by least squares, and write it up.

    Parameters
    ----------
    formula : str
        Such as "log(price) ~ area * C(town, contr.treatment('Ames'))". It is run as code. Fixed effects to
        absorb follow a bar, as in "y ~ x | firm + year", where `firm^year` would be their combinations.
    table : path or table
        A file or folder, a data frame or a mapping of columns. Rows with a missing value are left out and counted.
    {options}

    Returns
    -------
    WriteUp
        The coefficients with their uncertainty, tests and diagnostics. It prints as tables. With fixed effects it
        also has `within_r2`, `levels`, `singletons`, `absorbed`, `converged` and the `fixed_effects` themselves.

    Examples
    --------
    >>> import leastwise as lw
    >>> fit = lw.ols("y ~ x", {"x": [2, 3, 5, 7, 9], "y": [4, 5, 7, 10, 15]})
    >>> fit.names
    ['Intercept', 'x']
    >>> fit.coef.round(3).tolist()
    [0.305, 1.518]
    """
    dialect, chosen = _split(options, "ols")
    design = design_for(formula, table, dialect, chosen)
    with threads.limit():
        return _least_squares(design, chosen)


@_takes_options
def glm(
    formula: str,
    table: TableLike,
    *,
    family: str,
    exposure: str | None = None,
    power: float | None = None,
    **options: Any,
) -> GlmWriteUp | WriteUp:
    """Fit a generalised linear model by formula, and write it up.

    Parameters
    ----------
    formula : str
        As for `ols`, and run as code. Only the normal and poisson families take fixed effects after a bar.
    table : path or table
        A file or folder, a data frame or a mapping of columns. Rows with a missing value are left out and counted.
    family : {"normal", "poisson", "gamma", "tweedie", "binomial"}
        The binomial family has the logit link, and takes 0 and 1, yes and no, or shares with their trials as the
        `weight`. The normal family is `ols`. The others have the log link.
    exposure : str, optional
        For a log link, a column to which the means are in proportion, such as years insured.
    power : float, optional
        Of the tweedie family, between 1 and 2. By default, the likeliest.
    {options}

    Returns
    -------
    GlmWriteUp
        The coefficients and their ratios, with their uncertainty, the deviance and the dispersion. It prints as
        tables. For the normal family it is the `WriteUp` of `ols`.

    Examples
    --------
    >>> import leastwise as lw
    >>> claims = {"claims": [2, 4, 9, 3], "years": [10, 20, 25, 5], "young": [0, 0, 1, 1]}
    >>> fit = lw.glm("claims ~ young", claims, family="poisson", exposure="years")
    >>> fit.ratios.round(3).tolist()
    [0.2, 2.0]
    """
    dialect, chosen = _split(options, "glm")
    chosen_family = checked_family(family, power=power, has_exposure=bool(exposure))
    design = design_for(formula, table, dialect, chosen, family=chosen_family, exposure=exposure)
    with threads.limit():
        if isinstance(chosen_family, LinkedFamily):
            return _generalised(design, chosen, chosen_family)
        return _least_squares(design, chosen)


def _split(options: dict[str, Any], function: str) -> tuple[Dialect, FormulaOptions]:
    unknown = options.keys() - {one.name for one in declared_in(FormulaOptions, Dialect)}
    if unknown:
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
    return Dialect(**values_for(Dialect, options)), FormulaOptions(**values_for(FormulaOptions, options))


def _least_squares(design: Design, options: FormulaOptions) -> WriteUp:
    assumptions = _assumptions(design, options)
    if design.effects:
        absorbed = AbsorbedInference(
            design.X,
            design.y,
            design.weights,
            effects=[effect.groups for effect in design.effects],
            row_numbers=design.row_numbers,
            assumptions=assumptions,
        )
        return AbsorbedWriteUp(absorbed, design, level=options.level, term_tests=type_two_tests(absorbed, design.terms))
    inference = Inference(
        design.X,
        design.y,
        design.weights,
        row_numbers=design.row_numbers,
        intercept=design.intercept,
        assumptions=assumptions,
    )
    return _written_up(WriteUp, inference, design, options.level)


def _generalised(design: Design, options: FormulaOptions, family: LinkedFamily) -> GlmWriteUp:
    assumptions = _assumptions(design, options)
    observed = Observed(
        family=family, y=design.y, weights=design.weights, exposure=design.exposure, row_numbers=design.row_numbers
    )
    if design.effects:
        effects = [effect.groups for effect in design.effects]
        fit = fit_absorbed_poisson(design.X, observed, names=design.names, effects=effects, assumptions=assumptions)
        return AbsorbedGlmWriteUp(fit, design, level=options.level, term_tests=type_two_tests(fit, design.terms))

    lacks_power = family is TWEEDIE
    if lacks_power:
        observed = with_likeliest_power(design.X, observed, names=design.names, intercept=design.intercept)
    inference = fit_glm(design.X, observed, names=design.names, intercept=design.intercept, assumptions=assumptions)
    if lacks_power:
        inference.notes.append(_POWER_NOTE)
    return _written_up(GlmWriteUp, inference, design, options.level)


def _assumptions(design: Design, options: FormulaOptions) -> Assumptions:
    return checked_assumptions(
        design.weights,
        errors=options.errors,
        weight_kind=options.weight_kind,
        clusters=[cluster.groups for cluster in design.clusters],
        periods=design.periods,
        lags=options.lags,
        has_effects=bool(design.effects),
    )


def _written_up(kind: type[_WriteUp], inference: Inference, design: Design, level: float) -> _WriteUp:
    return kind(
        inference,
        columns=design.names,
        target=design.target,
        design=design.of_new,
        level=level,
        term_tests=type_two_tests(inference, design.terms),
        notes=design.notes,
    )
