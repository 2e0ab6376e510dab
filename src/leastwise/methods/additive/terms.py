"""Sum fitted components into the terms that a person reads: one curve for each column, and the pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.methods.additive.axes import GAP, Axis, positions_among
from leastwise.methods.additive.components import BEND_KNOTS, Component
from leastwise.methods.additive.marginals import Marginal
from leastwise.methods.additive.model import Additive, Term
from leastwise.methods.isotonic import fit_isotonic
from leastwise.runtime.arrays import Array

_LEAST_SHARE = 1e-9  # for a knot that no row reaches


class Piece(NamedTuple):
    """A part of one column's curve, which averages zero. Its values can have a further axis, of draws."""

    axis: Axis
    values: Array


class Parts(NamedTuple):
    """Components, rearranged so that they add up to the same."""

    constant: Array
    pieces: dict[int, list[Piece]]  # by column
    pairs: list[Term]


def centred_parts(values: Mapping[Component, Array]) -> Parts:
    """A pair's average along each axis moves to the other column's curve, and every average to the constant."""
    constant = np.zeros(())
    pieces: list[Piece] = []
    pairs = []
    for component, table in values.items():
        first, *others = component.axes
        over_first = np.tensordot(first.shares, table, 1)
        if not others:
            constant = constant + over_first
            pieces.append(Piece(axis=first, values=table - over_first))
            continue
        [second] = others
        over_second = np.tensordot(second.shares, table, (0, 1))
        overall = second.shares @ over_first
        constant = constant + overall
        pieces += [Piece(axis=first, values=over_second - overall), Piece(axis=second, values=over_first - overall)]
        pairs.append(Term(axes=component.axes, values=table - over_second[:, None] - over_first + overall))

    by_column: dict[int, list[Piece]] = {}
    for piece in pieces:
        by_column.setdefault(piece.axis.column, []).append(piece)
    return Parts(constant=constant, pieces=by_column, pairs=pairs)


def model_of(values: Mapping[Component, Array], intercept: float, marginals: Mapping[int, Marginal]) -> Additive:
    parts = centred_parts(values)
    curves = [_curve(marginals[column], pieces) for column, pieces in parts.pieces.items()]
    return in_order(intercept + float(parts.constant), [_average_where_unseen(term) for term in curves + parts.pairs])


def in_order(intercept: float, terms: Sequence[Term]) -> Additive:
    return Additive(intercept=intercept, terms=tuple(sorted(terms, key=lambda term: (len(term.axes), -term.size))))


def _curve(marginal: Marginal, pieces: Sequence[Piece]) -> Term:
    """Even a straight line has several knots, because its band is not straight."""
    knots = np.concatenate([marginal.knots(BEND_KNOTS), *(piece.axis.knots for piece in pieces)])
    axis = marginal.axis(np.unique(knots))
    return Term(axes=(axis,), values=summed(pieces, axis))


def summed(pieces: Sequence[Piece], axis: Axis) -> Array:
    """At each cell of this axis."""
    total = np.zeros((axis.size, *pieces[0].values.shape[1:]))
    for piece in pieces:
        positions = np.append(GAP, positions_among(piece.axis.knots, axis.knots))
        below = np.floor(positions).astype(np.intp)
        above = np.ceil(positions).astype(np.intp)
        rise = piece.values[above] - piece.values[below]
        total += piece.values[below] + (rise.T * (positions - below)).T
    return total


def _average_where_unseen(term: Term) -> Term:
    """A gap or a level that no training row had gets the average effect."""
    values = term.values.copy()
    for dimension, axis in enumerate(term.axes):
        is_unseen = axis.shares == 0
        is_unseen[1:] &= axis.is_category
        values.swapaxes(0, dimension)[is_unseen] = 0
    return replace(term, values=values)


def monotone(curve: Term, direction: int) -> Term:
    """The nearest curve that never goes the other way. It has the same average, and the same effect for gaps."""
    [axis] = curve.axes
    of_knots = curve.values[1:]
    if (direction * np.diff(of_knots) >= 0).all():
        return curve
    nearest = fit_isotonic(axis.knots, of_knots, axis.shares[1:] + _LEAST_SHARE, increasing=direction > 0)
    return replace(curve, values=np.append(curve.values[GAP], nearest.predict(axis.knots[:, None])))
