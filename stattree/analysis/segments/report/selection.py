"""Which segments the memo names: those that differ, and share no rows."""

import string
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from stattree.analysis.segments.report.terms import Terms
from stattree.messages import say

_MOST_LISTED = 6
_TOTALS = ("n", "exposure", "premium", "weight", "actual", "expected", "base", "gap")


@dataclass(frozen=True)
class Selection:
    terms: Terms

    @cached_property
    def is_disjoint(self) -> bool:
        """Stated rules may overlap, unless they are the values of one column."""
        nodes = self.terms.nodes
        return bool(self.terms.result.tree) or len(nodes) < 3 or "cumulative_share" in nodes

    @cached_property
    def _significant(self) -> pd.DataFrame:
        nodes = self.terms.nodes
        if self.terms.result.tree is None:
            return nodes.iloc[1:][nodes["significant"].iloc[1:]]
        numbers = nodes["node"].tolist()
        verdicts = dict(zip(numbers, nodes["verdict"], strict=True))
        holds = nodes["p_split"] <= self.terms.result.options.alpha
        is_own = nodes["significant"] & (
            holds | (nodes["verdict"] != [verdicts.get(number // 2) for number in numbers])
        )
        # A node gives way to its parts where one of them says more than it does.
        divided = {1}
        for number in nodes["node"][is_own].tolist():
            while (number := number // 2) and number not in divided:
                divided.add(number)
        is_end = pd.Series([n not in divided and n // 2 in divided for n in numbers])
        if nodes["significant"].iloc[0] and not is_own.iloc[1:].any():
            is_end[:] = False
        return nodes[is_end & nodes["significant"]]

    @cached_property
    def found(self) -> pd.DataFrame:
        """The largest is only the others' complement if it stands for all the rows they leave."""
        rows, terms, root = self._significant, self.terms, self.terms.root
        if len(rows) < 2 or terms.result.tree is None or terms.is_against_expected:
            return rows
        largest: Any = rows.iloc[rows["base"].argmax()]
        others: pd.DataFrame = rows[rows["node"] != largest.node]
        if rows["n"].sum() == root.n:
            return others
        left = (root.actual - rows["actual"].sum()) / (root.base - rows["base"].sum())
        is_like_the_rest = largest.conf_low <= left <= largest.conf_high
        return others if is_like_the_rest and 2 * largest.base > root.base else rows

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The findings that amount to most, each with a `letter`, highest estimate first."""
        rows = self.found.loc[self.found["gap"].abs().nlargest(_MOST_LISTED).index].sort_index()
        if self.terms.result.tree:
            rows = rows.sort_values("estimate", ascending=False, kind="stable")
        return rows.assign(letter=list(string.ascii_uppercase[: len(rows)]))

    @cached_property
    def letters(self) -> dict[int, str]:
        return dict(zip(self.listed["node"].tolist(), self.listed["letter"], strict=True))

    def lettered(self, node: int, text: str) -> str:
        letter = self.letters.get(node)
        return say("{name}: {text}", name=letter, text=text) if letter else text

    @cached_property
    def remainder(self) -> pd.DataFrame:
        """The rows in no listed segment, as one row of the table or none."""
        nodes, listed = self.terms.nodes, self.listed
        keys = [key for key in _TOTALS if key in nodes]
        totals = nodes[keys].iloc[0] - listed[keys].sum()
        if not self.is_disjoint or listed.empty or totals["n"] <= 0:
            return nodes.iloc[:0]
        return pd.DataFrame([totals]).assign(estimate=totals["actual"] / totals["base"])
