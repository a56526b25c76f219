"""Running the script in R, through rpy2."""

import functools
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from stattree.data.formulas.evaluation import find_column
from stattree.data.vectors import SECONDS_A_DAY, from_series
from stattree.errors import MissingExtraError, StattreeError, import_extra

# The script's own output is for someone at R's console, and its last act is to stop on a mismatch.
_RUNNER = """
function(script, tables) {
  scope <- list2env(lapply(tables, list2DF), parent = globalenv())
  seed <- get0(".Random.seed", globalenv())
  on.exit(if (!is.null(seed)) assign(".Random.seed", seed, globalenv()))
  if (!l10n_info()[["UTF-8"]]) Sys.setlocale("LC_CTYPE", "C.UTF-8")
  problem <- tryCatch({
    code <- parse(text = script, keep.source = FALSE, encoding = "UTF-8")
    suppressMessages(suppressWarnings(capture.output(eval(code, scope))))
    ""
  }, error = conditionMessage)
  if (nzchar(problem) && !startsWith(problem, "R and stattree disagree")) return(list(problem))
  list("", as.character(getRversion()), as.character(packageVersion("rpart")),
       as.list(scope$comparison))
}
"""


@dataclass(frozen=True, eq=False)
class Answer:
    """`comparison` has `node`, `figure`, `stattree`, `R` and `agrees`."""

    comparison: pd.DataFrame
    r_version: str
    rpart_version: str


@functools.cache
def start_r() -> ModuleType:
    """rpy2's low-level interface, with R running."""
    # Where R is absent, rpy2 logs its search and then fails in one of several ways.
    logging.getLogger("rpy2").addHandler(logging.NullHandler())
    try:
        rinterface = import_extra("rpy2.rinterface", "r", "Verifying with R")
        rinterface.initr()
    except StattreeError:
        raise
    except Exception as error:
        raise MissingExtraError(
            f"Verifying with R needs R, which did not start: {error}"
        ) from error
    return rinterface


def run_script(script: str, tables: Mapping[str, pd.DataFrame], columns: Iterable[str]) -> Answer:
    """Run the script with the given columns of each table as R's data frame of that name."""
    r, wanted = start_r(), list(columns)
    frames = {
        name: _named(r, {key: _column(r, table, key) for key in wanted if key in table.columns})
        for name, table in tables.items()
    }
    problem, *answer = r.evalr(_RUNNER)(r.StrSexpVector([script]), _named(r, frames))
    if not answer:
        raise StattreeError(f"R could not run the script: {problem[0]}")
    r_version, rpart_version, figures = answer
    table = pd.DataFrame(dict(zip(figures.names, map(list, figures), strict=True)))
    table = table.astype({"node": "int64", "stattree": float, "R": float, "agrees": bool})
    return Answer(table, r_version[0], rpart_version[0])


def _named(r: ModuleType, items: Mapping[str, Any]) -> Any:
    values = r.ListSexpVector(list(items.values()))
    return r.evalr("setNames")(values, r.StrSexpVector(list(items)))


def _column(r: ModuleType, table: pd.DataFrame, name: str) -> Any:
    """Levels go as text, and times as seconds. The script gives them their types."""
    vector = from_series(find_column(table, name))
    values = vector.values.astype(np.float64)
    if vector.has_levels:
        values = np.where(vector.missing, np.nan, values + 1)
    elif vector.kind == "date":
        values *= SECONDS_A_DAY
    numbers = r.FloatSexpVector.from_memoryview(values.data)
    numbers = r.evalr("function(x) replace(x, is.na(x), NA)")(numbers)
    return r.baseenv["["](r.StrSexpVector(vector.levels), numbers) if vector.has_levels else numbers
