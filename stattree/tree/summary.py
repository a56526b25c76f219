"""The text of R's `summary` for a tree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stattree.data.formulas.functions import FUNCTIONS
from stattree.data.vectors import Vector, constant
from stattree.stats.r_print import format_number, format_numbers, named_lines, pad, r_format
from stattree.tree.console import call_lines, rounded, signif
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.structure import TreeStructure
from stattree.tree.text import cp_lines, size_line

_LETTERS = {LEFT: "L", NOWHERE: "-", RIGHT: "R"}
_LONGEST_ALIGNED = 24


def summary_text(tree: TreeStructure) -> str:
    lines = ["Call:", *call_lines(tree.call), f"  {size_line(tree)}", "", *cp_lines(tree, 7)]
    importance = tree.variable_importance
    shares = (100 * importance / importance.sum()).round()
    if len(shares := shares[shares > 0]):
        texts = [f"{share:.0f}" for share in shares]
        lines += ["", "Variable importance", *named_lines(list(shares.index), texts)]
    cuts = [split.cut for node in tree.nodes for split in node.splits if split.sides is None]
    cut_texts = dict(zip(cuts, pad([format_number(signif(cut)) for cut in cuts]), strict=True))
    # R leaves out the children of a split that has no complexity.
    nodes = [
        node
        for node in sorted(tree.nodes, key=lambda node: node.number)
        if node.number == 1 or tree.by_number[node.number // 2].complexity > 0
    ]
    for node, values in zip(nodes, _value_lines(tree, nodes), strict=True):
        title = f"Node number {node.number}: {node.n} observations"
        if node.primary and node.complexity >= 0:
            title += f",    complexity param={format_number(signif(node.complexity))}"
        lines += ["", title, values]
        if node.primary and node.complexity > 0:
            lines += _split_lines(tree, node, cut_texts)
    return "\n".join([*lines, ""])


def _value_lines(tree: TreeStructure, nodes: Sequence[Node]) -> list[str]:
    def g(value: float) -> str:
        return r_format(value, ".7g")

    def per(risk: float, weight: float) -> str:
        with np.errstate(divide="ignore", invalid="ignore"):
            return g(np.float64(risk) / weight)

    if tree.method == "anova":
        return [f"  mean={g(n.value)}, MSE={per(n.risk, n.weight)} " for n in nodes]
    if tree.method != "class":
        return [
            f"  events={g(n.details[1])},  estimated rate={g(n.value)} , "
            f"mean deviance={per(n.risk, n.weight)} "
            for n in nodes
        ]
    total = tree.nodes[0].weight
    names = pad([tree.classes[int(node.value) - 1] for node in nodes])
    return [
        f"  predicted class={name}  expected loss={per(n.risk, total * n.details[-1])}  "
        f"P(node) ={g(n.details[-1])}\n"
        f"    class counts: {' '.join(f'{size:5g}' for size in n.class_weights)}\n"
        f"   probabilities: {' '.join(f'{chance:5.3f}' for chance in n.probabilities)} "
        for n, name in zip(nodes, names, strict=True)
    ]


def _split_lines(tree: TreeStructure, node: Node, cut_texts: dict[float, str]) -> list[str]:
    left, right = tree.by_number[2 * node.number], tree.by_number[2 * node.number + 1]
    sons = f"  left son={left.number} ({left.n} obs) right son={right.number} ({right.n} obs)"
    if stayed := node.n - left.n - right.n:
        sons += f", {stayed} observation{'s remain' if stayed > 1 else ' remains'}"
    primaries, surrogates = node.splits[: 1 + len(node.competitors)], node.surrogates
    lines = [sons, "  Primary splits:"]
    gains = rounded([split.improve for split in primaries])
    for split, text, gain in zip(
        primaries, _questions(tree, primaries, cut_texts), gains, strict=True
    ):
        lines.append(f"{text} improve={gain}, ({node.n - split.count} missing)")
    if surrogates:
        lines.append("  Surrogate splits:")
        agreements = _three_places([split.improve for split in surrogates])
        adjusted = _three_places([split.adj for split in surrogates])
        for split, text, agree, adj in zip(
            surrogates, _questions(tree, surrogates, cut_texts), agreements, adjusted, strict=True
        ):
            lines.append(f"{text} agree={agree}, adj={adj}, ({split.count} split)")
    return lines


def _three_places(values: Sequence[float]) -> list[str]:
    r_round, three = FUNCTIONS["round"].apply, replace(constant(3), is_constant=True)
    return format_numbers(r_round(Vector("numeric", np.array(values)), three).values.tolist())


def _questions(
    tree: TreeStructure, splits: Sequence[Split], cut_texts: dict[float, str]
) -> list[str]:
    texts = [
        f"< {cut_texts[split.cut]} to the {'left, ' if split.below == LEFT else 'right,'}"
        if split.sides is None
        else f"splits as  {''.join(_LETTERS[side] for side in split.sides)},"
        for split in splits
    ]
    if max(map(len, texts)) <= _LONGEST_ALIGNED:
        texts = pad(texts)
    names = pad([tree.predictors[split.variable].name for split in splits])
    return [f"      {name} {text}" for name, text in zip(names, texts, strict=True)]
