"""What a user can ask of a fit by formula. Each option is declared here once, for `ols` and `glm` by every route."""

from dataclasses import dataclass

from leastwise.declaring import option
from leastwise.options import Names


@dataclass(frozen=True, kw_only=True)
class FormulaOptions:
    errors: str = option(
        "classical", "classical|hc3|hac", "HC3 allows for unequal noise, and hac (Newey-West) for autocorrelation too."
    )
    cluster: Names = option(
        None, "COL", "Allow for related errors within its groups, in one way or two.", repeatable=True
    )
    lags: int | None = option(
        None,
        "N",
        "For hac: how many periods apart errors may be related.",
        in_python="For T periods the default is 4 (T / 100)^(2/9), rounded down.",
    )
    time: str | None = option(
        None,
        "COL",
        "For hac: the periods, as numbers or dates. By default, the rows in order.",
        in_python="Rows that share a period may be related too, which gives Driscoll-Kraay errors for a panel.",
    )
    weight: str | None = option(None, "COL", "Row weights.")
    weight_kind: str | None = option(
        None, "precision|frequency", "Whether a weight divides a row's variance, the default, or counts identical rows."
    )
    level: float = option(0.95, "SHARE", "The coverage of the confidence intervals.")
