"""A table from a file that stores its types, with the value labels of SPSS, Stata and haven."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from stattree.data.labels import label_of
from stattree.data.reading_log import FileLayout


@dataclass(frozen=True)
class Codebook:
    """What a column's codes mean. `missing` has the lowest and highest code of each kind of gap."""

    labels: Mapping[Any, str]
    missing: Sequence[tuple[Any, Any]] = ()

    def is_gap(self, column: "pd.Series[Any]") -> "pd.Series[bool]":
        is_gap = pd.Series(False, index=column.index)
        for low, high in self.missing:
            is_gap |= column.between(low, high).fillna(False).astype(bool)
        return is_gap

    def covers(self, codes: Collection[Any]) -> bool:
        """Whether these are all labelled. An age with one label, for 99, is still a number."""
        return len(codes) > 0 and all(code in self.labels for code in codes)


@dataclass
class StoredTable:
    """`zones` and `unreadable` are as in the reading log."""

    frame: pd.DataFrame
    source: str = "the data"
    layout: FileLayout = field(default_factory=FileLayout)
    codebooks: dict[str, Codebook] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def code_label(code: Any) -> str:
    """A stored code in full. These files hold whole numbers as floats."""
    return f"{code:.0f}" if isinstance(code, float) and code.is_integer() else label_of(code)
