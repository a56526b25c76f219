"""The bytes of a source, unpacked, and their encoding."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from stattree.errors import DataError

FileSource = str | os.PathLike[str] | IO[Any]

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp932", "cp1252")
_BLOCK_BYTES = 10_000
_ARCHIVE_ERRORS = (zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def name_of(source: FileSource) -> str:
    """What messages call a source."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the data"))


def load(source: FileSource) -> bytes:
    """The content of a path, an open file or "-" for standard input, out of any archive."""
    name = name_of(source)
    try:
        if source == "-":
            content = sys.stdin.buffer.read()
        elif isinstance(source, str | os.PathLike):
            content = Path(source).expanduser().read_bytes()
        else:
            content = source.read()
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from error
    try:
        content = content.encode() if isinstance(content, str) else _unpack(content, name)
    except DataError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, *_ARCHIVE_ERRORS) as error:
        raise DataError(f"{name} is damaged or cut short: {error}.") from error
    if not content or content.isspace():
        raise DataError(f"{name} is empty.")
    return content


def _unpack(content: bytes, name: str) -> bytes:
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content)
    if content.startswith(b"BZh") and content[4:7] == b"1AY":
        return bz2.decompress(content)
    if content.startswith(b"\xfd7zXZ"):
        return lzma.decompress(content)
    if content.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return bytes(pa.input_stream(pa.py_buffer(content), compression="zstd").read())
    if not content.startswith(b"PK\x03\x04"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
        if {"[Content_Types].xml", "mimetype"} & set(members):  # A workbook is a zip file too.
            return content
        if len(members) != 1:
            raise DataError(
                f"{name} holds {len(members)} files. Unzip it and name the one to read."
            )
        return archive.read(members[0])


def guess_encoding(content: bytes) -> str:
    """Which of the encodings that spreadsheets write this text is in."""
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in content[:2]
    if content.isascii() and not is_wide:
        return "utf-8"
    import chardet

    sample = content[:_BLOCK_BYTES] if is_wide else _telling_cells(content)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def _telling_cells(content: bytes) -> bytes:
    """Some distinct cells that are not ASCII. Amid figures and English they would be outvoted."""
    blocks = range(0, len(content), _BLOCK_BYTES)
    first = next(at for at in blocks if not content[at : at + _BLOCK_BYTES].isascii())
    start, end = content.rfind(b"\n", 0, first) + 1, first + 5 * _BLOCK_BYTES
    cells = re.split(rb'[,;\t\r\n"]', content[start:end])
    cells = cells if end >= len(content) else cells[:-1] or cells
    return b" ".join([cell for cell in dict.fromkeys(cells) if not cell.isascii()][:200]) + b" "
