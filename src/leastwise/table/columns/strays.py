"""Cells of a column of numbers or dates that are neither, nor a spelling of missing."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array
from leastwise.table.cells import Cells, as_text, flags

_MOST_QUOTED_CHARACTERS = 60
# A placeholder such as "On request" says nothing of its row's value. "<5" does, so leaving out many would bias a model.
_MOST_WITH_DIGITS = 3
_MOST_SHARE_WITH_DIGITS = 0.02


@dataclass(frozen=True)
class Strays:
    """Those of batches add up, in order, to those of the column."""

    count: int = 0
    with_digits: int = 0
    example: str = ""  # the first, with its row
    example_with_digits: str = ""

    @classmethod
    def among(cls, cells: pa.ChunkedArray, is_stray: Array, row_numbers: Array) -> "Strays":
        if not is_stray.any():
            return cls()
        rows = np.flatnonzero(is_stray)
        texts = as_text(cells.take(rows))
        with_digits = np.flatnonzero(flags(pc.match_substring_regex(texts, r"\d")))

        def described(k: int) -> str:
            return f"{cell_text(texts, k)} in row {row_numbers[rows[k]]:,}"

        return cls(
            count=len(rows),
            with_digits=len(with_digits),
            example=described(0),
            example_with_digits=described(with_digits[0]) if len(with_digits) else "",
        )

    def __add__(self, other: "Strays") -> "Strays":
        return Strays(
            count=self.count + other.count,
            with_digits=self.with_digits + other.with_digits,
            example=self.example or other.example,
            example_with_digits=self.example_with_digits or other.example_with_digits,
        )

    def notes_on_target(self, name: str, source: str, rows: int) -> list[str]:
        """Their rows are left out, unless many of them say something of their value."""
        if self.with_digits > max(_MOST_WITH_DIGITS, _MOST_SHARE_WITH_DIGITS * rows):
            raise InputError(
                f"In {source}, the target {name!r} has {self.with_digits:,} cells such as {self.example_with_digits}, "
                "which are not numbers like the others. Correct them, or leave their rows out with --missing."
            )
        if not self.count:
            return []
        return [
            f"The target {name!r} is not a number in {self.count:,} of its cells, such as {self.example}; "
            "they count as missing."
        ]


def cell_text(cells: Cells, row: int) -> str:
    return repr(str(as_text(cells.slice(row, 1))[0])[:_MOST_QUOTED_CHARACTERS])
