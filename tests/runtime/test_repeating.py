from typing import NamedTuple

import numba

from leastwise.runtime.repeating import Repeated


class Factors(NamedTuple):
    first: float
    second: float


def test_later_calls_take_their_own_arguments():
    repeated = Repeated(numba.njit(lambda factors: factors.first * factors.second))
    assert [repeated(Factors(1.5, second)) for second in (1.0, 2.0, 3.0)] == [1.5, 3.0, 4.5]


def test_a_kernel_that_was_compiled_for_other_types_too_runs_the_right_version():
    doubled = numba.njit(lambda value: 2 * value)
    doubled(1)
    repeated = Repeated(doubled)
    assert [repeated(0.25), repeated(0.75)] == [0.5, 1.5]
