"""What is known about segments period by period."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

Pattern = Literal["consistent", "varies", "one period", "between periods", "untested"]


@dataclass(frozen=True, eq=False, repr=False)
class Periods:
    """`table` has a row for each segment in each period, and `tests` one for each segment.

    `name` is the `by` column, and `labels` are its periods in order. docs/periods.md lists the
    columns.
    """

    name: str
    labels: tuple[str, ...]
    table: pd.DataFrame
    tests: pd.DataFrame

    def __repr__(self) -> str:
        return f"Periods({self.name!r}, {list(self.labels)}; see .table and .tests)"
