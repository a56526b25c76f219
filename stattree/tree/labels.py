"""The labels that R prints for nodes. Their cuts are rounded, so they are not rules."""

from collections.abc import Iterable

from stattree.stats.r_print import r_format
from stattree.tree.nodes import LEFT, RIGHT, lineage
from stattree.tree.structure import TreeStructure

PRINT_DIGITS = 7
PATH_DIGITS = 4


def printed_cut(cut: float, digits: int = PRINT_DIGITS) -> str:
    return r_format(cut + 0.0, f".{digits}g")


def node_label(tree: TreeStructure, number: int, digits: int = PRINT_DIGITS) -> str:
    """The last condition on the way to a node, such as `x< 8.5` or `g=a,b`."""
    if number == 1:
        return "root"
    split = tree.by_number[number // 2].primary
    assert split is not None
    predictor = tree.predictors[split.variable]
    side = RIGHT if number % 2 else LEFT
    if split.sides is None:
        sign = "< " if side == split.below else ">="
        return f"{predictor.name}{sign}{printed_cut(split.cut, digits)}"
    pairs = zip(predictor.levels, split.sides, strict=True)
    return f"{predictor.name}={','.join(level for level, goes in pairs if goes == side)}"


def paths(tree: TreeStructure, numbers: Iterable[int]) -> dict[int, list[str]]:
    return {
        number: [node_label(tree, step, PATH_DIGITS) for step in lineage(number)]
        for number in numbers
    }
