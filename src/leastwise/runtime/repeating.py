"""Calling a short kernel many times over."""

from typing import Any

from leastwise.runtime.kernel import Kernel


class Repeated:
    """A kernel whose arguments will have the same types in every call. Only the first call checks them.

    Numba takes microseconds to tell the type of each named tuple, which can be longer than the kernel runs.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._dispatcher: Any = kernel
        self._compiled: Kernel | None = None

    def __call__(self, *arguments: object) -> Any:
        if self._compiled:
            return self._compiled(*arguments)
        result = self._dispatcher(*arguments)
        versions = list(self._dispatcher.overloads.values())
        if len(versions) == 1:  # of several, there is no telling which one that call took
            self._compiled = versions[0].entry_point
        return result
