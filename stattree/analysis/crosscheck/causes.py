"""Why a model and its data disagree."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.crosscheck.findings import Cause, Places, shown_labels, some_rows
from stattree.analysis.crosscheck.matching import RowMatcher
from stattree.analysis.crosscheck.recount import Recount, close
from stattree.analysis.crosscheck.rows import (
    ModelRows,
    column_name,
    labels_in,
    outcome_of,
    source_of,
)
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column
from stattree.data.identifiers import is_identifier
from stattree.messages import say, say_count, sentences
from stattree.tree.model import Tree


def differing(old: NDArray[Any], new: NDArray[Any]) -> NDArray[np.bool_]:
    scale = np.abs(old[np.isfinite(old)]).mean() if np.isfinite(old).any() else 0.0
    flagged = ~np.isclose(old, new, rtol=1e-11, atol=1e-11 * scale, equal_nan=True)
    return np.asarray(flagged.any(axis=1) if flagged.ndim == 2 else flagged)


def the_column(name: str) -> str:
    return say("The column {name!r}", name=name)


def describe_change(
    subject: str, old: NDArray[Any], new: NDArray[Any], levels: tuple[str, ...], positions: Places
) -> str:
    """How a column differs from the model's."""
    flagged = differing(old, new)
    if levels:
        involved = np.union1d(old[flagged], new[flagged])
        if len(involved) == 2 and involved[0] >= 0 and flagged[np.isin(old, involved)].all():
            return swapped(subject, levels, *involved)
    elif flagged.sum() > 2:
        with np.errstate(all="ignore"):
            ratio = np.median((new / old)[flagged])
        if np.isfinite(ratio) and close(old * ratio, new):
            return rescaled(subject, ratio)
    return say("{subject} changed in {rows}.", subject=subject, rows=some_rows(flagged, positions))


def swapped(subject: str, levels: tuple[str, ...], first: int, second: int) -> str:
    if is_identifier("", levels, math.inf):
        return say("{subject} has two of its levels swapped.", subject=subject)
    return say(
        "{subject} has its levels {first!r} and {second!r} swapped.",
        subject=subject,
        first=levels[first],
        second=levels[second],
    )


def rescaled(subject: str, ratio: float) -> str:
    return say(
        "{subject} was rescaled: its values are {ratio:.6g} times those that the model saw.",
        subject=subject,
        ratio=ratio,
    )


def other_rows(matcher: RowMatcher, count: int) -> Cause:
    """Why the model's rows were not found, where the data gives `count`, and what would help."""
    tree, size = matcher.tree, matcher.size
    texts = [
        say(
            "The model was fitted on {size:,} rows and the data gives {count:,}.",
            size=size,
            count=count,
        )
    ]
    if source_of(tree).invents_rows:
        text = say("Its sampling made rows up, which no file holds. Give the rows that it made.")
        return Cause("rows not recorded", sentences([*texts, text]))
    names = tree.training.index if tree.training else None
    is_renumbered = names is None or (
        names.dtype.kind == "i"
        and names.is_monotonic_increasing
        and names[-1] <= size + tree.n_dropped
    )
    if count > size and is_renumbered and tree.is_from_r and matcher.holds_the_rows():
        text = say(
            "Its rows may be among these, but it does not record which, and no simple filter or "
            "draw gives them. Give just the training rows, or the seed that was set before they "
            "were drawn, or have the model saved with model = TRUE."
        )
        return Cause("rows not recorded", sentences([*texts, text]))
    if count < size:
        texts.append(
            say_count(
                "{count:,} row is missing from the data.",
                "{count:,} rows are missing from the data.",
                size - count,
            )
        )
    elif not tree.is_from_r:
        texts.append(
            say_count(
                "{count:,} row is extra in the data.",
                "{count:,} rows are extra in the data.",
                count - size,
            )
        )
    elif is_renumbered:
        text = say(
            "It does not record which, and the data holds too few rows like them, so it is not the "
            "data that R read. To see what changed, give just the training rows."
        )
        texts.append(text)
    else:
        text = say(
            "It names its rows, but the data holds others in their places: rows were added, "
            "removed or sorted since. Give the file as R read it, or just the training rows."
        )
        texts.append(text)
    if (dropped := int((~matcher.is_usable).sum())) != tree.n_dropped:
        text = say(
            "Gaps drop {count:,} of the data's rows, and dropped {fitted:,} in the fit.",
            count=dropped,
            fitted=tree.n_dropped,
        )
        texts.append(text)
    return Cause("other rows", sentences(texts))


