"""What every picture shares: axes, colours, and text that is only ever text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from stattree.messages import say, worded
from stattree.report.document import Size
from stattree.report.fonts import drawable, fonts_for
from stattree.report.formats import MULTIPLIERS, NumberKind
from stattree.report.text import wrap

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

INK, GREY, FAINT = "#1c2430", "#66707c", "#dde1e6"
BLUE, ORANGE, PURPLE = "#1f5f99", "#b8480f", "#7a3e8e"
HEADING = "#174a78"
COLOURS = (BLUE, ORANGE, "#1b7a5a", PURPLE, INK, "#9a7b00", GREY)
DASHES: tuple[Any, ...] = ("-", "--", "-.", (0, (1, 1)), (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)))
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
FONT_SIZE = 8.0
POINTS_PER_INCH = 72
# One item of a list of levels; a quoted one may hold commas.
_LEVEL = re.compile(r'("[^"]*"|.+?)(?:, |$)')


@dataclass(frozen=True)
class Look:
    """A verdict has a shape and words as well as a colour."""

    mark: str
    marker: str
    colour: str
    fill: str
    words: str


LOOKS = {
    "higher": Look("▲", "^", ORANGE, "#fbeadf", say("significantly higher")),
    "lower": Look("▼", "v", BLUE, "#e2eef8", say("significantly lower")),
    "differs": Look("◆", "D", PURPLE, "#f0e6f4", say("significantly different")),
    "not significant": Look("○", "o", GREY, "white", say("not significant")),
    "untested": Look("", "s", GREY, "white", say("not tested")),
}
TONES = {"note": LOOKS["lower"], "warning": LOOKS["higher"]}


def finding_colour(finding: str) -> str:
    return LOOKS.get(finding, LOOKS["differs"]).colour


def axes_or_new(ax: Axes | None, size: Size) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    from stattree.report.pictures.render import fill_with_axes

    return fill_with_axes(plt.figure(figsize=size))


def room_in(ax: Axes) -> Size:
    """The axes' width and height in points."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def make_room_for_labels(ax: Axes) -> None:
    """With no layout engine to do it, pull the axes in from the labels beside and above them."""
    from matplotlib.transforms import Bbox

    if ax.figure.figure.get_layout_engine() is not None:
        return
    box, whole = ax.bbox, ax.get_tightbbox()
    assert whole is not None
    left, right, top = 2 * box.x0 - whole.x0, 2 * box.x1 - whole.x1, 2 * box.y1 - whole.y1
    inner = Bbox.from_extents(
        min(left, right - 0.1 * box.width), box.y0, right, max(top, box.y0 + 0.5 * box.height)
    )
    ax.set_position(inner.transformed(ax.figure.transSubfigure.inverted()))
    ax.set_in_layout(True)


@cache
def _registered(path: str) -> str:
    """A private family name for a font file, which leaves the user's own font choices alone."""
    from matplotlib.font_manager import FontEntry, fontManager

    name = f"stattree {len(fontManager.ttflist)}"
    for weight in (400, 700):
        fontManager.ttflist.append(FontEntry(fname=path, name=name, weight=weight, size="scalable"))
    return name


def _families(text: str) -> list[str]:
    return ["DejaVu Sans", *map(_registered, fonts_for(text)[1:])]


def font(*texts: str, size: float = FONT_SIZE) -> dict[str, Any]:
    """Text properties under which `$` and `\\` are ordinary characters."""
    family = _families("".join(texts))
    return {"fontfamily": family, "fontsize": size, "parse_math": False, "usetex": False}


def write(ax: Axes, x: float, y: float, text: str, size: float = FONT_SIZE, **style: Any) -> Artist:
    lines = "\n".join(map(drawable, text.split("\n")))
    return ax.text(x, y, lines, **font(lines, size=size), **{"color": INK, **style})


@cache
def _advance(char: str) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    properties = FontProperties(family=_families(char), size=1)
    with_char, without = (
        text_to_path.get_text_width_height_descent(text, properties, ismath=False)[0]
        for text in (f"|{char}|", "||")
    )
    return float(with_char - without)


def text_width(text: str, size: float) -> float:
    """In points, with a little to spare for hinting."""
    return sum(map(_advance, text)) * size * 1.02


def _shortened(text: str, levels: int) -> str:
    def first(match: re.Match[str]) -> str:
        # A list may come already shortened, as "a, b and 7 more".
        tail = re.escape(say("{levels} and {count:,} more", levels="", count=0))
        listed, *unlisted = re.split(tail.replace("0", r"([\d,]+)") + "$", match[1])
        names = _LEVEL.findall(listed)
        if len(names) <= levels + 1:
            return match[0]
        more = len(names) - levels + (int(unlisted[0].replace(",", "")) if unlisted else 0)
        kept = say("{levels}, +{count:,} more", levels=", ".join(names[:levels]), count=more)
        return f"{{{kept}}}"

    return re.sub(r"\{([^{}]*)\}", first, text)


def fit(text: str, width: float, size: float = FONT_SIZE, most: int = 3) -> list[str]:
    """Wrap to `width` points on at most `most` lines.

    Lists of levels are shortened first, so that a rule's later conditions stay in sight. What
    still does not fit gives way to an ellipsis.
    """
    text = worded(text)
    for levels in (None, 8, 5, 3, 2, 1):
        whole = drawable((_shortened(text, levels) if levels else text)[:2000])
        lines = wrap(whole, width, lambda piece: text_width(piece, size))
        if len(lines) <= most:
            return lines
    start = 0
    for line in lines[: most - 1]:
        start = whole.index(line, start) + len(line)
    last, used = "", text_width("…", size)
    for char in whole[start:].lstrip():
        used += text_width(char, size)
        if used > width:
            break
        last += char
    return [*lines[: most - 1], last.rstrip() + "…"]


def frame(ax: Axes, xlabel: str = "", ylabel: str = "") -> None:
    """Quiet axes with labels."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(labelsize=FONT_SIZE, color=GREY, labelcolor=INK, length=3)
    ax.set_axisbelow(True)
    for axis, label, room in zip((ax.xaxis, ax.yaxis), (xlabel, ylabel), room_in(ax), strict=True):
        text = "\n".join(fit(label, 0.8 * room, most=2))
        axis.set_label_text(text, color=INK, **font(text))


def number_ticks(ax: Axes, which: Literal["x", "y"], kind: NumberKind) -> None:
    from matplotlib.ticker import MaxNLocator

    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=kind in ("count", "id")))
    scale, unit = MULTIPLIERS.get(kind, 1), "%" * (kind == "percent")
    axis.set_major_formatter(lambda value, _: f"{round(value * scale, 12) + 0:,.12g}{unit}")


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], width: float = 0, **where: Any) -> None:
    """Labels are set afterwards, since a legend drops those that start with an underscore."""
    if not entries:
        return
    handles = [handle for handle, _ in entries]
    options = {"frameon": False, "fontsize": FONT_SIZE, "handlelength": 2.6, **where}
    box = ax.legend(handles, ["-"] * len(entries), **options)
    for artist, (_, label) in zip(box.get_texts(), entries, strict=True):
        text = "\n".join(fit(label, width or 0.55 * room_in(ax)[0], most=2))
        artist.set(text=text, color=INK, **font(text))
