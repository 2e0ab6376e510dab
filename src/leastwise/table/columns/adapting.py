"""How a new table writes the columns of a saved schema. It is settled from the whole table, before any row is read."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.table.cells import MISSING, as_text, is_numeric, is_text
from leastwise.table.columns.dates import WITHOUT_YEAR, Dates, DateTally, is_temporal
from leastwise.table.columns.durations import SECONDS_IN
from leastwise.table.columns.inference import ambiguous_comma
from leastwise.table.columns.missing_codes import DeclaredCodes
from leastwise.table.columns.numbers import (
    EITHER,
    MULTIPLES,
    MULTIPLIERS,
    PER_CENT,
    SECONDS,
    Numbers,
    NumberTally,
    shared_mark,
)
from leastwise.table.columns.reader import Reader
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column, Schema
from leastwise.table.columns.strays import cell_text
from leastwise.table.dialect import COMMA, POINT, Dialect
from leastwise.table.source import Source

# With per cent signs on one side only, sizes that differ by more than this are 50 against 0.5.
_MOST_SIZE_RATIO = 15
_PROBED_CELLS = 1000


class Opened(NamedTuple):
    source: Source
    reader: Reader


@dataclass
class _Evidence:
    """What all the batches so far show of one column."""

    numbers: NumberTally | None = None
    dates: DateTally | None = None
    first_cells: pa.Array | None = None  # that are not missing, as text
    is_readable: bool = False

    def add(self, column: Column, cells: pa.ChunkedArray) -> None:
        self._keep_first_cells(cells)
        if column.kind == NUMBER:
            numbers = Numbers(cells, expected=True)
            self.numbers = numbers.tally if self.numbers is None else self.numbers + numbers.tally
            self.is_readable |= bool(numbers.tally.units)
        else:
            dates = Dates(cells)
            self.dates = dates.tally if self.dates is None else self.dates + dates.tally
            self.is_readable |= dates.direct is not None or bool(self.dates.texts)

    def _keep_first_cells(self, cells: pa.ChunkedArray) -> None:
        known = [] if self.first_cells is None else [self.first_cells]
        room = _PROBED_CELLS - sum(map(len, known))
        if not room:
            return
        filled = _first_filled(cells, room)
        if len(filled):
            self.first_cells = pa.concat_arrays([*known, filled])


def _first_filled(cells: pa.ChunkedArray, count: int) -> pa.Array:
    cells = cells.drop_null()
    if is_text(cells):
        cells = cells.filter(pc.invert(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING), cells.type))))
    return as_text(cells[:count]).cast(pa.large_string())


def open_by(schema: Schema, source: Source, dialect: Dialect, trials: Column | None = None) -> Opened:
    """The source and a reader for it. This passes over the table once, unless its types leave nothing to settle."""
    if trials:
        return _open_with_trials(schema, source, dialect, trials)
    spellings = dict(zip(schema.needed_names, source.find(schema.needed_names), strict=True))
    columns = [
        column if column.name == name else replace(column, name=name)
        for column in schema.columns
        for name in [spellings.get(column.name, column.name)]
    ]
    if not dialect.guesses_missing:
        columns = [replace(column, missing_codes=()) for column in columns]
    missing = (*schema.missing, *dialect.declared_missing)
    has_decimal_comma = (dialect.decimal or schema.decimal) == COMMA
    categories = [column.name for column in columns if column.kind == CATEGORY or column.wording]
    source = source.as_written(None if has_decimal_comma else categories)

    evidence = _gather(source, columns, DeclaredCodes(missing))
    tallies = [found.numbers for found in evidence.values() if found.numbers]
    # Where commas part the cells and none is in a number, 12.345 is twelve, however the training file was written.
    has_points = source.is_comma_separated and not any(tally.mark == EITHER for tally in tallies)
    mark = dialect.decimal or shared_mark(tallies, POINT if has_points else schema.decimal)
    for j, column in enumerate(columns):
        if found := evidence.get(column.name):
            columns[j] = _adapted(column, found, mark, dialect, f"In {source.name}, column {column.name!r}")
    adapted = replace(schema, columns=tuple(columns), decimal=mark, missing=missing)
    return Opened(source=source, reader=Reader(schema=adapted, source=source.name))


def _open_with_trials(schema: Schema, source: Source, dialect: Dialect, trials: Column) -> Opened:
    source, reader = open_by(replace(schema, columns=(*schema.columns, trials)), source, dialect)
    both = reader.schema
    of_trials = Reader(schema=replace(both, columns=both.columns[-1:], exposure=None), source=source.name)
    own = replace(both, columns=both.columns[:-1])
    return Opened(source=source, reader=Reader(schema=own, source=source.name, of_trials=of_trials))


def _gather(source: Source, columns: list[Column], declared: DeclaredCodes) -> dict[str, _Evidence]:
    tables = source.scan()
    first = next(tables)
    # Any column of a text file can turn to text further down.
    unsettled = [
        column
        for column in columns
        if column.kind in (NUMBER, DATE) and (source.is_text_file or not _is_stored_as(column, first[column.name]))
    ]
    evidence = {column.name: _Evidence() for column in unsettled}
    if not unsettled:
        return evidence
    for table in chain([first], tables):
        for column in unsettled:
            evidence[column.name].add(column, declared.out_of_cells(table[column.name]))
    return evidence


def _is_stored_as(column: Column, cells: pa.ChunkedArray) -> bool:
    if column.kind == DATE:
        return is_temporal(cells) and column.date_order != WITHOUT_YEAR
    return is_numeric(cells) and column.unit != PER_CENT


def _adapted(column: Column, found: _Evidence, mark: str | None, dialect: Dialect, where: str) -> Column:
    cells = found.first_cells
    if cells is None:
        return column
    if found.numbers:
        adapted = _adapted_numbers(column, found.numbers, mark, cells, where)
    else:
        assert found.dates
        adapted = replace(column, date_order=found.dates.order(dialect.dates, column.date_order, where))
        if found.is_readable:
            _check_years(column, adapted, where)
    if not found.is_readable:
        _check_kind(adapted, cells, where)
    return adapted


def _adapted_numbers(trained: Column, tally: NumberTally, mark: str | None, cells: pa.Array, where: str) -> Column:
    if mark is None and tally.mark == EITHER:
        raise ambiguous_comma(cells, where)
    style = tally.style(mark)
    unit = _unit_of_new_rows(trained, tally, where)
    _check_currency(trained, style.currency, where)
    adapted = replace(trained, decimal=style.mark, unit=unit, currency=style.currency)
    _check_per_cent(trained, adapted, cells, where)
    return adapted


def _check_years(trained: Column, adapted: Column, where: str) -> None:
    lacks_year = adapted.date_order == WITHOUT_YEAR
    if lacks_year != (trained.date_order == WITHOUT_YEAR):
        has, had = ("lack", "had") if lacks_year else ("have", "had no")
        raise InputError(f"{where} has dates that {has} a year, but the training rows {had} years. Write it alike.")


def _check_kind(column: Column, cells: pa.Array, where: str) -> None:
    """Refuse a column of which nothing can be read, unless it is empty."""
    reading = column.read(cells)
    if not reading.share and reading.stray.any():
        example = cell_text(cells, int(reading.stray.argmax()))
        raise InputError(f"{where} should hold {column.kind}s, but has {example}.")


def _unit_of_new_rows(trained: Column, tally: NumberTally, where: str) -> str:
    """Plain numbers are taken to be in the training rows' unit."""
    shown = tally.unit
    if trained.unit and trained.unit in tally.units and shown in (MULTIPLES, SECONDS):
        return trained.unit
    if trained.unit == MULTIPLES and shown in MULTIPLIERS:
        return MULTIPLES
    if trained.unit == SECONDS and shown in SECONDS_IN:
        return SECONDS
    if shown in ("", PER_CENT, trained.unit) or (not trained.unit and shown == MULTIPLES):
        return shown
    had = f"in {trained.unit!r}" if trained.unit else "plain numbers"
    raise InputError(f"{where} is in {shown!r}, but the training rows were {had}. Convert it and remove the unit.")


def _check_currency(trained: Column, shown: str, where: str) -> None:
    signs = {trained.currency, shown}
    if len(signs) == 2 and all(len(sign) == 1 for sign in signs):  # "usd" and "$" may be the same
        raise InputError(
            f"{where} is in {shown}, but the training rows were in {trained.currency}. Convert it and remove the sign."
        )


def _check_per_cent(trained: Column, adapted: Column, cells: pa.ChunkedArray, where: str) -> None:
    has_signs = adapted.unit == PER_CENT
    if has_signs == (trained.unit == PER_CENT):
        return
    size = adapted.read(cells).size
    with_signs, without_signs = (size, trained.size) if has_signs else (trained.size, size)
    if with_signs and without_signs > _MOST_SIZE_RATIO * with_signs:
        has, had = ("has", "none") if has_signs else ("lacks", "them")
        raise InputError(f"{where} {has} per cent signs, but the training rows had {had}. Write it alike.")
