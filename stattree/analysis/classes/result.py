"""What `tariff_classes` returns, and its report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattree.analysis.segments.privacy import without_identifiers
from stattree.analysis.segments.report.basis import account_of
from stattree.analysis.segments.report.periods import period_blocks
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.segments.result import Segments
from stattree.analysis.wording import Scale
from stattree.data.identifiers import is_identifier
from stattree.messages import level_of, named, say, say_count, sentences, worded
from stattree.report import document as doc
from stattree.report.formats import format_level, format_number, format_p
from stattree.report.pictures.experience import ONE_WAY_SIZE, Trace, plot_one_way
from stattree.report.result import Result
from stattree.stats.arguments import choice
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OF_A_TREE = ["node", "parent", "depth", "leaf", "cumulative_share", "cumulative_gain"]


@dataclass(frozen=True, eq=False)
class TariffClasses(Result):
    """`table` has a row for each class, and `levels` one for each level or band.

    `p_value` tests whether the variable matters at all. `default` is the class of a new level.
    `segments` holds the same classes as the leaves of a tree. docs/classes.md lists the columns.
    """

    table: pd.DataFrame = field()
    levels: pd.DataFrame
    p_value: float
    default: int
    segments: Segments
    _nodes: tuple[int, ...]

    @classmethod
    def of(
        cls,
        segments: Segments,
        nodes: Sequence[int],
        relativities: Floats,
        default: int,
        p_value: float,
        levels: pd.DataFrame | None,
    ) -> TariffClasses:
        rows = segments.table.set_index("node", drop=False).loc[list(nodes)]
        table = rows.drop(columns=_OF_A_TREE).reset_index(drop=True)
        table.insert(0, "class", np.arange(1, len(table) + 1))
        table.insert(list(table).index("index"), "relativity", relativities)
        if levels is None:
            levels = table[["rule", "class", "n", "estimate", "relativity"]].rename(
                columns={"rule": "level"}
            )
        return cls(table, levels, p_value, default, segments, tuple(nodes))

    @property
    def tree(self) -> Tree:
        assert self.segments.tree is not None
        return self.segments.tree

    def apply(self, data: Any) -> pd.Series[int]:
        """Each row's class."""
        classes = dict(zip(self._nodes, self.table["class"].tolist(), strict=True))
        return (
            self.segments.apply(data).map(classes).fillna(self.default).astype(int).rename("class")
        )

    def predict(self, data: Any) -> pd.Series[float]:
        """Each row's relativity. The portfolio is 1."""
        return (
            self.apply(data).map(self.table.set_index("class")["relativity"]).rename("relativity")
        )

    def to_sql(self, dialect: str, type: str = "class") -> str:
        """One SQL expression for each row's "class" or "relativity"."""
        column = self.table[choice(type, ("class", "relativity"), "type")].tolist()
        values = dict(zip(self._nodes, column, strict=True))
        from stattree.tree.sql import lookup_sql

        return lookup_sql(self.tree, dialect, values, column[self.default - 1])

    def saved_table(self) -> pd.DataFrame:
        return without_identifiers(self.table, self._nodes, self.segments)

    def r_script(self) -> str:
        """An R script that recounts each class from its rule, and repeats its classic test."""
        return self.segments.r_script()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each class's estimate and interval, over bars of its exposure."""
        table, scale = self.table, self._scale
        limits = table["estimate"], table["conf_low"], table["conf_high"]
        has_exposure = "exposure" in table
        is_absolute = self.segments.outcome.against == "expected"
        return plot_one_way(
            self._names()
            if self.tree.predictors[0].kind != "factor"
            else list(map(str, table["class"])),
            [Trace(scale.header, *limits, table["verdict"].tolist())],
            exposure=table["exposure" if has_exposure else "n"],
            reference=1.0 if is_absolute else scale.typical,
            reference_label=say("Expected") if is_absolute else say("Portfolio"),
            kind=scale.kind,
            joined=len(table),
            xlabel=say("Class"),
            ylabel=scale.estimate_column.title,
            exposure_label=say("Exposure") if has_exposure else say("Rows"),
            ax=ax,
        )

    def document(self) -> doc.Document:
        segments, scale, name = self.segments, self._scale, named(self.tree.predictors[0].name)
        columns = [
            doc.TableColumn("class", say("Class"), "id"),
            doc.TableColumn("name", name, "rule"),
            *scale.totals_columns(self.table),
            scale.estimate_column,
            doc.TableColumn("relativity", say("Relativity"), "ratio"),
        ]
        note: str = say("The relativity is to the portfolio.")
        if self.tree.predictors[0].is_factor:
            note = sentences([note, say("A new level gets class {number}.", number=self.default)])
        caption = say("The classes of {name}", name=name)
        blocks: list[doc.Block] = [
            doc.Callout(worded(text), "warning") for text in segments.warnings
        ]
        blocks += [
            doc.Callout(self._answer()),
            doc.Table(
                self.saved_table().assign(name=self._names()),
                columns,
                caption,
                name=say("Classes"),
                note=note,
            ),
        ]
        if len(self.table) > 1:
            blocks.append(doc.Figure(self.plot, caption, size=ONE_WAY_SIZE))
        blocks += period_blocks(Terms(segments))
        blocks += [
            doc.Heading(say("Method"), brief=False),
            doc.Paragraph(self._method(), brief=False),
            doc.Bullets([account_of(segments.reconciliation), *map(worded, segments.notes)]),
        ]
        return doc.Document(say("Tariff classes of {name}", name=name), blocks, self._appendix())

    @property
    def _scale(self) -> Scale:
        segments = self.segments
        return Scale(
            segments.outcome, segments.table["estimate"].iloc[0], segments.options.conf_level
        )

    def _names(self) -> list[str]:
        return [worded(self.segments.short_rules[node]) for node in self._nodes]

    def _answer(self) -> str:
        options = self.segments.options
        facts = {
            "name": named(self.tree.predictors[0].name),
            "measure": self._scale.measure,
            "level": format_level(options.alpha),
            "p": format_p(self.p_value, 1 / (options.most_trees + 1)),
        }
        if len(self.table) > 1:
            low, high = (
                format_number(x, "ratio") for x in self.table["relativity"].agg(["min", "max"])
            )
            text = say_count(
                "By the {measure}, {name} falls into {count} class ({p}, allowing for the choice).",
                "By the {measure}, {name} falls into {count} classes ({p}, allowing for the "
                "choice).",
                len(self.table),
                **facts,
            )
            return sentences(
                [text, say("Their relativities run from {low} to {high}.", low=low, high=high)]
            )
        if self.p_value <= options.alpha:
            return say(
                "The {measure} varies with {name} ({p}), but the limits that were set leave one "
                "class.",
                **facts,
            )
        return say(
            "One class is enough: the {measure} is not shown to vary with {name} at the {level} "
            "level ({p}).",
            **facts,
        )

    def _method(self) -> str:
        parts = [worded(self.segments.adjustment.description)]
        parts.append(
            say("Classes are added for as long as one more predicts held-out experience better.")
        )
        if self.tree.predictors[0].kind == "factor":
            parts.append(
                say(
                    "Each level is first shrunk towards the portfolio by Bühlmann-Straub "
                    "credibility, so a class's relativity is nearer 1 than its own experience."
                )
            )
        return sentences(parts)

    def _appendix(self) -> list[doc.Block]:
        predictor, levels = self.tree.predictors[0], self.levels
        if not predictor.is_factor or is_identifier(
            predictor.name, predictor.levels, self.tree.nodes[0].n
        ):
            return []
        shown = [
            say("missing") if pd.isna(x) else level_of(predictor.name, x) for x in levels["level"]
        ]
        columns = [
            doc.TableColumn("level", named(predictor.name)),
            doc.TableColumn("class", say("Class"), "id"),
            self._scale.size_column,
            self._scale.column("estimate", self._scale.header),
            doc.TableColumn("credibility", say("Credibility"), "percent", digits=0),
            doc.TableColumn("relativity", say("Relativity"), "ratio"),
        ]
        return [
            doc.Table(
                levels.assign(level=shown),
                columns,
                say("The class of each level"),
                name=say("Levels"),
            )
        ]
