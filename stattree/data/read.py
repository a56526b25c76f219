"""Tables from files and from other libraries."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stattree.errors import DataError


def read_table(source: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a CSV file."""
    return pd.read_csv(
        source, keep_default_na=False, na_values=["", " ", "NA"], float_precision="round_trip"
    )


def as_frame(data: Any, *, exact_levels: bool = False) -> pd.DataFrame:
    """A DataFrame as it is, or one made from a path, a Polars or Arrow table or a dict."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, Mapping):
        return pd.DataFrame(dict(data))
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        frame: pd.DataFrame = pa.table(data).to_pandas()
        return frame
    raise DataError(f"The data must be a table or the path of a file, not {type(data).__name__}.")
