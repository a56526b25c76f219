"""A Spark DataFrame, of a classic session or of Spark Connect."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import functions

from stattree.interop.warehouse import Warehouse

_KEPT = re.compile(r"[a-z]*int|boolean|double|decimal.*|date|timestamp_ntz|string")
_AS_TEXT = re.compile(r"string collate.*|(var)?char.*|binary")
_DAYS = re.compile(r"interval (day|hour|minute|second).*")
_MICROSECONDS = "CAST(CAST({} AS INTERVAL DAY TO SECOND) AS DECIMAL(24, 6)) * 1000000"


class Spark(Warehouse):
    dialect, label, round_function, hash_function = "spark", "Spark", "RINT", "XXHASH64"

    def _run(self, query: str) -> Any:
        session = self.table.sparkSession
        try:
            # Dropping a view of the very same plan would also drop the user's cache of it.
            self.table.where(functions.lit(self.view).isNotNull()).createTempView(self.view)
            return session.sql(query).toArrow()
        except Exception as error:
            # A classic session may raise py4j's errors, and Spark Connect's client has no py4j.
            if type(error).__module__.startswith(("pyspark.", "py4j.")):
                raise self.unreadable(error) from error
            raise
        finally:
            session.catalog.dropTempView(self.view)

    def _replaced(self, changed: Mapping[str, str]) -> Any:
        # Spark would fill in `${...}` in a name. Such a column is refused when it is used.
        safe = {name: sql for name, sql in changed.items() if "${" not in name}
        return self.table.withColumns({name: functions.expr(sql) for name, sql in safe.items()})

    def _session_zone(self) -> str:
        return str(self.query("SELECT CURRENT_TIMEZONE() AS zone")["zone"].item())

    @property
    def _types(self) -> dict[str, str]:
        return dict(self.table.dtypes)

    def _plain(self, kind: str) -> str | None:
        if _KEPT.fullmatch(kind):
            return "{}"
        if _AS_TEXT.fullmatch(kind):
            return "CAST({} AS STRING)"
        if _DAYS.fullmatch(kind):
            return f"CAST({_MICROSECONDS} AS DOUBLE) / 86400e6"
        if kind in ("float", "void"):
            return "CAST(CAST({} AS STRING) AS DOUBLE)"
        return None

    def _has_zone(self, kind: str) -> bool:
        return kind == "timestamp"

    def uniform(self, columns: Sequence[str], seed: int) -> str:
        # Spark's hash skips NULL, so it alone cannot tell which column has the gap.
        return super().uniform([*columns, *(f"{column} IS NULL" for column in columns)], seed)
