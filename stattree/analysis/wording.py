"""The words, units and number formats that suit an outcome, for every report."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.data.formulas.syntax import Column, columns_of
from stattree.messages import label_of, level_of, named, say, with_unit
from stattree.report.document import TableColumn
from stattree.report.formats import (
    NumberKind,
    format_interval,
    format_level,
    format_number,
    with_interval,
)

# Rarer events than this are counted per 1,000.
_LEAST_PERCENT = 0.01
_WHOLE_TOTALS = 200
ROLE_NAMES = {
    "exposure": say("exposure"),
    "expected": say("expected"),
    "premium": say("premium"),
    "weights": say("weights"),
    "trials": say("trials"),
    "cluster": say("cluster"),
}
_PLAIN_EVENTS = ("1", "true", "yes")


def subject_of(outcome: Outcome) -> str:
    """What is counted or summed: `lapse`, or `status = lapsed`."""
    return event_name(outcome.name, outcome.event)


def event_name(column: str, level: str | None) -> str:
    name = named(column, _without_code(column))
    if level is None:
        return name
    event = level_of(column, level)
    return (
        name if event.lower() in _PLAIN_EVENTS else say("{name} = {level}", name=name, level=event)
    )


def _without_code(name: str) -> str:
    return (name[2:-1] if name.startswith("I(") and name.endswith(")") else name).replace("`", "")


@dataclass(frozen=True)
class Scale:
    """An outcome's estimates in their natural unit: percent, per 1,000, or money.

    `typical` is the portfolio's estimate, which picks the unit and the digits. Make one while a
    document is built, so that it speaks that document's language.
    """

    outcome: Outcome
    typical: float
    conf_level: float = 0.95

    @property
    def subject(self) -> str:
        return subject_of(self.outcome)

    @property
    def is_loss_ratio(self) -> bool:
        return "premium" in self.outcome.roles and not self.outcome.expected

    @property
    def is_money(self) -> bool:
        """Whether the estimate is in the outcome's own unit."""
        return self.outcome.kind == "amount" and self.kind != "percent"

    @property
    def measure(self) -> str:
        """The estimate as a noun, to follow "the": `rate of lapse`."""
        outcome, subject = self.outcome, self.subject
        if outcome.expected:
            return say("actual-to-expected ratio of {subject}", subject=subject)
        if self.is_loss_ratio:
            return say("loss ratio")
        if outcome.kind == "frequency":
            return say("frequency of {subject}", subject=subject)
        if outcome.kind == "binary" and not outcome.base and re.search("[<>=]", subject):
            return say("share of rows with {subject}", subject=subject)
        if outcome.kind == "binary":
            return say("rate of {subject}", subject=subject)
        if outcome.exposure:
            exposure = named(outcome.roles["exposure"])
            return say("ratio of {subject} to {exposure}", subject=subject, exposure=exposure)
        return say("mean of {subject}", subject=subject)

    @property
    def header(self) -> str:
        """The estimate as a heading, with its unit."""
        outcome = self.outcome
        if outcome.expected:
            return say("A/E")
        if self.is_loss_ratio:
            return say("Loss ratio")
        if outcome.kind == "amount":
            return self._in_money(say("Ratio") if outcome.exposure else say("Mean"))
        if self.kind == "per_mille":
            return say("Rate per 1,000") if outcome.kind == "binary" else say("Frequency per 1,000")
        return say("Rate") if outcome.kind == "binary" else say("Frequency")

    @property
    def interval(self) -> str:
        return say("{level} CI", level=format_level(self.conf_level))

    @cached_property
    def kind(self) -> NumberKind:
        outcome = self.outcome
        if outcome.expected or self.is_loss_ratio:
            return "percent"
        if outcome.kind == "binary":
            return "per_mille" if 0 < self.typical < _LEAST_PERCENT else "percent"
        if outcome.kind == "frequency":
            return "per_mille" if self.typical < 1 else "decimal"
        return "percent" if outcome.exposure and 0 < self.typical < 2 else "decimal"

    @cached_property
    def digits(self) -> int | None:
        """Decimals that give the typical estimate three significant digits (two, for a percent)."""
        if not 0 < abs(self.typical) < math.inf:
            return None
        magnitude = math.floor(math.log10(abs(self.typical)))
        if self.kind == "percent":
            return max(2 if self.typical < 2 * _LEAST_PERCENT else 1, -1 - magnitude)
        return max(0, 2 - magnitude - 3 * (self.kind == "per_mille"))

    def number(self, value: float) -> str:
        """An estimate as a table shows it, beneath `header`."""
        return format_number(value, self.kind, self.digits)

    def limits(self, low: float, high: float) -> str:
        return format_interval(low, high, self.kind, self.digits)

    def quantity(self, value: float) -> str:
        """An estimate for a sentence: `12.0%`, `139 per 1,000 policy years`, `€1,200`."""
        number, exposure = self.number(value), self.outcome.roles.get("exposure")
        if self.is_money:
            return with_unit(number, self._money)
        if self.kind != "per_mille":
            return number
        if exposure and (unit := label_of(exposure).unit):
            return say("{number} per 1,000 {unit}", number=number, unit=unit)
        if exposure:
            return say("{number} per 1,000 units of exposure", number=number)
        return say("{number} per 1,000", number=number)

    def with_limits(self, value: float, low: float, high: float) -> str:
        """`12.0% (95% CI 10.4%–13.8%)`."""
        facts = {"interval": self.interval, "limits": self.limits(low, high)}
        return say("{estimate} ({interval} {limits})", estimate=self.quantity(value), **facts)

    def total(self, value: float) -> str:
        """A sum of the outcome, for a sentence: a count of events, or money."""
        if self.outcome.kind == "amount":
            return with_unit(format_number(value, "amount"), self._money)
        is_small = abs(value) < 10 and value % 1
        return format_number(value, "decimal", 1 if is_small else 0)

    def column(self, key: str, header: str | None = None) -> TableColumn:
        """A column on the scale of the estimate."""
        return TableColumn(key, header, self.kind, digits=self.digits)

    @property
    def estimate_column(self) -> TableColumn:
        header = with_interval(self.header, self.conf_level)
        limits = ("conf_low", "conf_high")
        return TableColumn("estimate", header, self.kind, digits=self.digits, interval=limits)

    @property
    def size_column(self) -> TableColumn:
        return TableColumn("n", say("Trials") if self.outcome.trials else say("Rows"), "count")

    def total_column(self, key: str, header: str, largest: float = math.inf) -> TableColumn:
        """A column of sums of the outcome, with decimals only if the `largest` is small."""
        digits = 0 if largest >= _WHOLE_TOTALS else 1 + int(largest < _WHOLE_TOTALS / 10)
        if self.outcome.kind == "amount":
            return TableColumn(key, self._in_money(header), "amount", digits=digits)
        is_whole = key in ("actual", "events") and not self.outcome.weights
        return TableColumn(key, header, "amount", digits=0 if is_whole else digits)

    def totals_columns(self, table: pd.DataFrame) -> list[TableColumn]:
        """Size, exposure, actual and expected, as far as the table has them."""
        bases = {"exposure": say("Exposure"), "premium": say("Premium"), "weight": say("Weight")}
        actual = "actual" if "actual" in table else "events"
        largest = table[actual].abs().max() if actual in table else math.inf
        columns = [
            self.size_column,
            *(
                TableColumn(key, header, "amount", digits=int(table[key].max() < _WHOLE_TOTALS))
                for key, header in bases.items()
                if key in table
            ),
            self.total_column(actual, say("Actual"), largest),
            self.total_column("expected", say("Expected"), largest),
        ]
        return [column for column in columns if column.key in table]

    @property
    def _money(self) -> str:
        """The column whose unit an amount is in."""
        value = self.outcome.value
        return value.name if isinstance(value, Column) else next(iter(columns_of(value)), "")

    def _in_money(self, header: str) -> str:
        unit = label_of(self._money).unit
        is_plain = not unit or (header == say("Ratio") and not self.is_money)
        return header if is_plain else say("{header}, {unit}", header=header, unit=unit)
