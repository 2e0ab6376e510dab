"""Totals and averages below a table, and subtotals within it, which are not rows of data."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array
from leastwise.table.cells import distinct, flags, folded, is_text
from leastwise.table.columns.numbers import Numbers
from leastwise.table.files.opening import chain, read_part
from leastwise.table.source import Source, add_note, join, mixed_columns

_SPELLINGS = {
    "total": r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt)",
    "mean": r"average|avg|mean",
    "median": r"median",
    "minimum": r"min|minimum",
    "maximum": r"max|maximum",
    "count": r"count",
    "std": r"std\.? ?dev\.?|std",
    "sd": r"sd",
}
_ANY_SPELLING = "|".join(f"(?P<{statistic}>{spelling})" for statistic, spelling in _SPELLINGS.items())
_LABEL = re.compile(rf"(?:{_ANY_SPELLING})(?: ?\(.*\))? ?:?")
# The others are also names: Max, Min, Count and SD.
_UNMISTAKABLE = ("mean", "median", "std")
_SUBTOTAL = r"\S total\s*$|^\s*(sub-?total|total +\S)"
_LABEL_COLUMNS = 3
# The last rows are held back until the end is seen: a footer, and enough rows to show which cells are usually filled.
_TAIL_ROWS = 50
_MOST_FOOTER_ROWS = 12
_LEAST_ROWS_TO_SUM = 5
# A total is many times any one row. In a series that doubles, each row is the sum of those above too.
_LEAST_TOTAL_RATIO = 2.5
# A total is rounded, and a mean more so.
_SUM_TOLERANCE = 1e-4
_MEAN_TOLERANCE = 1e-3


class _Label(NamedTuple):
    text: str
    statistic: str  # a key of `_SPELLINGS`


@dataclass(frozen=True)
class _Rows:
    """Some rows, whose target is parsed when it is first needed, and only once."""

    table: pa.Table
    target: str

    @cached_property
    def y(self) -> Array:
        numbers = Numbers(self.table[self.target])
        return numbers.read(numbers.tally.style(None)).values

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def __getitem__(self, rows: slice) -> "_Rows":
        return replace(self, table=self.table[rows])


@dataclass
class _Body:
    """What is known of the rows above a possible footer."""

    total: float = 0.0
    count: int = 0
    least: float = np.inf
    greatest: float = -np.inf
    labels: set[str] = field(default_factory=set)  # words such as "Average" that rows of data have

    def add(self, table: pa.Table, y: Array) -> None:
        self.total += float(np.nansum(y))
        self.count += int(np.count_nonzero(~np.isnan(y)))
        self.least = float(np.fmin.reduce(y, initial=self.least))
        self.greatest = float(np.fmax.reduce(y, initial=self.greatest))
        for cells in _label_columns(table):
            texts = pc.unique(cells).drop_null()
            labels = texts.filter(pc.match_substring_regex(texts, rf"^\s*{_LABEL.pattern}\s*$", ignore_case=True))
            self.labels.update(map(folded, labels.to_pylist()))

    def sums_to(self, value: float) -> bool:
        enough = self.count >= _LEAST_ROWS_TO_SUM
        return bool(enough and value and np.isclose(self.total, value, rtol=_SUM_TOLERANCE, atol=0))

    def is_dwarfed_by(self, value: float) -> bool:
        return abs(value) > _LEAST_TOTAL_RATIO * max(abs(self.least), abs(self.greatest))

    def has_statistic(self, statistic: str, value: float) -> bool:
        """Of those that can be known from one pass."""
        known = {
            "mean": self.total / max(self.count, 1),
            "minimum": self.least,
            "maximum": self.greatest,
            "count": self.count,
        }
        return statistic in known and bool(np.isclose(known[statistic], value, rtol=_MEAN_TOLERANCE, atol=0))


def without_footer(source: Source, target: str) -> Source:
    """Each file of several can have its own. The `parts` are left as they are: see `may_have_footer`."""
    if source.members:
        trimmed = chain(source.name, [without_footer(member, target) for member in source.members])
        return replace(source, batches=trimmed.batches, members=trimmed.members, notes=trimmed.notes)

    def batches(verbatim: frozenset[str]) -> Iterator[pa.Table]:
        rows: Iterator[_Rows] = (_Rows(table, target) for table in source.batches(verbatim))
        if not source.parts:
            rows = _without_subtotals(rows, source)
        body = _Body()
        for batch, is_last in _with_long_last_batch(rows):
            if is_last:
                start = _start_of_footer(batch, body)
                _note_footer(source, n_rows=len(batch) - start)
                yield batch.table[:start]
            else:
                body.add(batch.table, batch.y)
                yield batch.table

    return replace(source, batches=batches)


def may_have_footer(source: Source, target: str) -> bool:
    """From the last part alone. If it may, the source must be read in order, since a total is known by its sum."""
    batches = deque(read_part(source.parts[-1].piece), maxlen=1)
    if not batches or batches[-1].num_rows < _TAIL_ROWS:
        return True
    tail = _Rows(batches[-1][-_TAIL_ROWS:], target)
    return len(_suspects(tail)) > 0


def _with_long_last_batch(batches: Iterator[_Rows]) -> Iterator[tuple[_Rows, bool]]:
    """The same rows in batches, each with whether it is the last. The last has the whole tail of the table."""
    held = next(batches)
    for batch in batches:
        if len(batch) >= _TAIL_ROWS:
            yield held, False
            held = batch
            continue
        # Joining turns numbers to text where the types differ, so as few rows as possible are joined.
        if mixed_columns([held.table, batch.table]):
            cut = max(len(held) - _TAIL_ROWS, 0)
            yield held[:cut], False
            held = held[cut:]
            if not len(held):
                held = batch
                continue
        held = replace(held, table=join([held.table, batch.table]))
    yield held, True


def _note_footer(source: Source, n_rows: int) -> None:
    if n_rows:
        rows = "row holds totals, and is" if n_rows == 1 else f"{n_rows} rows hold totals or remarks, and are"
        add_note(source.notes, f"In {source.name}, the last {rows} left out.")


def _without_subtotals(batches: Iterable[_Rows], source: Source) -> Iterator[_Rows]:
    """Rows such as "Bern Total", whose target is the sum of the rows since the one before."""
    running = 0.0
    for batch in batches:
        is_subtotal = np.zeros(len(batch), bool)
        summed_to = 0
        for row in _rows_named_as_subtotals(batch.table):
            running += float(np.nansum(batch.y[summed_to:row]))
            summed_to = row
            if running and np.isclose(running, batch.y[row], rtol=_SUM_TOLERANCE, atol=0):
                is_subtotal[row] = True
                running = 0.0
                summed_to = row + 1
        running += float(np.nansum(batch.y[summed_to:]))
        if is_subtotal.any():
            add_note(source.notes, f"Rows of {source.name} that hold subtotals are left out.")
            batch = replace(batch, table=batch.table.filter(~is_subtotal))
        yield batch


def _rows_named_as_subtotals(table: pa.Table) -> list[int]:
    named = np.zeros(table.num_rows, bool)
    for cells in _label_columns(table):
        texts, codes = distinct(cells)
        named |= flags(pc.match_substring_regex(texts, _SUBTOTAL, ignore_case=True))[codes]
    return list(map(int, np.flatnonzero(named)))


def _start_of_footer(rows: _Rows, body: _Body) -> int:
    """The first of the last rows that is surely a summary of those above it, or else the number of rows."""
    offset = max(len(rows) - _TAIL_ROWS, 0)
    tail = rows[offset:] if offset else rows
    suspects = _suspects(tail)
    if not suspects:
        return len(rows)

    labels = {row: _label(tail.table, row) for row in suspects}
    lacks_cells = _lacks_usual_cells(tail.table)
    added_to = 0
    for row in suspects:
        position = offset + row
        body.add(rows.table[added_to:position], rows.y[added_to:position])
        added_to = position
        later = [other for other in suspects if other > row]
        has_data_below = any(_is_named(tail.table, other) and not labels[other] for other in later)
        if has_data_below:
            continue
        has_company = any(labels[other] for other in later)
        if _is_summary(rows.y[position], labels[row], body, lacks_cells=lacks_cells[row], has_company=has_company):
            return position
    return len(rows)


def _suspects(tail: _Rows) -> list[int]:
    """The last rows with a target, for as long as they have a label, lack usual cells or dwarf the rows above."""
    lacks_cells = _lacks_usual_cells(tail.table)
    sizes = np.abs(tail.y)
    last_with_target = np.flatnonzero(~np.isnan(sizes))[-_MOST_FOOTER_ROWS:]
    rows: list[int] = []
    for row in reversed(last_with_target.tolist()):
        is_huge = sizes[row] > _LEAST_TOTAL_RATIO * np.fmax.reduce(sizes[:row], initial=0)
        if not (lacks_cells[row] or is_huge or _label(tail.table, row)):
            break
        rows.insert(0, row)
    return rows


def _is_summary(value: float, label: _Label | None, body: _Body, *, lacks_cells: bool, has_company: bool) -> bool:
    """A label alone is not enough for a statistic: "Average" is also a grade, and "SD" a state.

    A row `has_company` if one below it has a label too.
    """
    if body.sums_to(value) and (lacks_cells or body.is_dwarfed_by(value)):
        return True
    if label is None or label.text in body.labels:
        return False
    if label.statistic == "total" or body.has_statistic(label.statistic, value):
        return True
    return lacks_cells and (has_company or label.statistic in _UNMISTAKABLE)


def _label_columns(table: pa.Table) -> list[pa.ChunkedArray]:
    return list(filter(is_text, table.columns[:_LABEL_COLUMNS]))


def _is_named(table: pa.Table, row: int) -> bool:
    """Whether the first column of text has some in this row."""
    columns = _label_columns(table)
    return bool(columns and _text_at(columns[0], row).strip())


def _label(table: pa.Table, row: int) -> _Label | None:
    for cells in _label_columns(table):
        if match := _LABEL.fullmatch(folded(_text_at(cells, row))):
            return _Label(text=match[0], statistic=str(match.lastgroup))
    return None


def _text_at(cells: pa.ChunkedArray, row: int) -> str:
    return cells[row].as_py() or ""


def _lacks_usual_cells(tail: pa.Table) -> Array:
    """For each row, whether it is empty in a column that has no gap above where a footer could start."""
    earliest_footer = max(tail.num_rows - _MOST_FOOTER_ROWS, tail.num_rows // 2)
    lacks = np.zeros(tail.num_rows, bool)
    for is_empty in map(_are_empty, tail.columns):
        if not is_empty[:earliest_footer].any():
            lacks |= is_empty
    return lacks


def _are_empty(cells: pa.ChunkedArray) -> Array:
    if not is_text(cells):
        return flags(cells.is_null(nan_is_null=True))
    texts, codes = distinct(cells)
    return flags(pc.equal(pc.utf8_trim_whitespace(texts), ""))[codes]
