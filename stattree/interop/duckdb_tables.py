"""A DuckDB relation, and a set of Parquet files read through one."""

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from stattree.interop.parquet_sets import ParquetSet
from stattree.interop.warehouse import Warehouse
from stattree.messages import say, say_count

# Past this, the embedded DuckDB spills to a temporary folder.
_EMBEDDED_MEMORY = "1GB"
_MOST_EMBEDDED_THREADS = 8
# pandas saves an unnamed index under such a name, and it is no column of the data.
_PANDAS_INDEX = "__index_level_"
_NOT_TEXT = (
    "SELECT DISTINCT path_in_schema FROM PARQUET_METADATA(?) "
    "WHERE type <> 'BYTE_ARRAY' AND stats_null_count IS DISTINCT FROM num_values"
)
_KEPT = re.compile(r"(?s)[A-Z]+INT|U?INTEGER|BOOLEAN|DOUBLE|DATE|TIMESTAMP\w*|(DECIMAL|ENUM).*\)")
_AS_TEXT = ("UUID", "JSON", "BLOB", "BIT")
_CONVERTED = {
    # A collation such as NOCASE would merge levels.
    "VARCHAR": "{} COLLATE C",
    "FLOAT": "CAST(CAST({} AS TEXT) AS DOUBLE)",
    "INTERVAL": "EPOCH_US({}) / 86400e6",
    **dict.fromkeys(
        ("TIME", "TIME_NS", "TIME WITH TIME ZONE"), "EPOCH_US(CAST({} AS TIME)) / 86400e6"
    ),
    '"NULL"': "CAST(NULL AS DOUBLE)",
    **dict.fromkeys(_AS_TEXT, "CAST({} AS TEXT)"),
}


class DuckDB(Warehouse):
    dialect, label, round_function, hash_function = "duckdb", "DuckDB", "FLOOR", "HASH"

    def _run(self, query: str) -> Any:
        try:
            return pa.table(self.table.query(self.view, query))
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise self.unreadable(error) from error

    def _replaced(self, changed: Mapping[str, str]) -> Any:
        fields = ", ".join(f"{sql} AS {_quoted(name)}" for name, sql in changed.items())
        return self.table.project(f"* REPLACE ({fields})")

    def _session_zone(self) -> str:
        return str(self.query("SELECT CURRENT_SETTING('TimeZone') AS zone")["zone"].item())

    @property
    def _types(self) -> dict[str, str]:
        return dict(zip(self.table.columns, map(str, self.table.types), strict=True))

    def _plain(self, kind: str) -> str | None:
        is_parquet_text = self.source and kind == "VARCHAR"  # A file has no collations.
        return "{}" if is_parquet_text or _KEPT.fullmatch(kind) else _CONVERTED.get(kind)

    def _has_zone(self, kind: str) -> bool:
        return kind in ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS")


def _quoted(name: str) -> str:
    return exp.Identifier(this=name, quoted=True).sql("duckdb")


def _listed(values: Sequence[str | float | None]) -> str:
    return f"[{', '.join(exp.convert(value).sql('duckdb') for value in values)}]"


@contextmanager
def embedded() -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix="stattree-") as spill:
        settings: dict[str, Any] = {
            "memory_limit": _EMBEDDED_MEMORY,
            "temp_directory": spill,
            "threads": min(os.cpu_count() or 1, _MOST_EMBEDDED_THREADS),
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection


def read_parquet(connection: Any, files: ParquetSet, zones: Mapping[str, str]) -> DuckDB:
    """The table that pandas would make of the files. DuckDB alone reads no Arrow metadata."""
    paths = list(map(glob.escape, files.paths))
    # DuckDB's own Hive partitioning would also take in the folders above the set.
    scan = f"READ_PARQUET({_listed(paths)}, hive_partitioning = false, union_by_name = true)"
    try:
        stored = connection.sql(f"FROM {scan}")
        types = dict(zip(stored.columns, map(str, stored.types), strict=True))
        not_text = connection.execute(_NOT_TEXT, [paths]).fetchall()
        fields = {name: _quoted(name) for name in types if not name.startswith(_PANDAS_INDEX)}
        for name, ticks in files.ticks_a_day().items():
            fields[name] = f"CAST({_quoted(name)} AS DOUBLE) / CAST({_by_file(ticks)} AS DOUBLE)"
        for name, (kind, values) in files.partitions().items():
            if name.casefold() not in map(str.casefold, types):
                fields[name] = f"CAST({_by_file(values)} AS {kind})"
        listed = ", ".join(f"{sql} AS {_quoted(name)}" for name, sql in fields.items())
        table = connection.sql(f"SELECT {listed} FROM {scan}")
    except duckdb.Error as error:
        raise DuckDB(None, files.source).unreadable(error) from error
    notes = [
        say_count(
            "{name} was read as {count:,} Parquet file.",
            "{name} was read as {count:,} Parquet files.",
            len(paths),
            name=os.path.basename(os.path.normpath(files.source)),
        )
    ]
    notes += [
        say("{name} holds text in some files and not in others, so it was read as text.", name=name)
        for name, kind in types.items()
        if kind == "VARCHAR" and (name,) in not_text
    ]
    if files.others:
        note = say(
            "{count:,} other file(s) there were not read, such as {name}.",
            count=len(files.others),
            name=files.others[0],
        )
        notes.append(note)
    found = DuckDB(table, files.source, notes, files.categories())
    return found.tidied({**files.zones(), **zones})


def _by_file(values: Sequence[str | float | None]) -> str:
    return f"{_listed(values)}[CAST(file_index AS BIGINT) + 1]"
