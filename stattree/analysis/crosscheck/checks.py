"""The table of checks for a saved model, and the cause of the first failure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck import causes, edits
from stattree.analysis.crosscheck.findings import Cause, Findings, row_count, shown_split
from stattree.analysis.crosscheck.recount import Recount, Recounter, close
from stattree.analysis.crosscheck.refit import Refitted, compare, grow_again, same_cp_table
from stattree.analysis.crosscheck.repairs import failing_column, repaired_column
from stattree.analysis.crosscheck.rows import ModelRows, source_of
from stattree.data.formulas.syntax import Column
from stattree.messages import listed, say, sentences
from stattree.tree.model import Tree
from stattree.tree.nodes import Node


def run_checks(
    found: Findings, tree: Tree, rows: ModelRows, seed: int | None, is_seed_spent: bool
) -> None:
    _check_levels(tree, rows, found)
    if rows.problem is None:
        found.add(say("Outcome"), listed(tree.classes), say("other classes"), False)
        text = say("The outcome {name!r} has other classes.", name=rows.frame.response.name)
        found.blame(Cause("changed outcome", text))
        found.first_node = 1
        return
    source, counter = source_of(tree), Recounter(tree, rows.frame, rows.problem)
    recount = counter.count(source.hides_cost)
    found.refit = refit = grow_again(counter, recount.costs, seed)
    found.nodes = node_table(tree, recount.nodes, recount.wrong_nodes)
    shuffled = causes.is_shuffled(tree, recount.where, counter.y)
    if len(rows.positions) == tree.nodes[0].n:
        _check_each_row(counter, rows, recount, shuffled, found)
    _check_recount(tree, recount, found)
    if not found.causes and not recount.agrees:
        found.blame(_column_or_edit(counter, rows, recount, refit, shuffled))
    wrong = [*recount.wrong_nodes, *(number for number, _ in recount.wrong_splits)]
    if source.hides_control:
        note = say("The settings were removed from the model, so it cannot be grown again.")
        found.add(say("Refitted structure"), _size(tree), "", None, note)
        found.refit = None
    else:
        refitted = compare(counter, recount, refit)
        _check_refit(tree, rows, refitted, found)
        _check_xerror(counter, refitted, seed, is_seed_spent, shuffled, found)
        wrong += refitted.wrong
        if not found.causes and not found.agrees:
            found.blame(_last_resort(tree, refitted))
    found.first_node = min(wrong, key=list(tree.by_number).index, default=None)


def node_table(tree: Tree, counted: Mapping[int, Node], wrong: list[int]) -> pd.DataFrame:
    columns: dict[str, list[Any]] = {"node": list(tree.by_number)}
    for name, key in (("n", "n"), ("wt", "weight"), ("dev", "risk"), ("yval", "value")):
        columns[name] = [getattr(node, key) for node in tree.nodes]
        columns[f"{name}_recounted"] = [getattr(node, key) for node in counted.values()]
    table = pd.DataFrame(columns)
    return table.assign(agrees=~table["node"].isin(wrong))


def _same(count: int) -> str:
    return say("{count:,} the same", count=count)


def _size(tree: Tree) -> str:
    return say("{count:,} nodes", count=len(tree.nodes))


def _check_levels(tree: Tree, rows: ModelRows, found: Findings) -> None:
    serious, harmless = causes.reordered_levels(tree, rows)
    for factor in rows.strangers:
        found.blame(causes.new_levels(tree, factor, rows))
    for name in serious:
        text = say("The ordered factor {name!r} has another level order.", name=name)
        found.blame(Cause("level order", text))
    wrong = [*(factor.name for factor in rows.strangers), *serious]
    note = say("The level order of {names} differs; the model's was used.", names=listed(harmless))
    count = sum(predictor.is_factor for predictor in (*tree.predictors, *tree.inputs))
    if count or wrong or harmless:
        ours = (
            say("other levels in {names}", names=listed(wrong)) if wrong else say("the same levels")
        )
        model = say("factors: {count}", count=count)
        found.add(say("Levels"), model, ours, not wrong, note if harmless else "")


def _check_each_row(
    counter: Recounter, rows: ModelRows, recount: Recount, shuffled: bool, found: Findings
) -> None:
    tree, training, size = counter.tree, counter.tree.training, len(counter.y)
    note = say("The rows are in another order.") if shuffled else ""

    def add(check: str, flagged: Any) -> None:
        count = 0 if shuffled else int(flagged.sum())
        found.add(check, row_count(size), _same(size - count), not count, note)

    if training is not None:
        if training.y is not None:
            add(say("Each row's outcome"), causes.differing(training.y, counter.y))
        add(say("Each row's node"), training.where != recount.where)
    found.blame(edits.odd_one_out(recount.nodes, recount.wrong_nodes))
    if not shuffled:
        found.blame(causes.changed_outcome(tree, rows, recount, counter.y))
    if source_of(tree).columns:
        changes = causes.against_stored_values(tree, rows, shuffled)
        model = say("{count:,} predictors", count=len(tree.predictors))
        ours = _same(len(tree.predictors) - len(changes))
        found.add(say("Data saved with the model"), model, ours, not changes)
        if recount.wrong_splits and not all(isinstance(p.expression, Column) for p in changes):
            # A computed variable shows that its column changed, but not how.
            assert found.refit is not None
            found.blame(repaired_column(counter, rows.data, recount, found.refit))
        texts = list(dict.fromkeys(changes.values()))[:3]
        found.blame(Cause("changed column", sentences(texts)) if changes else None)
    found.blame(causes.changed_weights(tree, rows, recount))


def _column_or_edit(
    counter: Recounter, rows: ModelRows, recount: Recount, refit: Tree, shuffled: bool
) -> Cause | None:
    """The outcomes and the weights are the model's, so a predictor changed or the model did."""
    tree = counter.tree
    edit = None if shuffled else edits.edited_split(counter, recount)
    if edit and (edit[1] or source_of(tree).columns):
        return edit[0]
    if not recount.wrong_splits:
        return edits.edited_figures(recount.wrong_nodes[0]) if tree.training else None
    if source_of(tree).columns:
        number, split = recount.wrong_splits[0]
        text = say(
            "The data is that saved with the model, but the split on {name} in node {node} does "
            "not follow from it. So the model was edited after the fit.",
            name=tree.predictors[split.variable].name,
            node=number,
        )
        return (
            Cause("edited model", text)
            if rows.frame.weights is None
            else failing_column(tree, recount)
        )
    repaired = repaired_column(counter, rows.data, recount, refit, round_only=bool(edit))
    return repaired or (edit[0] if edit else failing_column(tree, recount))


