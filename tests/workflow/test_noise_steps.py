"""The model of the noise is read on each side of the prediction, so that an interval's width never jumps."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.methods.state import Constant

MODEL = Path(__file__).parents[1] / "store" / "released" / "stepped_noise.lwm"


@pytest.fixture(scope="module")
def model():
    return lw.load(MODEL)


def test_it_is_the_line_between_readings_at_whole_steps(model):
    noise = model.intervals.noise
    predicted = np.linspace(model.domain.target_low, model.domain.target_high, 3000)
    raw = np.tile(model.typical, (len(predicted), 1))
    steps = noise.step * np.arange(predicted[0] // noise.step, predicted[-1] // noise.step + 2)
    roots = noise.root_size.predict(np.column_stack([noise.encoder(np.tile(model.typical, (len(steps), 1))), steps]))
    assert np.ptp(roots) > 0
    assert_allclose(noise(raw, predicted), noise.size(np.interp(predicted, steps, roots)))


def test_only_trees_can_be_read_in_steps(model):
    noise = replace(model.intervals.noise, root_size=Constant(np.array(1.0)))
    with pytest.raises(ValueError, match="noise"):
        noise.check(len(model.schema.columns))
