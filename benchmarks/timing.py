"""How everything here is timed."""

import os
import subprocess
import time

_SLOW_SECONDS = 6.0


def best_times(*works, rounds=3):
    """For each piece of work, its least time and its result. They take turns, so that a slow spell hits them all."""
    least, results = [float("inf")] * len(works), [None] * len(works)
    for turn in range(rounds):
        for index, work in enumerate(works):
            if turn and least[index] > _SLOW_SECONDS:
                continue
            time.sleep(0.15)  # the last library's idle threads spin for a while
            for _ in range(3):
                start = time.perf_counter()
                results[index] = work()
                least[index] = min(least[index], time.perf_counter() - start)
                if least[index] > 0.5:
                    break
    return list(zip(least, results, strict=True))


def run_process(*command, cwd=None, **environment):
    """The seconds and peak gigabytes of a whole process."""
    settings = {
        name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
    } | environment
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    complaints = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(complaints.decode())
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def seconds_text(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1000:.3g} ms"


def verdict(met):
    return "met" if met else "**missed**"
