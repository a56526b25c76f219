"""R expressions and rules: read them, write them and compute them, with no `eval`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.formulas.evaluation import compute, respell
from stattree.data.formulas.parser import parse_expression
from stattree.data.formulas.rule_parser import parse_rule, quote_level, quote_name
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    Number,
    Text,
    columns_of,
    deparse,
    r_source,
)
from stattree.data.reading_log import require_settled
from stattree.data.vectors import describe_kind
from stattree.errors import FormulaError

__all__ = [
    "Call",
    "Column",
    "Expression",
    "Number",
    "Text",
    "columns_of",
    "deparse",
    "parse_expression",
    "parse_rule",
    "quote_level",
    "quote_name",
    "r_source",
    "select",
]


def select(rule: str | Expression, frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Which rows meet a rule. A row for which the rule is NA does not."""
    expression = parse_rule(rule) if isinstance(rule, str) else rule
    expression = respell(expression, set(map(str, frame.columns)))
    require_settled(frame, columns_of(expression))
    vector = compute(expression, frame)
    if vector.kind != "logical" and not vector.missing.all():
        raise FormulaError(
            f"A rule must be true or false for each row, but {deparse(expression)} gives "
            f"{describe_kind(vector.kind)}. Compare it with something."
        )
    selected: NDArray[np.bool_] = vector.values == 1
    return selected
