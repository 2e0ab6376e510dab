"""What the page does with more than it has room for: it folds some away, and counts what it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, TypeVar

from markupsafe import escape

Item = TypeVar("Item")

# The tags around an item, in bytes.
_MARKUP = 60
# Longer than any name, so that only a cell of prose is cut.
LONGEST_NAME = 300


@dataclass(frozen=True)
class Listing(Generic[Item]):
    shown: Sequence[Item]
    folded: Sequence[Item]
    left_out: int


def listed(items: Sequence[Item], most_shown: int, most_bytes: int) -> Listing[Item]:
    """As many of the first items as fit in so much of the file."""
    sizes = (len(escape(str(item)).encode("utf-8", "replace")) + _MARKUP for item in items)
    kept = items[: sum(total <= most_bytes for total in accumulate(sizes))]
    return Listing(shown=kept[:most_shown], folded=kept[most_shown:], left_out=len(items) - len(kept))


def shortened(text: str, most: int = LONGEST_NAME) -> str:
    """With an ellipsis where it is cut."""
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
