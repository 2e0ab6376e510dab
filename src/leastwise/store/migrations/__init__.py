"""Bring the records of an earlier format up to date, before any object is built from them."""

from collections.abc import Callable

from leastwise.store.manifest import SavedRecord
from leastwise.store.migrations import from_version_1, from_version_2

# The migration from version 1 comes first. A released one never changes.
MIGRATIONS: list[Callable[[list[SavedRecord]], None]] = [from_version_1.migrate, from_version_2.migrate]


def present_version() -> int:
    return len(MIGRATIONS) + 1


def migrate(records: list[SavedRecord], version: int) -> None:
    """Change the records of this version, in place, into those of the present one."""
    for migration in MIGRATIONS[version - 1 :]:
        migration(records)
