"""Segments by period, in words, a picture and a table. `names` leads from a node to its name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from stattree.analysis.periods.facts import Periods
from stattree.analysis.wording import Scale
from stattree.messages import level_of, named, say, worded
from stattree.report.document import PAGE_WIDTH, Figure, Table, TableColumn
from stattree.report.formats import NumberKind
from stattree.report.pictures.experience import Trace, plot_one_way

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TRACES = 5


def period_names(periods: Periods) -> list[str]:
    return [worded(level_of(periods.name, label)) for label in periods.labels]


def cautions(periods: Periods) -> dict[int, str]:
    """A sentence for each segment whose effect is not the same in every period."""
    name = named(periods.name)
    found: dict[int, str] = {}
    names = dict(zip(periods.labels, period_names(periods), strict=True))
    for node, pattern, period in periods.tests[["node", "pattern", "rests_on"]].to_numpy():
        if pattern == "one period":
            found[node] = say(
                "This rests on {name} {period} alone: without it, no difference is shown.",
                name=name,
                period=names[period],
            )
        elif pattern == "between periods":
            found[node] = say(
                "This comes from the mix by {name}: within each, no difference is shown.",
                name=name,
            )
        elif pattern == "varies":
            found[node] = say("The size of the difference varies with {name}.", name=name)
    return found


def relative_figures(periods: Periods, scale: Scale) -> pd.DataFrame:
    """The table with `value`, `low` and `high`, each measured from its period's own portfolio."""
    table = periods.table
    columns = {"value": "estimate", "low": "conf_low", "high": "conf_high"}
    figures = table.reindex(columns=list(columns.values())).set_axis(list(columns), axis=1)
    if scale.outcome.distribution.is_signed:
        return table.join(figures.sub(table["portfolio"], axis=0))
    return table.join(figures.div(table["portfolio"], axis=0))


def relative_scale(scale: Scale) -> tuple[str, NumberKind, int | None, float]:
    """The name, kind and digits of `value`, and what it is for the portfolio itself."""
    if scale.outcome.distribution.is_signed:
        return say("Difference from the period's portfolio"), scale.kind, scale.digits, 0.0
    return say("Ratio to the period's portfolio"), "ratio", None, 1.0


def plot_periods(
    periods: Periods, scale: Scale, names: Mapping[int, str], ax: Axes | None = None
) -> Axes:
    figures, (label, kind, _, level) = relative_figures(periods, scale), relative_scale(scale)
    traces = [
        Trace(name, *figures.loc[figures["node"] == node, ["value", "low", "high"]].to_numpy().T)
        for node, name in list(names.items())[:MOST_TRACES]
    ]
    return plot_one_way(
        period_names(periods),
        traces,
        reference=level,
        reference_label=say("Portfolio"),
        kind=kind,
        joined=len(periods.labels),
        xlabel=named(periods.name),
        ylabel=label,
        ax=ax,
    )


def period_figure(periods: Periods, scale: Scale, names: Mapping[int, str]) -> Figure:
    caption = say(
        "Segments by {name}, each against that period's own portfolio ({interval})",
        name=named(periods.name),
        interval=scale.interval,
    )
    height = 2.7 + 0.17 * min(len(names), MOST_TRACES)
    return Figure(
        lambda ax: plot_periods(periods, scale, names, ax), caption, size=(PAGE_WIDTH, height)
    )


def period_table(
    periods: Periods,
    scale: Scale,
    names: Mapping[int, str],
    header: str,
    caption: str,
    sheet: str,
) -> Table:
    """A row for each segment and a column for each period."""
    label, kind, digits, _ = relative_scale(scale)
    nodes, keys = list(names), [f"period {place}" for place in range(len(periods.labels))]
    figures = relative_figures(periods, scale).set_index("node").loc[nodes, "value"]
    tests = periods.tests.set_index("node").loc[nodes]
    rows = pd.DataFrame(figures.to_numpy().reshape(len(nodes), -1), columns=keys).assign(
        segment=list(map(worded, names.values())),
        p_adjusted=tests["p_adjusted"].to_numpy(),
        pattern=_patterns(periods, tests["pattern"].tolist(), tests["rests_on"].tolist()),
    )
    titles = zip(keys, period_names(periods), strict=True)
    columns = [
        TableColumn("segment", header, "rule"),
        *(TableColumn(key, title, kind, digits=digits) for key, title in titles),
        TableColumn("p_adjusted", say("Adjusted p"), "p", floor=0.001),
        TableColumn("pattern", say("Over time")),
    ]
    note = say(
        "{figure}. A small p shows that the effect is not the same in every period.", figure=label
    )
    return Table(rows, columns, caption, name=sheet, note=note)


def _patterns(periods: Periods, patterns: Sequence[str], rests_on: Sequence[str]) -> list[str]:
    names = dict(zip(periods.labels, period_names(periods), strict=True))
    words = {
        "consistent": say("consistent"),
        "varies": say("varies"),
        "between periods": say("mix of periods"),
        "untested": say("not tested"),
    }
    return [
        words.get(pattern) or say("rests on {period}", period=names[period])
        for pattern, period in zip(patterns, rests_on, strict=True)
    ]


def period_method(periods: Periods) -> str:
    return say(
        "By {name}, each segment is set against the rest of the same period. The test of "
        "consistency is the fall in deviance when its effect may differ from period to period, "
        "allowing for dispersion and for the number of segments. A finding rests on one period "
        "if, without that period, less than half of the effect is left, and that is not "
        "significant.",
        name=named(periods.name),
    )
