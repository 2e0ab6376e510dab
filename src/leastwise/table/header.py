"""Find the header among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from leastwise.table.cells import MISSING
from leastwise.table.names import name_key, unique_names

SAMPLE_ROWS = 200
_FIGURE = re.compile(r"[-+(−$€£¥ ]*[.,]?\d[\d.,:/' \xa0 -]*(?:[eEtT][-+]?[\d:]+)?\)? ?[%$€£¥]?")
_UNIT = re.compile(r"[(\[].*[)\]]|\D{1,12}[23]?")


class Header(NamedTuple):
    names: list[str]
    blank: list[bool]  # which names the file left empty
    first_data_row: int


def find_header(grid: Sequence[Sequence[str]], expected: Sequence[str] = ()) -> Header:
    """The row with most of the `expected` names, or else the fullest row above the first row of figures."""
    rows = [[cell.strip() for cell in row] for row in grid]
    filled = [sum(map(bool, row)) for row in rows]
    body = [row for row, count in zip(rows, filled, strict=True) if count]
    body = body[len(body) // 2 :]
    width = max(map(len, body), default=0)
    usual = sorted(sum(map(bool, row)) for row in body)[len(body) // 2] if body else 0
    full = [
        index
        for index, count in enumerate(filled)
        if count and count > usual / 2 and not _is_comment(rows[index], width)
    ]

    def is_word(cell: str) -> bool:
        return cell.casefold() not in MISSING and not _FIGURE.fullmatch(cell)

    probe = body[-12:]
    numeric = [
        j
        for j in range(width)
        if 2 * sum(j < len(row) and bool(_FIGURE.fullmatch(row[j])) for row in probe) > len(probe)
    ]
    data = next(
        (i for i in full if numeric and not any(is_word(rows[i][j]) for j in numeric if j < len(rows[i]))), None
    )

    keys = {name_key(name) for name in expected}
    hits = {
        i: len(keys & {name_key(cell.lstrip("#")) for cell in rows[i]}) for i in range(min(len(rows), (data or 0) + 12))
    }
    named = [i for i, count in hits.items() if count and (i in full or len(rows[i]) >= width)]
    if named:
        at: int | None = max(named, key=lambda i: (hits[i], len(set(rows[i]))))
    elif keys and all(re.fullmatch(r"column\d+", key) for key in keys) and data is None:
        at = None
    else:
        above = full[:1] if data is None else [i for i in full if i < data]
        at = max(above, key=lambda i: len(set(rows[i]) - {""}), default=None)
    if at is None:
        return Header(unique_names([""] * width), [False] * width, full[0] if full else len(rows))

    names = list(rows[at])
    if len(names) > 1 and re.match(r"# \S", names[0]) and not re.match(r"# of", names[0]):
        names[0] = names[0][2:]
    below = [row for row in rows[at + 1 :] if any(row)]
    if below and all(len(row) == len(names) + 1 and row[-1] for row in below):  # R leaves row names without a heading
        names.insert(0, "")
    while len(names) < width and not any(cell for row in below for cell in row[len(names) :]):
        names.append("")
    # A row of units has a short word under most numbers, and nothing under the other columns.
    next_row = rows[at + 1] if at + 1 < len(rows) else []
    labels = [next_row[j] for j in numeric if j < len(next_row) and next_row[j].casefold() not in MISSING]
    units = 2 * len(labels) >= len(numeric) > 0 and all(is_word(cell) and _UNIT.fullmatch(cell) for cell in labels)
    others = [cell for j, cell in enumerate(next_row) if j not in numeric and cell[:1] not in "(["]
    units = units and not others and (len(labels) > 1 or not labels[0].isalpha())
    return Header(unique_names(names), [not name for name in names], at + 1 + units)


def _is_comment(row: Sequence[str], width: int) -> bool:
    return row[0].startswith(("#", "//", "%")) and (len(row) != width or row[0].startswith("# "))
