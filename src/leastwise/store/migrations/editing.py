"""The edits that migrations share."""

from collections.abc import Iterator

from leastwise.store.manifest import SavedRecord


def of_kind(records: list[SavedRecord], kind: str) -> Iterator[SavedRecord]:
    return (record for record in records if record.kind == kind)


def add_field(records: list[SavedRecord], kind: str, name: str, value: object) -> None:
    for record in of_kind(records, kind):
        record.fields[name] = value
