"""Paths that stand for more Parquet than belongs in memory: folders, patterns and huge files."""

import glob
import os
from pathlib import Path

from stattree.errors import DataError

MOST_ROWS_IN_MEMORY = 10_000_000
_ENDINGS = (".parquet", ".parq", ".pq")


def is_parquet_set(source: str | os.PathLike[str]) -> bool:
    path = os.path.expanduser(source)
    if not os.path.isfile(path):
        return os.path.isdir(path) or glob.escape(path) != path
    if not path.lower().endswith(_ENDINGS):
        return False
    import pyarrow.parquet

    try:
        return bool(pyarrow.parquet.read_metadata(path).num_rows > MOST_ROWS_IN_MEMORY)
    except (OSError, pyarrow.ArrowException):
        return False  # The reader of single files says what is wrong with it.


def parquet_files(source: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """The Parquet files of a folder or pattern, in order, and the other files that are there."""
    path = os.path.expanduser(source)
    matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
    found: set[Path] = set()
    try:
        for match in map(Path, matches):
            if not (match.name.startswith("_") and match != Path(path)):
                found.update(_files_under(match) if match.is_dir() else [match])
        files = {file for file in found if _is_parquet(file)}
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not files:
        raise DataError(
            f"{os.fspath(source)} holds no Parquet file. A folder or a pattern must name Parquet "
            "files; any other format is read one file at a time."
            if matches
            else f"No file matches {os.fspath(source)}."
        )
    return sorted(map(os.path.abspath, files)), sorted(map(str, found - files))


def _files_under(folder: Path) -> list[Path]:
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise DataError(
            f"{folder} is a Delta or Iceberg table, whose files include rows that were since "
            "replaced. Open it in DuckDB or Spark, and pass the relation."
        )
    files = []
    for entry in folder.iterdir():
        # Spark and Hive keep markers and unfinished output under such names.
        if not entry.name.startswith((".", "_")) or (entry.is_dir() and "=" in entry.name):
            files += _files_under(entry) if entry.is_dir() else [entry]
    return files


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in _ENDINGS:
        return True
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"
