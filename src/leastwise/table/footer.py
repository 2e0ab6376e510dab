"""Totals and averages below a table, and subtotals within it, which are not rows of data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array
from leastwise.table.cells import as_text, distinct, flags, folded, is_text
from leastwise.table.columns.numbers import Numbers
from leastwise.table.files.opening import chain, read_part
from leastwise.table.source import Source, add_note, join, mixed_columns

_TOTAL = r"(grand |sub-?)?(totals?|sum|summe|gesamt)"
_STATISTIC = r"average|avg|mean|median|min|minimum|max|maximum|count|std\.? ?dev\.?|std|sd"
_LABEL = re.compile(rf"((?P<total>{_TOTAL})|{_STATISTIC})( ?\(.*\))? ?:?")
_SUBTOTAL = r"\S total\s*$|^\s*(sub-?total|total +\S)"
_LABEL_COLUMNS = 3
# The last rows are held back until the end is seen: a footer, and enough rows to show which cells are usually filled.
_TAIL_ROWS = 50
_MOST_FOOTER_ROWS = 12
_LEAST_ROWS_TO_SUM = 5
# A total is many times any one row. In a series that doubles, each row is the sum of those above too.
_LEAST_TOTAL_RATIO = 2.5
# A total is rounded, and a mean more so.
_SUM_TOLERANCE, _MEAN_TOLERANCE = 1e-4, 1e-3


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
        for cells in filter(is_text, table.columns[:_LABEL_COLUMNS]):
            texts = pc.unique(cells).drop_null()
            labels = texts.filter(pc.match_substring_regex(texts, rf"^\s*{_LABEL.pattern}\s*$", ignore_case=True))
            self.labels.update(map(folded, labels.to_pylist()))

    def sums_to(self, value: float) -> bool:
        enough = self.count >= _LEAST_ROWS_TO_SUM
        return bool(enough and value and np.isclose(self.total, value, rtol=_SUM_TOLERANCE, atol=0))

    def is_dwarfed_by(self, value: float) -> bool:
        return abs(value) > _LEAST_TOTAL_RATIO * max(abs(self.least), abs(self.greatest))

    def has_statistic(self, label: str, value: float) -> bool:
        """Of those that can be known from one pass."""
        mean = self.total / max(self.count, 1)
        by_label = {"av": mean, "mea": mean, "min": self.least, "max": self.greatest, "count": self.count}
        known = [statistic for start, statistic in by_label.items() if label.startswith(start)]
        return bool(known and np.isclose(known[0], value, rtol=_MEAN_TOLERANCE, atol=0))


def without_footer(source: Source, target: str) -> Source:
    """Each file of several can have its own. The `parts` are left as they are: see `may_have_footer`."""
    if source.members:
        trimmed = chain(source.name, [without_footer(member, target) for member in source.members])
        return replace(source, batches=trimmed.batches, members=trimmed.members, notes=trimmed.notes)

    def batches(verbatim: frozenset[str]) -> Iterator[pa.Table]:
        body, held = _Body(), None
        tables = source.batches(verbatim)
        for table in tables if source.parts else _without_subtotals(tables, target, source):
            if held is not None and (table.num_rows >= _TAIL_ROWS or mixed_columns([held, table])):
                cut = held.num_rows if table.num_rows >= _TAIL_ROWS else max(held.num_rows - _TAIL_ROWS, 0)
                body.add(held[:cut], _values(held[:cut], target))
                yield held[:cut]
                held = held[cut:] if cut < held.num_rows else None
            held = table if held is None else join([held, table])
        assert held is not None
        start = _start_of_footer(held, target, body)
        if start < held.num_rows:
            count = held.num_rows - start
            rows = "row holds totals, and is" if count == 1 else f"{count} rows hold totals or remarks, and are"
            add_note(source.notes, f"In {source.name}, the last {rows} left out.")
        yield held[:start]

    return replace(source, batches=batches)


def _without_subtotals(tables: Iterator[pa.Table], target: str, source: Source) -> Iterator[pa.Table]:
    """Rows such as "Bern Total", whose target is the sum of the rows since the one before."""
    running = 0.0
    for table in tables:
        y, start, subtotals = _values(table, target), 0, []
        for row in _rows_named_as_subtotals(table):
            running += float(np.nansum(y[start:row]))
            start = row
            if running and np.isclose(running, y[row], rtol=_SUM_TOLERANCE, atol=0):
                subtotals.append(row)
                running, start = 0.0, row + 1
        running += float(np.nansum(y[start:]))
        if subtotals:
            add_note(source.notes, f"Rows of {source.name} that hold subtotals are left out.")
            table = table.filter(~np.isin(np.arange(table.num_rows), subtotals))
        yield table


def _rows_named_as_subtotals(table: pa.Table) -> list[int]:
    named = np.zeros(table.num_rows, bool)
    for cells in filter(is_text, table.columns[:_LABEL_COLUMNS]):
        texts, codes = distinct(cells)
        named |= flags(pc.match_substring_regex(texts, _SUBTOTAL, ignore_case=True))[codes]
    return list(map(int, np.flatnonzero(named)))


def may_have_footer(source: Source, target: str) -> bool:
    """From the last part alone. If it may, the source must be read in order, since a total is known by its sum."""
    *_, last = [None, *read_part(source.parts[-1].piece)]
    if last is None or last.num_rows < _TAIL_ROWS:
        return True
    tail = last[-_TAIL_ROWS:]
    return len(_suspects(tail, _values(tail, target))) > 0


def _values(table: pa.Table, target: str) -> Array:
    numbers = Numbers(table[target])
    return numbers.read(numbers.tally.style(None)).values


def _start_of_footer(table: pa.Table, target: str, body: _Body) -> int:
    """The first of the last rows that is surely a summary of those above it, or else the number of rows."""
    offset = max(table.num_rows - _TAIL_ROWS, 0)
    tail = table[offset:]
    suspects = _suspects(tail, _values(tail, target))
    if not len(suspects):
        return int(table.num_rows)

    y = _values(table, target)
    lacks_cells = _lacks_usual_cells(tail)
    added = 0
    for row in suspects:
        position = offset + int(row)
        body.add(table[added:position], y[added:position])
        added = position
        later = [other for other in suspects if other > row]
        if any(_is_named(tail, other) and not _label(tail, other) for other in later):
            continue
        has_company = any(_label(tail, other) for other in later)
        if _is_summary(_label(tail, row), bool(lacks_cells[row]), has_company, y[position], body):
            return position
    return int(table.num_rows)


def _suspects(tail: pa.Table, y: Array) -> list[int]:
    """The last rows with a target, for as long as they have a label, lack usual cells or dwarf the rows above."""
    lacks_cells = _lacks_usual_cells(tail)
    rows: list[int] = []
    for row in np.flatnonzero(~np.isnan(y))[::-1][:_MOST_FOOTER_ROWS].tolist():
        is_huge = abs(y[row]) > _LEAST_TOTAL_RATIO * np.fmax.reduce(np.abs(y[:row]), initial=0)
        if not (lacks_cells[row] or is_huge or _label(tail, row)):
            break
        rows.insert(0, row)
    return rows


def _is_summary(label: re.Match[str] | None, lacks_cells: bool, has_company: bool, value: float, body: _Body) -> bool:
    """A label alone is not enough for a statistic: "Average" is also a grade, and "SD" a state."""
    if body.sums_to(value) and (lacks_cells or body.is_dwarfed_by(value)):
        return True
    if label is None or label[0] in body.labels:
        return False
    is_in_words = label[0].startswith(("av", "me", "std"))
    return bool(label["total"]) or body.has_statistic(label[0], value) or (lacks_cells and (has_company or is_in_words))


def _is_named(table: pa.Table, row: int) -> bool:
    """Whether the first column of text has some in this row."""
    texts = next(filter(is_text, table.columns[:_LABEL_COLUMNS]), None)
    return texts is not None and bool((texts[row].as_py() or "").strip())


def _label(table: pa.Table, row: int) -> re.Match[str] | None:
    texts = [cells[row].as_py() or "" for cells in table.columns[:_LABEL_COLUMNS] if is_text(cells)]
    return next(filter(None, (_LABEL.fullmatch(folded(text)) for text in texts)), None)


def _lacks_usual_cells(tail: pa.Table) -> Array:
    """For each row, whether it is empty in a column that has no gap above where a footer could start."""
    lacks = np.zeros(tail.num_rows, bool)
    for cells in tail.columns:
        is_empty = flags(cells.is_null(nan_is_null=True))
        if is_text(cells):
            texts, codes = distinct(as_text(cells))
            is_empty = flags(pc.equal(pc.utf8_trim_whitespace(texts), ""))[codes]
        earliest_footer = max(tail.num_rows - _MOST_FOOTER_ROWS, tail.num_rows // 2)
        if not is_empty[:earliest_footer].any():
            lacks |= is_empty
    return lacks
