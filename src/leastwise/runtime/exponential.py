"""An exponential that vectorises."""

from typing import Any

import numpy as np

from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import fma


@step
def exp_single(x: Any) -> Any:
    """A float32 exponential that vectorises, good to two units in the last place."""
    x = min(max(x, np.float32(-80)), np.float32(80))
    whole = np.rint(x * np.float32(1.442695041))
    rest = fma(whole, np.float32(2.12194440e-4), fma(whole, np.float32(-0.693359375), x))
    series = fma(rest, np.float32(1 / 720), np.float32(1 / 120))
    series = fma(rest, fma(rest, series, np.float32(1 / 24)), np.float32(1 / 6))
    series = fma(rest, fma(rest, fma(rest, series, np.float32(0.5)), np.float32(1)), np.float32(1))
    return series * reinterpret(np.int32((np.int32(whole) + 127) << 23), np.float32)
