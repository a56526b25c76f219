"""A result's table in the reader's words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.privacy import withheld_rules, without_identifiers
from stattree.analysis.wording import Scale
from stattree.messages import say, say_count, worded
from stattree.report.document import TableColumn
from stattree.tree.short_rules import ALL_ROWS
from stattree.tree.stated_rules import stated_rule

# What an estimate is measured against, in order of precedence.
_BASES = ("expected", "premium", "exposure", "weight", "n")


@dataclass(frozen=True)
class Terms:
    result: SegmentFacts

    @property
    def saved_table(self) -> pd.DataFrame:
        table = self.result.table
        return without_identifiers(table, table["node"].tolist(), self.result)

    @cached_property
    def rules(self) -> dict[int, str]:
        """Each node's short rule, or the name that the user gave it."""
        table, short = self.result.table, self.result.short_rules
        rules = {}
        for number, exact in zip(table["node"].tolist(), table["rule"], strict=True):
            rule = short.get(number, exact)
            is_typed = self.result.tree is None and rule == exact
            rules[number] = stated_rule(rule) if is_typed and number > 1 else rule
        return rules | {1: ALL_ROWS} | withheld_rules(self.result)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The table, with each node's `segment` (its short rule) and `edge` (its last step).

        Every outcome gets `actual`, `expected` and their `gap`. With no tariff, the expected is
        what the portfolio's own figure would give.
        """
        table, rules, edges = self.saved_table, self.rules, self.result.edge_labels
        actual = table["actual" if "actual" in table else "events"]
        base = table[next(key for key in _BASES if key in table)]
        base = (actual / table["estimate"]).where(table["estimate"].abs() > 0, base)
        expected = table.get("expected", base * table["estimate"].iloc[0])
        return table.assign(
            segment=[worded(rule) for rule in rules.values()],
            edge=[worded(edges.get(number, rule)) for number, rule in rules.items()],
            actual=actual,
            base=base,
            expected=expected,
            gap=actual - expected,
        ).reset_index(drop=True)

    @cached_property
    def root(self) -> Any:
        return self.nodes.iloc[0]

    @cached_property
    def scale(self) -> Scale:
        typical = self.root.estimate
        if self.result.outcome.distribution.is_signed:
            typical = self.nodes["estimate"].abs().median()
        return Scale(self.result.outcome, typical, self.result.options.conf_level)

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
    def is_against_expected(self) -> bool:
        return self.result.outcome.against == "expected"

    @property
    def reference(self) -> float:
        """The figure that a segment is higher or lower than."""
        return 1.0 if self.is_against_expected else float(self.root.estimate)

    @property
    def title(self) -> str:
        return say("Segments by the {measure}", measure=self.scale.measure)

    @property
    def number_column(self) -> TableColumn:
        return TableColumn("node", say("Node") if self.result.tree else say("No."), "id")

    def sampled(self, caption: str) -> str:
        """A caption, with the rows that its figures come from."""
        if self.result.holdout:
            return say("{caption} (holdout)", caption=caption)
        return say("{caption} (in-sample)", caption=caption) if self.result.tree else caption

    def size(self, count: float) -> str:
        if self.result.outcome.trials:
            return say_count("{count:,.0f} trial", "{count:,.0f} trials", count)
        return say_count("{count:,.0f} row", "{count:,.0f} rows", count)

    def with_limits(self, row: Any) -> str:
        return self.scale.with_limits(row.estimate, row.conf_low, row.conf_high)
