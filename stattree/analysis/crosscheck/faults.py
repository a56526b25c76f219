"""Faults in an R analysis whose numbers are nevertheless R's own."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck.findings import Findings
from stattree.analysis.crosscheck.rows import ModelRows, column_name, is_gap, source_of
from stattree.analysis.outcomes.sums import parent_places
from stattree.analysis.segments.api import node_tests
from stattree.analysis.sources.overlap import copy_groups
from stattree.analysis.sources.sample import Sample
from stattree.analysis.study.screening import identifier_reason, leak_warnings, void_warnings
from stattree.analysis.study.study import open_study
from stattree.cart.fit import fit_frame
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import columns_of
from stattree.errors import StattreeError
from stattree.messages import listed, say, say_count, sentences
from stattree.tree.labels import PATH_DIGITS, PRINT_DIGITS, node_label, printed_cut
from stattree.tree.model import Tree
from stattree.tree.nodes import Node

_FOLDS = 10
# No real risk is certain in a node where this many rows without the event were to be expected.
_UNSEEN_SURVIVORS = 50


def judge_tree(
    found: Findings, tree: Tree, data: pd.DataFrame, rows: ModelRows, **testing: Any
) -> None:
    """`data` is the whole table. `testing` has `alpha` and `simulations`."""
    used = list(dict.fromkeys(tree.predictors[n.primary.variable] for n in tree.nodes if n.primary))
    if not used:
        return
    # Rows that were repeated to balance the classes are no more evidence than they were before.
    once = np.sort(np.unique(rows.positions, return_index=True)[1])
    fitted, weights = rows.data.iloc[once], rows.frame.weights
    is_named = tree.weights in data.columns
    if weights is not None:
        weights = None if is_named or np.ptp(weights) == 0 else weights[once]
    try:
        with open_study(tree, fitted, {"weights": weights}) as study:
            screen(found, used, tree.predictors, study.training.sample(), data)
            parents = parent_places(list(tree.by_number))
            voids = void_warnings(tree, study.training.count(tree).sums, parents)
            found.notes += [] if "leak" in found.faults else voids
        found.tests = node_tests(tree, fitted, weights=weights, **testing)
    except StattreeError as error:
        found.notes.append(say("The nodes were not tested. {reason}", reason=str(error)))
    if (count := len(rows.positions) - len(once)) and not source_of(tree).is_resampled:
        found.faults["copied rows"] = _copies_text(count)
    if "leak" not in found.faults and (partial := _only_events(found, tree)):
        found.faults["leak"] = partial
    found.notes += _weak_nodes(found, testing["alpha"])
    found.judge("no better than the root", _no_better(found, tree, rows))
    if found.refit and tree.parms.has_asymmetric_loss and len(tree.cp_rows[0]) > 3:
        found.judge("transposed loss", _transposed_loss(found.refit))


def screen(
    found: Findings,
    used: list[Predictor],
    predictors: tuple[Predictor, ...],
    sample: Sample,
    data: pd.DataFrame,
) -> None:
    """The screening that `segment` gives its own data. `used` are those that make segments."""
    reasons = {
        str(name): identifier_reason(str(name), column, len(data)) for name, column in data.items()
    }
    asked = dict.fromkeys(name for p in used for name in columns_of(p.expression))
    texts = [
        say(
            "The analysis splits on {name}, and {reason}. Such a split says nothing of new rows.",
            name=name,
            reason=reason,
        )
        for name in asked
        if (reason := reasons.get(name))
    ]
    found.judge("identifier", sentences(texts))
    leaks = leak_warnings(used, [sample.column(predictor) for predictor in used], sample.rows)
    for predictor in used:
        # Surrogates route the rows with gaps, so a leak in the other rows is enough.
        known = np.flatnonzero(~is_gap(column := sample.column(predictor)))
        if not leaks and len(column) / 2 < len(known) < len(column):
            leaks = leak_warnings([predictor], [column[known]], sample.rows.take(known))
    found.judge("leak", sentences(leaks))

    # A column that merely numbers the rows does not tell copies apart, but any other does.
    serials = [n for n in reasons if data[n].dtype.kind != "f" and data[n].is_unique]
    others = [
        n for n in reasons if not reasons[n] and n not in (*serials, *sample.rows.outcome.columns)
    ]
    read = {name for predictor in predictors for name in columns_of(predictor.expression)}
    groups = copy_groups(sample, [name for name in others if name in read])
    groups = None if groups is None else copy_groups(sample, others)
    count = 0 if groups is None else len(groups) - int(groups.max()) - 1
    found.judge("copied rows", _copies_text(count) if count else None)


def _only_events(found: Findings, tree: Tree) -> str | None:
    """A predictor that is recorded with some of the events explains too little to be screened."""
    if found.tests is None or found.tests.outcome.kind != "binary" or tree.n_classes > 2:
        return None
    table = found.tests.table.set_index("node")
    n, events = table["n"].to_dict(), table["events"].to_dict()
    for number, node in tree.by_number.items():
        for child in (2 * number, 2 * number + 1) if node.primary else ():
            expected = n[child] * (1 - events[number] / max(n[number], 1))
            if node.primary and events[child] == n[child] and expected >= _UNSEEN_SURVIVORS:
                return say(
                    "A split on {name} sets apart {count:,} rows that all have the event. If it is "
                    "recorded when the outcome is, the tree predicts nothing.",
                    name=column_name(tree.predictors[node.primary.variable]),
                    count=n[child],
                )
    return None


def _copies_text(count: int) -> str:
    return say(
        "{count:,} of the fitted rows are copies of others. Cross-validation then tests the tree "
        "on rows that it has seen, and every p-value is too small.",
        count=count,
    )


def _weak_nodes(found: Findings, alpha: float) -> list[str]:
    if found.tests is None:
        return []
    table = found.tests.table
    nodes = table.loc[(table["p_classic"] < alpha) & ~table["significant"], "node"].unique()
    text = say_count(
        "Node {nodes} is significant at {percent:g}% only by the classic test, and not once the "
        "tree's search is allowed for.",
        "Nodes {nodes} are significant at {percent:g}% only by the classic test, and not once the "
        "tree's search is allowed for.",
        len(nodes),
        nodes=listed(nodes, 20),
        percent=100 * alpha,
    )
    return [text] if len(nodes) else []


def _no_better(found: Findings, tree: Tree, rows: ModelRows) -> str | None:
    """By the model's own cross-validation or, where it has none that holds, by ours."""
    splits = sum(not node.is_leaf for node in tree.nodes)
    is_own = bool(tree.cp_rows) and len(tree.cp_rows[0]) > 3 and not tree.parms.has_asymmetric_loss
    table = tree.cp_rows
    if not is_own:
        cp = tree.control.cp if tree.cp_rows else tree.control.cp / 10
        control = replace(tree.control, xval=_FOLDS, cp=cp)
        try:
            refit = fit_frame(rows.frame, method=tree.method, parms=tree.parms, control=control)
        except StattreeError:
            return None
        table = refit.cp_rows
    if len(table) < 2:
        return None
    root = table[0][-2]
    *_, error, spread = next((row for row in table if row[1] >= splits), table[-1])
    has_finding = found.tests is None or bool(found.tests.table["significant"].any())
    # Other folds than the author's must show it beyond their own noise.
    is_worse = error >= root if is_own else error - 2 * spread > root
    if not (is_worse or (error + spread >= root and not has_finding)):
        return None
    text = say(
        "The tree cross-validates no better than its root: its error is {error:.3f} ± "
        "{spread:.3f}, and the root's is {root:.3f}.",
        error=error,
        spread=spread,
        root=root,
    )
    best = min(table, key=lambda row: row[-2])
    if best[-2] + best[-1] < root:
        advice = say(
            "Pruned to nsplit {size:.0f}, it has {error:.3f}.", size=best[1], error=best[-2]
        )
        return sentences([text, advice])
    return text


