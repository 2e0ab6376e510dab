"""What cannot be exported, and why."""

from typing import Self

from leastwise.errors import InputError


class NotExportable(InputError):
    """A part of the model has no form in the format that was asked for."""

    @classmethod
    def of_kind(cls, part: object) -> Self:
        return cls(f"The model has a part, {type(part).__name__}, that cannot be exported.")
