"""Parquet files and Arrow tables, as DataFrames."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattree.data.limits import LARGEST_EXACT
from stattree.errors import DataError


def read_parquet(content: bytes, name: str) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(
            pa.BufferReader(content), page_checksum_verification=True
        )
        table = file.read()
        table.validate(full=True)
        return from_arrow(table)
    # pandas' own description of the table is JSON inside the file, and can be damaged too.
    except (
        OSError,
        pa.ArrowException,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise DataError(f"{name} is damaged or cut short: {error}") from error


def from_arrow(table: pa.Table, *, keeps_order: bool = True) -> pd.DataFrame:
    for index, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # A Polars Categorical's levels are in the order in which they were first seen.
            is_text = not (keeps_order or field.type.ordered)
            kind = field.type.value_type
            kind = pa.large_string() if pa.types.is_string_view(kind) else kind
            column = table.column(index).cast(pa.dictionary(pa.int32(), kind, field.type.ordered))
            table = table.set_column(index, field.name, column.cast(kind) if is_text else column)
    # A gap would make floats of a column of integers, and floats would merge long codes.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    is_wide = any(
        column.type in nullable
        and 0 < column.null_count < len(column)
        and max(map(abs, pc.min_max(column).as_py().values())) > LARGEST_EXACT
        for column in table.columns
    )
    frame: pd.DataFrame = table.to_pandas(
        date_as_object=False, types_mapper=nullable.get if is_wide else None
    )
    return frame
