"""Results whose fields can also be read by name."""

from collections.abc import KeysView
from typing import Any


class Record:
    """Lets `record["rmse"]` and `dict(record)` work, as they would on the JSON output."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def keys(self) -> KeysView[str]:
        """The names of the fields.

        Returns
        -------
        view of str
        """
        return vars(self).keys()
