"""How everything here is timed."""

import os
import subprocess
import sys
import time

_SLOW_SECONDS = 6.0
# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_times(*works, rounds=3):
    """For each piece of work, its least time and its result. They take turns, so that a slow spell hits them all."""
    least, results = [float("inf")] * len(works), [None] * len(works)
    for turn in range(rounds):
        for index, work in enumerate(works):
            if turn and least[index] > _SLOW_SECONDS:
                continue
            time.sleep(0.15)  # the last library's idle threads spin for a while
            for run in range(3):
                start = time.perf_counter()
                results[index] = work()
                least[index] = min(least[index], time.perf_counter() - start)
                if least[index] > (0.5 if turn or run else _SLOW_SECONDS):  # the first run may be compiling
                    break
    return list(zip(least, results, strict=True))


def run_process(*command, cwd=None, **environment):
    """The seconds and peak gigabytes of a whole process."""
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | environment
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, cwd=cwd, env=settings, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1e6


def seconds_text(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1000:.3g} ms"


def verdict(met):
    return "met" if met else "**missed**"


def against(figure, target):
    return f"{figure:.3f}" + (f" (target {target:.3g}, {verdict(figure <= target)})" if target else "")
