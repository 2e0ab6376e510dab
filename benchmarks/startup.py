"""Whole processes, against importing scikit-learn."""

import sys
import tempfile

import pandas as pd

from benchmarks.simulated import friedman
from benchmarks.timing import run_process, seconds_text, verdict

TITLE = "Start-up"
METHOD = """\
Whole processes with bytecode compiled, the least of five runs, as multiples of `python -c "import sklearn.base"`.
The table is simulated, 1,000 × 10. Compiling is a first default `fit` with an empty cache, less a later one.
Each target is the greatest ratio allowed."""


def rows(wanted):
    with tempfile.TemporaryDirectory() as folder:
        X, y = friedman(1000, 10)
        table = pd.DataFrame(X).add_prefix("x").assign(y=y)
        table.to_csv(f"{folder}/t.csv", index=False)
        table[:100].to_csv(f"{folder}/new.csv", index=False)

        def least(*command):
            return min(run_process(*command, cwd=folder)[0] for _ in range(5))

        fit = "leastwise", "fit", "t.csv", "--target", "y"
        unit = least(sys.executable, "-c", "import sklearn.base")
        run_process(*fit, "--model", "default.lwm", cwd=folder)

        def compiling():
            first, later = (run_process(*fit, cwd=folder, NUMBA_CACHE_DIR=f"{folder}/cache")[0] for _ in range(2))
            return first - later

        for command, target, measure in (
            ("`leastwise --help`", 0.2, lambda: least("leastwise", "--help")),
            ("`import leastwise`", 0.2, lambda: least(sys.executable, "-c", "import leastwise")),
            ("`leastwise predict`, 100 rows", 1, lambda: least("leastwise", "predict", "default.lwm", "new.csv")),
            ("`leastwise fit --effort quick`, with its report", 3, lambda: least(*fit, "--effort", "quick")),
            ("compiling", 15, compiling),
        ):
            if wanted(command):
                seconds = measure()
                yield {
                    "command": command,
                    "time": seconds_text(seconds),
                    "ratio": f"{seconds / unit:.2f}×",
                    "target": f"{target}×, {verdict(seconds <= target * unit)}",
                }
