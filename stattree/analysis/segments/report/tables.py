"""The significance table, in its forms for a page, a terminal and the appendix."""

import pandas as pd

from stattree.analysis.segments.report.findings import leading
from stattree.analysis.segments.report.terms import Terms
from stattree.report.cells import grids_of
from stattree.report.document import Kind, Table, TableColumn, infer_columns
from stattree.tree.nodes import lineage

_MOST_ROWS = 63
_ROOM_FOR_RULES = 34
_ON_THE_ESTIMATES_SCALE = (
    *("estimate", "conf_low", "conf_high", "rest_estimate", "estimate_corrected"),
    *("difference", "difference_low", "difference_high", "train_estimate"),
)
_KINDS: dict[Kind, tuple[str, ...]] = {
    "percent": (
        *("share", "gain", "cumulative_share", "cumulative_gain"),
        *("credibility", "largest_share"),
    ),
    "ratio": ("index", "ratio", "ratio_low", "ratio_high", "dispersion", "statistic"),
    "amount": ("exposure", "weight", "actual", "expected"),
}
_P_VALUES = (
    TableColumn("p_classic", "Classic p", "p"),
    TableColumn("p_adjusted", "Adjusted p", "p", floor="p_floor"),
)
_SPLIT_P = TableColumn("p_split", "Split p", "p", floor="p_floor")
_SPLIT_NOTE = " Split p asks, with the same adjustment, whether a node differs from its sibling."


def main_table(terms: Terms, last_words: str = "") -> Table:
    rows, note = shown_rows(terms)
    columns = [
        TableColumn("node", terms.label, "id"),
        TableColumn("segment", "Segment", "rule", indent="depth"),
        terms.size_column,
        terms.estimate_column,
        terms.column("rest_estimate", "Rest"),
        *_P_VALUES,
        TableColumn("verdict", "Verdict", "verdict"),
    ]
    note = f"{_test_note(terms)}{note} {last_words}".strip()
    return Table(rows, columns, _caption(terms), name="Segments", note=note)


def terminal_table(terms: Terms, width: int) -> Table:
    """As in rpart's print, a row shows only the condition that it adds to its parent's."""
    rows, cut = shown_rows(terms)
    rows = rows.assign(
        verdict=rows["verdict"].replace("not significant", "no"),
        limits=[terms.limits(row) for row in rows.itertuples()],
    )
    columns = [
        TableColumn("node", terms.label, "id"),
        TableColumn("edge", "Segment", "rule", indent="depth"),
        terms.size_column,
        terms.column("estimate", terms.header),
        TableColumn("limits", terms.interval),
        terms.column("rest_estimate", "Rest"),
        *_P_VALUES,
        *([_SPLIT_P] if _has_split_tests(terms) else []),
        TableColumn("verdict", "Differs", "verdict"),
    ]
    wanted = min(_ROOM_FOR_RULES, rows["edge"].str.len().max())
    for spare in ("rest_estimate", "p_split", "limits"):
        first, *others = grids_of(Table(rows, columns), width)
        if others or first.widths[1] < wanted:
            columns = [column for column in columns if column.key != spare]
    note = _test_note(terms) + _SPLIT_NOTE * (_SPLIT_P in columns) + cut
    if _has_split_tests(terms):
        note = f"A row adds its condition to those that it is indented under. {note}"
    return Table(rows, columns, _caption(terms), note=note)


def shown_rows(terms: Terms) -> tuple[pd.DataFrame, str]:
    """The rows that a reader can take in, and a note on any that are left out."""
    table = terms.nodes
    if len(table) <= _MOST_ROWS:
        return table, ""
    if terms.result.tree:
        named = {above for node in leading(terms)["node"].tolist() for above in lineage(node)}
        order, which = table["depth"].where(~table["node"].isin(named), 0), "nearest the root"
    else:
        order, which = table["p_classic"].where(table["depth"] > 0, -1), "of least p"
    rows = table.loc[order.sort_values(kind="stable").index[:_MOST_ROWS]].sort_index()
    return rows, f" Of {len(table):,} rows, the {len(rows)} {which} are shown."


def _caption(terms: Terms) -> str:
    return f"Each segment against the rest of the portfolio ({terms.sample})"


def _has_split_tests(terms: Terms) -> bool:
    return bool(terms.nodes["depth"].max() > 1)


def _test_note(terms: Terms) -> str:
    if not terms.has_segments:
        return ""
    usual, *exact = terms.nodes.iloc[1:].groupby("exact")["test"].first()
    if not exact:
        return f"Classic test: {usual}."
    return f"Classic test: {usual}, or {exact[0]} where events are few."


def exact_rules(terms: Terms) -> Table:
    columns = [
        TableColumn("node", terms.label, "id"),
        TableColumn("rule", "Rule", "rule"),
        terms.size_column,
    ]
    caption = "Rules that select exactly each segment's rows, missing values included"
    return Table(terms.nodes, columns, caption, name="Rules")


def full_table(terms: Terms) -> Table:
    table = terms.result.table.drop(columns=["rule", "test", "exact", "p_floor"])
    columns = infer_columns(
        table,
        *(terms.column(key) for key in _ON_THE_ESTIMATES_SCALE),
        *(TableColumn(key, kind=kind) for kind, keys in _KINDS.items() for key in keys),
        *(TableColumn(key, kind="p", floor="p_floor") for key in ("p_adjusted", "p_split")),
    )
    caption = "Every figure, under the column names of the CSV file"
    return Table(terms.nodes, columns, caption, name="Full table")
