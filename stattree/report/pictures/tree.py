"""The tree picture."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from stattree.messages import say, worded
from stattree.report.document import PAGE_HEIGHT, PAGE_WIDTH, Size
from stattree.report.pictures import style
from stattree.report.pictures.style import FAINT, GREY, INK, LOOKS, POINTS_PER_INCH
from stattree.report.pictures.tree_layout import (
    LINE,
    PAD,
    TEXT_SIZE,
    Box,
    Shape,
    TreeLayout,
    TreeNode,
    lay_out,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Points kept for the key beneath the tree.
_KEY = 2 * LINE + 6
# Axes narrower than this get the same drawing, scaled down.
_NARROWEST = 400.0


def tree_size(nodes: Sequence[TreeNode], tallest: float = PAGE_HEIGHT) -> Size:
    """The size at which this tree reads well on a page."""
    return PAGE_WIDTH, (_on_page(nodes, tallest).height + _KEY + 1) / POINTS_PER_INCH


def tree_shape(nodes: Sequence[TreeNode], tallest: float = PAGE_HEIGHT) -> Shape:
    return _on_page(nodes, tallest).shape


def _on_page(nodes: Sequence[TreeNode], tallest: float) -> TreeLayout:
    return lay_out(nodes, PAGE_WIDTH * POINTS_PER_INCH, tallest * POINTS_PER_INCH - _KEY - 1)


def plot_tree(nodes: Sequence[TreeNode], *, ax: Axes | None = None) -> Axes:
    """Draw a tree whose siblings are given left first. A huge tree shows its top, and says so."""
    from matplotlib.collections import LineCollection

    from stattree.report.pictures.fitting import TextShrinker

    ax = ax or style.axes_or_new(None, tree_size(nodes))
    width, height = style.room_in(ax)
    scale = min(width / _NARROWEST, 1.0)
    width, height = width / scale, height / scale
    layout = lay_out(nodes, width, height - _KEY)
    height = max(height, layout.height + _KEY)
    ax.set(xlim=(-1, width + 1), ylim=(height, -1))
    ax.set_axis_off()
    pen = _Pen(ax)
    by_id = {box.node.id: box for box in layout.boxes}
    links = [_link(by_id[b.node.parent], b, layout.shape) for b in layout.boxes[1:]]
    ax.add_collection(LineCollection(links, colors=GREY, linewidths=0.7, zorder=2), autolim=False)
    draw = partial(_draw_row, stops=layout.stops) if layout.shape == "outline" else _draw_box
    for box in layout.boxes:
        draw(pen, box)
    pen.lines(0, layout.height + 5, _key(layout), color=GREY)
    ax.add_artist(TextShrinker(ax.texts, TEXT_SIZE, (width, height)))
    return ax


class _Pen:
    def __init__(self, ax: Axes) -> None:
        self.ax = ax

    def lines(self, x: float, top: float, lines: Sequence[str], **look: Any) -> None:
        for number, line in enumerate(lines):
            baseline = top + (number + 0.79) * LINE
            style.write(self.ax, x, baseline, line, TEXT_SIZE, in_layout=False, **look)

    def plate(self, x: float, y: float, width: float, height: float, **look: Any) -> None:
        from matplotlib.patches import Rectangle

        self.ax.add_artist(Rectangle((x, y), width, height, in_layout=False, **look))


def _link(parent: Box, child: Box, shape: Shape) -> list[tuple[float, float]]:
    if shape == "down":
        start, end, y = parent.x + parent.width / 2, child.x + child.width / 2, child.y - 9
        return [(start, parent.y + parent.height), (start, y), (end, y), (end, child.y)]
    if shape == "across":
        start, end = parent.y + parent.height / 2, child.y + child.height / 2
        x = (parent.x + parent.width + child.x) / 2
        return [(parent.x + parent.width, start), (x, start), (x, end), (child.x, end)]
    x, y = parent.x + 4, _text_top(child) + LINE / 2
    return [(x, _text_top(parent) + LINE), (x, y), (max(child.x, x), y)]


def _text_top(box: Box) -> float:
    return box.y + (box.height - len(box.heading) * LINE) / 2


def _draw_box(pen: _Pen, box: Box) -> None:
    look = LOOKS[box.node.verdict]
    weight = 0.6 if look.colour == GREY else 1.1
    pen.plate(box.x, box.y, box.width, box.height, fc=look.fill, ec=look.colour, lw=weight)
    middle, rule = box.x + box.width / 2, box.y + 1.5 * PAD + len(box.heading) * LINE
    pen.lines(middle, box.y + PAD, box.heading, ha="center")
    pen.plate(box.x + PAD, rule - 0.2, box.width - 2 * PAD, 0.4, fc=look.colour, alpha=0.4, lw=0)
    facts, verdict = (box.facts[:-1], box.facts[-1:]) if look.mark else (box.facts, [])
    pen.lines(middle, rule + PAD / 2, facts, ha="center")
    pen.lines(middle, rule + PAD / 2 + len(facts) * LINE, verdict, ha="center", color=look.colour)


def _draw_row(pen: _Pen, box: Box, stops: Sequence[float]) -> None:
    look, top = LOOKS[box.node.verdict], _text_top(box)
    pen.plate(box.x, box.y, box.width, box.height - 0.6, fc=look.fill, lw=0)
    pen.plate(box.x, box.y + box.height - 0.6, box.width, 0.3, fc=FAINT, lw=0)
    pen.lines(box.x + 4, top, [look.mark or "▪"], ha="center", color=look.colour)
    pen.lines(box.x + 11, top, box.heading, color=INK)
    for stop, fact in zip(stops, box.facts, strict=False):
        pen.lines(stop, top, [fact], ha="right")


def _key(layout: TreeLayout) -> list[str]:
    if layout.shape != "outline":
        return []
    present = {box.node.verdict for box in layout.boxes} - {"untested"}
    marks = [f"{look.mark} {worded(look.words)}" for name, look in LOOKS.items() if name in present]
    shown = len(layout.boxes)
    cut = say(
        "{shown} of {count:,} nodes are shown; ⊕ marks a branch that goes on.",
        shown=shown,
        count=shown + layout.hidden,
    )
    return ["    ".join(marks), cut if layout.hidden else ""]
