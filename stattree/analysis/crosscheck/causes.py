"""Why a model and its data disagree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.crosscheck.recount import Counter, Recount, close
from stattree.analysis.crosscheck.rows import Rows, encode, named_positions, prepare, source_of
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column, columns_of
from stattree.data.vectors import count_rows
from stattree.errors import StattreeError
from stattree.tree.model import Tree


@dataclass(frozen=True)
class Cause:
    name: str
    explanation: str


def differing(old: NDArray[Any], new: NDArray[Any]) -> NDArray[np.bool_]:
    scale = np.abs(old[np.isfinite(old)]).mean() if np.isfinite(old).any() else 0.0
    flagged = ~np.isclose(old, new, rtol=1e-11, atol=1e-11 * scale, equal_nan=True)
    return np.asarray(flagged.any(axis=1) if flagged.ndim == 2 else flagged)


def describe_change(
    old: NDArray[Any], new: NDArray[Any], levels: tuple[str, ...], positions: NDArray[Any]
) -> str:
    """How a column differs from the model's, as the end of a sentence."""
    flagged = differing(old, new)
    if levels:
        involved = np.union1d(old[flagged], new[flagged])
        if len(involved) == 2 and involved[0] >= 0 and flagged[np.isin(old, involved)].all():
            return swapped(levels, *involved)
    elif flagged.sum() > 2:
        with np.errstate(all="ignore"):
            ratio = np.median((new / old)[flagged])
        if np.isfinite(ratio) and close(old * ratio, new):
            return rescaled(ratio)
    return f"changed in {count_rows(flagged, positions)}"


def swapped(levels: tuple[str, ...], first: int, second: int) -> str:
    return f"has its levels {levels[first]!r} and {levels[second]!r} swapped"


def rescaled(ratio: float) -> str:
    return f"was rescaled: its values are {ratio:.6g} times those that the model saw"


def other_rows(tree: Tree, data: Any, weights: Any, rows: Rows) -> Cause:
    size, found = tree.nodes[0].n, len(rows.positions)
    count = abs(found - size)
    change = "missing from" if found < size else "extra in"
    text = (
        f"The model was fitted on {size:,} rows and the data gives {found:,}: "
        f"{count:,} {'row is' if count == 1 else 'rows are'} {change} the data."
    )
    if (dropped := sum(rows.frame.dropped.values())) != tree.n_dropped:
        text += f" Gaps drop {dropped:,} of its rows, and dropped {tree.n_dropped:,} in the fit."
    if found > size and (places := named_positions(tree, data)) is not None:
        named = prepare(tree, data, weights, places)
        if named.problem and Counter(tree, named.frame, named.problem).count().agrees:
            extra = ~np.isin(rows.positions, places)
            text += f" Every node recounts without {count_rows(extra, rows.positions)}."
    return Cause("other rows", text)


def reordered_levels(tree: Tree, rows: Rows) -> tuple[list[str], list[str]]:
    """Factors whose levels the data orders otherwise: those where it matters, and the rest."""
    response = rows.frame.response
    outcome = Predictor(response.name, response.expression, "factor", tree.classes)
    serious: list[str] = []
    harmless: list[str] = []
    for factor in (p for p in (*tree.predictors, outcome) if p.levels):
        vector = compute(factor.expression, rows.data)
        own = [level for level in vector.levels if level in set(factor.levels)]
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


def changed_outcome(tree: Tree, rows: Rows, recount: Recount, y: NDArray[Any]) -> Cause | None:
    old, name = tree.training, rows.frame.response.name
    if old is None or old.y is None:
        root, again = tree.nodes[0], recount.nodes[1]
        if 1 in recount.wrong_nodes and close(root.weight, again.weight):
            return Cause("changed outcome", f"The outcome {name!r} changed: its totals differ.")
        return None
    if not differing(old.y, y).any():
        return None
    if (old.where != recount.where).any():
        if close(np.sort(old.y, axis=0), np.sort(y, axis=0)):
            return None
        if not np.array_equal(np.sort(old.where), np.sort(recount.where)):
            text = "The data has as many rows as the model, but other outcomes and predictors."
            return Cause("other rows", text)
    before, after = old.y, y
    if y.ndim == 2:
        column = int(differing(old.y[:, 1], y[:, 1]).any())
        before, after = old.y[:, column], y[:, column]
        if not column and tree.method == "exp":
            return Cause("changed outcome", f"The times in the outcome {name!r} changed.")
        if not column:
            change = describe_change(before, after, (), rows.positions)
            return Cause("changed column", f"The exposure of the outcome {name!r} {change}.")
    change = describe_change(before, after, tree.classes, rows.positions)
    return Cause("changed outcome", f"The outcome {name!r} {change}.")


def changed_weights(tree: Tree, rows: Rows, recount: Recount) -> Cause | None:
    first = recount.wrong_nodes[0] if recount.wrong_nodes else 1
    node, again = tree.by_number[first], recount.nodes[first]
    is_weighted = tree.weights is not None or rows.frame.weights is not None
    if not is_weighted or node.n != again.n or close(node.weight, again.weight):
        return None
    text = (
        f"The weights differ: the rows of node {first} weigh {node.weight:.10g} in the model "
        f"and {again.weight:.10g} here."
    )
    if again.weight == again.n:
        text += " Neither the file nor the data has the model's weights: pass them as weights."
    return Cause("weights", text)


def against_saved_data(tree: Tree, data: Any, rows: Rows, shuffled: bool) -> list[str] | None:
    """How the predictors differ from those saved with the model. None if none can be trusted."""
    saved = source_of(tree).data
    if saved is None or saved is data:
        return None
    own = tree.for_data(saved)
    places = named_positions(own, saved)
    try:
        old = None if places is None else prepare(own, saved, None, places)
    except StattreeError:
        return None
    if not (old and old.problem and len(old.positions) == len(rows.positions)):
        return None
    if not Counter(own, old.frame, old.problem).count(source_of(tree).hides_cost).agrees:
        return None
    changes = []
    for name in dict.fromkeys(n for p in tree.predictors for n in columns_of(p.expression)):
        if name in old.data and name in rows.data and old.data[name].dtype.kind == "f":
            before, after = (compute(Column(name), each.data).values for each in (old, rows))
            if not shuffled and differing(before, after).any():
                change = describe_change(before, after, (), rows.positions)
                return [f"The column {name!r} {change}."]
    for was, now in zip(
        (*own.inputs, *own.predictors), (*tree.inputs, *tree.predictors), strict=True
    ):
        if set(map(str, rows.data.columns)).issuperset(columns_of(now.expression)):
            before, after = encode(was, old.data), encode(now, rows.data)
            if differing(*(np.sort([before, after]) if shuffled else (before, after))).any():
                change = describe_change(before, after, now.levels, rows.positions)
                changes.append(f"The column {now.name!r} {change}.")
    return changes
