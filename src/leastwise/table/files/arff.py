"""Weka's ARFF: a list of attributes, and then rows that are dense or sparse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.table.files.text import TextFile
from leastwise.table.names import unique_names
from leastwise.table.source import Source

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"{_QUOTED}|[^,\t\s](?:[^,\t]*[^,\t\s])?")
_SPARSE_ENTRY = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}\s]+)")
_ESCAPE = re.compile(r"\\(.)")
_MISSING = "?"


class _Attribute(NamedTuple):
    name: str
    levels: list[str] | None  # if it is nominal


def open_arff(file: TextFile) -> Source:
    """Numbers and dates are left as text, to be read as any other file's are."""
    with file.lines() as text:
        stripped = enumerate(map(str.strip, text), 1)
        lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
        attributes = _read_attributes(lines, file.name)
        rows = [_read_row(line, attributes, f"line {number:,} of {file.name}") for number, line in lines]
    columns = [_column([row[j] for row in rows], attribute, file.name) for j, attribute in enumerate(attributes)]
    return Source.of(file.name, pa.table(columns, unique_names(attribute.name for attribute in attributes)))


def _read_attributes(lines: Iterator[tuple[int, str]], name: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for _, line in lines:
        if attributes and line.lower().startswith("@data"):
            return attributes
        if found := _ATTRIBUTE.fullmatch(line):
            title, kind = found.groups()
            listed = kind[1:].rpartition("}")[0]
            levels = list(map(_unquoted, _VALUE.findall(listed))) if kind.startswith("{") else None
            attributes.append(_Attribute(name=_unquoted(title), levels=levels))
    raise InputError(f"Cannot read {name} as ARFF: it needs @attribute lines and then @data.")


def _read_row(line: str, attributes: list[_Attribute], where: str) -> list[str | None]:
    if line.startswith("{"):
        given = {int(position): value for position, value in _SPARSE_ENTRY.findall(line)}
        values = [given.pop(j, levels[0] if levels else "0") for j, (_, levels) in enumerate(attributes)]
        values += given.values()
    else:
        values = _VALUE.findall(line)
    if len(values) != len(attributes):
        raise InputError(f"Cannot read {where}: it has {len(values)} values for {len(attributes)} attributes.")
    return [None if value == _MISSING else _unquoted(value) for value in values]


def _unquoted(value: str) -> str:
    return _ESCAPE.sub(r"\1", value[1:-1]) if value[0] in "'\"" else value


def _column(values: list[str | None], attribute: _Attribute, name: str) -> pa.Array:
    cells = pa.array(values, pa.string())
    if attribute.levels is None:
        return cells
    levels = pa.array(attribute.levels, pa.string())
    codes = pc.index_in(cells, levels)
    if codes.null_count > cells.null_count:
        stranger = cells.filter(codes.is_null()).drop_null()[0].as_py()
        raise InputError(f"In {name}, {stranger!r} is not among the declared levels of {attribute.name!r}.")
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=True)
