"""Paths that stand for more Parquet than belongs in memory: folders, patterns and huge files."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from stattree.data.labels import TRUTH, meaning
from stattree.errors import DataError

MOST_ROWS_IN_MEMORY = 10_000_000
_ENDINGS = (".parquet", ".parq", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_TIME = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?")
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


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


@dataclass(frozen=True)
class ParquetSet:
    """The Parquet files of a folder or pattern, and what Arrow's metadata says of their columns."""

    source: str
    paths: list[str]
    others: list[str]
    """The files there that are not Parquet."""

    @classmethod
    def find(cls, source: str | os.PathLike[str]) -> "ParquetSet":
        return cls(os.fspath(source), *_parquet_files(source))

    @cached_property
    def _schemas(self) -> list[pa.Schema]:
        return [file.schema_arrow for file in self._opened()]

    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet

        for path in self.paths:
            try:
                file = pyarrow.parquet.ParquetFile(path)
            except (OSError, pa.ArrowException) as error:
                raise DataError(f"{path} is damaged or cut short: {error}") from error
            with file:
                yield file

    def _types(self, test: Any) -> dict[str, list[Any]]:
        """For each column that passes the test in some file, its type in each file or None."""
        types = [dict(zip(schema.names, schema.types, strict=True)) for schema in self._schemas]
        names = dict.fromkeys(name for own in types for name in own if test(own[name]))
        return {name: [own.get(name) for own in types] for name in names}

    def zones(self) -> dict[str, str]:
        """The time zone of each zoned column: UTC where the files disagree."""
        found = {}
        for name, types in self._types(lambda kind: getattr(kind, "tz", None)).items():
            zone, *others = {kind.tz for kind in types if getattr(kind, "tz", None)}
            found[name] = "UTC" if others else zone
        return found

    def ticks_a_day(self) -> dict[str, list[int | None]]:
        """Parquet holds a duration as a bare count, in a unit that may differ from file to file."""
        return {
            name: [
                86_400 * _TICKS_A_SECOND[t.unit] if t and pa.types.is_duration(t) else None
                for t in types
            ]
            for name, types in self._types(pa.types.is_duration).items()
        }

    def categories(self) -> dict[str, pd.CategoricalDtype]:
        """The levels, in their order, of each column that every file holds as a factor."""
        factors = {
            name: [kind for kind in types if kind is not None]
            for name, types in self._types(pa.types.is_dictionary).items()
            if all(kind is None or pa.types.is_dictionary(kind) for kind in types)
        }
        levels: dict[str, dict[Any, None]] = {name: {} for name in factors}
        for file in self._opened() if factors else ():
            names = [name for name in factors if name in file.schema_arrow.names]
            # One row brings its column's whole dictionary.
            for first in islice(file.iter_batches(1, columns=names), bool(names)):
                for name in names:
                    levels[name] |= dict.fromkeys(first[name].dictionary.to_pylist())
        return {
            name: pd.CategoricalDtype(list(levels[name]), all(kind.ordered for kind in types))
            for name, types in factors.items()
        }

    def partitions(self) -> dict[str, tuple[str, list[str | None]]]:
        """For each `key=value` below the given path, its SQL type and each file's value."""
        path = Path(os.path.expanduser(self.source))
        plain = takewhile(lambda part: glob.escape(part) == part, path.parts)
        root = os.path.abspath(path if path.exists() else Path(*plain))
        folders = (Path(os.path.relpath(file, root)).parent.parts for file in self.paths)
        pairs = ((folder.partition("=") for folder in own if "=" in folder) for own in folders)
        keys = [{unquote(key): unquote(value) for key, _, value in own} for own in pairs]
        saved = (self._schemas[0].pandas_metadata or {}).get("columns", ())
        texts = {x["name"] for x in saved if x["pandas_type"] in ("unicode", "categorical")}
        found = {}
        for name in dict.fromkeys(name for own in keys for name in own if name):
            values = [None if (x := own.get(name)) == _NO_VALUE else x for own in keys]
            known = {value for value in values if value is not None}
            found[name] = ("VARCHAR" if name in texts else _sql_type(known)), values
        return found


def _sql_type(labels: set[str]) -> str:
    """A code such as 01 stays text."""
    if all(isinstance(meaning(label), Decimal) for label in labels):
        return "BIGINT" if all(label.lstrip("-").isdigit() for label in labels) else "DOUBLE"
    if all(map(_TIME.fullmatch, labels)):
        return "TIMESTAMP"
    return "BOOLEAN" if labels <= TRUTH.keys() else "VARCHAR"


def _parquet_files(source: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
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
