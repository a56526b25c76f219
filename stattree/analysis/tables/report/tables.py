"""The tables of the terms, and of each term's levels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stattree.analysis.periods import report as by_period
from stattree.analysis.sources.crossing import Banding
from stattree.analysis.tables.report.views import BasisView
from stattree.messages import named, say, sentences
from stattree.report.cells import VERDICT_MARKS, grids_of
from stattree.report.document import Table, TableColumn, infer_columns

MOST_ROWS = 45
_LEAST_P = 0.001


def _p_column(key: str, header: str) -> TableColumn:
    return TableColumn(key, header, "p", floor=_LEAST_P)


def tests_table(view: BasisView) -> Table:
    rows = view.tests.assign(name=list(map(view.name, view.terms)))
    columns = [
        TableColumn("name", say("Factor"), "rule"),
        TableColumn("levels", say("Levels"), "count"),
        TableColumn("statistic", say("Fall in deviance"), "amount"),
        TableColumn("df", say("Degrees of freedom"), "count"),
        _p_column("p_adjusted", say("Adjusted p, alone")),
        TableColumn("verdict", say("Verdict"), "verdict"),
    ]
    if len(view.terms) > 1 and rows["p_given_others"].notna().any():
        columns.append(_p_column("p_given_others_adjusted", say("Adjusted p, given the others")))
    caption = say("Each factor as a whole")
    return Table(rows, columns, caption, name=say("Tests"), note=_pairs_note(view))


def tests_side_by_side(views: Sequence[BasisView]) -> Table:
    rows = pd.DataFrame({"name": list(map(views[0].name, views[0].terms))})
    columns = [TableColumn("name", say("Factor"), "rule")]
    for at, view in enumerate(views):
        rows[f"p {at}"] = view.tests["p_adjusted"].to_numpy()
        rows[f"mark {at}"] = view.tests["verdict"].map(VERDICT_MARKS).fillna("").to_numpy()
        columns += [_p_column(f"p {at}", view.title), TableColumn(f"mark {at}", "")]
    note = sentences([say("A diamond marks a factor that differs."), _pairs_note(views[0])])
    caption = say("The adjusted p of each factor as a whole")
    return Table(rows, columns, caption, name=say("Tests"), note=note)


def _pairs_note(view: BasisView) -> str:
    has_pairs = any(len(term) > 1 for term in view.terms.values())
    return say("A pair is tested for what it adds to its two factors.") if has_pairs else ""


def _shown(rows: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    if len(rows) <= MOST_ROWS:
        return rows, ""
    kept = rows["p_classic"].where(~rows["is_base"], -1).nsmallest(MOST_ROWS).index
    note = say(
        "Of {count:,} levels, the base and those that stand out most are shown. The spreadsheet "
        "and the appendix have them all.",
        count=len(rows),
    )
    return rows[rows.index.isin(kept)], note


def _level_columns(view: BasisView, term: str) -> list[TableColumn]:
    keys = zip(("first", "second"), view.factors(term), strict=False)
    return [TableColumn(key, named(factor.name)) for key, factor in keys]


def level_table(view: BasisView, term: str, width: int | None = None) -> Table:
    """One basis's table. For a terminal `width`, the least needed columns give way."""
    (rows, cut), scale, keys = _shown(view.rows(term)), view.scale, _level_columns(view, term)
    outcome = scale.outcome
    total = view.table.iloc[:1].assign(first=say("Total"), second="")
    rows = pd.concat([rows, total.assign(relativity=math.nan, credibility=math.nan)])
    rows["verdict"] = [False if each == "not significant" else each for each in rows["verdict"]]
    rows["limits"] = list(map(scale.limits, rows["conf_low"], rows["conf_high"]))
    columns = [
        *keys,
        *scale.totals_columns(rows),
        scale.column("estimate", scale.header),
        TableColumn("limits", scale.interval),
        TableColumn("relativity", say("Relativity"), "ratio"),
        TableColumn("credibility", say("Credibility"), "percent", digits=0),
        _p_column("p_adjusted", say("Adjusted p")),
        TableColumn("verdict", say("Differs"), "verdict"),
    ]
    if outcome.cap:
        columns.append(scale.total_column("excess", say("Excess")))
        columns.append(TableColumn("capped", say("Rows capped"), "count"))
    is_hidden = {
        "exposure": not outcome.exposure,
        "relativity": rows["relativity"].isna().mean() > 0.5,
        "expected": outcome.cap and not outcome.expected,
        "p_adjusted": outcome.cap,
    }
    columns = [column for column in columns if not is_hidden.get(column.key)]
    for spare in ("credibility", "expected", "n" if outcome.base else "", "capped", "actual"):
        if width and _is_cramped(Table(rows, columns, keys=len(keys)), width):
            columns = [column for column in columns if column.key != spare]
    base = say("Relativities are to “{level}”.", level=rows["title"][rows["is_base"]].iloc[0])
    notes = sentences(["" if is_hidden["relativity"] else base, _bands_note(view, term), cut])
    caption = say("The {measure} by {name}", measure=view.measure, name=view.name(term))
    return Table(
        rows,
        columns,
        caption,
        name=view.name(term),
        note=notes,
        keys=len(keys),
        spare=["credibility", "n"],
    )