def _transposed_loss(refit: Tree) -> str | None:
    if len(refit.cp_rows[0]) < 7 or len(refit.nodes) == 1:
        return None
    by_r, right = (min(refit.cp_rows, key=lambda row: row[column]) for column in (3, 5))
    return say(
        "The loss matrix is asymmetric, and R's xerror applies it transposed. R's least xerror "
        "is {theirs:.4g} at nsplit {their_size:.0f}; scored the right way round, the least is "
        "{ours:.4g} at nsplit {our_size:.0f}.",
        theirs=by_r[3],
        their_size=by_r[1],
        ours=right[5],
        our_size=right[1],
    )


def rounded_cuts(tree: Tree, rows: ModelRows) -> list[str]:
    """Rows that the rules as R prints them would put in another node."""
    true, notes = tree.locate(rows.data, unseen="gap"), list[str]()
    for digits, function in ((PRINT_DIGITS, "print()"), (PATH_DIGITS, "path.rpart()")):
        printed = replace(tree, nodes=tuple(_as_printed(node, digits) for node in tree.nodes))
        places = printed.locate(rows.data, unseen="gap")
        if count := int((moved := places != true).sum()):
            row = moved.argmax()
            first, second = tree.nodes[true[row]].number, tree.nodes[places[row]].number
            while first != second:
                first, second = (first // 2, second) if first > second else (first, second // 2)
            shown, exact = (node_label(tree, 2 * first, places) for places in (digits, 15))
            note = say_count(
                "The cuts printed by R's {function} are rounded, and move {count:,} row to another "
                "node: {shown} stands for {exact}.",
                "The cuts printed by R's {function} are rounded, and move {count:,} rows to "
                "another node: for example {shown} stands for {exact}.",
                count,
                function=function,
                shown=shown,
                exact=exact,
            )
            notes.append(note)
    return notes


def _as_printed(node: Node, digits: int) -> Node:
    if node.primary is None or node.primary.sides is not None:
        return node
    cut = float(printed_cut(node.primary.cut, digits))
    return replace(node, primary=replace(node.primary, cut=cut))
