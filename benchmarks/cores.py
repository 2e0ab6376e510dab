"""A default fit on more cores than this machine has, worked out from a record of its tasks."""

import time
from functools import partial

import leastwise as lw
from benchmarks.recorder import record
from benchmarks.replay import TEAM_SERIAL_SHARE, seconds_on
from benchmarks.simulated import friedman_table
from benchmarks.timing import seconds_text, verdict

TITLE = "Many cores"
METHOD = f"""\
These times are modelled, and only the last column's is measured. A default `compare` of a simulated table of 20
columns runs on one thread, cut into tasks as for 16 cores. Each task's processor time is recorded with what it waits
for, and whether it holds the GIL is sampled every half millisecond. The record is then replayed by the scheduler's
rules. Stretches that hold the GIL take turns. Boosting's team has at most 8 members, and {TEAM_SERIAL_SHARE:.0%} of
its work does not shrink, for its waits at barriers. Memory bandwidth, shared caches, lower clock speeds and the cost of
handing over the GIL are not modelled, so a real machine will do worse. Start-up and the report are left out."""

_MOST_CORES = 16
_TARGET = 8
_WARMING_ROWS = 5000


def _row(n_rows):
    fit = partial(lw.compare, friedman_table(n_rows, 20), "y")
    start = time.perf_counter()
    fit(threads=2)  # first, so that it loads any kernel that only this size needs
    measured = time.perf_counter() - start
    task = record(fit, _MOST_CORES)
    one, two, four, most = (seconds_on(cores, task) for cores in (1, 2, 4, _MOST_CORES))
    return {
        "rows": f"{n_rows:,}",
        "1 core": seconds_text(one),
        "2 cores": f"{one / two:.2f}×",
        "4 cores": f"{one / four:.1f}×",
        f"{_MOST_CORES} cores": f"{one / most:.1f}×",
        "target": f"{_TARGET}×, {verdict(one / most >= _TARGET)}",
        "2 real cores": f"{seconds_text(measured)}, {measured / two:.2f}× the model's time",
    }


def rows(wanted):
    lw.compare(friedman_table(_WARMING_ROWS, 20), "y")
    for n_rows in (5000, 50_000, 1_000_000):
        if wanted(f"{n_rows:,} rows"):
            yield _row(n_rows)
