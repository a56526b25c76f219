"""What `stability` returns, and its report."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from stattree.analysis.search.bootstrap import STABLE
from stattree.analysis.segments.result import Segments
from stattree.report import document as doc
from stattree.report.formats import MISSING, format_number
from stattree.report.pictures import plot_bars, rows_size
from stattree.report.result import Result

_MOST_VARIABLES, _MOST_LEVELS = 10, 6
_TIME_UNITS = {"date": "D", "datetime": "s"}


@dataclass(frozen=True, eq=False)
class Stability(Result):
    """`table` has a row a segment, `variables` a row a predictor and `cuts` a row a split.

    docs/validation.md lists their columns. `segments` is the analysis that was resampled.
    """

    table: pd.DataFrame = field()
    variables: pd.DataFrame
    cuts: pd.DataFrame
    resamples: int
    overlap: float
    segments: Segments
    _short_rules: Mapping[int, str]

    def document(self) -> doc.Document:
        return doc.Document(
            f"Stability of the tree for {self.segments.outcome.name}", self.blocks()
        )

    def blocks(self) -> list[doc.Block]:
        """The findings, to stand in a larger report."""
        if self.table.empty:
            return [doc.Callout("The tree has no split, so there is nothing to come back.")]
        outcome, labels = self.segments.outcome, self._labels()
        units = "clusters" if outcome.cluster else "rows"
        method = (
            f"The {units} were resampled with replacement {self.resamples:,} times. Regrowing asks "
            "whether the same search would find a segment again. Applying the old rules asks only "
            "whether the segment's figure holds, and is the easier test: these rows chose the "
            "rules, so even a segment of noise passes it."
        )
        if outcome.event is not None:
            method += f" The event is {outcome.name} = {outcome.event}."
        picture = doc.Figure(
            lambda ax: plot_bars(
                labels,
                self.table["recovery"],
                kind="percent",
                digits=0,
                xlabel="Share of regrown trees that have the segment",
                reference=STABLE,
                ax=ax,
            ),
            f"How often each segment comes back. From the line at {STABLE:.0%} it counts as stable",
            size=lambda: rows_size(labels),
        )
        tables = [self._segment_table(), picture, self._variable_table(), self._cut_table()]
        return [doc.Callout(self._verdict()), doc.Paragraph(method), *tables]

    def _labels(self) -> list[str]:
        return [self._short_rules[number] for number in self.table["node"]]

    def _verdict(self) -> str:
        table, first = self.table, self.cuts["feature"].iloc[0]
        text = ""
        if not self.segments.table["node"].isin(table["node"]).any():
            text = "No split holds up, so these are only the first that the search tried. "
        root = self.variables.set_index("feature")["root"].get(first, 0.0)
        text += (
            f"{first} takes the root in {format_number(root, 'percent', 0)} of the regrown trees. "
            f"Segments that come back in at least {STABLE:.0%} of them: "
            f"{table['stable'].sum() or 'none'} of {len(table)}."
        )
        if (table["significant"] & ~table["stable"]).any():
            text += (
                " A segment that is significant but not stable differs, but its edges are unsure."
            )
        return text

    def _segment_table(self) -> doc.Table:
        outcome, level = self.segments.outcome, f"{100 * self.segments.options.conf_level:g}%"
        return doc.Table(
            self.table.assign(label=self._labels()),
            [
                doc.TableColumn("node", "Node", "id"),
                doc.TableColumn("label", "Segment", "rule"),
                doc.TableColumn("recovery", "Regrown: comes back", "percent", digits=0),
                doc.TableColumn("overlap", "Regrown: median overlap", "percent", digits=0),
                doc.TableColumn("stable", "Stable", "verdict"),
                doc.TableColumn(
                    "estimate",
                    f"Old rule: {outcome.measure} ({level} range)",
                    "percent" if outcome.kind == "binary" else "number",
                    interval=("conf_low", "conf_high"),
                ),
                doc.TableColumn("same_direction", "Old rule: same direction", "percent", digits=0),
            ],
            "Each segment over the resamples",
            name="Stability",
            note="A segment comes back when a regrown node shares at least "
            f"{100 * self.overlap:g}% of the rows in either, and of the rows outside "
            "either. Its direction is the same when it stays above, or below, the rest.",
        )

    def _variable_table(self) -> doc.Table:
        used = self.variables[self.variables["any_level"] > 0]
        keys = [*list(used.columns[1:-1])[:_MOST_LEVELS], "any_level"]
        shown = used.nlargest(_MOST_VARIABLES, "any_level").sort_index()
        columns = [
            doc.TableColumn(key, key.replace("_", " ").capitalize(), "percent", digits=0)
            for key in keys
        ]
        return doc.Table(
            shown,
            [doc.TableColumn("feature", "Variable"), *columns],
            "The share of regrown trees that split on each variable",
            name="Variables",
            note="Regrown trees are not tested, so their lower levels hold noise too."
            + f" Variables used less often: {len(used) - len(shown):,}." * (len(used) > len(shown)),
        )

    def _cut_table(self) -> doc.Table:
        cuts, level = self.cuts, f"{100 * self.segments.options.conf_level:g}%"
        words = {
            key: list(map(_cut_text, cuts[key], cuts["kind"]))
            for key in ("cut", "cut_median", "conf_low", "conf_high")
        }
        spreads = [
            low if low == high else f"{low} to {high}"
            for low, high in zip(words["conf_low"], words["conf_high"], strict=True)
        ]
        return doc.Table(
            cuts.assign(old=words["cut"], typical=words["cut_median"], spread=spreads),
            [
                doc.TableColumn("node", "Node", "id"),
                doc.TableColumn("feature", "Split on"),
                doc.TableColumn("recovery", "Comes back", "percent", digits=0),
                doc.TableColumn("old", "Cut"),
                doc.TableColumn("typical", "Median regrown cut"),
                doc.TableColumn("spread", f"{level} of regrown cuts"),
            ],
            "The spread of each cut",
            name="Cuts",
            note="A split comes back when the regrown tree divides most of the node's rows by the "
            "same variable. A factor has no cut.",
        )


def _cut_text(cut: float, kind: str) -> str:
    if kind not in _TIME_UNITS:
        return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", format_number(cut))
    if math.isnan(cut):
        return MISSING
    moment = pd.Timestamp(math.ceil(cut), unit=_TIME_UNITS[kind])
    return str(moment).removesuffix(" 00:00:00")