def describe_node(node: Node) -> str:
    weight = "" if node.weight == node.n else f", wt {node.weight:.10g}"
    figures = f"n {node.n}{weight}, dev {node.risk:.10g}, yval {node.value:.10g}"
    return say("node {node}: {text}", node=node.number, text=figures)


def _check_recount(tree: Tree, recount: Recount, found: Findings) -> None:
    wrong, total = recount.wrong_nodes, len(tree.nodes)
    shown = wrong[0] if wrong else 1
    model, ours = describe_node(tree.by_number[shown]), describe_node(recount.nodes[shown])
    note = say("{count:,} of {total:,} nodes agree.", count=total - len(wrong), total=total)
    found.add(say("Node counts and values"), model, ours, not wrong, note)
    if total := sum(len(node.splits) for node in tree.nodes):
        note = say("The costs were inferred from the scores.") if recount.costs else ""  # type: ignore[assignment]
        if recount.wrong_splits:
            number, split = recount.wrong_splits[0]
            name = tree.predictors[split.variable].name
            note = say("The first is on {name} in node {node}.", name=name, node=number)
        model, ours = say("{count:,} splits", count=total), _same(total - len(recount.wrong_splits))
        found.add(say("Cuts and scores"), model, ours, not recount.wrong_splits, note)


def _question(tree: Tree, number: int) -> str:
    is_leaf = tree.by_number[number].is_leaf
    text = say("a leaf") if is_leaf else shown_split(tree, number, 10)
    return say("node {node}: {text}", node=number, text=text)


def _excuses(refitted: Refitted) -> list[Cause]:
    excuses = []
    if refitted.pruned:
        text = say(
            "The model was pruned after the fit, at node {nodes}.", nodes=listed(refitted.pruned)
        )
        excuses.append(Cause("later pruning", text))
    if refitted.overlooked:
        text = say(
            "In node {node} R passed over a better split, as its rounding can with the information "
            "criterion and fractional weights.",
            node=refitted.overlooked[0],
        )
        excuses.append(Cause("rounding in R", text))
    elif refitted.ties:
        text = say(
            "In node {node} two choices tie: they score the same, and R took the other.",
            node=refitted.ties[0],
        )
        excuses.append(Cause("harmless tie", text))
    return excuses


