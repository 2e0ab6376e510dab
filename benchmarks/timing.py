"""How everything here is timed."""

import os
import subprocess
import time

_ENOUGH_SECONDS = 4.0


def best_time(work, repeats=5):
    """The least of several runs after a warm-up, and the result. Slow work is run only once."""
    least = float("inf")
    time.sleep(0.3)  # the last library's idle threads spin for a while
    started = time.perf_counter()
    for _ in range(repeats + 1):
        start = time.perf_counter()
        result = work()
        least = min(least, time.perf_counter() - start)
        if time.perf_counter() - started > _ENOUGH_SECONDS and least > 1.5:
            break
    return least, result


def run_process(*command, cwd=None, **environment):
    """The seconds and peak gigabytes of a whole process."""
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | environment
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    complaints = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(complaints.decode())
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def seconds_text(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1000:.3g} ms"


def verdict(met):
    return "met" if met else "**missed**"
