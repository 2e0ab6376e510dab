"""Reading and writing the model file: a zip archive of a manifest and the arrays' bytes."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from leastwise.errors import InputError, ModelFileError
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.files import PathLike, write_atomically
from leastwise.runtime.memory import require_memory
from leastwise.store.manifest import Packer, SavedRecord, unpack
from leastwise.store.migrations import migrate, present_version
from leastwise.store.saved_estimator import SavedEstimator
from leastwise.store.schema import build

if TYPE_CHECKING:
    from leastwise.model.model import Model

FORMAT = "leastwise model"
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
MOST_BYTES = {MANIFEST: 2**28, ARRAYS: 2**33}
_BYTES_PER_READ = 2**20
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


def write_file(root: "Model | SavedEstimator", path: PathLike) -> None:
    packer = Packer()
    packer.pack(root)
    contents = {"format": FORMAT, "version": present_version(), "objects": packer.objects}
    manifest = json.dumps(contents, allow_nan=False, separators=(",", ":"))
    if packer.size > MOST_BYTES[ARRAYS] or len(manifest) > MOST_BYTES[MANIFEST]:
        raise InputError(f"The model is larger than a model file's limit of {MOST_BYTES[ARRAYS] // 2**30} GiB.")
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest, zipfile.ZIP_DEFLATED, compresslevel=1)
        with archive.open(zipfile.ZipInfo(ARRAYS), "w", force_zip64=packer.size >= zipfile.ZIP64_LIMIT) as arrays:
            for chunk in packer.chunks:
                arrays.write(chunk)


def read_file(path: PathLike) -> "Model | SavedEstimator":
    """A model comes with its shapes and indices checked. An estimator's are checked when it is made."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        return _checked_root(_read_records(path))
    except _DAMAGE as error:
        if isinstance(error, InputError) and not isinstance(error, ModelFileError):
            raise ModelFileError(str(error)) from None
        raise damaged(path, error) from error


def _read_records(path: PathLike) -> list[SavedRecord]:
    """As the present version has them."""
    with zipfile.ZipFile(path) as archive:
        for name, most in MOST_BYTES.items():
            if archive.getinfo(name).file_size > most:
                raise InputError(f"{path} unpacks to more than the limit of {most // 2**20:,} MiB.")
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] != FORMAT:
            raise ValueError("another format")
        if manifest["version"] not in range(1, present_version() + 1):
            raise InputError(
                f"{path} has format version {manifest['version']}, and this release reads up to version "
                f"{present_version()}. Upgrade leastwise."
            )
        records = unpack(manifest["objects"], _read_block(archive, path))
    migrate(records, manifest["version"])
    return records


def _checked_root(records: list[SavedRecord]) -> "Model | SavedEstimator":
    if records[-1].kind not in ("Model", "SavedEstimator"):
        raise ValueError("it holds only part of a model")
    root = cast("Model | SavedEstimator", build(records[-1]))
    if not isinstance(root, SavedEstimator):
        root.check()
    return root


def damaged(path: PathLike, cause: Exception) -> ModelFileError:
    return ModelFileError(
        f"{path} is damaged or is not a leastwise model file ({cause}). Restore it, or fit the model again."
    )


def _read_block(archive: zipfile.ZipFile, path: PathLike) -> Array:
    size = archive.getinfo(ARRAYS).file_size
    require_memory(size, f"Loading {path}", "Use a machine with more memory.")
    block = np.empty(size, np.uint8)
    with cast(zipfile.ZipExtFile, archive.open(ARRAYS)) as arrays:
        filled = sum(arrays.readinto(block[part].data) for part in blocks(size, _BYTES_PER_READ))
        if filled != size or arrays.read(1):
            raise EOFError("it is cut short")
    return block
