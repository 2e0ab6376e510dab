"""Reading and writing the model file: a zip archive of a manifest and the arrays' bytes."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from leastwise.errors import InputError, ModelFileError
from leastwise.runtime.files import PathLike, write_atomically
from leastwise.runtime.memory import require_memory
from leastwise.store.migrations import VERSION, migrate
from leastwise.store.packing import Packer, unpack

FORMAT = "leastwise model"
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
MOST_BYTES = {MANIFEST: 2**28, ARRAYS: 2**33}
# What damage to the archive, or nonsense in the manifest, can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RuntimeError,
)


def write_file(root: Any, path: PathLike) -> None:
    packer = Packer()
    packer.pack(root)
    manifest = json.dumps(
        {"format": FORMAT, "version": VERSION, "objects": packer.objects}, allow_nan=False, separators=(",", ":")
    )
    if packer.size > MOST_BYTES[ARRAYS] or len(manifest) > MOST_BYTES[MANIFEST]:
        raise InputError(f"The model is larger than a model file's limit of {MOST_BYTES[ARRAYS] // 2**30} GiB.")
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest, zipfile.ZIP_DEFLATED, 1)
        with archive.open(zipfile.ZipInfo(ARRAYS), "w", force_zip64=packer.size >= 2**31) as arrays:
            for chunk in packer.chunks:
                arrays.write(chunk)


def read_file(path: PathLike) -> Any:
    """The saved object, with its shapes and indices checked if it can check itself."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            for name, most in MOST_BYTES.items():
                if archive.getinfo(name).file_size > most:
                    raise InputError(f"{path} unpacks to more than the limit of {most // 2**20:,} MiB.")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise ValueError("another format")
            if manifest["version"] not in range(1, VERSION + 1):
                raise InputError(
                    f"{path} has format version {manifest['version']}, and this release reads up to version "
                    f"{VERSION}. Upgrade leastwise."
                )
            migrate(manifest["objects"], manifest["version"])
            root = unpack(manifest["objects"], _read_block(archive, path))
        if manifest["objects"][-1]["kind"] == "Model":
            root.check()
        elif manifest["objects"][-1]["kind"] != "SavedEstimator":
            raise ValueError("it holds only part of a model")
    except _DAMAGE as error:
        if isinstance(error, InputError) and not isinstance(error, ModelFileError):
            raise ModelFileError(str(error)) from None
        raise damaged(path, error) from error
    return root


def damaged(path: PathLike, cause: Exception) -> ModelFileError:
    return ModelFileError(
        f"{path} is damaged or is not a leastwise model file ({cause}). Restore it, or fit the model again."
    )


def _read_block(archive: zipfile.ZipFile, path: PathLike) -> Any:
    size = archive.getinfo(ARRAYS).file_size
    require_memory(size, f"Loading {path}", "Use a machine with more memory.")
    block = np.empty(size, np.uint8)
    arrays: Any
    with archive.open(ARRAYS) as arrays:
        filled = sum(arrays.readinto(block[start : start + 2**20].data) for start in range(0, size, 2**20))
        if filled != size or arrays.read(1):
            raise EOFError("it is cut short")
    return block
