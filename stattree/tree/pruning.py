"""Cutting a tree back, and choosing where."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from stattree.errors import StattreeError
from stattree.tree.nodes import Node, lineage

CpRows = tuple[tuple[float, ...], ...]


def collapse(nodes: Sequence[Node], numbers: Collection[int]) -> tuple[list[Node], list[int]]:
    """Make the given nodes leaves. Also gives each old node's position among the new ones."""
    kept: list[Node] = []
    moved: list[int] = []
    open_numbers = {0}
    for node in nodes:
        if node.number // 2 in open_numbers:
            if node.number in numbers:
                kept.append(node.as_leaf())
            else:
                kept.append(node)
                open_numbers.add(node.number)
        # In depth-first order a dropped node follows the leaf that replaces it.
        moved.append(len(kept) - 1)
    return kept, moved


def shorten(rows: CpRows, cp: float) -> CpRows:
    """The cp table of a tree pruned at `cp`."""
    last = next((place for place, row in enumerate(rows) if row[0] <= cp), None)
    return rows if last is None else (*rows[:last], (cp, *rows[last][1:]))


def choose_cp(rows: CpRows, rule: str) -> float:
    """The cp of least cross-validated error, or of the smallest tree within a standard error."""
    if rule not in ("min", "1se"):
        raise StattreeError(f'Prune by a number, "min" or "1se", not by {rule!r}.')
    if not rows or len(rows[0]) < 5:
        raise StattreeError(f'Pruning by "{rule}" needs cross-validation: fit with xval=10.')
    # The last pair of columns is always the right one, even where R's transposes the loss.
    error, spread = min((row[-2:] for row in rows), key=lambda pair: pair[0])
    allowed = (error + (spread if rule == "1se" else 0.0)) * (1 + 1e-12)
    return next((row[0] for row in rows if row[-2] <= allowed), rows[0][0])


def weakest_links(nodes: Sequence[Node]) -> tuple[list[Node], CpRows]:
    """The complexities and cp table of a tree that rpart did not grow (Breiman et al., 1984)."""
    risk, scale = {node.number: node.risk for node in nodes}, nodes[0].risk or 1.0
    inner = [node.number for node in reversed(nodes) if node.primary]
    complexity: dict[int, float] = {}
    rows, cp = [], 0.0
    while True:
        subtrees: dict[int, tuple[float, int]] = {}
        for number in inner:
            left, right = (
                subtrees.get(child, (risk[child], 0)) for child in (2 * number, 2 * number + 1)
            )
            subtrees[number] = left[0] + right[0], left[1] + right[1] + 1
        error, splits = subtrees.get(1, (risk[1], 0))
        rows.append((cp, float(splits), error / scale))
        if not inner:
            return [replace(n, complexity=complexity.get(n.number, 0.0)) for n in nodes], tuple(
                rows[::-1]
            )
        gains = {n: (risk[n] - left) / count / scale for n, (left, count) in subtrees.items()}
        cp = max(min(gains.values()), 0.0)
        complexity |= {n: cp for n in inner if any(gains[above] <= cp for above in lineage(n))}
        inner = [number for number in inner if number not in complexity]
