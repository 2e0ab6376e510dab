"""The saved model's held-out predictions, as a table for the user."""

import pandas as pd

from leastwise.study.forecast import ForecastStudy
from leastwise.workflow.comparison import Findings


def held_out_predictions(findings: Findings) -> pd.DataFrame:
    """In the order of the user's rows."""
    study = findings.study
    table = study.training
    rows = study.scored
    keys = {"row": table.row_numbers[rows]}
    if isinstance(study, ForecastStudy):
        keys["steps_ahead"] = study.steps[rows] - study.origins[rows]
    values = {"actual": table.y[rows], "prediction": findings.winner.predicted, "weight": table.weights[rows]}
    return pd.DataFrame(keys | values).sort_values(list(keys), ignore_index=True)
