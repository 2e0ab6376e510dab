"""Samples of whether the main thread holds the GIL, taken by a signal handler in machine code. Not for Windows."""

import ctypes
import signal
from contextlib import contextmanager

import numba
import numpy as np
from numba.extending import intrinsic

_INTERVAL = 0.0005  # seconds
_MOST_SAMPLES = 10**7  # over an hour's

_holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))


@intrinsic
def _as_pointer(_, address):
    def generate(context, builder, signature, arguments):
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


class GilSampler:
    """A Python handler would not do: it runs only once the GIL is held."""

    def __init__(self):
        self._samples = np.zeros(_MOST_SAMPLES, np.uint8)
        self._count = np.zeros(1, np.int64)
        self._first = 0
        self._latest = 1
        samples_address, count_address = self._samples.ctypes.data, self._count.ctypes.data

        @numba.cfunc("void(intc)")
        def take_sample(_):
            samples = numba.carray(_as_pointer(samples_address), _MOST_SAMPLES, np.uint8)
            count = numba.carray(_as_pointer(count_address), 1, np.int64)
            if count[0] < _MOST_SAMPLES:
                samples[count[0]] = _holds_gil()
                count[0] += 1

        self._handler = take_sample

    @contextmanager
    def running(self):
        earlier = signal.getsignal(signal.SIGALRM)
        ctypes.CDLL(None).signal(signal.SIGALRM, self._handler.ctypes)
        signal.setitimer(signal.ITIMER_REAL, _INTERVAL, _INTERVAL)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, earlier)

    def read(self):
        """The samples since `start_again`, or if there are none, the latest that was read."""
        if samples := self._samples[self._first : self._count[0]].tolist():
            self._latest = samples[-1]
        return samples or [self._latest]

    def start_again(self):
        self._first = int(self._count[0])
