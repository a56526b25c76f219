"""The table behind whatever a user gave as data."""

import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from stattree.analysis.sources.memory import FrameTable
from stattree.analysis.sources.source import DataTable
from stattree.data.files.read import as_frame
from stattree.errors import StattreeError
from stattree.interop.database import Warehouse, open_tables
from stattree.stats import arguments


@contextmanager
def open_data(
    data: Any, holdout: Any = None, read: Callable[[Any], pd.DataFrame] = as_frame
) -> Iterator[tuple[DataTable, DataTable | float | None]]:
    """The data, and a holdout that is a share or a second table. `read` loads a file."""

    def table_of(source: Any) -> DataTable:
        if isinstance(source, Warehouse):
            from stattree.analysis.sources.database.source import DatabaseTable

            return DatabaseTable(source)
        return source if isinstance(source, DataTable) else FrameTable(read(source))

    if isinstance(holdout, bool):
        raise StattreeError("holdout must be a share, such as 0.3, or a second table.")
    with open_tables(data, holdout) as (first, second):
        if isinstance(second, numbers.Real):
            yield table_of(first), arguments.probability(second, "holdout")
        else:
            yield table_of(first), None if second is None else table_of(second)