def _is_cramped(table: Table, width: int) -> bool:
    first, *others = grids_of(table, width)
    return bool(others) or any(
        len(cell.text) > width
        for row in first.rows
        for cell, width in zip(row, first.widths, strict=True)
    )


def _bands_note(view: BasisView, term: str) -> str:
    """Where two bands name one edge, the reader must be told which holds it."""
    for factor in view.factors(term):
        titles = factor.grouping.titles if isinstance(factor.grouping, Banding) else ()
        if titles[2:] and titles[-2].endswith(f"–{titles[-1].removesuffix('+')}"):
            return say("A band includes its lower limit, and not its upper one.")
    return ""


def side_by_side(views: Sequence[BasisView], term: str) -> Table:
    """Every basis's estimate for each level, with a mark for its verdict."""
    first, keys = views[0], _level_columns(views[0], term)
    (rows, cut), (size, size_name) = _shown(first.rows(term)), first.size
    rows = pd.concat([rows, first.table.iloc[:1].assign(first=say("Total"), second="")])
    table, columns = rows.reset_index(drop=True), [*keys, TableColumn(size, size_name, "amount")]
    for at, view in enumerate(views):
        own = pd.concat([view.rows(term), view.table.iloc[:1]]).set_index("rule")
        own = own.reindex(rows["rule"]).reset_index(drop=True)
        own["mark"] = own["verdict"].map(VERDICT_MARKS).fillna("")
        figures = own[["actual", "estimate", "conf_low", "conf_high", "mark"]]
        table = table.join(figures.add_suffix(f" {at}"))
        estimate, limits = view.scale.estimate_column, (f"conf_low {at}", f"conf_high {at}")
        header = say("{name}: {text}", name=view.title, text=estimate.title)
        if len(views) == 2:
            actual = say("{name}: {text}", name=view.title, text=say("Actual"))
            columns.append(view.scale.total_column(f"actual {at}", actual))
        columns.append(replace(estimate, key=f"estimate {at}", header=header, interval=limits))
        columns.append(TableColumn(f"mark {at}", ""))
    caption = say("Experience by {name}", name=first.name(term))
    marks = say("A triangle marks a figure that is significantly high or low.")
    note = sentences([marks, _bands_note(first, term), cut])
    return Table(table, columns, caption, name=first.name(term), note=note, keys=len(keys))


def period_table(view: BasisView, term: str) -> Table:
    periods, rows = view.basis.levels.periods, _shown(view.rows(term))[0]
    assert periods is not None
    names = dict(zip(rows["node"].tolist(), rows["title"], strict=True))
    facts = {"factor": view.name(term), "name": named(periods.name)}
    caption = say("The {measure} by {factor} and {name}", measure=view.measure, **facts)
    sheet = say("{factor} by {name}", **facts)
    return by_period.period_table(periods, view.scale, names, view.name(term), caption, sheet)


def full_table(table: pd.DataFrame, caption: str, name: str) -> Table:
    table = table.drop(columns=["first_level", "second_level", "test"], errors="ignore")
    return Table(table, infer_columns(table), caption, name=name, keys=2 + ("basis" in table))
