"""Refuse work that cannot fit in memory before it starts."""

import math
from pathlib import Path
from typing import NamedTuple

from leastwise.errors import InputError

# Work of up to this many bytes is not worth asking the system about.
_ALWAYS_FITS = 2**27

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


class _Accounts(NamedTuple):
    """What a version of Linux's control groups calls things. They are how containers and job queues limit memory."""

    limit: str
    usage: str
    reclaimable: str  # cached files, which count as used


# By the controller's name, which version 2 leaves empty.
_VERSIONS = {
    "": _Accounts(limit="memory.max", usage="memory.current", reclaimable="inactive_file"),
    "memory": _Accounts(
        limit="memory.limit_in_bytes", usage="memory.usage_in_bytes", reclaimable="total_inactive_file"
    ),
}


def _room_in_group(folder: Path, accounts: _Accounts) -> float:
    try:
        limit = int((folder / accounts.limit).read_text())
        usage = int((folder / accounts.usage).read_text())
        statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):  # there is no such group, or its limit is "max"
        return math.inf
    return max(limit - usage + int(statistics.get(accounts.reclaimable, 0)), 0)


def _room_in_groups() -> float:
    """The least that is left in this process's group and in those around it."""
    room = math.inf
    memberships = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for membership in memberships:
        _, controller, group = membership.split(":", 2)
        if accounts := _VERSIONS.get(controller):
            own = Path(group.lstrip("/"))
            for enclosing in (own, *own.parents):
                room = min(room, _room_in_group(_GROUPS / controller / enclosing, accounts))
    return room


def available_bytes() -> int:
    import psutil

    return int(min(psutil.virtual_memory().available, _room_in_groups()))


def fits_in_memory(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= available_bytes()


def require_memory(size: float, what: str, remedy: str) -> None:
    if not fits_in_memory(size):
        free = available_bytes()
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
