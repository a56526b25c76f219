"""A printed tree counted again, allowing for its rounded cuts and for its unprinted surrogates."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.crosscheck.findings import Places
from stattree.analysis.crosscheck.recount import Recounter
from stattree.analysis.crosscheck.rounding import Rounded, half_unit, significant
from stattree.analysis.crosscheck.rows import ModelRows
from stattree.data.labels import UNSEEN, match_labels
from stattree.interop.r_printed import Printout
from stattree.tree.model import Tree
from stattree.tree.nodes import RIGHT, Node
from stattree.tree.routing import divide

# With five classes or more, R prints each probability to two digits.
_MANY_CLASSES, _FEW_DIGITS = 5, 2


@dataclass
class PrintedCount:
    """`tree` has the data's outcome, and the exact cuts that the printed ones stand for."""

    tree: Tree
    rows: ModelRows
    nodes: dict[int, Node] = field(default_factory=dict)
    """From the rows that surely reach each node."""
    unsure: dict[int, int] = field(default_factory=dict)
    """How many rows with gaps may also have reached a node."""
    wrong_sizes: list[int] = field(default_factory=list)
    wrong_figures: list[int] = field(default_factory=list)
    wrong_cuts: list[int] = field(default_factory=list)
    costs: dict[int, float] = field(default_factory=dict)
    """What a mistake costs where a class is predicted, if the losses show a loss matrix."""
    distance: float = 0.0
    """How far the fitted values are from the printed ones, as a share of their range."""

    @property
    def wrong(self) -> list[int]:
        return [
            number for number in self.nodes if number in {*self.wrong_sizes, *self.wrong_figures}
        ]

    @property
    def misfit(self) -> tuple[bool, int, float]:
        """An outcome that gives the root's figures beats any that does not."""
        return 1 in self.wrong and len(self.wrong) > 1, len(self.wrong), self.distance

    @property
    def agrees(self) -> bool:
        return not (self.wrong_sizes or self.wrong_figures or self.wrong_cuts)


def count_printed(printout: Printout, tree: Tree, rows: ModelRows) -> PrintedCount:
    assert rows.problem is not None
    counter, found = Recounter(tree, rows.frame, rows.problem), PrintedCount(tree, rows)
    nothing = np.empty(0, np.intp)
    pending, exact, members = {1: (np.arange(len(counter.y)), nothing)}, [], {}
    for node in tree.nodes:
        sure, unsure = members[node.number] = pending.pop(node.number)
        with np.errstate(divide="ignore", invalid="ignore"):
            found.nodes[node.number] = counter.node(node, sure)
        if len(unsure):
            found.unsure[node.number] = len(unsure)
        if not len(sure) <= node.n <= len(sure) + len(unsure):
            found.wrong_sizes.append(node.number)
        if (split := node.primary) is not None:
            values = counter.columns[split.variable]
            if split.sides is None:
                size = tree.by_number[2 * node.number + (split.below == RIGHT)].n
                cut = _exact_cut(split.cut, printout.digits, values[sure], size)
                if cut is None and not len(unsure):
                    found.wrong_cuts.append(node.number)
                split = replace(split, cut=split.cut if cut is None else cut)
            is_gap = np.isnan(values) if split.sides is None else values < 0
            # R prints every level that a node has, so a row with another is none of its rows.
            is_gap = is_gap & ~rows.strangers.get(tree.predictors[split.variable], np.False_)
            for child, goes in enumerate(divide(split, values), 2 * node.number):
                maybe = [unsure[goes[unsure] | is_gap[unsure]], sure[is_gap[sure]]]
                pending[child] = sure[goes[sure]], np.concatenate(maybe)
        exact.append(replace(node, primary=split))
    found.tree = replace(tree, nodes=tuple(exact))
    (_check_classes if tree.method == "class" else _check_values)(printout, counter, members, found)
    return found


