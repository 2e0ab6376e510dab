"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from leastwise.errors import InputError

PathLike = str | os.PathLike[str]

# A draft's name is longer than its target's, and must still be within the file system's limit.
_MOST_NAME_KEPT = 100


def check_destination(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a destination that cannot be written, or that is one of the `inputs`."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    for source in map(Path, inputs):
        if _are_one_file(target, source):
            raise InputError(f"Writing {path} would overwrite {source}. Choose another name.")


def _are_one_file(first: Path, second: Path) -> bool:
    if first.resolve() == second.resolve():
        return True
    return first.exists() and second.exists() and first.samefile(second)


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete and on disk."""
    check_destination(path)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:_MOST_NAME_KEPT]}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
