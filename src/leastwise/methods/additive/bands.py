"""Standard errors for the curves, from how far the fit misses truths that are simulated from its own model.

They allow for the bias of smoothing, for the other terms, and for what was left out as too weak.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.methods.additive.model import Additive, Term
from leastwise.methods.additive.smoother import Smoother
from leastwise.methods.additive.terms import centred_parts, summed
from leastwise.runtime import threads

_BATCHES = 2  # of seven draws
# Standard errors from so few draws are themselves uncertain: this is Student's 97.5% point over the normal one.
_ALLOWANCE_FOR_DRAWS = 1.094


class Stage(NamedTuple):
    """A model on a path, and the smoother as it then was."""

    model: Additive
    smoother: Smoother


def banded_model(stage: Stage, seed: int) -> Additive:
    model, smoother = stage
    if not model.terms:
        return model
    generators = np.random.default_rng(seed).spawn(_BATCHES)
    draws = np.hstack(threads.each(smoother.simulated_errors, generators))
    pieces = centred_parts(smoother.split(draws)).pieces

    def with_errors(curve: Term) -> Term:
        [axis] = curve.axes
        errors = summed(pieces[axis.column], axis)
        return replace(curve, errors=_ALLOWANCE_FOR_DRAWS * np.sqrt(np.mean(errors**2, axis=1)))

    return replace(model, terms=tuple(with_errors(term) if len(term.axes) == 1 else term for term in model.terms))
