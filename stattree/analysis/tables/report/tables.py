"""The tables of the terms, and of each term's levels."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stattree.analysis.periods import report as by_period
from stattree.analysis.sources.crossing import Banding
from stattree.analysis.tables.report.views import BasisView
from stattree.messages import named, say, sentences
from stattree.report.cells import grids_of
from stattree.report.document import Table, TableColumn, infer_columns

MOST_ROWS = 45
_LEAST_P = 0.001


def _p_column(key: str, header: str) -> TableColumn:
    return TableColumn(key, header, "p", floor=_LEAST_P)


def tests_table(views: Sequence[BasisView]) -> Table:
    rows = pd.concat(
        view.tests.assign(name=list(map(view.name, view.terms)), title=view.title) for view in views
    )
    columns = [
        *([TableColumn("title", say("Outcome"))] if views[1:] else []),
        TableColumn("name", say("Factor"), "rule"),
        TableColumn("levels", say("Levels"), "count"),
        TableColumn("statistic", say("Fall in deviance"), "amount"),
        TableColumn("df", say("Degrees of freedom"), "count"),
        _p_column("p_adjusted", say("Adjusted p, alone")),
        TableColumn("verdict", say("Verdict"), "verdict"),
    ]
    if len(views[0].terms) > 1 and rows["p_given_others"].notna().any():
        columns.append(_p_column("p_given_others_adjusted", say("Adjusted p, given the others")))
    note = ""
    if any(len(term) > 1 for term in views[0].terms.values()):
        note = say("A pair is tested for what it adds to its two factors.")
    caption = say("Each factor as a whole")
    return Table(rows, columns, caption, name=say("Tests"), note=note, keys=1 + bool(views[1:]))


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
    total = view.table.iloc[:1].assign(first=say("Total"), second="", credibility=None)
    total["verdict"] = total["verdict"] if view.is_absolute else ""
    rows = pd.concat([rows, total.assign(relativity=float("nan"))])
    hidden = ["exposure"] * (not scale.outcome.exposure) + ["weight"] * bool(scale.outcome.base)
    columns = [
        *keys,
        *scale.totals_columns(rows.drop(columns=hidden, errors="ignore")),
        scale.estimate_column,
        TableColumn("relativity", say("Relativity"), "ratio"),
        TableColumn("credibility", say("Credibility"), "percent", digits=0),
        _p_column("p_adjusted", say("Adjusted p")),
        TableColumn("verdict", say("Verdict"), "verdict"),
    ]
    if scale.outcome.cap:
        columns += [
            scale.total_column("excess", say("Excess")),
            TableColumn("capped", say("Rows capped"), "count"),
        ]
    if rows["relativity"].isna().sum() > len(rows) / 2:
        columns = [column for column in columns if column.key != "relativity"]
    for spare in ("credibility", "n" if len(hidden) < 1 else "", "expected", "capped", "actual"):
        if width and len(grids_of(Table(rows, columns, keys=len(keys)), width)) > 1:
            columns = [column for column in columns if column.key != spare]
    base = rows["title"][rows["is_base"]].iloc[0]
    notes = [say("Relativities are to {level}.", level=base), _bands_note(view, term), cut]
    caption = say("The {measure} by {name}", measure=view.measure, name=view.name(term))
    return Table(
        rows, columns, caption, name=view.name(term), note=sentences(notes), keys=len(keys)
    )


def _bands_note(view: BasisView, term: str) -> str:
    """Where two bands name one edge, the reader must be told which holds it."""
    for factor in view.factors(term):
        titles = factor.grouping.titles if isinstance(factor.grouping, Banding) else ()
        if titles[2:] and titles[-2].endswith(f"–{titles[-1].removesuffix('+')}"):
            return say("A band includes its lower limit, and not its upper one.")
    return ""


def side_by_side(views: Sequence[BasisView], term: str) -> Table:
    """Every basis's actual, estimate and verdict for each level."""
    first, keys = views[0], _level_columns(views[0], term)
    (rows, cut), (size, size_name) = _shown(first.rows(term)), first.size
    rows = pd.concat([rows, first.table.iloc[:1].assign(first=say("Total"), second="")])
    table, columns = rows.reset_index(drop=True), [*keys, TableColumn(size, size_name, "amount")]
    for at, view in enumerate(views):
        own = pd.concat([view.rows(term), view.table.iloc[:1]]).set_index("rule")
        own = own.reindex(rows["rule"]).reset_index(drop=True)
        table = table.join(
            own[["actual", "estimate", "conf_low", "conf_high", "verdict"]].add_suffix(f" {at}")
        )
        estimate, limits = view.scale.estimate_column, (f"conf_low {at}", f"conf_high {at}")
        header = say("{name}: {text}", name=view.title, text=estimate.title)
        columns += [
            replace(estimate, key=f"estimate {at}", header=header, interval=limits),
            TableColumn(f"verdict {at}", say("Verdict"), "verdict"),
        ]
    caption = say("Experience by {name}", name=first.name(term))
    note = sentences([_bands_note(first, term), cut])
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
