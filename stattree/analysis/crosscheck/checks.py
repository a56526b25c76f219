"""The table of checks, and the cause of the first failure."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck import causes
from stattree.analysis.crosscheck.causes import Cause
from stattree.analysis.crosscheck.recount import Counter, Recount, close
from stattree.analysis.crosscheck.refit import Comparison, compare, grow_again, same_cp_table
from stattree.analysis.crosscheck.repairs import changed_column
from stattree.analysis.crosscheck.rows import Rows, source_of
from stattree.tree.labels import node_label
from stattree.tree.model import Tree
from stattree.tree.nodes import Node

_NO_FOLDS = "Give the seed that was set just before the fit."


@dataclass
class Findings:
    checks: list[tuple[str, str, str, bool | None, str]] = field(default_factory=list)
    faults: list[Cause] = field(default_factory=list)
    """The likeliest first."""
    excuses: list[Cause] = field(default_factory=list)
    first_node: int | None = None
    recount: Recount | None = None
    refit: Tree | None = None

    def add(self, check: str, model: Any, ours: Any, agrees: bool | None, note: str = "") -> None:
        self.checks.append((check, str(model), str(ours), agrees, note))

    def blame(self, cause: Cause | None) -> None:
        self.faults += [cause] if cause else []


def run_checks(tree: Tree, data: pd.DataFrame, weights: Any, rows: Rows, seed: Any) -> Findings:
    found, size = Findings(), tree.nodes[0].n
    is_same_size = len(rows.positions) == size
    found.add("Rows", f"{size:,}", f"{len(rows.positions):,}", is_same_size, rows.selection)
    if not is_same_size:
        found.blame(causes.other_rows(tree, data, weights, rows))
    _check_levels(tree, rows, found)
    if rows.problem is None:
        name = rows.frame.response.name
        found.add("Outcome", ", ".join(tree.classes), "other classes", False)
        found.blame(Cause("changed outcome", f"The outcome {name!r} has other classes."))
        found.first_node = 1
        return found

    counter = Counter(tree, rows.frame, rows.problem)
    found.recount = recount = counter.count(source_of(tree).hides_cost)
    found.refit = refit = grow_again(counter, recount.costs, seed)
    comparison = compare(counter, recount, refit)
    shuffled = causes.is_shuffled(tree, recount.where, counter.y)
    if is_same_size:
        _check_each_row(counter, data, rows, recount, shuffled, found)
    _check_recount(tree, recount, found)
    if recount.wrong_splits and not found.faults:
        found.blame(changed_column(counter, rows.data, recount, refit))
    _check_refit(tree, rows, comparison, found)
    _check_xerror(counter, comparison, seed, shuffled, found)
    wrong = [*recount.wrong_nodes, *(number for number, _ in recount.wrong_splits)]
    order = list(tree.by_number)
    found.first_node = min([*wrong, *comparison.wrong], key=order.index, default=None)
    if not found.faults and any(check[3] is False for check in found.checks):
        found.blame(_last_resort(tree, comparison))
    return found


def _check_levels(tree: Tree, rows: Rows, found: Findings) -> None:
    serious, harmless = causes.reordered_levels(tree, rows)
    for name, count in rows.strangers.items():
        is_outcome = name == rows.frame.response.name
        text = f"The column {name!r} has levels that the model lacks, in {count:,} of its rows."
        found.blame(Cause("changed outcome" if is_outcome else "changed column", text))
    for name in serious:
        found.blame(Cause("level order", f"The ordered factor {name!r} has another level order."))
    wrong = [*rows.strangers, *serious]
    note = f"The level order of {', '.join(harmless)} differs; the model's was used."
    count = sum(predictor.is_factor for predictor in (*tree.predictors, *tree.inputs))
    if count or wrong or harmless:
        ours = f"other levels in {', '.join(wrong)}" if wrong else "the same levels"
        found.add("Levels", f"factors: {count}", ours, not wrong, note if harmless else "")


def _check_each_row(
    counter: Counter, data: Any, rows: Rows, recount: Recount, shuffled: bool, found: Findings
) -> None:
    tree, training, size = counter.tree, counter.tree.training, len(counter.y)
    note = "The rows are in another order." if shuffled else ""

    def add(check: str, flagged: Any) -> None:
        count = 0 if shuffled else int(flagged.sum())
        found.add(check, f"{size:,} rows", f"{size - count:,} the same", not count, note)

    if training is not None:
        if training.y is not None:
            add("Each row's outcome", causes.differing(training.y, counter.y))
        add("Each row's node", training.where != recount.where)
    if not shuffled:
        found.blame(causes.changed_outcome(tree, rows, recount, counter.y))
    changes = causes.against_saved_data(tree, data, rows, shuffled)
    if changes is not None:
        ours = f"{len(changes)} changed" if changes else "all the same"
        found.add(
            "Data saved with the model", f"{len(tree.predictors)} predictors", ours, not changes
        )
        found.blame(Cause("changed column", " ".join(changes[:3])) if changes else None)
    found.blame(causes.changed_weights(tree, rows, recount))


def _describe(node: Node) -> str:
    weight = "" if node.weight == node.n else f", wt {node.weight:.10g}"
    return f"node {node.number}: n {node.n}{weight}, dev {node.risk:.10g}, yval {node.value:.10g}"


def _check_recount(tree: Tree, recount: Recount, found: Findings) -> None:
    wrong, total = recount.wrong_nodes, len(tree.nodes)
    shown = wrong[0] if wrong else 1
    model, ours = _describe(tree.by_number[shown]), _describe(recount.nodes[shown])
    found.add(
        "Node counts and values",
        model,
        ours,
        not wrong,
        f"{total - len(wrong)} of {total} nodes agree.",
    )
    if total := sum(len(node.splits) for node in tree.nodes):
        note = "The costs were inferred from the scores." if recount.costs else ""
        if recount.wrong_splits:
            number, split = recount.wrong_splits[0]
            note = f"The first is on {tree.predictors[split.variable].name} in node {number}."
        ours = f"{total - len(recount.wrong_splits):,} recount"
        found.add("Cuts and scores", f"{total:,} splits", ours, not recount.wrong_splits, note)


def _question(tree: Tree, number: int) -> str:
    is_leaf = tree.by_number[number].is_leaf
    return f"node {number}: {'a leaf' if is_leaf else node_label(tree, 2 * number, 10)}"


def _check_refit(tree: Tree, rows: Rows, comparison: Comparison, found: Findings) -> None:
    refit, ties, pruned = comparison.refit, comparison.ties, comparison.pruned
    if pruned:
        text = f"The model was pruned after the fit, at node {', '.join(map(str, pruned[:10]))}."
        found.excuses.append(Cause("later pruning", text))
    if comparison.overlooked:
        text = (
            f"In node {comparison.overlooked[0]} R passed over a better split, as its rounding "
            "can with the information criterion and fractional weights."
        )
        found.excuses.append(Cause("rounding in R", text))
    elif ties:
        text = f"In node {ties[0]} two choices tie: they score the same, and R took the other."
        found.excuses.append(Cause("harmless tie", text))
    model, ours = f"{len(tree.nodes)} nodes", f"{len(refit.nodes)} nodes"
    if odd := comparison.wrong or ties:
        model, ours = _question(tree, odd[0]), _question(refit, odd[0])
    note = "" if comparison.wrong else " ".join(excuse.explanation for excuse in found.excuses)
    found.add("Refitted structure", model, ours, not comparison.wrong, note)

    def add(check: str, model: str, ours: str, is_same: bool) -> None:
        is_excused = not is_same and bool(ties) and not comparison.wrong
        found.add(
            check,
            model,
            ours,
            None if is_excused else is_same,
            "It follows from the above." * is_excused,
        )

    def cps(each: Tree) -> str:
        shown = ", ".join(f"{row[0]:.7g}" for row in each.cp_rows[:3])
        return f"CP {shown}{', ...' * (len(each.cp_rows) > 3)}"

    if tree.cp_rows:
        add("cp table", cps(tree), cps(refit), same_cp_table(tree.cp_rows, refit.cp_rows, slice(3)))
    stored, again = (
        np.array([(node.value, *node.details) for node in each.nodes]).take(
            each.locate(rows.data, unseen="code"), axis=0
        )
        for each in (tree, refit.snip(pruned))
    )
    noise = 1e-11 * np.abs(stored).max()
    same = int(np.isclose(stored, again, 1e-8, noise, equal_nan=True).all(axis=1).sum())
    add("Predictions", f"{len(stored):,} rows", f"{same:,} the same", same == len(stored))


def _check_xerror(
    counter: Counter, comparison: Comparison, seed: Any, shuffled: bool, found: Findings
) -> None:
    tree, refit = counter.tree, comparison.refit
    if not tree.cp_rows or len(tree.cp_rows[0]) < 5:
        return
    model = ", ".join(f"{row[3]:.7g}" for row in tree.cp_rows[:3])
    has_folds = tree.training is not None and tree.training.folds is not None
    if not (has_folds or seed is not None) or len(refit.cp_rows[0]) < 5:
        found.add("xerror", model, "", None, _NO_FOLDS)
        return
    ours = ", ".join(f"{row[3]:.7g}" for row in refit.cp_rows[:3])
    if same_cp_table(tree.cp_rows, refit.cp_rows, slice(3, 5)):
        found.add("xerror", model, ours, True)
        return
    # A level that a node lacks in some fold strands a row just as a gap does.
    has_gaps = any(column.dtype.kind != "f" or np.isnan(column).any() for column in counter.columns)
    # A root's held-out error depends on the folds alone. For classes it takes splits to tell.
    telling = 3 if tree.method == "class" else 1
    stored, again = ([row[3:5] for row in each.cp_rows[:telling]] for each in (tree, refit))
    has_same_folds = len(tree.cp_rows) > telling and close(stored, again)
    reasons = {
        "The rows are in another order, so the folds are not R's.": shuffled,
        "It follows from the above.": bool(comparison.ties),
        "Some costs are unknown.": source_of(tree).hides_cost,
        "With usesurrogate below 2, R scores some rows with another row's loss.": (
            has_gaps and tree.control.usesurrogate < 2
        ),
        "The folds are R's, but a tie in one may have fallen the other way.": has_same_folds,
    }
    reason = next((text for text, holds in reasons.items() if holds), "")
    is_only_fault = all(check[3] is not False for check in found.checks)
    found.add("xerror", model, ours, None if reason else False, reason)
    if is_only_fault and not reason:
        text = "Only xerror differs: R had another seed, or drew numbers between it and the fit."
        found.blame(Cause("other folds", text))


def _last_resort(tree: Tree, comparison: Comparison) -> Cause:
    """Everything stored recounts, so the difference is in a column that the model passed over."""
    for number in comparison.wrong:
        known = {split.variable for split in tree.by_number[number].splits}
        for split in comparison.refit.by_number[number].splits:
            if split.variable not in known:
                name = tree.predictors[split.variable].name
                text = f"In node {number} the data gives {name!r} a split that the model lacks."
                return Cause("changed column", f"{text} That column or another has changed.")
    return Cause("unknown", "The rows' values differ in a way that no one column explains.")
