"""The periods that `by` names."""

import pandas as pd

from stattree.analysis.sources.partitions import Grouping
from stattree.data.formulas.evaluation import compute, respell
from stattree.data.formulas.parser import parse_expression
from stattree.data.formulas.syntax import Expression, r_source


def period_grouping(column: Expression, frame: pd.DataFrame) -> Grouping:
    """A column's values or, for dates, their calendar years."""
    column = respell(column, set(map(str, frame.columns)))
    if not compute(column, frame.head(999)).is_time:
        return Grouping(column)
    # Every fourth year from 1901 to 2099 is a leap year. Arithmetic is the same in every engine.
    days = f"as.numeric(as.Date({r_source(column)}))"
    return Grouping(parse_expression(f"1970 + floor((4 * {days} + 2) / 1461)"))
