"""Each term's chart."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from stattree.analysis.periods import report as by_period
from stattree.analysis.tables.report.views import BasisView, level_titles
from stattree.messages import named, say
from stattree.report.document import Figure
from stattree.report.formats import format_number
from stattree.report.pictures.experience import (
    ONE_WAY_SIZE,
    Trace,
    heat_map_size,
    plot_heat_map,
    plot_one_way,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIMITS = ["estimate", "conf_low", "conf_high"]


def term_figures(views: Sequence[BasisView], term: str) -> list[Figure]:
    first, factors = views[0], views[0].factors(term)
    if len(factors) == 1:
        caption = say(
            "Each level of {name}, with its {interval}, over bars that show its size",
            name=first.name(term),
            interval=first.scale.interval,
        )
        return [Figure(partial(plot_term, views, term), caption, size=ONE_WAY_SIZE)]
    size = heat_map_size(*(len(factor.levels) for factor in factors))
    return [
        Figure(
            partial(plot_term, [view], term),
            say(
                "The {measure} for {name}. A triangle marks a significantly high or low cell",
                measure=view.measure,
                name=view.name(term),
            ),
            size=size,
        )
        for view in views
    ]


def plot_term(views: Sequence[BasisView], term: str, ax: Axes | None = None) -> Axes:
    first, (factor, *others) = views[0], views[0].factors(term)
    if others:
        return _heat_map(first, term, ax)
    rows, scale, (size, size_name) = first.rows(term), first.scale, first.size
    estimates, lows, highs = rows[_LIMITS].to_numpy().T
    traces = [Trace("", estimates, lows, highs, rows["verdict"].tolist())]
    reference, kind, ylabel = first.reference, scale.kind, scale.header
    label = say("Portfolio {estimate}", estimate=scale.number(reference))
    if all(view.is_absolute for view in views):
        label = say("Expected {estimate}", estimate=format_number(1, "percent", 0))
    elif len(views) > 1:  # Outcomes of different sizes share an axis as ratios.
        reference, kind, ylabel, label = 1, "ratio", say("Ratio to the portfolio"), say("Portfolio")
    if len(views) > 1:
        traces = []
        for view in views:
            own = view.rows(term).set_index("rule").reindex(rows["rule"])[_LIMITS].to_numpy().T
            traces.append(
                Trace(view.title, *own / (view.root["estimate"] if kind == "ratio" else 1))
            )
    return plot_one_way(
        rows["title"].tolist(),
        traces,
        exposure=rows[size],
        reference=reference,
        reference_label=label,
        kind=kind,
        joined=factor.is_ordered * sum(level.label is not None for level in factor.levels),
        xlabel=first.name(term),
        ylabel=ylabel,
        exposure_label=size_name,
        ax=ax,
    )


def _heat_map(view: BasisView, term: str, ax: Axes | None) -> Axes:
    rows, (first, second) = view.rows(term), view.factors(term)

    def grid(key: str) -> pd.DataFrame:
        table = rows.pivot(index="first_level", columns="second_level", values=key)
        down, across = ([str(level.title) for level in each.levels] for each in (first, second))
        return table.reindex(index=down, columns=across)

    return plot_heat_map(
        level_titles(first),
        level_titles(second),
        grid("estimate"),
        view.reference,
        verdicts=grid("verdict").fillna("untested").to_numpy(),
        kind=view.scale.kind,
        digits=view.scale.digits,
        xlabel=named(second.name),
        ylabel=named(first.name),
        scale_label=view.scale.header,
        ax=ax,
    )


def period_figure(view: BasisView, term: str) -> Figure:
    periods, levels = view.basis.levels.periods, len(view.rows(term))
    assert periods is not None
    caption = say(
        "The {measure} at each level of {factor}, by {name}, against that period's own portfolio",
        measure=view.measure,
        factor=view.name(term),
        name=named(periods.name),
    )
    is_few = levels <= by_period.MOST_TRACES
    size = ONE_WAY_SIZE if is_few else heat_map_size(levels, len(periods.labels))
    return Figure(partial(plot_term_periods, view, term), caption, size=size)


def plot_term_periods(view: BasisView, term: str, ax: Axes | None = None) -> Axes:
    """A line for each of a few levels, or else a heat map."""
    periods, rows = view.basis.levels.periods, view.rows(term)
    assert periods is not None
    if len(rows) <= by_period.MOST_TRACES:
        names = dict(zip(rows["node"].tolist(), rows["title"], strict=True))
        return by_period.plot_periods(periods, view.scale, names, ax)
    figures = by_period.relative_figures(periods, view.scale).set_index("node")["value"]
    label, kind, digits, level = by_period.relative_scale(view.scale)
    return plot_heat_map(
        rows["title"].tolist(),
        by_period.period_names(periods),
        figures.loc[rows["node"]].to_numpy().reshape(len(rows), -1),
        level,
        kind=kind,
        digits=digits,
        xlabel=named(periods.name),
        ylabel=view.name(term),
        scale_label=label,
        ax=ax,
    )
