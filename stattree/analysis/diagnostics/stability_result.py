"""What `stability` returns, and its report."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from stattree.analysis.search.bootstrap import STABLE
from stattree.analysis.segments.privacy import without_identifiers
from stattree.analysis.segments.result import Segments
from stattree.analysis.wording import Scale
from stattree.messages import named, say, sentences, worded
from stattree.report import document as doc
from stattree.report.formats import MISSING, format_level, format_number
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

    @property
    def _scale(self) -> Scale:
        found = self.segments
        return Scale(found.outcome, found.table["estimate"].iloc[0], found.options.conf_level)

    def saved_table(self) -> pd.DataFrame:
        return without_identifiers(self.table, self.table["node"].tolist(), self.segments)

    def document(self) -> doc.Document:
        return doc.Document(
            say("Stability of the tree for {outcome}", outcome=self._scale.subject), self.blocks()
        )

    def blocks(self) -> list[doc.Block]:
        """The findings, to stand in a larger report."""
        if self.table.empty:
            return [doc.Callout(say("The tree has no split, so there is nothing to come back."))]
        labels, count = self._labels(), self.resamples
        drawn = say("The rows were resampled with replacement {count:,} times.", count=count)
        if self.segments.outcome.cluster:
            drawn = say(
                "The clusters were resampled with replacement {count:,} times.", count=count
            )
        meaning = say(
            "Regrowing asks whether the same search would find a segment again. Applying the old "
            "rules asks only whether the segment's figure holds, and is the easier test: these "
            "rows chose the rules, so even a segment of noise passes it."
        )
        method = sentences([drawn, meaning])
        picture = doc.Figure(
            lambda ax: plot_bars(
                labels,
                self.table["recovery"],
                kind="percent",
                digits=0,
                xlabel=say("Share of regrown trees that have the segment"),
                reference=STABLE,
                ax=ax,
            ),
            say(
                "How often each segment comes back. From the line at {share} it counts as stable",
                share=format_level(STABLE),
            ),
            size=lambda: rows_size(labels),
        )
        tables = [self._segment_table(), picture, self._variable_table(), self._cut_table()]
        return [doc.Callout(self._verdict()), doc.Paragraph(method), *tables]

    def _labels(self) -> list[str]:
        return [worded(self._short_rules[number]) for number in self.table["node"]]

    def _verdict(self) -> str:
        table, first = self.table, self.cuts["feature"].iloc[0]
        root = self.variables.set_index("feature")["root"].get(first, 0.0)
        parts = [
            say(
                "{name} takes the root in {share} of the regrown trees. Segments that come back "
                "in at least {stable} of them: {found} of {count}.",
                name=named(first),
                share=format_number(root, "percent", 0),
                stable=format_level(STABLE),
                found=table["stable"].sum(),
                count=len(table),
            )
        ]
        if not self.segments.table["node"].isin(table["node"]).any():
            tried = say("No split holds up, so these are only the first that the search tried.")
            parts.insert(0, tried)
        if (table["significant"] & ~table["stable"]).any():
            parts.append(
                say(
                    "A segment that is significant but not stable differs, but its edges are "
                    "unsure."
                )
            )
        return sentences(parts)

    def _segment_table(self) -> doc.Table:
        scale, level = self._scale, format_level(self.segments.options.conf_level)
        return doc.Table(
            self.saved_table().assign(label=self._labels()),
            [
                doc.TableColumn("node", say("Node"), "id"),
                doc.TableColumn("label", say("Segment"), "rule"),
                doc.TableColumn("recovery", say("Regrown: comes back"), "percent", digits=0),
                doc.TableColumn("overlap", say("Regrown: median overlap"), "percent", digits=0),
                doc.TableColumn("stable", say("Stable"), "verdict"),
                doc.TableColumn(
                    "estimate",
                    say("Old rule: {measure} ({level} range)", measure=scale.header, level=level),
                    scale.kind,
                    digits=scale.digits,
                    interval=("conf_low", "conf_high"),
                ),
                doc.TableColumn(
                    "same_direction", say("Old rule: same direction"), "percent", digits=0
                ),
            ],
            say("Each segment over the resamples"),
            name=say("Stability"),
            note=say(
                "A segment comes back when a regrown node shares at least "
                "{share} of the rows in either, and of the rows outside "
                "either. Its direction is the same when it stays above, or below, the rest.",
                share=format_level(self.overlap),
            ),
        )

    def _variable_table(self) -> doc.Table:
        used = self.variables[self.variables["any_level"] > 0]
        keys = [*list(used.columns[1:-1])[:_MOST_LEVELS], "any_level"]
        shown = used.nlargest(_MOST_VARIABLES, "any_level").sort_index()
        titles = [say("Root"), *(say("Level {depth}", depth=at) for at in range(2, len(keys)))]
        columns = [
            doc.TableColumn(key, title, "percent", digits=0)
            for key, title in zip(keys, [*titles, say("Any level")], strict=True)
        ]
        notes = [say("Regrown trees are not tested, so their lower levels hold noise too.")]
        if fewer := len(used) - len(shown):
            notes.append(say("Variables used less often: {count:,}.", count=fewer))
        return doc.Table(
            shown.assign(feature=shown["feature"].map(named)),
            [doc.TableColumn("feature", say("Variable")), *columns],
            say("The share of regrown trees that split on each variable"),
            name=say("Variables"),
            note=sentences(notes),
        )

    def _cut_table(self) -> doc.Table:
        cuts, level = self.cuts, format_level(self.segments.options.conf_level)
        words = {
            key: list(map(_cut_text, cuts[key], cuts["kind"]))
            for key in ("cut", "cut_median", "conf_low", "conf_high")
        }
        spreads = [
            low if low == high else say("{low} to {high}", low=low, high=high)
            for low, high in zip(words["conf_low"], words["conf_high"], strict=True)
        ]
        return doc.Table(
            cuts.assign(
                feature=cuts["feature"].map(named),
                old=words["cut"],
                typical=words["cut_median"],
                spread=spreads,
            ),
            [
                doc.TableColumn("node", say("Node"), "id"),
                doc.TableColumn("feature", say("Split on")),
                doc.TableColumn("recovery", say("Comes back"), "percent", digits=0),
                doc.TableColumn("old", say("Cut")),
                doc.TableColumn("typical", say("Median regrown cut")),
                doc.TableColumn("spread", say("{level} of regrown cuts", level=level)),
            ],
            say("The spread of each cut"),
            name=say("Cuts"),
            note=say(
                "A split comes back when the regrown tree divides most of the node's rows by the "
                "same variable. A factor has no cut."
            ),
        )


def _cut_text(cut: float, kind: str) -> str:
    if kind not in _TIME_UNITS:
        return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", format_number(cut))
    if math.isnan(cut):
        return MISSING
    moment = pd.Timestamp(math.ceil(cut), unit=_TIME_UNITS[kind])
    return str(moment).removesuffix(" 00:00:00")
