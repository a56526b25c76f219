"""Rows in memory, which a search can run on: all of a table, or a random share of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.rows import Rows
from stattree.data.formulas.predictors import Predictor


@dataclass(frozen=True, eq=False)
class Sample:
    """`rows` are the usable rows of `data`, and `share` is their share of the source's."""

    data: pd.DataFrame
    rows: Rows
    share: float = 1.0

    def column(self, predictor: Predictor) -> NDArray[Any]:
        """A predictor's coded values. A level that it never met is missing."""
        values = predictor.encode(self.data, unseen="code")[self.rows.positions]
        return np.maximum(values, -1) if values.dtype.kind == "i" else values
