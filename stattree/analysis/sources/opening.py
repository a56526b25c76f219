"""The table behind whatever a user gave as data."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stattree.analysis.sources.memory import FrameTable
from stattree.analysis.sources.source import DataTable
from stattree.data.files.read import as_frame
from stattree.errors import StattreeError
from stattree.interop.database import open_tables
from stattree.stats import arguments
from stattree.tree.model import Tree


@contextmanager
def open_data(
    data: Any, holdout: Any = None, tree: Tree | None = None
) -> Iterator[tuple[DataTable, DataTable | float | None]]:
    """The data, and a holdout that is a share or a second table. Each is read as `tree` needs."""

    def table_of(source: Any, given: Any) -> DataTable:
        if source is not given:  # It was opened in an engine.
            from stattree.analysis.sources.database.source import DatabaseTable

            return DatabaseTable(source)
        read = tree.read if tree else as_frame
        return source if isinstance(source, DataTable) else FrameTable(read(source))

    if isinstance(holdout, bool):
        raise StattreeError("holdout must be a share, such as 0.3, or a second table.")
    with open_tables(data, holdout, tree) as (first, second):
        if isinstance(second, numbers.Real):
            yield table_of(first, data), arguments.probability(second, "holdout")
        else:
            yield table_of(first, data), None if second is None else table_of(second, holdout)
