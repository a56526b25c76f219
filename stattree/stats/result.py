"""The result of every classical test, printed as R prints an `htest`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from stattree.messages import say
from stattree.report import document as doc
from stattree.report.result import Result
from stattree.stats import r_print

_RELATIONS = {"two.sided": "not equal to", "less": "less than", "greater": "greater than"}

Figures = float | tuple[float, ...]


class RPrintedResult(Result):
    """A result that prints as it does in R, and saves that text with its table."""

    def document(self) -> doc.Document:
        title, _, text = str(self).strip().partition("\n\n")
        table = doc.Table(self.table, name=say("Figures"))
        return doc.Document(" ".join(title.split()), [doc.Code(text), table])


@dataclass(frozen=True, repr=False, kw_only=True)
class HypothesisTest(RPrintedResult):
    """A figure that a test does not have is None. Several estimates come as a tuple."""

    method: str
    data_name: str
    p_value: float
    statistic: float | None = None
    statistic_name: str = ""
    parameter: float | None = None
    parameter_name: str = "df"
    estimate: Figures | None = None
    estimate_names: tuple[str, ...] = ()
    null_value: Figures | None = None
    null_name: str = ""
    alternative: str | None = None
    conf_int: tuple[float, float] | None = None
    conf_level: float | None = None

    _UNDEFINED_PARAMETER: ClassVar[str] = "NaN"

    @property
    def table(self) -> pd.DataFrame:
        """One row. With two estimates, `estimate` is the difference that the interval is for."""
        row: dict[str, object] = {"estimate": self.estimate}
        if isinstance(self.estimate, tuple):
            row = {"estimate": self.estimate[0] - self.estimate[1]} if self.conf_int else {}
            row |= {f"estimate_{i}": value for i, value in enumerate(self.estimate, 1)}
        if self.conf_int:
            row["conf_low"], row["conf_high"] = self.conf_int
        for name in ("statistic", "parameter", "p_value", "method", "alternative"):
            row[name] = getattr(self, name)
        return pd.DataFrame([{name: value for name, value in row.items() if value is not None}])

    def __str__(self) -> str:
        lines = ["", *(f"\t{line}" for line in r_print.wrap(self.method)), ""]
        lines += [f"data:  {self.data_name}", *r_print.wrap(self._summary()), *self._hypothesis()]
        if self.conf_int and self.conf_level:
            lines.append(f"{100 * self.conf_level:.7g} percent confidence interval:")
            lines.append(" " + " ".join(r_print.format_numbers(self.conf_int)))
        if self.estimate is not None:
            lines += ["sample estimates:", *self._named(self.estimate)]
        return "\n".join([*lines, ""])

    def _summary(self) -> str:
        clauses = []
        if self.statistic is not None:
            clauses.append(f"{self.statistic_name} = {r_print.format_number(self.statistic, 5)}")
        if self.parameter is not None:
            text = r_print.format_number(self.parameter, 5)
            text = text.replace("NaN", self._UNDEFINED_PARAMETER)
            clauses.append(f"{self.parameter_name} = {text}")
        return ", ".join([*clauses, r_print.p_value_clause(self.p_value)])

    def _hypothesis(self) -> list[str]:
        if self.alternative is None:
            return []
        plain = f"alternative hypothesis: {self.alternative}"
        if self.null_value is None:
            return [plain]
        if isinstance(self.null_value, tuple):
            return [plain, "null values:", *self._named(self.null_value)]
        claim = f"{_RELATIONS[self.alternative]} {r_print.format_number(self.null_value)}"
        return [f"alternative hypothesis: true {self.null_name} is {claim}"]

    def _named(self, figures: Figures) -> list[str]:
        values = figures if isinstance(figures, tuple) else (figures,)
        return r_print.named_lines(self.estimate_names, r_print.format_numbers(values))


def two_sided_level(conf_level: float, alternative: str) -> float:
    """The level of the two-sided interval that shares its limit with a one-sided one."""
    return conf_level if alternative == "two.sided" else 2 * conf_level - 1


def sided(
    interval: tuple[object, object], alternative: str, lowest: float, highest: float
) -> tuple[float, float]:
    """Open one end of an interval for a one-sided test."""
    low, high = (float(np.asarray(limit).item()) for limit in interval)
    return lowest if alternative == "less" else low, highest if alternative == "greater" else high
