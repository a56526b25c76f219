"""The bytes of a source, unpacked, and their encoding."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from stattree.data.files.options import option
from stattree.errors import DataError
from stattree.files import protect_input

FileSource = str | os.PathLike[str] | IO[Any]

# With more candidates, a table's few words are more often taken for the wrong one.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp932", "cp1252")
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
        if isinstance(source, str | os.PathLike) or hasattr(source, "name"):
            protect_input(name)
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
            # The workbook reader stops at the last cell, before it would come to the checksum.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            return content
        if len(members) != 1:
            raise DataError(
                f"{name} holds {len(members)} files. Unzip it and name the one to read."
            )
        return archive.read(members[0])


def guess_encoding(content: bytes, name: str) -> str:
    """Which of the encodings that spreadsheets write this text is in."""
    import chardet

    found = chardet.detect(
        content,
        max_bytes=len(content),
        include_encodings=_ENCODINGS,
        no_match_encoding="cp932",
        compat_names=False,
    )["encoding"]
    if found is None:
        raise DataError(
            f"The encoding of {name} could not be guessed. If it is text, name its encoding, as in "
            f"{option('encoding', 'cp932')}; Western Windows uses cp1252."
        )
    return "utf-8" if found == "ascii" else found
