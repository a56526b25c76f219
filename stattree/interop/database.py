"""A table that stays in DuckDB or Spark, and answers queries about itself."""

import glob
import os
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.data.reading_log import reading_log
from stattree.errors import DataError, import_extra
from stattree.interop.parquet_sets import is_parquet_set, parquet_files

if TYPE_CHECKING:
    from stattree.tree.sql_values import Engine, Sql, Value

# Past this, the embedded DuckDB spills to a temporary folder.
_EMBEDDED_MEMORY = "1GB"
_MOST_EMBEDDED_THREADS = 8
# pandas saves an unnamed index under such a name, and it is no column of the data.
_PANDAS_INDEX = "__index_level_"
_NOT_TEXT = (
    "SELECT DISTINCT path_in_schema FROM PARQUET_METADATA(?) "
    "WHERE type <> 'BYTE_ARRAY' AND stats_null_count IS DISTINCT FROM num_values"
)


class Warehouse(ABC):
    """Queries call the table `view`. Users' names and text enter them only through sqlglot."""

    dialect: str
    label: str
    round_function: str
    hash_function: str

    def __init__(self, table: Any, source: str = "", notes: Sequence[str] = ()) -> None:
        self.table, self.source, self.notes = table, source, tuple(notes)
        self.view = f"stattree_{uuid.uuid4().hex}"

    @abstractmethod
    def _run(self, query: str) -> Any:
        """The answer to a query, as an Arrow table."""

    def query(self, query: str, names: Sequence[str] | None = None) -> pd.DataFrame:
        answer = self._run(query)
        return as_frame(answer if names is None else answer.rename_columns(list(names)))

    @cached_property
    def empty(self) -> pd.DataFrame:
        """The columns with their types, and no rows."""
        return self.query(f"SELECT * FROM {self.view} LIMIT 0")

    @cached_property
    def size(self) -> int:
        return int(self.query(f"SELECT COUNT(*) AS n FROM {self.view}")["n"].item())

    @cached_property
    def engine(self) -> "Engine":
        from stattree.tree.sql_values import Engine

        return Engine(self.dialect)

    def kinds(self, *expressions: Expression) -> dict[str, str]:
        """The type of each column that the expressions read. An absent column is an error."""
        names = (name for expression in expressions for name in columns_of(expression))
        return {name: compute(Column(name), self.empty).kind for name in dict.fromkeys(names)}

    def value(self, expression: Expression) -> "Value":
        from stattree.tree.sql import formula_expression

        return formula_expression(expression, self.dialect, self.kinds(expression))

    def text(self, sql: "Sql") -> str:
        return sql.sql(self.dialect)

    def column(self, name: str) -> str:
        find_column(self.empty, name)
        return self.text(self.engine.name_of(name))

    def number(self, expression: Expression) -> str:
        """A double that is NULL for a gap."""
        return self.text(self.engine.as_number(self.value(expression)))

    def is_missing(self, expression: Expression) -> str:
        return self.text(self.engine.is_missing(self.value(expression)))

    def fingerprint(self, names: Sequence[str]) -> int:
        """A number that changes when the rows do. Files that were listed are taken to stay."""
        if self.source:
            return 0
        hashed = f"CAST(1e6 * {self.uniform(list(map(self.column, names)), 0)} AS BIGINT)"
        return int(self.query(f"SELECT SUM({hashed}) FROM {self.view}").to_numpy().item())

    def uniform(self, columns: Sequence[str], seed: int) -> str:
        """A number in [0, 1) that depends only on the seed and a row's values in the columns."""
        hashed = self.hash_function
        bits = f"{hashed}({hashed}({', '.join(columns)}, {seed})) & {2**53 - 1}"
        return f"(CAST({bits} AS DOUBLE) / {2**53}e0)"


class DuckDB(Warehouse):
    dialect, label, round_function, hash_function = "duckdb", "DuckDB", "FLOOR", "HASH"

    def _run(self, query: str) -> Any:
        import duckdb
        import pyarrow

        try:
            return pyarrow.table(self.table.query(self.view, query))
        except (duckdb.Error, OSError, pyarrow.ArrowException) as error:
            raise _unreadable(self.label, self.source, error) from error

    def text(self, sql: "Sql") -> str:
        from stattree.interop.duckdb_sql import quickened

        return super().text(quickened(sql, self._whole_columns))

    @cached_property
    def _whole_columns(self) -> set[str]:
        return {str(name) for name, kind in self.empty.dtypes.items() if kind.kind in "iub"}


