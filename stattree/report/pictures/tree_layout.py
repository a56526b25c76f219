"""Where a tree's nodes go, in points from the top left.

A small tree hangs from the top, a middling one grows to the right, and a large or deep one
becomes an indented outline, which keeps its text at a readable size.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from stattree.errors import StattreeError
from stattree.messages import worded
from stattree.report.cells import VERDICT_WORDS
from stattree.report.document import Verdict
from stattree.report.pictures.style import LOOKS, fit, text_width

TEXT_SIZE = 7.0
LINE = 8.8
PAD = 3.5
INDENT = 9.0
_OUTLINE_ROW = LINE + 1.0
_NARROWEST_BOX = 80.0
_WIDEST_BOX = 150.0

Shape = Literal["down", "across", "outline"]


@dataclass(frozen=True)
class TreeNode:
    """`edge` is the condition that leads here from the parent; `lines` are short facts."""

    id: Hashable
    parent: Hashable | None
    edge: str = ""
    lines: Sequence[str] = ()
    verdict: Verdict = "untested"


@dataclass(frozen=True)
class Box:
    node: TreeNode
    x: float
    y: float
    width: float
    height: float
    heading: Sequence[str]
    facts: Sequence[str]


@dataclass(frozen=True)
class TreeLayout:
    shape: Shape
    boxes: Sequence[Box]
    # In an outline: where each column of facts ends, and how many nodes are left out.
    stops: Sequence[float] = ()
    hidden: int = 0

    @property
    def height(self) -> float:
        return max(box.y + box.height for box in self.boxes)


class _Hierarchy:
    """Nodes in preorder, with their children and depths."""

    def __init__(self, nodes: Sequence[TreeNode]) -> None:
        ids = {node.id for node in nodes}
        self.children: dict[Hashable, list[TreeNode]] = defaultdict(list)
        roots = [node for node in nodes if node.parent not in ids]
        for node in nodes:
            self.children[node.parent].append(node)
        self.order: list[TreeNode] = []
        self.depth: dict[Hashable, int] = {}
        stack = [(root, 0) for root in roots[:1]] if len(ids) == len(nodes) else []
        while stack:
            node, self.depth[node.id] = stack.pop()
            self.order.append(node)
            stack += [(child, self.depth[node.id] + 1) for child in self.children[node.id][::-1]]
        if not nodes or len(self.order) != len(nodes):
            raise StattreeError("A tree picture needs nodes with distinct ids under one root.")
        self.leaves = [node for node in self.order if not self.children[node.id]]
        self.levels = max(self.depth.values()) + 1


def lay_out(nodes: Sequence[TreeNode], width: float, height: float) -> TreeLayout:
    family = _Hierarchy(nodes)
    attempts: list[tuple[Shape, float]] = [
        ("down", width / len(family.leaves) - 6),
        ("across", (width + 14) / family.levels - 14),
    ]
    for shape, box_width in attempts:
        if box_width >= _NARROWEST_BOX and len(family.leaves) * 3 * LINE <= height:
            for most in (5, 4, 3):
                layout = _boxes(family, shape, min(box_width, _WIDEST_BOX), width, most)
                if layout.height <= height:
                    return layout
    return _outline(family, width, height)


def _heading(node: TreeNode) -> str:
    return f"[{node.id}] {worded(node.edge)}".rstrip()


def _boxes(
    family: _Hierarchy, shape: Shape, box_width: float, width: float, most: int
) -> TreeLayout:
    boxes = {}
    inside = box_width - 2 * PAD
    for node in family.order:
        heading = fit(_heading(node), inside, TEXT_SIZE, most)
        facts = [part for line in node.lines for part in fit(line, inside, TEXT_SIZE, 2)]
        if mark := LOOKS[node.verdict].mark:
            facts.append(f"{mark} {worded(VERDICT_WORDS[node.verdict])}")
        tall = (len(heading) + len(facts)) * LINE + 3 * PAD
        boxes[node.id] = Box(node, 0, 0, box_width, tall, heading, facts)
    place = _hang if shape == "down" else _spread
    return TreeLayout(shape, place(family, boxes, width))


def _hang(family: _Hierarchy, boxes: dict[Hashable, Box], width: float) -> list[Box]:
    tallest = [0.0] * family.levels
    for key, box in boxes.items():
        tallest[family.depth[key]] = max(tallest[family.depth[key]], box.height)
    slot = width / len(family.leaves)
    middle = {leaf.id: (i + 0.5) * slot for i, leaf in enumerate(family.leaves)}
    for node in reversed(family.order):
        if children := family.children[node.id]:
            middle[node.id] = (middle[children[0].id] + middle[children[-1].id]) / 2
    tops = [sum(tallest[:level]) + 18 * level for level in range(family.levels)]
    return [
        replace(box, x=middle[key] - box.width / 2, y=tops[family.depth[key]])
        for key, box in boxes.items()
    ]


def _spread(family: _Hierarchy, boxes: dict[Hashable, Box], width: float) -> list[Box]:
    """Each subtree gets a band of its own, so that no two boxes can meet."""
    band: dict[Hashable, float] = {}
    for node in reversed(family.order):
        beneath = sum(band[child.id] for child in family.children[node.id])
        band[node.id] = max(boxes[node.id].height + 4, beneath)
    top = {family.order[0].id: 0.0}
    for node in family.order:
        children = family.children[node.id]
        y = top[node.id] + (band[node.id] - sum(band[child.id] for child in children)) / 2
        for child in children:
            top[child.id], y = y, y + band[child.id]
    return [
        replace(
            box,
            x=family.depth[key] * (width - box.width) / max(family.levels - 1, 1),
            y=top[key] + (band[key] - box.height) / 2,
        )
        for key, box in boxes.items()
    ]


def _outline(family: _Hierarchy, width: float, height: float) -> TreeLayout:
    shown = _top_of(family, max(int(height // _OUTLINE_ROW), 3))
    columns = max(len(node.lines) for node in shown)
    facts = {
        node.id: [fit(line, 0.6 * width / columns + 30, TEXT_SIZE, 1)[0] for line in node.lines]
        for node in shown
    }
    stops: list[float] = []
    edge = width - PAD
    for column in reversed(range(columns)):
        stops.insert(0, edge)
        texts = (lines[column] for lines in facts.values() if column < len(lines))
        edge -= max(text_width(text, TEXT_SIZE) for text in texts) + 9
    step = min(INDENT, 0.35 * edge / max(max(family.depth[node.id] for node in shown), 1))
    spare = max(height - len(shown) * _OUTLINE_ROW, 0)
    gap = min(spare / len(shown), 4) if len(shown) < 32 else 0
    # Spare lines are shared out equally among the conditions that need them.
    for most in (4, 3, 2, 1):
        boxes, y = [], 0.0
        for node in shown:
            x = family.depth[node.id] * step
            heading = fit(_heading(node), edge - x - 12, TEXT_SIZE, most)
            tall = _OUTLINE_ROW + (len(heading) - 1) * LINE + gap
            boxes.append(Box(node, x, y, width - x, tall, heading, facts[node.id]))
            y += tall
        if y <= height:
            break
    return TreeLayout("outline", boxes, stops, len(family.order) - len(shown))


def _top_of(family: _Hierarchy, most: int) -> list[TreeNode]:
    """At most `most` nodes, opening first the branches that hold a finding."""
    leads_to_finding: dict[Hashable, bool] = {}
    for node in reversed(family.order):
        leads_to_finding[node.id] = any(
            leads_to_finding[child.id] or child.verdict in ("higher", "lower", "differs")
            for child in family.children[node.id]
        )
    position = {node.id: i for i, node in enumerate(family.order)}
    kept, queue = {0}, [(False, 0, 0)]
    while queue:
        children = family.children[family.order[heapq.heappop(queue)[2]].id]
        if len(kept) + len(children) <= most:
            for child in children:
                kept.add(position[child.id])
                rank = (not leads_to_finding[child.id], family.depth[child.id], position[child.id])
                heapq.heappush(queue, rank)

    def marked(node: TreeNode) -> TreeNode:
        cut = any(position[child.id] not in kept for child in family.children[node.id])
        return replace(node, edge=f"⊕ {worded(node.edge)}") if cut else node

    return [marked(family.order[i]) for i in sorted(kept)]
