"""Polynomials of all the features, with a ridge penalty."""

from functools import partial

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.linear import feature_spreads, gram_work, guarded_spectrum
from leastwise.catalogue.method import Method, NotApplicable, Plan, Shape
from leastwise.features.encoding import LINEAR
from leastwise.methods.linear.polynomial import Monomials, count_terms
from leastwise.methods.linear.polynomial_fits import polynomial_path
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData

_PENALTIES = np.array([1e-1, 1e-2, 1e-3, 1e-5, 1e-9])
_MOST_DEGREE = 8
# Degree 2 is tried even with more terms than rows, since the penalty can still make use of it.
_QUADRATIC_TERMS_PER_ROW, _ALWAYS_TRIED_TERMS, _MOST_QUADRATIC_TERMS = 2, 30, 2000
_HIGHER_TERMS_PER_ROW, _MOST_HIGHER_TERMS = 0.5, 500


def _fit(data: FoldData, degree: int) -> Path:
    centre, _ = data.moments.centres()
    basis = Monomials.of(centre, feature_spreads(data), degree)
    return polynomial_path(data.rows(width=len(basis)), basis, _PENALTIES, guard=partial(guarded_spectrum, data))


def _work(shape: Shape, degree: int) -> Work:
    terms = count_terms(shape.linear_width, degree)
    return gram_work(shape.rows, terms) + terms**3 * costs.LOWER_DEGREES_TERM


def _plans(shape: Shape, seconds: float) -> list[Plan[int]]:
    terms = count_terms(shape.linear_width, 2)
    if terms > np.clip(_QUADRATIC_TERMS_PER_ROW * shape.rows, _ALWAYS_TRIED_TERMS, _MOST_QUADRATIC_TERMS):
        raise NotApplicable(f"degree 2 already has {terms:,} terms, too many for {shape.rows:,} rows")

    def is_worth_trying(degree: int) -> bool:
        most_terms = min(_HIGHER_TERMS_PER_ROW * shape.rows, _MOST_HIGHER_TERMS)
        return count_terms(shape.linear_width, degree) <= most_terms and _work(shape, degree).seconds <= seconds

    degree = max(filter(is_worth_trying, range(3, _MOST_DEGREE + 1)), default=2)
    return [Plan(settings=degree, work=_work(shape, degree), scale=PLAIN)]


POLYNOMIAL = Method(
    name="polynomial",
    encoding=LINEAR,
    fit=_fit,
    plans=_plans,
    flexibility="degree",
    extrapolates=True,
    budget_share=0.015,
    readable=True,
    can_be_long=True,
    streams=True,
    least_rows=6,
)