class Spark(Warehouse):
    dialect, label, round_function, hash_function = "spark", "Spark", "RINT", "XXHASH64"

    def _run(self, query: str) -> Any:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
        from pyspark.sql import functions

        session = self.table.sparkSession
        try:
            # Dropping a view of the very same plan would also drop the user's cache of it.
            self.table.where(functions.lit(self.view).isNotNull()).createTempView(self.view)
            answer = session.sql(query)
            # Times are read on the session's clock, as the routing reads them.
            local = {
                name: functions.col(_backticked(name)).cast("timestamp_ntz")
                for name, kind in answer.dtypes
                if kind == "timestamp"
            }
            return (answer.withColumns(local) if local else answer).toArrow()
        except (PySparkException, Py4JError) as error:
            raise _unreadable(self.label, self.source, error) from error
        finally:
            session.catalog.dropTempView(self.view)

    def uniform(self, columns: Sequence[str], seed: int) -> str:
        # Spark's hash skips NULL, so it alone cannot tell which column has the gap.
        return super().uniform([*columns, *(f"{column} IS NULL" for column in columns)], seed)


def _backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _unreadable(label: str, source: str, error: Exception) -> DataError:
    reason = str(error).strip().partition("\n")[0]
    return DataError(f"{label} could not read {source or 'the table'}: {reason}")


def _adapter(data: Any) -> type[DuckDB | Spark] | None:
    for kind in type(data).__mro__:
        if kind.__name__ == "DuckDBPyRelation":
            return DuckDB
        if kind.__name__ == "DataFrame" and kind.__module__.startswith("pyspark.sql"):
            return Spark
    return None


def is_warehouse(data: Any) -> bool:
    """Whether data is a DuckDB relation, a Spark DataFrame or a path to a set of Parquet files."""
    if isinstance(data, str | os.PathLike):
        return is_parquet_set(data)
    return _adapter(data) is not None


@contextmanager
def open_tables(data: Any, holdout: Any) -> Iterator[tuple[Any, Any]]:
    """Each source as a `Warehouse` if it is one, and otherwise as it is.

    Parquet sets share one embedded DuckDB, which is closed afterwards.
    """
    sources = (data, holdout)
    tables, paths = list(sources), []
    for place, source in enumerate(sources):
        if adapter := _adapter(source):
            extra = "sql" if adapter is DuckDB else "spark"
            import_extra("sqlglot", extra, f"Counting in {adapter.label}")
            tables[place] = adapter(source)
        elif is_warehouse(source):
            paths.append((place, *parquet_files(source)))
    if not paths:
        yield tables[0], tables[1]
        return
    _refuse_overlap(sources, {place: files for place, files, _ in paths})
    with _embedded() as connection:
        for place, files, others in paths:
            tables[place] = _read_parquet(connection, os.fspath(sources[place]), files, others)
        yield tables[0], tables[1]


def _refuse_overlap(sources: Sequence[Any], files: dict[int, list[str]]) -> None:
    sides = []
    for place, source in enumerate(sources):
        path = reading_log(source).source if isinstance(source, pd.DataFrame) else source
        alone = [os.fspath(path)] if isinstance(path, str | os.PathLike) else []
        sides.append(set(map(os.path.realpath, files.get(place, alone))))
    if shared := set.intersection(*sides):
        raise DataError(f"{min(shared)} is part of both the data and the holdout.")


@contextmanager
def _embedded() -> Iterator[Any]:
    purpose = "Reading a Parquet folder, pattern or huge file"
    duckdb = import_extra("duckdb", "sql", purpose)
    import_extra("sqlglot", "sql", purpose)
    with tempfile.TemporaryDirectory(prefix="stattree-") as spill:
        settings = {
            "memory_limit": _EMBEDDED_MEMORY,
            "temp_directory": spill,
            "threads": min(os.cpu_count() or 1, _MOST_EMBEDDED_THREADS),
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection


def _read_parquet(connection: Any, source: str, files: list[str], others: list[str]) -> DuckDB:
    import duckdb

    paths = list(map(glob.escape, files))
    try:
        table = connection.read_parquet(paths, hive_partitioning=True, union_by_name=True)
        index = [name for name in table.columns if name.startswith(_PANDAS_INDEX)]
        table = table.project(duckdb.StarExpression(exclude=index))
        not_text = connection.execute(_NOT_TEXT, [paths]).fetchall()
    except duckdb.Error as error:
        raise _unreadable(DuckDB.label, source, error) from error
    notes = [
        f"{os.path.basename(os.path.normpath(source))} was read as {len(files):,} Parquet file(s)."
    ]
    notes += [
        f"{name} holds text in some files and not in others, so it was read as text."
        for name, kind in zip(table.columns, table.types, strict=True)
        if kind == "VARCHAR" and (name,) in not_text
    ]
    if others:
        notes.append(f"{len(others):,} other file(s) there were not read, such as {others[0]}.")
    return DuckDB(table, source, notes)
