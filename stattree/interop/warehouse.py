"""A table that stays in an SQL engine, and answers queries about itself."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import pandas as pd
import pyarrow as pa
from sqlglot import exp

from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.data.limits import LARGEST_EXACT
from stattree.data.vectors import TEXT
from stattree.errors import DataError
from stattree.messages import listed, say
from stattree.tree.sql import formula_expression
from stattree.tree.sql_engine import Engine
from stattree.tree.sql_values import Sql, Value

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())


@dataclass(frozen=True, eq=False)
class Warehouse(ABC):
    """Queries call the table `view`. Users' names and text enter them only through sqlglot."""

    dialect: ClassVar[str]
    label: ClassVar[str]
    round_function: ClassVar[str]
    hash_function: ClassVar[str]

    table: Any
    source: str = ""
    remarks: Sequence[str] = ()
    categories: Mapping[str, pd.CategoricalDtype] = field(default_factory=dict)
    """The levels of factors that the engine holds as plain text."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """The engine's name for the type of each column that holds no number, date or label."""
    on_session_clock: Collection[str] = ()

    @abstractmethod
    def _run(self, query: str) -> Any:
        """The answer to a query, as an Arrow table."""

    @abstractmethod
    def _replaced(self, changed: Mapping[str, str]) -> Any:
        """The engine's table, with these SQL expressions in place of the named columns."""

    @abstractmethod
    def _session_zone(self) -> str: ...

    @property
    @abstractmethod
    def _types(self) -> dict[str, str]:
        """Each column's type in the engine's words."""

    @abstractmethod
    def _plain(self, kind: str) -> str | None:
        """SQL that makes `{}` of this type what pandas would hold. None if nothing can."""

    @abstractmethod
    def _has_zone(self, kind: str) -> bool: ...

    @property
    def names(self) -> list[str]:
        return list(self._types)

    def tidied(self, zones: Mapping[str, str]) -> Self:
        """The table in the few types that mean here what they mean in pandas.

        Zoned times are read on the clock that `zones` names, or else on the session's.
        """
        engine, changed, unusable, unzoned = Engine(self.dialect), {}, {}, []
        for name, kind in self._types.items():
            if self._has_zone(kind):
                changed[name] = self.text(engine.on_clock(_identifier(name), zones.get(name)))
                unzoned += [] if name in zones else [name]
            elif (template := self._plain(kind)) is None:
                changed[name], unusable[name] = "CAST(NULL AS STRING)", kind
            elif template != "{}":
                changed[name] = template.replace("{}", self.text(_identifier(name)))
        return replace(self._with(changed), unusable=unusable, on_session_clock=unzoned)

    def with_blank_levels(self, names: Collection[str]) -> Self:
        """Gaps as R's level "", in each of these columns that has no empty text of its own."""
        texts = [name for name in names if name in self.names and self._is_text(name)]
        columns = {name: f"CAST({self.column(name)} AS STRING)" for name in texts}
        lost = [name for name, sql in columns.items() if not self._has_row(f"{sql} = ''")]
        return self._with({name: f"COALESCE({columns[name]}, '')" for name in lost})

    def where(self, condition: str) -> Self:
        return replace(self, table=self.table.filter(condition))

    def _with(self, changed: Mapping[str, str]) -> Self:
        return replace(self, table=self._replaced(changed)) if changed else self

    def _is_text(self, name: str) -> bool:
        return compute(Column(name), self.empty).has_levels

    def _has_row(self, condition: str) -> bool:
        return bool(len(self.query(f"SELECT 1 AS n FROM {self.view} WHERE {condition} LIMIT 1")))

    def notes(self, names: Collection[str]) -> list[str]:
        """What a reader should know of how the table, and these columns of it, were read."""
        zoned = [name for name in self.on_session_clock if name in names]
        if not zoned:
            return list(self.remarks)
        note = say(
            "The times in {names} were read on the clock of {zone}, the session's time zone.",
            names=listed(zoned),
            zone=self._session_zone(),
        )
        return [*self.remarks, note]

    @cached_property
    def view(self) -> str:
        return f"stattree_{uuid.uuid4().hex}"

    def query(self, query: str, names: Sequence[str] | None = None) -> pd.DataFrame:
        answer = self._run(query)
        answer = answer if names is None else answer.rename_columns(list(names))
        # Before pandas 3, text with no values would have no type.
        texts = (each.name for each in answer.schema if each.type in _TEXTS)
        return as_frame(answer).astype(dict.fromkeys(texts, TEXT))

    def rows(self, found: pd.DataFrame) -> pd.DataFrame:
        """Columns of the table that a query gave under their own names, with their levels."""
        factors = {}
        for name in self.categories.keys() & set(found.columns):
            known = self.categories[name]
            more = pd.Index(found[name].dropna().unique()).difference(known.categories)
            levels = known.categories.append(more) if len(more) else known.categories
            factors[name] = found[name].astype(pd.CategoricalDtype(levels, known.ordered))
        return found.assign(**factors)

    @cached_property
    def empty(self) -> pd.DataFrame:
        """The columns with their types, and no rows."""
        return self.rows(self.query(f"SELECT * FROM {self.view} LIMIT 0"))

    @cached_property
    def size(self) -> int:
        return int(self.query(f"SELECT COUNT(*) AS n FROM {self.view}")["n"].item())

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.dialect, dtypes={str(k): kind for k, kind in self.empty.dtypes.items()})

    def kinds(self, *expressions: Expression) -> dict[str, str]:
        """The type of each column that the expressions read. An absent column is an error."""
        names = dict.fromkeys(name for each in expressions for name in columns_of(each))
        for name in names:
            if name not in self._kinds:
                self._kinds[name] = self._kind(name)
        return {name: self._kinds[name] for name in names}

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return {}

    def _kind(self, name: str) -> str:
        column = self.column(name)
        if find_column(self.empty, name).dtype in ("int64", "uint64"):
            # As in memory, whole numbers that a double cannot tell apart are codes.
            is_huge = f"{column} >= {LARGEST_EXACT} OR {column} <= -{LARGEST_EXACT}"
            huge = self.query(f"SELECT DISTINCT {column} FROM {self.view} WHERE {is_huge} LIMIT 2")
            if len(huge) > 1:
                return "text"
        return compute(Column(name), self.empty).kind

    def value(self, expression: Expression) -> Value:
        return formula_expression(expression, self.engine, self.kinds(expression))

    def text(self, sql: Sql) -> str:
        return sql.sql(self.dialect)

    def column(self, name: str) -> str:
        name = str(find_column(self.empty, name).name)
        if name in self.unusable:
            raise DataError(
                f"Column {name!r} must hold one number, date or label in each cell, but in "
                f"{self.label} it is of type {self.unusable[name]}. Convert it, or leave it out."
            )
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

    def unreadable(self, error: Exception) -> DataError:
        reason = str(error).strip().partition("\n")[0]
        return DataError(f"{self.label} could not read {self.source or 'the table'}: {reason}")


def _identifier(name: str) -> Sql:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))
