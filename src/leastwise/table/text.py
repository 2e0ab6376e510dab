"""Bytes to text, for every text format."""

import io
import lzma
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from leastwise.errors import InputError

COMPRESSED = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")
_BLOCK = 2**18
# Left to choose among all code pages, the detector takes Western European files for Central European ones.
_ENCODINGS = [
    "ascii",
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "cp1252",
    "cp1251",
    "cp932",
    "gb18030",
    "cp949",
]


class TextFile:
    """A file as uncompressed UTF-8 with plain line ends: the file itself, or a copy that lasts while this does."""

    def __init__(self, path: Path, name: str) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="leastwise-")
        self.path = path
        if not path.is_file() or str(path) == "-" or path.suffix.lower() in COMPRESSED:
            self.path = self.scratch("bytes")
            with _open(path, name) as source, self.path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        unusual, returns = b"", False
        for block in self._blocks():
            returns = returns or b"\r" in block
            if len(unusual) < _BLOCK and not (block.isascii() and b"\0" not in block):
                unusual += block
        if unusual or returns:
            with self.path.open(encoding=_encoding(unusual, name), newline=None) as text:
                self.rewrite(iter(lambda: text.read(_BLOCK), ""))

    def scratch(self, name: str) -> Path:
        return Path(self.folder.name, name)

    def rewrite(self, pieces: Iterator[str]) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=self.folder.name, delete=False) as copy:
            copy.writelines(pieces)
        self.path = Path(copy.name)

    def lines(self) -> io.TextIOWrapper:
        return self.path.open(encoding="utf-8", newline="\n")

    def _blocks(self) -> Iterator[bytes]:
        """Blocks that end with a line, and so never inside a character."""
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK):
                block += file.readline(_BLOCK)
                yield block + file.read(len(block) % 2) if b"\0" in block[-2:] else block


def _open(path: Path, name: str) -> IO[bytes] | Any:
    suffix = path.suffix.lower()
    if str(path) == "-":
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if suffix == ".zip":
        archive = zipfile.ZipFile(path)
        members = [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]
        if len(members) != 1:
            raise InputError(f"{name} holds {len(members)} files. Unpack it and name the one to read.")
        return archive.open(members[0])
    if suffix == ".xz":
        return lzma.open(path)
    codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}.get(suffix)
    return pa.input_stream(str(path), compression=codec) if codec else path.open("rb")


def _encoding(sample: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.6).best()
    if match is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8 CSV, xlsx or Parquet.")
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
