"""The result's table alone, at full precision."""

import csv
import re
from typing import Any

import pandas as pd

from stattree.report.job import flat

# What a spreadsheet would run as a formula or read as an error value. A signed number is safe.
_ACTIVE = re.compile(
    r"(?![+-][0-9.]+\Z)\s*[=+@＝＋－＠-]|[\t\r]"
    r"|(?i:#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!)\Z)"
)


def write(table: pd.DataFrame) -> bytes:
    table = flat(table).copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_inert).array)
    # Text is always quoted, so that a reader that also splits at ";" cannot start a new cell.
    text = table.rename(columns=_inert).to_csv(
        index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n"
    )
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    return text.encode("utf-8-sig", "backslashreplace")


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _ACTIVE.match(value) else value
