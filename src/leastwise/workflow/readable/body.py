"""The part of a readable model that makes z, and how a line or a polynomial fills it in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from leastwise.methods.additive.written import NamedCurve, NamedPair
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.polynomial import Polynomial, write_term
from leastwise.methods.linear.raw_powers import Monomial
from leastwise.methods.linear.transforms import transform
from leastwise.model.description import GAP, LEVEL, Equation, ModelInput, Rule
from leastwise.workflow.readable.inputs import Inputs
from leastwise.workflow.readable.rounding import Addend, rounded_equation, write_equation


@dataclass(frozen=True)
class Body:
    lines: list[str]
    used: Sequence[int] = ()  # the features that the model reads
    in_glossary: Sequence[int] = ()  # those that the lines name
    swing: float = 0.0  # the most that z moves as every feature crosses its range
    # The rest are as in `Description`.
    intercept: float | None = None
    coefficients: dict[str, float] = field(default_factory=dict)
    products: dict[str, tuple[str, ...]] = field(default_factory=dict)
    rounded: Equation | None = None
    curves: tuple[NamedCurve, ...] = ()
    pairs: tuple[NamedPair, ...] = ()
    trees: tuple[tuple[Rule, ...], ...] = ()


def line_body(state: Linear, inputs: Inputs, left: str, tolerance: float) -> Body:
    used = np.flatnonzero(state.coef).tolist()
    addends = [inputs.addend(j, state.coef[j]) for j in used]
    equation = rounded_equation(float(state.intercept), addends, tolerance)
    return Body(
        lines=[f"{left} = {write_equation(equation)}"],
        used=used,
        in_glossary=[j for j in used if inputs.records[j].name in equation.coefficients],
        swing=sum(addend.swing for addend in addends),
        intercept=float(state.intercept),
        coefficients={addend.name: addend.coefficient for addend in addends},
        rounded=equation,
    )


def polynomial_body(state: Polynomial, inputs: Inputs, left: str, tolerance: float) -> Body:
    basis = state.basis
    intercept, *raw = state.raw_coefficients().tolist()
    records = [inputs.records[j] for j in basis.source]
    coefficients: dict[Monomial, float] = defaultdict(float)
    for term, coefficient in zip(basis.terms, raw, strict=True):
        if simple := _simplified(term, records):
            coefficients[simple] += coefficient

    variables = basis.variable_names(inputs.names)
    ends = transform(np.array(inputs.ends), basis.source, basis.transforms)
    addends = [
        _product(write_term(term, variables), coefficient, [ends[:, j].tolist() for j in term])
        for term, coefficient in coefficients.items()
    ]
    equation = rounded_equation(intercept, addends, tolerance)
    return Body(
        lines=[f"{left} = {write_equation(equation)}"],
        used=basis.source.tolist(),
        in_glossary=basis.source.tolist(),
        swing=basis.degree * sum(addend.swing for addend in addends),
        intercept=intercept,
        coefficients={addend.name: addend.coefficient for addend in addends},
        products={
            addend.name: tuple(variables[j] for j in term) for addend, term in zip(addends, coefficients, strict=True)
        },
        rounded=equation,
    )


def _simplified(term: Monomial, variables: Sequence[ModelInput]) -> Monomial | None:
    """An indicator is its own square. Two levels of a column never hold together, so their product is no term."""
    indicators = {j for j in term if variables[j].kind in (LEVEL, GAP)}
    if len({(variables[j].column, variables[j].kind) for j in indicators}) < len(indicators):
        return None
    return tuple(sorted([*indicators, *(j for j in term if j not in indicators)]))


def _product(name: str, coefficient: float, ends_of_factors: list[list[float]]) -> Addend:
    """Its ends are found by interval arithmetic."""
    least = greatest = 1.0
    for ends in ends_of_factors:
        corners = [so_far * end for so_far in (least, greatest) for end in ends]
        least, greatest = min(corners), max(corners)
    return Addend(name=name, coefficient=coefficient, least=least, greatest=greatest)