def _check_refit(tree: Tree, rows: ModelRows, refitted: Refitted, found: Findings) -> None:
    refit, excuses = refitted.refit, _excuses(refitted)
    # caret always grows a large tree and prunes it.
    found.excuses += excuses[bool(refitted.pruned and source_of(tree).wrapper == "caret") :]
    model, ours = _size(tree), _size(refit)
    if odd := refitted.wrong or refitted.ties:
        model, ours = _question(tree, odd[0]), _question(refit, odd[0])
    note = "" if refitted.wrong else sentences(excuse.explanation for excuse in excuses)
    found.add(say("Refitted structure"), model, ours, not refitted.wrong, note)

    def add(check: str, model: str, ours: str, is_same: bool) -> None:
        if not is_same and refitted.ties and not refitted.wrong:
            found.add(check, model, ours, None, say("It follows from the above."))
        else:
            found.add(check, model, ours, is_same)

    def cps(each: Tree) -> str:
        shown = [f"{row[0]:.7g}" for row in each.cp_rows]
        return f"CP {', '.join([*shown[:3], '...'][: len(shown)])}"

    if tree.cp_rows:
        is_same = same_cp_table(tree.cp_rows, refit.cp_rows, slice(3))
        add(say("cp table"), cps(tree), cps(refit), is_same)
    stored, again = (
        np.array([(node.value, *node.details) for node in each.nodes]).take(
            each.locate(rows.data, unseen="gap"), axis=0
        )
        for each in (tree, refit.snip(refitted.pruned))
    )
    noise = 1e-11 * np.abs(stored).max()
    same = int(np.isclose(stored, again, 1e-8, noise, equal_nan=True).all(axis=1).sum())
    add(say("Predictions"), row_count(len(stored)), _same(same), same == len(stored))


def _check_xerror(
    counter: Recounter,
    refitted: Refitted,
    seed: int | None,
    is_seed_spent: bool,
    shuffled: bool,
    found: Findings,
) -> None:
    tree, refit, check = counter.tree, refitted.refit, say("xerror")
    if not tree.cp_rows or len(tree.cp_rows[0]) < 5:
        return
    model = ", ".join(f"{row[3]:.7g}" for row in tree.cp_rows[:3])
    spent = say("R may have spent the seed on choosing rows before it drew the folds.")
    has_folds = tree.training is not None and tree.training.folds is not None
    if not (has_folds or seed is not None) or len(refit.cp_rows[0]) < 5:
        advice = say("Give the seed that was set just before the fit.")
        found.add(check, model, "", None, spent if is_seed_spent else advice)
        return
    ours = ", ".join(f"{row[3]:.7g}" for row in refit.cp_rows[:3])
    if same_cp_table(tree.cp_rows, refit.cp_rows, slice(3, 5)):
        found.add(check, model, ours, True)
        return
    # A level that a node lacks in some fold strands a row just as a gap does.
    has_gaps = any(column.dtype.kind != "f" or np.isnan(column).any() for column in counter.columns)
    # A root's held-out error depends on the folds alone. For classes it takes splits to tell.
    telling = 3 if tree.method == "class" else 1
    stored, again = ([row[3:5] for row in each.cp_rows[:telling]] for each in (tree, refit))
    has_same_folds = len(tree.cp_rows) > telling and close(stored, again)
    reasons = {
        spent: is_seed_spent and not has_folds,
        say("The rows are in another order, so the folds are not R's."): shuffled,
        say("It follows from the above."): bool(refitted.ties),
        say("Some costs are unknown."): source_of(tree).hides_cost,
        say("With usesurrogate below 2, R scores some rows with another row's loss."): (
            has_gaps and tree.control.usesurrogate < 2
        ),
        say("The folds are R's, but a tie in one may have fallen the other way."): has_same_folds,
    }
    reason = next((text for text, holds in reasons.items() if holds), "")
    if found.agrees and not reason:
        text = say(
            "Only xerror differs: R had another seed, or drew numbers between it and the fit."
        )
        found.blame(Cause("other folds", text))
    found.add(check, model, "" if reason else ours, None if reason else False, reason)


def _last_resort(tree: Tree, refitted: Refitted) -> Cause:
    """Everything stored recounts, so the difference is in a column that the model passed over."""
    for number in [] if source_of(tree).columns else refitted.wrong:
        known = {split.variable for split in tree.by_number[number].splits}
        for split in refitted.refit.by_number[number].splits:
            if split.variable not in known:
                text = say(
                    "In node {node} the data gives {name!r} a split that the model lacks. That "
                    "column or another has changed.",
                    node=number,
                    name=tree.predictors[split.variable].name,
                )
                return Cause("changed column", text)
    if source_of(tree).columns or not refitted.wrong:
        text = say(
            "Every node recounts, but the model's settings do not give its shape or its cp table. "
            "So one of these was edited after the fit."
        )
        return Cause("edited model", text)
    return Cause("unknown", say("The rows' values differ in a way that no one column explains."))