def _exact_cut(printed: float, digits: int, values: NDArray[Any], below: int) -> float | None:
    """Of the midpoints that R would print so, the one that leaves `below` rows under it."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    middles = (distinct[:-1] + distinct[1:]) / 2
    noise = 1e-13 * np.abs(distinct[:-1])
    near = np.flatnonzero(
        np.abs(middles - printed) <= half_unit(printed, digits) * 1.000001 + noise
    )
    return (
        float(middles[near[np.abs(counts.cumsum()[near] - below).argmin()]]) if len(near) else None
    )


Members = dict[int, tuple[Places, Places]]


def _mean_may_be(figure: Rounded, y: NDArray[Any], rows: tuple[Places, Places], size: int) -> bool:
    """Whether some choice among the rows with gaps gives this mean."""
    sure, unsure = rows
    more, others = size - len(sure), np.sort(y[unsure])
    if not 0 <= more <= len(unsure):
        return True  # Its size is already known to be wrong.
    low, high = (y[sure].sum() + part.sum() for part in (others[:more], others[::-1][:more]))
    return figure.holds(low / size, high / size)


def _check_values(
    printout: Printout, counter: Recounter, members: Members, found: PrintedCount
) -> None:
    root, errors = counter.tree.nodes[0], []
    scale = abs(root.value) + math.sqrt(abs(root.risk) / root.n)
    for number, again in found.nodes.items():
        line = printout.lines[number]
        value = significant(line.value, printout.digits, 1e-11 * scale)
        risk = significant(line.risk, printout.digits, 1e-11 * root.n * scale**2)
        if number not in found.unsure:
            is_right = value.holds(again.value) and risk.holds(again.risk)
        else:
            is_plain = counter.tree.method == "anova" and np.ptp(counter.weights) == 0
            is_right = not is_plain or _mean_may_be(value, counter.y, members[number], line.n)
        found.wrong_figures += [] if is_right else [number]
        errors.append(abs(float(line.value) - again.value))
    spread = np.ptp([node.value for node in counter.tree.nodes]) or scale
    found.distance = float(np.median(np.nan_to_num(errors, nan=np.inf)) / (spread or 1))


def _check_classes(
    printout: Printout, counter: Recounter, members: Members, found: PrintedCount
) -> None:
    tree, priors = counter.tree, counter.problem.outcome.priors
    digits = printout.digits if tree.n_classes < _MANY_CLASSES else _FEW_DIGITS
    # A prior that was read from the root is itself rounded.
    noise = 4 * 10.0**-digits if tree.parms.prior else 1e-12
    is_plain = not tree.parms.prior and np.ptp(counter.weights) == 0
    ratios: dict[int, dict[int, float]] = {}
    errors, doubtful = [], []
    for number, again in found.nodes.items():
        line, ours = printout.lines[number], counter.chances(again)
        chances = [significant(text, digits, noise) for text in line.chances]
        errors.append(np.abs(np.array(line.chances, float) - ours).max())
        if number in found.unsure:
            is_right = not is_plain or all(
                _mean_may_be(chance, counter.y == code, members[number], line.n)
                for code, chance in enumerate(chances)
            )
        elif is_right := all(map(Rounded.holds, chances, ours)):
            code = int(match_labels([line.value], tree.classes)[0])
            code = printout.tree.classes.index(line.value) if code == UNSEEN else code
            loss = float(np.delete(again.details * priors, code).sum())
            ratios.setdefault(code, {})[number] = float(line.risk) / loss if loss else math.nan
            margin = noise * 10 * tree.nodes[0].n
            is_usual = significant(line.risk, printout.digits, margin).holds(loss)
            doubtful += [] if is_usual and ours[code] >= ours.max() - noise else [number]
        found.wrong_figures += [] if is_right else [number]
    costs = {code: [r for r in each.values() if not math.isnan(r)] for code, each in ratios.items()}
    is_costed = all(
        np.allclose(each, each[0], rtol=10.0 ** (2 - digits)) for each in costs.values() if each
    )
    # One wrong loss could pass for a cost, so a cost must show twice or be a round number.
    odd = [each for each in costs.values() if each and not np.isclose(each[0], 1)]
    is_shown = bool(odd) and all(len(each) > 1 or (2 * each[0]) % 1 < 1e-6 for each in odd)
    if doubtful and is_shown and is_costed and tree.n_classes == 2:
        found.costs = {code: each[0] for code, each in costs.items() if each}
    else:
        found.wrong_figures += doubtful
    found.distance = float(np.median(np.nan_to_num(errors, nan=1.0)))
