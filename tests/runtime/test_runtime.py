import os
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import leastwise as lw
from leastwise.runtime import threads
from leastwise.runtime.files import write_atomically
from leastwise.runtime.sorting import sort_with_order


@given(st.lists(st.floats(), min_size=1, max_size=8), st.sampled_from([0, 1e-15, 1e-9, 1]))
def test_sorting_equals_numpy(values, crowding):
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        values = random.choice(values, 5000) * (1 + crowding * random.random(5000))
    ordered, order = sort_with_order(values)
    assert_array_equal([ordered, values[order]], [np.sort(values)] * 2)
    assert_array_equal(np.sort(order), np.arange(5000))


def test_a_failure_stops_the_other_tasks_and_blas_is_restored():
    before = threadpool_info()

    def task(index):
        if index == 0:
            time.sleep(0.05)
            raise KeyboardInterrupt
        while True:
            threads.checkpoint()

    with pytest.raises(KeyboardInterrupt), threads.limit(2):
        threads.each(task, range(4))
    assert threadpool_info() == before


@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(28, "No space left on device"), lw.InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_keeps_the_earlier_file(tmp_path, error, raised):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(raised), write_atomically(tmp_path / "out") as file:
        file.write(b"half")
        raise error
    assert os.listdir(tmp_path) == ["out"]
    assert (tmp_path / "out").read_text() == "earlier"
