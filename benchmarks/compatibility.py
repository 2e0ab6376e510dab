"""scikit-learn's installed tests of its regressors, run on ours."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import verdict

TITLE = "scikit-learn's own tests"
METHOD = """\
scikit-learn's installed test files, with our classes in place of those of the same name. A case counts only if it
makes or fits one of ours. Failures are sorted by their error; [Moving from scikit-learn](scikit-learn.md) explains each
kind, and `python -m benchmarks failures --only ridge` lists a file's failures with their reasons."""

_TARGET = 1100
_FILES = {
    "least squares": "linear_model/tests/test_base.py",
    "ridge": "linear_model/tests/test_ridge.py",
    "dense coordinate descent": "linear_model/tests/test_coordinate_descent.py",
    "sparse coordinate descent": "linear_model/tests/test_sparse_coordinate_descent.py",
    "sgd": "linear_model/tests/test_sgd.py",
    "huber": "linear_model/tests/test_huber.py",
    "quantile": "linear_model/tests/test_quantile.py",
    "glm": "linear_model/_glm/tests/test_glm.py",
    "neighbors": "neighbors/tests/test_neighbors.py",
    "isotonic": "tests/test_isotonic.py",
    "tree": "tree/tests/test_tree.py",
    "monotonic tree": "tree/tests/test_monotonic_tree.py",
    "forest": "ensemble/tests/test_forest.py",
    "bagging": "ensemble/tests/test_bagging.py",
    "boosting": "ensemble/_hist_gradient_boosting/tests/test_gradient_boosting.py",
    "monotonic boosting": "ensemble/_hist_gradient_boosting/tests/test_monotonic_constraints.py",
    "warm boosting": "ensemble/_hist_gradient_boosting/tests/test_warm_start.py",
    "mlp": "neural_network/tests/test_mlp.py",
    "dummy": "tests/test_dummy.py",
}
# A failure is of the first kind whose pattern is in its reason.
_KINDS = {
    "wording": r"Regex pattern did not match",
    "no complaint": r"DID NOT (RAISE|WARN)",
    "refused": r"unexpected keyword|Invalid parameter|^InputError",
    "private name": r"^AttributeError.* attribute '_",
    "attribute": r"^AttributeError",
    "other result": r"^AssertionError",
    "other": r"",
}
_RAN_TO_THE_END = (0, 1, 5)  # pytest's exit codes: all passed, some failed, none was selected


class Outcome(NamedTuple):
    case: str
    reason: str  # empty if it passed

    @property
    def kind(self):
        if not self.reason:
            return "pass"
        return next(kind for kind, pattern in _KINDS.items() if re.search(pattern, self.reason))


def _run(file):
    """In a process of its own, since the swap cannot be undone."""
    package = Path(find_spec("sklearn").origin).parent
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "outcomes"
        record.touch()
        command = [sys.executable, "-m", "pytest", package / file, f"--outcomes={record}", f"--rootdir={package}"]
        command += ["-c", os.devnull, "-p", "benchmarks.swapping", "-p", "no:cacheprovider", "--tb=line", "-q"]
        settings = os.environ | {"SKLEARN_SKIP_NETWORK_TESTS": "1", "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=Path(__file__).parent.parent, env=settings, capture_output=True, text=True)
        if done.returncode not in _RAN_TO_THE_END:
            raise RuntimeError(f"{file} did not run to its end:\n{done.stdout}{done.stderr}")
        return [Outcome(**json.loads(line)) for line in record.read_text(encoding="utf-8").splitlines()]


def outcomes_by_file(wanted):
    files = {name: file for name, file in _FILES.items() if wanted(f"{name} {file}")}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from zip(files, pool.map(_run, files.values()), strict=True)


def _row(name, counts):
    return {"tests of": name, "cases": counts.total(), "pass": counts["pass"]} | {kind: counts[kind] for kind in _KINDS}


def rows(wanted):
    by_file = []
    for name, outcomes in outcomes_by_file(wanted):
        by_file.append(Counter(outcome.kind for outcome in outcomes))
        yield _row(name, by_file[-1])
    if len(by_file) == len(_FILES):
        total = sum(by_file, Counter())
        yield _row(f"all (target {_TARGET:,} passes, {verdict(total['pass'] >= _TARGET)})", total)
