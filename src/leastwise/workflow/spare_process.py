"""The program of a spare compiler: it fits each method that is named to a few simulated rows."""

import gc
import sys

import numpy as np

from leastwise.catalogue.listing import CATALOGUE
from leastwise.methods.neighbours.screen import Screen
from leastwise.methods.neighbours.tree import Nearest
from leastwise.options import Options
from leastwise.runtime import threads
from leastwise.search.fitting import fit_variant
from leastwise.search.planning import Planner
from leastwise.study.folding import plan_folds
from leastwise.study.study import Study
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.training import Roles, prepare, training_source

_ROWS = 300
_COLUMNS = 5


def _simulated_study() -> Study:
    """It is not searched for copies, since the comparison is compiling that."""
    x = np.random.default_rng(0).normal(size=(_COLUMNS, _ROWS))
    columns = {f"x{j}": values for j, values in enumerate(x)}
    columns["y"] = np.sin(x[0] * x[1]) + x[2]
    roles = Roles("y")
    source = training_source(open_table(columns, Dialect()), roles)
    table = prepare(source.read(), source, roles, Dialect())
    options = Options()
    return Study(training=table, folds=plan_folds(table, options), options=options)


def fit_each(names: list[str]) -> None:
    study = _simulated_study()
    planner = Planner(study)
    for name in names:
        for variant in planner.first_tries(CATALOGUE[name]):
            fit_variant(study, variant, fold=0)

    # Last of all, a comparison measures how far apart its rows lie.
    raw = study.training.raw
    Screen.of(raw).search(raw, Nearest.empty(len(raw), 1))


if __name__ == "__main__":
    gc.disable()  # compiling makes many objects, and this process is short
    with threads.limit(1):
        fit_each(sys.argv[1:])
