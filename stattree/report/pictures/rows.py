"""Pictures with a labelled row for each item: the forest plot and horizontal bars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from stattree.messages import say, worded
from stattree.report.document import PAGE_HEIGHT, PAGE_WIDTH, Size, Verdict
from stattree.report.formats import MISSING, NumberKind, format_interval, format_number
from stattree.report.pictures import style
from stattree.report.pictures.style import BLUE, FAINT, GREY, INK, LOOKS, POINTS_PER_INCH

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_TEXT_SIZE = 7.5
_LINE = 9.5
_ROW_GAP = 6.0
_TIGHTEST_ROW = 9.0
# Points kept for the x axis and the legend, and the share of the width kept for labels.
_MARGIN = 62.0
_LABEL_SHARE = 0.42


@dataclass(frozen=True)
class Estimate:
    label: str
    estimate: float
    conf_low: float = np.nan
    conf_high: float = np.nan
    verdict: Verdict = "untested"


def rows_size(labels: Sequence[object]) -> Size:
    """The size at which a forest plot or bars with these labels read well on a page."""
    texts = _fitted(labels, PAGE_WIDTH * POINTS_PER_INCH, PAGE_HEIGHT * POINTS_PER_INCH)
    return PAGE_WIDTH, min((sum(_heights(texts)) + _MARGIN + 1) / POINTS_PER_INCH, PAGE_HEIGHT)


def _heights(texts: Sequence[str]) -> list[float]:
    return [(text.count("\n") + 1) * _LINE + _ROW_GAP for text in texts]


def _fitted(labels: Sequence[object], width: float, height: float) -> list[str]:
    """Labels on as many lines as there is room for; rows that still do not fit are left out."""
    # On short axes, smaller type is better than lost rows.
    room = max(height - _MARGIN, 0.75 * height)
    kept = list(labels)[: max(int(room // _TIGHTEST_ROW), 1)]
    for most in (4, 3, 2, 1):
        lines = (
            style.fit(str(worded(label)), _LABEL_SHARE * width, _TEXT_SIZE, most) for label in kept
        )
        texts = ["\n".join(label) for label in lines]
        if sum(_heights(texts)) <= room:
            break
    return texts


def _lay_out(
    ax: Axes, labels: Sequence[object], values: Sequence[str], kind: NumberKind, xlabel: str
) -> np.ndarray:
    """Labels on the left and numbers on the right. Returns the y of each row that is shown."""
    texts = _fitted(labels, *style.room_in(ax))
    heights = np.array(_heights(texts))
    at: np.ndarray = heights.cumsum() - heights / 2
    style.frame(ax, xlabel)
    if len(texts) < len(labels):
        note = say(
            "The first {shown} of {count:,} rows are shown.", shown=len(texts), count=len(labels)
        )
        ax.set_xlabel(f"{ax.get_xlabel()}\n{note}".strip())
    style.number_ticks(ax, "x", kind)
    ax.set_yticks(at, texts, **style.font(*texts, size=_TEXT_SIZE))
    ax.set_ylim(max(heights.sum(), 1), 0)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=FAINT, lw=0.5)
    for y, value in zip(at, values, strict=False):
        style.write(ax, 1.03, y, value, _TEXT_SIZE, va="center", transform=ax.get_yaxis_transform())
    return at


def _settle(ax: Axes) -> Axes:
    from stattree.report.pictures.fitting import TextShrinker

    style.make_room_for_labels(ax)
    ax.locator_params("x", nbins=np.clip(style.room_in(ax)[0] // 30, 1, 6))
    # The gaps between the rows go before the type shrinks.
    needed = ax.get_ylim()[0] - 0.85 * _ROW_GAP * len(ax.get_yticks())
    ax.add_artist(TextShrinker([*ax.get_yticklabels(), *ax.texts], _TEXT_SIZE, (0, needed)))
    return ax


def _with_interval(row: Estimate, kind: NumberKind, digits: int | None) -> str:
    limits = format_interval(row.conf_low, row.conf_high, kind, digits)
    return format_number(row.estimate, kind, digits) + ("" if limits == MISSING else f" ({limits})")


def plot_forest(
    rows: Sequence[Estimate],
    reference: float | None = None,
    *,
    kind: NumberKind = "percent",
    digits: int | None = None,
    xlabel: str = "",
    reference_label: str = say("Portfolio"),
    ax: Axes | None = None,
) -> Axes:
    """Each segment's estimate and interval, against a line at the portfolio's value."""
    labels = [row.label for row in rows]
    ax = style.axes_or_new(ax, rows_size(labels))
    at = _lay_out(ax, labels, [_with_interval(row, kind, digits) for row in rows], kind, xlabel)
    shown = list(zip(at, rows, strict=False))
    entries: list[tuple[Artist, str]] = []
    for verdict, look in LOOKS.items():
        if mine := [(row.estimate, y) for y, row in shown if row.verdict == verdict]:
            face = "white" if look.colour == GREY else look.colour
            xs, ys = zip(*mine, strict=True)
            (dots,) = ax.plot(xs, ys, look.marker, mec=look.colour, mfc=face, ms=5, zorder=3)
            entries.append((dots, worded(look.words).capitalize()))
    entries = entries if any(row.verdict != "untested" for row in rows) else []
    if reference is not None:
        line = ax.axvline(reference, color=INK, lw=0.8, ls="--")
        entries.append(
            (line, f"{worded(reference_label)} {format_number(reference, kind, digits)}")
        )
    limits = np.array([(row.conf_low, row.conf_high) for _, row in shown], float).reshape(-1, 2)
    ax.update_datalim([(limit, 0) for limit in limits[np.isfinite(limits)]], updatey=False)
    ax.autoscale(axis="x")
    # An unbounded interval runs to the edge.
    span = ax.set_xlim(ax.get_xlim())
    colours = [LOOKS[row.verdict].colour for _, row in shown]
    lows, highs = limits.clip(*span).T
    ax.hlines(at, lows, highs, colors=colours, lw=1.2)
    where = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "columnspacing": 1}
    style.legend(ax, entries, 110, **where, borderaxespad=0, handlelength=1.4)
    return _settle(ax)


def plot_bars(
    labels: Sequence[object],
    values: ArrayLike,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    *,
    kind: NumberKind = "number",
    digits: int | None = None,
    xlabel: str = "",
    reference: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Horizontal bars in the order given, with optional limits and a reference line."""
    ax = style.axes_or_new(ax, rows_size(labels))
    columns = (np.nan if column is None else column for column in (values, low, high))
    numbers = np.column_stack(np.broadcast_arrays(*(np.asarray(c, float) for c in columns)))
    texts = [_with_interval(Estimate("", *row), kind, digits) for row in numbers]
    at = _lay_out(ax, labels, texts, kind, xlabel)
    lengths, lows, highs = np.where(np.isfinite(numbers), numbers, np.nan)[: len(at)].T
    ax.barh(at, lengths, height=_LINE, color=BLUE if low is None else "#9dbfdd")
    ax.hlines(at, lows, highs, color=INK, lw=0.9)
    if reference is not None:
        ax.axvline(reference, color=INK, lw=0.8, ls="--")
    return _settle(ax)
