"""Where a model came from."""

from dataclasses import dataclass
from typing import TypeAlias

from leastwise.methods.state import require
from leastwise.options import FORMS
from leastwise.runtime.stored import Stored

COMMAND_LINE = "leastwise fit"
COMPARE = "compare"
ESTIMATOR = "AutoRegressor"

Setting: TypeAlias = bool | int | float | str | tuple[str, ...]


@dataclass(frozen=True)
class Provenance(Stored):
    """When, how and on what a model was fitted.

    Attributes
    ----------
    table : str or None
        The file's name, without its folders. It is "-" for standard input, and None for a frame.
    fitted_at : str
        The time in UTC, such as "2026-03-01T09:30:00Z".
    version : str
        That of leastwise.
    route : {"leastwise fit", "compare", "AutoRegressor"}
        What was run.
    options, reading_options : dict
        Those that differ from their defaults, by their names in Python. A scheduler's address is never among them.
    """

    table: str | None
    fitted_at: str
    version: str
    route: str
    options: dict[str, Setting]
    reading_options: dict[str, Setting]

    @property
    def form(self) -> str | None:
        """That for which the model was fitted, if any."""
        return next((form for form in FORMS if form == self.options.get("for_")), None)

    def check(self) -> None:
        require(self.route in (COMMAND_LINE, COMPARE, ESTIMATOR), "route")
        # They are printed in commands to copy, where only values are quoted.
        require(all(name.isidentifier() for name in self.options | self.reading_options), "names of options")
