"""A default fit on more cores than this machine has, worked out from a record of its tasks."""

import time
from functools import partial

import leastwise as lw
from benchmarks.recorder import record
from benchmarks.replay import seconds_on
from benchmarks.simulated import friedman_table
from benchmarks.timing import seconds_text, verdict

TITLE = "Many cores"
METHOD = """\
Only the last column is measured; the rest is modelled. A default `compare` of 20 simulated columns runs on one
thread, cut into tasks as for 16 cores. Each task's processor time is recorded with what it waits for, and whether it
holds the GIL is sampled every half millisecond. The record is then replayed by the scheduler's rules, and stretches
that hold the GIL take turns. A team of boosting or of a network has at most 8 members, which wait at barriers: by
timings on two cores, they are taken to share none of their work at 5,000 rows, 40% at 50,000 and 75% at a million.
Memory bandwidth, shared caches, lower clock speeds and the cost of handing over the GIL are not modelled, so a real
machine will do worse. Start-up and the report are left out."""

_MOST_CORES = 16
_TARGET = 8
_WARMING_ROWS = 5000
# By the table's rows: Amdahl's law, fitted to the worse of boosting and a network on one thread and on two.
_TEAM_SERIAL_SHARES = {5000: 1.0, 50_000: 0.6, 1_000_000: 0.25}


def _row(n_rows):
    fit = partial(lw.compare, friedman_table(n_rows, 20), "y")
    start = time.perf_counter()
    fit(threads=2)  # first, so that it loads any kernel that only this size needs
    measured = time.perf_counter() - start
    task = record(fit, _MOST_CORES)
    one, two, four, most = (seconds_on(cores, task, _TEAM_SERIAL_SHARES[n_rows]) for cores in (1, 2, 4, _MOST_CORES))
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
    for n_rows in _TEAM_SERIAL_SHARES:
        if wanted(f"{n_rows:,} rows"):
            yield _row(n_rows)
