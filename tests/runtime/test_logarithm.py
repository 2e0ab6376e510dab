import numpy as np
from numba import njit
from numpy.testing import assert_allclose

from leastwise.runtime.logarithm import log


def test_it_is_the_librarys_logarithm():
    values = np.concatenate([np.geomspace(1e-300, 1.7e308, 500), np.linspace(0.5, 2, 501), [1 + 1e-15]])
    compiled = njit(lambda x: log(x))
    assert_allclose([compiled(value) for value in values], np.log(values), rtol=1e-15)
