"""Telling data that stays in DuckDB or Spark from other data, and opening it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd

from stattree.data.formulas.syntax import Column
from stattree.data.reading_log import reading_log
from stattree.data.vectors import zone_of
from stattree.errors import DataError, import_extra
from stattree.interop.parquet_sets import ParquetSet, is_parquet_set
from stattree.tree.model import Tree
from stattree.tree.scoring import column_zones

if TYPE_CHECKING:
    from stattree.interop.warehouse import Warehouse


def _engine_of(data: Any) -> str | None:
    for kind in type(data).__mro__:
        if kind.__name__ == "DuckDBPyRelation":
            return "DuckDB"
        if kind.__name__ == "DataFrame" and kind.__module__.startswith("pyspark.sql"):
            return "Spark"
    return None


def is_warehouse(data: Any) -> bool:
    """Whether data is a DuckDB relation, a Spark DataFrame or a path to a set of Parquet files."""
    if isinstance(data, str | os.PathLike):
        return is_parquet_set(data)
    return _engine_of(data) is not None


@contextmanager
def open_tables(data: Any, holdout: Any, tree: Tree | None = None) -> Iterator[tuple[Any, Any]]:
    """Each source as a `Warehouse` if it is one, and otherwise as it is.

    An engine's zoned times are read on the clock that `tree`, or the other source, has them on.
    Parquet sets share one embedded DuckDB, which is closed afterwards.
    """
    sources = (data, holdout)
    tables, sets = list(sources), {}
    for place, source in enumerate(sources):
        if engine := _engine_of(source):
            tables[place] = _tidied(_wrapped(source, engine), _zones(sources), tree)
        elif is_warehouse(source):
            sets[place] = ParquetSet.find(source)
    with ExitStack() as stack:
        if sets:
            _refuse_overlap(sources, sets)
            for module in ("duckdb", "sqlglot"):
                import_extra(module, "sql", "Reading a Parquet folder, pattern or huge file")
            from stattree.interop.duckdb_tables import embedded, read_parquet

            connection = stack.enter_context(embedded())
            for place, files in sets.items():
                tables[place] = read_parquet(connection, files, column_zones(tree) if tree else {})
        yield tables[0], tables[1]


def _zones(sources: Sequence[Any]) -> dict[str, str]:
    frames = (source for source in sources if isinstance(source, pd.DataFrame))
    columns = (pair for frame in frames for pair in frame.items())
    return {str(name): zone for name, column in columns if (zone := zone_of(column))}


def _wrapped(table: Any, engine: str) -> Warehouse:
    import_extra("sqlglot", "sql" if engine == "DuckDB" else "spark", f"Counting in {engine}")
    if engine == "DuckDB":
        from stattree.interop.duckdb_tables import DuckDB

        return DuckDB(table)
    from stattree.interop.spark_tables import Spark

    return Spark(table)


def _tidied(table: Warehouse, zones: dict[str, str], tree: Tree | None) -> Warehouse:
    if tree is None:
        return table.tidied(zones)
    tree = tree.for_data(pd.DataFrame(columns=table.names))
    blanks = [
        factor.expression.name
        for factor in (*tree.inputs, *tree.predictors)
        if tree.is_from_r and "" in factor.levels and isinstance(factor.expression, Column)
    ]
    return table.tidied(zones | column_zones(tree)).with_blank_levels(blanks)


def _refuse_overlap(sources: Sequence[Any], sets: dict[int, ParquetSet]) -> None:
    sides = []
    for place, source in enumerate(sources):
        path = reading_log(source).source if isinstance(source, pd.DataFrame) else source
        alone = [os.fspath(path)] if isinstance(path, str | os.PathLike) else []
        sides.append(set(map(os.path.realpath, sets[place].paths if place in sets else alone)))
    if shared := set.intersection(*sides):
        raise DataError(f"{min(shared)} is part of both the data and the holdout.")
