"""The words and number formats that suit a result's outcome."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from stattree.analysis.segments.facts import SegmentFacts
from stattree.report.document import TableColumn
from stattree.report.formats import NumberKind, format_interval, format_number


def counted(count: float, noun: str) -> str:
    return f"{format_number(count, 'count')} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, with a long list cut short."""
    names = [str(item) for item in items]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def level(share: float) -> str:
    return f"{100 * share:g}%"


@dataclass(frozen=True)
class Terms:
    result: SegmentFacts

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The table, with each node's `segment` (its short rule) and `edge` (its last step)."""
        table, result = self.result.table, self.result
        rules = dict(zip(table["node"].tolist(), table["rule"], strict=True)) | result.short_rules
        segment = [rules[number] for number in table["node"]]
        edge = [result.edge_labels.get(number, rules[number]) for number in table["node"]]
        return table.assign(segment=segment, edge=edge).reset_index(drop=True)

    @cached_property
    def root(self) -> Any:
        return self.nodes.iloc[0]

    @property
    def has_segments(self) -> bool:
        return len(self.nodes) > 1

    @property
    def has_tree(self) -> bool:
        """Whether there is a tree with a split in it."""
        return self.result.tree is not None and self.has_segments

    @property
    def is_searched(self) -> bool:
        """Whether the rows that are tested also chose the segments."""
        return self.result.adjustment.method != "plain"

    @property
    def sample(self) -> str:
        return "holdout" if self.result.holdout else "in-sample"

    @property
    def unit(self) -> str:
        return "trial" if self.result.outcome.trials else "row"

    @property
    def label(self) -> str:
        """What a row of the table is called."""
        return "Node" if self.result.tree else "No."

    @property
    def subject(self) -> str:
        outcome = self.result.outcome
        return outcome.name if outcome.event is None else f"{outcome.name} = {outcome.event}"

    @property
    def title(self) -> str:
        return f"Segments by the {self.measure} of {self.subject}"

    @property
    def measure(self) -> str:
        """A noun for `estimate`."""
        outcome = self.result.outcome
        if outcome.expected:
            return "actual-to-expected ratio"
        return "rate" if outcome.kind == "amount" and outcome.exposure else outcome.measure

    @property
    def definition(self) -> str:
        """Words to follow the portfolio's figure, where the measure alone is not enough."""
        roles = self.result.outcome.roles
        text = f" per unit of {roles['exposure']}" if "exposure" in roles else ""
        text = f" against {roles['expected']}" if "expected" in roles else text
        return text + (f", weighted by {roles['weights']}" if "weights" in roles else "")

    @property
    def header(self) -> str:
        return "A/E" if self.result.outcome.expected else self.measure.capitalize()

    @property
    def interval(self) -> str:
        return f"{level(self.result.options.conf_level)} CI"

    @property
    def kind(self) -> NumberKind:
        outcome = self.result.outcome
        if outcome.expected:
            return "ratio"
        return "percent" if outcome.kind == "binary" or outcome.premium else "decimal"

    @cached_property
    def digits(self) -> int | None:
        """Decimals that give the typical estimate three significant digits (two, for a percent)."""
        typical = self.nodes["estimate"].abs().median()
        if not self.result.outcome.distribution.is_signed:
            typical = min(typical, self.root.estimate) or self.root.estimate
        if self.kind == "ratio" or not 0 < typical < math.inf:
            return None
        magnitude = math.floor(math.log10(typical))
        return max(1, -1 - magnitude) if self.kind == "percent" else max(0, 2 - magnitude)

    def number(self, value: float) -> str:
        return format_number(value, self.kind, self.digits)

    def limits(self, row: Any) -> str:
        return format_interval(row.conf_low, row.conf_high, self.kind, self.digits)

    def column(self, key: str, header: str | None = None) -> TableColumn:
        """A column on the scale of the estimate."""
        return TableColumn(key, header, self.kind, digits=self.digits)

    @property
    def estimate_column(self) -> TableColumn:
        header, limits = f"{self.header} ({self.interval})", ("conf_low", "conf_high")
        return TableColumn("estimate", header, self.kind, digits=self.digits, interval=limits)

    @property
    def size_column(self) -> TableColumn:
        return TableColumn("n", f"{self.unit.capitalize()}s", "count")
