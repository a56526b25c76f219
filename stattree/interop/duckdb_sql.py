"""Rewrites that keep a routing expression's meaning, and that DuckDB runs much faster."""

from collections.abc import Container

from sqlglot import exp

from stattree.tree.sql_values import Sql


def quickened(sql: Sql, whole_columns: Container[str]) -> Sql:
    """`whole_columns` hold integers or booleans, so they need no guard against NaN."""

    def rewrite(part: Sql) -> Sql:
        if isinstance(part, exp.In) and _lists_text(part):
            # IN compares every row with every level. A cast looks up each value of a Parquet
            # dictionary once. It gives FALSE where IN gives NULL, which routing treats alike.
            value, *levels = (x.sql("duckdb") for x in (part.this, *part.expressions))
            enum = f"ENUM({', '.join(dict.fromkeys(levels))})"
            return exp.Var(this=f"(TRY_CAST({value} AS {enum}) IS NOT NULL)")
        if isinstance(part, exp.Nullif) and isinstance(guarded := part.this.this, exp.Try):
            column = guarded.this
            if isinstance(column, exp.Column) and column.name in whole_columns:
                return exp.cast(column, "DOUBLE")
        return part

    return sql.transform(rewrite)


def _lists_text(test: exp.In) -> bool:
    return bool(test.expressions) and all(level.is_string for level in test.expressions)
