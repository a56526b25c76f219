"""The significance table, in its forms for a page, a terminal and the appendix."""

import pandas as pd

from stattree.analysis.segments.report.selection import Selection
from stattree.analysis.segments.report.terms import Terms
from stattree.messages import say, sentences
from stattree.report.cells import grids_of
from stattree.report.document import Kind, Table, TableColumn, infer_columns
from stattree.tree.nodes import lineage

_MOST_ROWS = 25
_MOST_PRINTED = 63
_ROOM_FOR_RULES = 34
_ON_THE_ESTIMATES_SCALE = (
    *("estimate", "conf_low", "conf_high", "classic_low", "classic_high", "rest_estimate"),
    *("estimate_corrected", "difference", "difference_low", "difference_high", "train_estimate"),
)
_KINDS: dict[Kind, tuple[str, ...]] = {
    "percent": (
        *("share", "gain", "cumulative_share", "cumulative_gain"),
        *("credibility", "largest_share", "recovery"),
    ),
    "ratio": ("index", "ratio", "ratio_low", "ratio_high", "dispersion", "statistic"),
    "amount": ("exposure", "premium", "weight", "actual", "expected", "excess"),
}
_P_VALUES = (
    TableColumn("p_classic", say("Classic p"), "p"),
    TableColumn("p_adjusted", say("Adjusted p"), "p", floor="p_floor"),
)
_SPLIT_P = TableColumn("p_split", say("Split p"), "p", floor="p_floor")
_SPLIT_NOTE = say(
    "Split p asks, with the same adjustment, whether a node differs from its sibling."
)
_NESTING_NOTE = say("A row adds its condition to those that it is indented under.")


def main_table(selection: Selection) -> Table:
    """As in rpart's print, a row shows only the condition that it adds to its parent's."""
    terms, scale = selection.terms, selection.terms.scale
    rows, cut = shown_rows(selection)
    # The totals behind the estimate: the actual, and what it is divided by.
    bases = [
        key for key in ("expected", "premium", "exposure", "weight") if key in terms.result.table
    ]
    columns = [
        terms.number_column,
        TableColumn("edge", say("Segment"), "rule", indent="depth"),
        *scale.totals_columns(rows[["n", "actual", *bases[:1]]]),
        scale.estimate_column,
        *_P_VALUES,
        *([_SPLIT_P] if terms.has_tree else []),
        TableColumn("verdict", say("Differs"), "verdict"),
    ]
    notes = [_NESTING_NOTE if _is_nested(terms) else "", _test_note(terms)]
    note = sentences([*notes, _SPLIT_NOTE if terms.has_tree else "", cut])
    rows = _marked(selection, rows)
    return Table(
        rows,
        columns,
        _caption(terms),
        name=say("Segments"),
        note=note,
        keys=2,
        spare=["p_classic", "n"],
    )


def terminal_table(selection: Selection, width: int) -> Table:
    terms, scale = selection.terms, selection.terms.scale
    rows, cut = shown_rows(selection, _MOST_PRINTED)
    rows = _marked(selection, rows)
    rows["limits"] = list(map(scale.limits, rows["conf_low"], rows["conf_high"]))
    totals = scale.totals_columns(rows[[key for key in rows if key != "expected"]])
    if terms.result.outcome.expected:
        totals = scale.totals_columns(rows)
    columns = [
        terms.number_column,
        TableColumn("edge", say("Segment"), "rule", indent="depth"),
        *totals,
        scale.column("estimate", scale.header),
        TableColumn("limits", scale.interval),
        *_P_VALUES,
        *([_SPLIT_P] if _is_nested(terms) else []),
        TableColumn("verdict", say("Differs"), "verdict"),
    ]
    wanted = min(_ROOM_FOR_RULES, rows["edge"].str.len().max())
    for spare in ("weight", "exposure", "premium", "expected", "actual", "p_split", "limits"):
        first, *others = grids_of(Table(rows, columns), width)
        if others or first.widths[1] < wanted:
            columns = [column for column in columns if column.key != spare]
    notes = [_NESTING_NOTE if _is_nested(terms) else "", _test_note(terms)]
    note = sentences([*notes, _SPLIT_NOTE if _SPLIT_P in columns else "", cut])
    return Table(rows, columns, _caption(terms), note=note)


def _marked(selection: Selection, rows: pd.DataFrame) -> pd.DataFrame:
    edges = list(map(selection.lettered, rows["node"].tolist(), rows["edge"]))
    return rows.assign(edge=edges, verdict=rows["verdict"].replace("not significant", "no"))


def shown_rows(selection: Selection, most: int = _MOST_ROWS) -> tuple[pd.DataFrame, str]:
    """The rows that a reader can take in, and a note on any that are left out."""
    table = selection.terms.nodes
    if len(table) <= most:
        return table, ""
    if selection.terms.result.tree:
        named = {above for node in selection.letters for above in lineage(node)}
        order = table["depth"].where(~table["node"].isin(named), table["depth"] / 1000)
    else:
        order = table["p_classic"].where(table["depth"] > 0, -1)
    note = say(
        "Of {count:,} rows, the leading {shown} are shown. The spreadsheet has them all.",
        count=len(table),
        shown=most,
    )
    return table.loc[order.sort_values(kind="stable").index[:most]].sort_index(), note


def _caption(terms: Terms) -> str:
    if terms.is_against_expected:
        return terms.sampled(say("Each segment against 100% of expected"))
    return terms.sampled(say("Each segment against the rest of the portfolio"))


def _is_nested(terms: Terms) -> bool:
    return bool(terms.nodes["depth"].max() > 1)


def _test_note(terms: Terms) -> str:
    if not terms.has_segments:
        return ""
    outcome, usual = terms.result.outcome, terms.result.outcome.test
    if outcome.is_plain_binary and terms.result.options.correct:
        usual = say("two-proportion z-test with Yates' correction")
    if not terms.nodes["exact"].any():
        return say("Classic test: {test}.", test=usual)
    exact = say("Fisher's exact test") if outcome.is_plain_binary else say("exact Poisson test")
    return say("Classic test: {test}, or {exact} where events are few.", test=usual, exact=exact)


def exact_rules(terms: Terms) -> Table:
    columns = [
        terms.number_column,
        TableColumn("rule", say("Rule"), "rule"),
        terms.scale.size_column,
    ]
    caption = say("Rules that select exactly each segment's rows, missing values included")
    return Table(terms.saved_table, columns, caption, name=say("Rules"))


def full_table(terms: Terms) -> Table:
    table = terms.saved_table
    if recovery := terms.result.recovery:
        table["recovery"] = table["node"].map(recovery)
    # The columns keep the CSV file's values, so nothing here is per 1,000.
    kind: Kind = "number" if terms.scale.kind == "per_mille" else terms.scale.kind
    digits = None if kind == "number" else terms.scale.digits
    columns = infer_columns(
        table.drop(columns=["rule", "test", "exact", "p_floor"]),
        *(TableColumn(key, kind=kind, digits=digits) for key in _ON_THE_ESTIMATES_SCALE),
        *(TableColumn(key, kind=kind) for kind, keys in _KINDS.items() for key in keys),
        *(TableColumn(key, kind="p", floor="p_floor") for key in ("p_adjusted", "p_split")),
        TableColumn("verdict", kind="verdict"),
    )
    caption = say("Every figure, under the column names of the CSV file")
    return Table(table.drop(columns="rule"), columns, caption, name=say("Full table"))
