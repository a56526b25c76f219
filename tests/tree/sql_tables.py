"""A DataFrame in each real engine, and the values of SQL expressions on it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_POSTGRES_TYPES = {
    "double": "float8", "float": "real", "int64": "bigint", "int16": "smallint",
    "int8": "smallint", "bool": "boolean", "date32[day]": "date",
}  # fmt: skip


class SqlTable:
    """Every other gap in a float is NaN, not NULL."""

    def __init__(self, dialect, session, path):
        self.dialect, self.session, self.path = dialect, session, str(path)

    def __call__(self, data, expressions):
        columns = {name: pa.array(data[name]) for name in data} | {"place": np.arange(len(data))}
        for name in data.select_dtypes("floating"):
            values = data[name].to_numpy()
            columns[name] = pa.array(values, mask=np.isnan(values) & (columns["place"] % 2 == 0))
        self._load(pa.table(columns))
        rows = self.sql(f"SELECT {', '.join(expressions)} FROM policies ORDER BY place")
        return [list(column) for column in zip(*rows, strict=True)]

    def sql(self, query):
        if self.dialect == "postgres":
            cursor = self.session.execute(query)
            return cursor.description and cursor.fetchall()
        answer = self.session.sql(query)
        return answer.collect() if self.dialect == "spark" else answer and answer.fetchall()

    def _load(self, table):
        if self.dialect == "postgres":
            return self._copy(table)
        pq.write_table(table, self.path, coerce_timestamps="us")
        if self.dialect == "spark":
            return self.session.read.parquet(self.path).createOrReplaceTempView("policies")
        return self.session.read_parquet(self.path).create_view("policies")

    def _copy(self, table):
        fields = (
            '"{}" {}'.format(field.name.replace('"', '""'), _postgres_type(field.type))
            for field in table.schema
        )
        self.sql(f"DROP TABLE IF EXISTS policies; CREATE TABLE policies ({', '.join(fields)})")
        with self.session.cursor().copy("COPY policies FROM STDIN") as copy:
            for row in table.to_pylist():
                copy.write_row(list(row.values()))


def _postgres_type(kind):
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    return _POSTGRES_TYPES.get(str(kind), "text")
