"""The text of R's `print` and `printcp` for a tree."""

from stattree.data.collation import sort_levels
from stattree.stats.r_print import format_number, format_numbers, pad
from stattree.tree.console import call_lines, matrix_lines, rounded, word_lines
from stattree.tree.labels import node_label
from stattree.tree.structure import TreeStructure
from stattree.tree.tables import CP_COLUMNS

_TITLES = {
    "class": "Classification tree:",
    "anova": "Regression tree:",
    "poisson": "Rates regression tree:",
    "exp": "Survival regression tree:",
}


def size_line(tree: TreeStructure) -> str:
    size, dropped = tree.nodes[0].n, tree.n_dropped
    if not dropped:
        return f"n= {size} "
    return f"n={size} ({dropped} observation{'s' * (dropped > 1)} deleted due to missingness)"


def cp_lines(tree: TreeStructure, digits: int) -> list[str]:
    """R's own five columns of the cp table."""
    return matrix_lines(CP_COLUMNS[:5], tree.cp_rows, digits) if tree.cp_rows else []


def print_text(tree: TreeStructure) -> str:
    nodes = tree.nodes
    if tree.method == "class":
        header, values = "loss, yval, (yprob)", _class_values(tree)
    else:
        header, values = "deviance, yval", rounded([node.value for node in nodes])
    numbers = pad([str(node.number) for node in nodes], right=True)
    risks = rounded([node.risk for node in nodes])
    lines = [size_line(tree), "", f"node), split, n, {header}", "      * denotes terminal node", ""]
    for node, number, risk, value in zip(nodes, numbers, risks, values, strict=True):
        label, mark = node_label(tree, node.number), "*" if node.is_leaf else " "
        lines.append(f"{'  ' * node.depth}{number}) {label} {node.n} {risk} {value} {mark}")
    return "\n".join(lines)


def _class_values(tree: TreeStructure) -> list[str]:
    count = tree.n_classes
    chances = [chance for node in tree.nodes for chance in node.probabilities]
    if count > 4:
        texts = [f"{chance:.2g}" for chance in chances]
    else:
        texts = format_numbers(chances)
        if "e" not in texts[0] and len(texts[0].partition(".")[2]) < 7:
            texts = [f"{chance:.7f}" for chance in chances]
    return [
        f"{tree.classes[int(node.value) - 1]} ({' '.join(texts[start : start + count])})"
        for node, start in zip(tree.nodes, range(0, len(texts), count), strict=True)
    ]


def printcp_text(tree: TreeStructure) -> str:
    root = tree.nodes[0]
    used = {tree.predictors[node.primary.variable].name for node in tree.nodes if node.primary}
    risk, mean_risk = format_number(root.risk, 5), format_number(root.risk / root.n, 5)
    lines = [
        *("", _TITLES[tree.method], *call_lines(tree.call), ""),
        *("Variables actually used in tree construction:", *word_lines(sort_levels(used)), ""),
        *(f"Root node error: {risk}/{root.n} = {mean_risk}", "", size_line(tree), ""),
        *cp_lines(tree, 5),
    ]
    return "\n".join(lines)
