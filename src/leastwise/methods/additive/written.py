"""An additive model as plain data, with the names of its columns and levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leastwise.methods.additive.axes import Axis
from leastwise.methods.additive.model import Additive, Term
from leastwise.runtime.stored import Stored

_BAND_ERRORS = 1.96  # each way, for a band of 95%


@dataclass(frozen=True)
class NamedAxis(Stored):
    """A column's cells. The first is for gaps and unseen levels, and then each knot or level has one."""

    name: str
    knots: tuple[float, ...]  # none for a category. Values run straight between knots, and are level beyond them
    levels: tuple[str, ...]  # none for a number
    shares: tuple[float, ...]  # of the training weight, in each cell

    @property
    def span(self) -> slice:
        """The knots from the first that has training rows to the last, or all if only gaps do."""
        occupied = [knot for knot, share in enumerate(self.shares[1:]) if share]
        return slice(occupied[0], occupied[-1] + 1) if occupied else slice(None)


@dataclass(frozen=True)
class NamedCurve(Stored):
    """What one column adds, in each cell of its axis."""

    axis: NamedAxis
    values: tuple[float, ...]
    lower: tuple[float, ...]  # the ends of the 95% band, or none if it was not worked out
    upper: tuple[float, ...]
    size: float  # the root mean square over the training rows


@dataclass(frozen=True)
class NamedPair(Stored):
    """What two columns add together, beyond their curves."""

    first: NamedAxis
    second: NamedAxis
    values: tuple[tuple[float, ...], ...]  # by the cell of the first axis, and then of the second
    size: float


def named_curves(model: Additive, names: Sequence[str], levels: Mapping[int, Sequence[str]]) -> tuple[NamedCurve, ...]:
    """The largest first. `levels` has the names of each categorical column's levels, by their codes."""
    return tuple(_curve(term, _axis(term.axes[0], names, levels)) for term in model.terms if len(term.axes) == 1)


def named_pairs(model: Additive, names: Sequence[str], levels: Mapping[int, Sequence[str]]) -> tuple[NamedPair, ...]:
    """The largest first."""
    return tuple(
        NamedPair(
            first=_axis(term.axes[0], names, levels),
            second=_axis(term.axes[1], names, levels),
            values=tuple(map(tuple, term.values.tolist())),
            size=term.size,
        )
        for term in model.terms
        if len(term.axes) == 2
    )


def _curve(term: Term, axis: NamedAxis) -> NamedCurve:
    lower, upper = (), ()
    if term.errors is not None:
        lower = tuple((term.values - _BAND_ERRORS * term.errors).tolist())
        upper = tuple((term.values + _BAND_ERRORS * term.errors).tolist())
    return NamedCurve(axis=axis, values=tuple(term.values.tolist()), lower=lower, upper=upper, size=term.size)


def _axis(axis: Axis, names: Sequence[str], levels: Mapping[int, Sequence[str]]) -> NamedAxis:
    return NamedAxis(
        name=names[axis.column],
        knots=() if axis.is_category else tuple(axis.knots.tolist()),
        levels=tuple(levels[axis.column][int(code)] for code in axis.knots) if axis.is_category else (),
        shares=tuple(axis.shares.tolist()),
    )
