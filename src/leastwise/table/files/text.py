"""Bytes to text, for every text format."""

import codecs
import locale
import lzma
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, TextIO

import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.files.header import SAMPLE_ROWS
from leastwise.table.limits import MOST_LINE_BYTES

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = (*_ARROW_CODECS, ".xz", ".zip")
STANDARD_INPUT = "-"

_BLOCK_BYTES = 2**18
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Cyrillic is not among them, because no detector tells a lone £ from one of its letters.
_CODE_PAGES = ["cp1252", "cp932", "gb18030", "cp949"]
_WORD = re.compile(rb"[@-\xff]+")
_ZIP_IS_ENCRYPTED = 0x1


class TextFile:
    """A file as uncompressed UTF-8: the file itself, or a copy that lasts as long as this object does."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.name = name
        self.path = path
        if str(path) == STANDARD_INPUT or not path.is_file() or path.suffix.lower() in COMPRESSED:
            self.path = self._scratch / "bytes"
            with _unpacked(path, name) as source, self.path.open("wb") as copy:
                shutil.copyfileobj(source, copy)

        self.encoding = codecs.lookup(encoding or _detect_encoding(self.path, name)).name
        self.note = ""
        if not (encoding or self.encoding.startswith("utf")):
            self.note = f"{name} is not Unicode, and is read as {self.encoding}. If letters look wrong, use --encoding."
        if self.encoding not in ("utf-8", "utf-8-sig"):
            with self.path.open(encoding=self.encoding) as text:
                self.rewrite(iter(lambda: text.read(_BLOCK_BYTES), ""))

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="leastwise-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def rewrite(self, pieces: Iterable[str]) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=self._scratch, delete=False) as copy:
            copy.writelines(pieces)
        self.path = Path(copy.name)

    def end_lines_alike(self) -> None:
        """DuckDB takes any one kind of line end, but not a mixture."""
        with self.lines() as text:
            while text.read(_BLOCK_BYTES):
                pass
            if isinstance(text.newlines, tuple):
                text.seek(0)
                self.rewrite(text)

    def check_last_line(self) -> None:
        """DuckDB refuses a line that is too long, but passes over it if it is the last."""
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - MOST_LINE_BYTES - 2, 0))
            end = file.read().rstrip(b"\r\n")
        if len(end) >= MOST_LINE_BYTES and b"\n" not in end and b"\r" not in end:
            raise self._too_long()

    def _too_long(self) -> InputError:
        return InputError(f"{self.name} has a line longer than the limit of {MOST_LINE_BYTES:,} bytes.")

    def lines(self) -> TextIO:
        """Each ends in a line feed, whatever the file has."""
        return self.path.open(encoding="utf-8-sig")

    def head(self, count: int = SAMPLE_ROWS) -> list[str]:
        with self.lines() as text:
            lines = list(islice(iter(lambda: text.readline(MOST_LINE_BYTES + 1), ""), count))
        if max(map(len, lines), default=0) > MOST_LINE_BYTES:
            raise self._too_long()
        if not "".join(lines).strip():
            raise InputError(f"{self.name} is empty.")
        return lines

    def estimate_lines(self) -> int:
        head = self.head()
        bytes_per_line = len("".join(head).encode()) / len(head)
        return int(self.path.stat().st_size / bytes_per_line)


def wrong_encoding(name: str, taken: str) -> InputError:
    return InputError(f"{name} is not {taken} throughout. Name its encoding with --encoding, or save it as UTF-8.")


def _unpacked(path: Path, name: str) -> IO[bytes]:
    suffix = path.suffix.lower()
    if str(path) == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if suffix == ".zip":
        return _only_member(path, name)
    if suffix == ".xz":
        return lzma.open(path)
    if suffix in _ARROW_CODECS:
        return pa.input_stream(str(path), compression=_ARROW_CODECS[suffix])
    return path.open("rb")  # a pipe, which can be read only once


def _only_member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX" not in item.filename]
        if len(members) != 1:
            raise InputError(f"{name} holds {len(members)} files. Unpack it and name the one to read.")
        if members[0].flag_bits & _ZIP_IS_ENCRYPTED:
            raise InputError(f"{name} is encrypted. Unpack it with its password first.")
        try:
            return archive.open(members[0])
        except NotImplementedError as error:
            raise InputError(f"{name} is compressed by a method that cannot be read. Unpack it first.") from error


def _detect_encoding(path: Path, name: str) -> str:
    sample = _telling_bytes(path)
    if not sample:
        return "utf-8"
    import chardet

    candidates = [*_UNICODE, *_CODE_PAGES, locale.getencoding()]
    found = chardet.detect(sample, include_encodings=candidates, compat_names=False, max_bytes=len(sample))
    if found["encoding"] is None:
        kind = f" It looks like {found['mime_type']}." if found["mime_type"] != "application/octet-stream" else ""
        raise InputError(f"{name} is not text, nor another kind of table.{kind} Save it as CSV, xlsx or Parquet.")
    return str(found["encoding"])


def _telling_bytes(path: Path) -> bytes:
    """The first words that are not ASCII, each once: among thousands of digits they would not be heard."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            if b"\0" in block:  # UTF-16 or binary, which have no such words
                return block
            if not block.isascii():
                words = dict.fromkeys(_WORD.findall(block + file.readline(MOST_LINE_BYTES)))
                return b"".join(word + b"\n" for word in words if not word.isascii())
    return b""
