"""Keeping work off the main thread, where Ctrl-C can raise an exception at any line."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def off_main_thread(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A signal's exception is raised in the caller, once the function has finished undisturbed."""

    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        main = threading.main_thread()
        is_exiting = not main.is_alive()  # no thread can be started then
        if threading.current_thread() is not main or is_exiting:
            return function(*arguments, **keywords)
        with ThreadPoolExecutor(1) as other:
            return other.submit(function, *arguments, **keywords).result()

    return call