def new_levels(tree: Tree, factor: Predictor, rows: ModelRows) -> Cause:
    flagged = rows.strangers[factor]
    labels = labels_in(factor, rows.data[flagged])
    text = say(
        "The column {name!r} has labels that the model lacks, {labels}, in {rows}. The model has "
        "{levels}.",
        name=column_name(factor),
        labels=shown_labels(factor.name, labels, factor.levels),
        rows=some_rows(flagged, rows.positions),
        levels=shown_labels(factor.name, factor.levels),
    )
    return Cause("changed outcome" if factor == outcome_of(tree) else "changed column", text)


def reordered_levels(tree: Tree, rows: ModelRows) -> tuple[list[str], list[str]]:
    """Factors whose levels the data orders otherwise: those where it matters, and the rest."""
    serious: list[str] = []
    harmless: list[str] = []
    for factor in (p for p in (*tree.predictors, outcome_of(tree)) if p.levels):
        vector, known = compute(factor.expression, rows.data), set(factor.levels)
        own = [level for level in vector.levels if level in known]
        shared = set(own)
        if vector.kind != "text" and own != [level for level in factor.levels if level in shared]:
            (serious if factor.kind == vector.kind == "ordered" else harmless).append(factor.name)
    return serious, harmless


def is_shuffled(tree: Tree, where: NDArray[Any], y: NDArray[Any]) -> bool:
    """Whether the data holds the model's rows in another order."""
    old = tree.training
    if old is None or len(where) != len(old.where):
        return False
    if len(tree.nodes) > 1 and (where == old.where).all():
        return False
    sides = [[old.where], [where]] if old.y is None else [[old.where, old.y], [where, y]]
    tables = [np.column_stack(side) for side in sides]
    if not differing(*tables).any():
        return False
    return not differing(*(table[np.lexsort(table.T.round(9)[::-1])] for table in tables)).any()


def changed_outcome(tree: Tree, rows: ModelRows, recount: Recount, y: NDArray[Any]) -> Cause | None:
    old, name = tree.training, rows.frame.response.name
    subject, text = say("The outcome {name!r}", name=name), ""
    if old is None or old.y is None:
        is_routed = old is not None and bool((old.where == recount.where).all())
        is_outcome = 1 in recount.wrong_nodes or (is_routed and recount.wrong_nodes)
        if is_outcome and close(tree.nodes[0].weight, recount.nodes[1].weight):
            text = say("{subject} changed: its totals differ.", subject=subject)
            return Cause("changed outcome", text)
        return None
    if not differing(old.y, y).any():
        return None
    if (old.where != recount.where).any():
        if close(np.sort(old.y, axis=0), np.sort(y, axis=0)):
            return None
        if not np.array_equal(np.sort(old.where), np.sort(recount.where)):
            text = say("The data has as many rows as the model, but other outcomes and predictors.")
            return Cause("other rows", text)
    before, after = old.y, y
    if y.ndim == 2:
        column = int(differing(old.y[:, 1], y[:, 1]).any())
        before, after = old.y[:, column], y[:, column]
        if not column and tree.method == "exp":
            text = say("The times in the outcome {name!r} changed.", name=name)
            return Cause("changed outcome", text)
        if not column:
            subject = say("The exposure of the outcome {name!r}", name=name)
            text = describe_change(subject, before, after, (), rows.positions)
            return Cause("changed column", text)
    text = describe_change(subject, before, after, tree.classes, rows.positions)
    return Cause("changed outcome", text)


def changed_weights(tree: Tree, rows: ModelRows, recount: Recount) -> Cause | None:
    first = recount.wrong_nodes[0] if recount.wrong_nodes else 1
    node, again = tree.by_number[first], recount.nodes[first]
    is_weighted = node.weight != node.n or rows.frame.weights is not None
    if not is_weighted or node.n != again.n or close(node.weight, again.weight):
        return None
    text = say(
        "The weights differ: the rows of node {node} weigh {theirs:.10g} in the model and "
        "{ours:.10g} here.",
        node=first,
        theirs=node.weight,
        ours=again.weight,
    )
    advice = say("Neither the file nor the data has the model's weights: pass them as weights.")
    return Cause("weights", sentences([text, advice if again.weight == again.n else ""]))


def against_stored_values(tree: Tree, rows: ModelRows, shuffled: bool) -> dict[Predictor, str]:
    """How each predictor that changed differs from the values that the model's file holds."""
    changes: dict[Predictor, str] = {}
    stored = source_of(tree).columns
    for predictor, old, new in zip(tree.predictors, stored, rows.frame.columns, strict=True):
        if differing(*(np.sort([old, new]) if shuffled else (old, new))).any():
            subject = the_column(column_name(predictor))
            if isinstance(predictor.expression, Column):
                text = describe_change(subject, old, new, predictor.levels, rows.positions)
            else:
                flagged = some_rows(differing(old, new), rows.positions)
                text = say("{subject} changed in {rows}.", subject=subject, rows=flagged)
            changes[predictor] = text
    return changes
