"""Refuse work that cannot fit in memory before it starts."""

from leastwise.errors import InputError

# Work of up to this many bytes is not worth asking the system about.
_ALWAYS_FITS = 2**27


def available_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def fits_in_memory(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= available_bytes()


def require_memory(size: float, what: str, remedy: str) -> None:
    if not fits_in_memory(size):
        free = available_bytes()
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
