"""The files of a cross-check, named by their hashes so that it can be filed and repeated."""

import hashlib
import io
import os
import platform
import re
import warnings
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from stattree.data.files.read import ReadingWarning, as_frame
from stattree.data.files.sources import load, name_of
from stattree.version import __version__

# After its format's number, an R file gives the version of the R that wrote it.
_WRITER = re.compile(rb"(?:RD[AX][23]\n)?X\n\0\0\0[\2\3]\0(.)(.)(.)", re.DOTALL)


@dataclass(frozen=True)
class CheckedFile:
    """`role` is "model" or "data". What was given in memory has no `name`."""

    role: str
    name: str
    sha256: str


def is_path(source: Any) -> bool:
    return isinstance(source, os.PathLike) or (
        isinstance(source, str) and source != "-" and os.path.isfile(os.path.expanduser(source))
    )


def checked_file(role: str, source: Any, content: bytes) -> CheckedFile:
    """A file's hash is the one that `sha256sum` gives. Its folder is left out."""
    if not is_path(source):
        return CheckedFile(role, "", hashlib.sha256(content).hexdigest())
    with Path(source).expanduser().open("rb") as file:
        return CheckedFile(
            role, PurePath(source).name, hashlib.file_digest(file, "sha256").hexdigest()
        )


def table_content(table: pd.DataFrame) -> bytes:
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return repr(list(table.columns)).encode() + bytes(hashes.tobytes())


class TableFile:
    """A table that can be read several times, even from a stream."""

    def __init__(self, source: Any, options: dict[str, Any], content: bytes | None = None) -> None:
        self.source, self.options = source, options
        is_stream = source == "-" if isinstance(source, str) else hasattr(type(source), "read")
        self.content = (content or load(source)) if is_stream else None

    def read(self, **more: Any) -> pd.DataFrame:
        source = self.source
        if self.content is not None:
            source = io.BytesIO(self.content)
            source.name = name_of(self.source)
        options = {**more, **self.options}
        if isinstance(verbatim := more.get("exact_levels"), list):
            options["exact_levels"] = verbatim
        with warnings.catch_warnings():
            # The report says once what reading guessed.
            warnings.simplefilter("ignore", ReadingWarning)
            return as_frame(source, **options)

    def checked(self, role: str, table: pd.DataFrame) -> CheckedFile:
        content = b"" if is_path(self.source) else self.content or table_content(table)
        return checked_file(role, self.source, content)


def versions(model: bytes) -> dict[str, str]:
    """What did the check, and the R that saved the model, if it says."""
    found = {"stattree": __version__, "Python": platform.python_version()}
    found |= {name: metadata.version(name) for name in ("NumPy", "pandas", "SciPy")}
    if writer := _WRITER.match(model):
        found["R"] = ".".join(str(part[0]) for part in writer.groups())
    return found
