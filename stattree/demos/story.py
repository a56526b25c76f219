"""A worked example: several results told as one document."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from stattree.report.document import Document
from stattree.report.result import Result


@dataclass(frozen=True, eq=False)
class Story(Result):
    """`table` is that of the example's main result. `tell` words results that it already has."""

    table: pd.DataFrame = field()
    tell: Callable[[], Document]

    def document(self) -> Document:
        return self.tell()
