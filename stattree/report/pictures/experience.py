"""The actuary's charts: estimates over exposure bars, a heat map, and lines through the years."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stattree.messages import say
from stattree.report.document import PAGE_HEIGHT, PAGE_WIDTH, Size
from stattree.report.formats import NumberKind, format_number
from stattree.report.pictures import style
from stattree.report.pictures.style import BLUE, FAINT, GREY, INK, LOOKS, ORANGE

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

ONE_WAY_SIZE = (PAGE_WIDTH, 2.7)
_BAR = "#e4e0d3"
# The share of the height that the tallest bar takes, and the most levels that a line joins.
_BAR_HEIGHT = 0.42
_CROWD = 40


@dataclass(frozen=True)
class Trace:
    """Estimates along an axis of levels or periods. `verdicts` marks each point, if given."""

    label: str
    estimates: ArrayLike
    low: ArrayLike
    high: ArrayLike
    verdicts: Sequence[str] = ()


def plot_one_way(
    levels: Sequence[str],
    traces: Sequence[Trace],
    *,
    exposure: ArrayLike | None = None,
    reference: float | None = None,
    reference_label: str = "",
    kind: NumberKind = "percent",
    joined: int = 0,
    xlabel: str = "",
    ylabel: str = "",
    exposure_label: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Estimates and their intervals over bars of exposure. A line joins the first `joined`."""
    ax = style.axes_or_new(ax, ONE_WAY_SIZE)
    at, entries = np.arange(len(levels)), []
    _scale(ax, traces, reference, exposure is not None)
    offsets = (np.arange(len(traces)) - (len(traces) - 1) / 2) * min(0.5 / len(traces), 0.12)
    for trace, offset, colour, marker in zip(
        traces, offsets, cycle(style.COLOURS), cycle(style.MARKERS)
    ):
        entries += _draw(ax, trace, at + offset, joined, colour, marker)
    if reference is not None:
        entries.append((ax.axhline(reference, color=INK, lw=0.8, ls="--"), reference_label))
    style.frame(ax, xlabel, ylabel)
    style.number_ticks(ax, "y", kind)
    if exposure is not None:
        entries.append((_bars(ax, np.asarray(exposure, float), exposure_label), exposure_label))
    ax.set_xlim(-0.6, len(levels) - 0.4)
    _label_levels(ax, levels, 0.8 * style.room_in(ax)[0])
    _legend_above(ax, entries)
    return ax


def _legend_above(ax: Axes, entries: list[tuple[Artist, str]]) -> None:
    """On one line if it fits, else in two columns or one."""
    room = 0.86 * style.room_in(ax)[0]
    widths = [style.text_width(label, style.FONT_SIZE) + 28 for _, label in entries]
    columns = len(entries) if sum(widths) <= room else 2 if 2 * max(widths) <= room else 1
    where = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0.2}
    style.legend(ax, entries, room, **where, ncols=columns, columnspacing=1.2, handlelength=1.5)


def _scale(ax: Axes, traces: Sequence[Trace], reference: float | None, has_bars: bool) -> None:
    """The interval of one thin level must not flatten all the others, so it may run off."""
    estimates, lows, highs = (
        np.concatenate([np.asarray(getattr(trace, part), float) for trace in traces])
        for part in ("estimates", "low", "high")
    )
    points = np.append(estimates, [] if reference is None else [reference])
    points, widths = points[np.isfinite(points)], (highs - lows)[np.isfinite(highs - lows)]
    if not len(points):
        return
    reach = max(np.ptp(points) / 2, np.median(widths) if len(widths) else 0)
    bottom = max(np.fmin.reduce(lows, initial=points.min()), points.min() - reach)
    top = min(np.fmax.reduce(highs, initial=points.max()), points.max() + reach)
    span = top - bottom or abs(top) or 1
    floor = bottom - (0.45 if has_bars else 0.06) * span
    ax.set_ylim(max(floor, -0.03 * span) if bottom >= 0 else floor, top + 0.06 * span)


def _draw(
    ax: Axes, trace: Trace, at: np.ndarray, joined: int, colour: str, marker: str
) -> list[tuple[Artist, str]]:
    estimates, is_crowd = np.asarray(trace.estimates, float), len(at) > _CROWD
    lows, highs = np.array([trace.low, trace.high], float).clip(*ax.get_ylim())
    size, thickness = (2.2, 0.4) if is_crowd else (5, 1.1)
    if not len(trace.verdicts):
        ax.vlines(at, lows, highs, color=colour, lw=0.8 * thickness)
        ax.plot(at[:joined], estimates[:joined], color=colour, lw=1)
        return [(ax.plot(at, estimates, marker, color=colour, ms=0.8 * size)[0], trace.label)]
    ax.plot(at[:joined], estimates[:joined], color=GREY, lw=0.8)
    entries: list[tuple[Artist, str]] = []
    for verdict, look in LOOKS.items():
        if (mine := np.asarray(trace.verdicts) == verdict).any():
            face = "white" if look.colour == GREY else look.colour
            ax.vlines(
                at[mine],
                lows[mine],
                highs[mine],
                color=FAINT if is_crowd and face == "white" else look.colour,
                lw=thickness,
            )
            (dots,) = ax.plot(
                at[mine], estimates[mine], look.marker, mec=look.colour, mfc=face, ms=size, zorder=3
            )
            entries.append((dots, _verdict_label(verdict)))
    return entries


def _verdict_label(verdict: str) -> str:
    words = {"higher": say("Higher"), "lower": say("Lower"), "untested": say("Not tested")}
    return words.get(verdict, say("Not significant"))


def _bars(ax: Axes, heights: np.ndarray, label: str) -> Artist:
    from matplotlib.ticker import MaxNLocator

    behind = ax.twinx()
    ax.set_zorder(behind.get_zorder() + 1)
    ax.patch.set_visible(False)
    bars = behind.bar(np.arange(len(heights)), heights, width=0.72, color=_BAR, lw=0)
    tallest = heights.max()
    behind.set_ylim(0, tallest / _BAR_HEIGHT)
    style.frame(behind)
    style.number_ticks(behind, "y", "number")
    ticks = np.asarray(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, tallest))
    behind.set_yticks(ticks[ticks <= 1.2 * tallest])
    behind.tick_params(labelcolor=GREY)
    behind.spines[:].set_visible(False)
    text = style.fit(label, 0.6 * style.room_in(ax)[1], most=1)[0]
    behind.set_ylabel(text, color=GREY, loc="bottom", **style.font(text))
    return bars[0]  # type: ignore[no-any-return]


def _label_levels(ax: Axes, levels: Sequence[str], width: float) -> None:
    """Side by side where they fit, else slanted, and only every few where they are a crowd."""
    shown = range(0, len(levels), 1 + int(10 * len(levels) // width))
    room = width / len(shown) - 3
    longest = max(style.text_width(word, 7.5) for at in shown for word in levels[at].split() or "-")
    lines = [style.fit(levels[at], room, 7.5, most=3) for at in shown] if longest <= room else []
    turn: dict[str, Any]
    if lines and all(len(each) < 3 for each in lines):
        names, turn = ["\n".join(each) for each in lines], {}
    else:
        names = [style.fit(levels[at], 70, 7.5, most=1)[0] for at in shown]
        turn = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(shown, names, **turn, **style.font(*names, size=7.5))


def heat_map_size(rows: int, columns: int) -> Size:
    return min(2.6 + 0.75 * columns, PAGE_WIDTH), min(1.1 + 0.22 * rows, 0.7 * PAGE_HEIGHT)


def plot_heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    estimates: ArrayLike,
    reference: float,
    *,
    verdicts: ArrayLike | None = None,
    kind: NumberKind = "percent",
    digits: int | None = None,
    xlabel: str = "",
    ylabel: str = "",
    scale_label: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Cells shaded from blue below `reference` to orange above it. An empty cell is NaN."""
    from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm

    grid = np.asarray(estimates, float)
    ax = style.axes_or_new(ax, heat_map_size(*grid.shape))
    # The few most extreme cells are usually the thinnest, and must not pale the rest.
    reach = np.nanquantile(np.abs(grid - reference), 0.92) or 1.0
    lowest = max(reference - reach, 0) if np.nanmin(grid) >= 0 < reference else reference - reach
    scale = TwoSlopeNorm(reference, lowest, reference + reach)
    shades = LinearSegmentedColormap.from_list("", [BLUE, "#f7f7f5", ORANGE])
    mesh = ax.pcolormesh(np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5, grid)
    lines = {"edgecolor": "white", "lw": 1} if max(grid.shape) <= _CROWD else {"rasterized": True}
    mesh.set(cmap=shades, norm=scale, **lines)
    width, height = style.room_in(ax)
    across, down = 0.68 * width / len(columns), (height - 45) / len(rows)
    if across > 20 and down > 8:
        marks = np.broadcast_to("untested" if verdicts is None else verdicts, grid.shape)
        texts = {
            cell: LOOKS[str(marks[cell])].mark.strip("○")
            + format_number(float(value), kind, digits)
            for cell, value in np.ndenumerate(grid)
            if np.isfinite(value)
        }
        size = min(7.5, 0.95 * across / max(style.text_width(x, 1) for x in texts.values()))
        for (row, column), text in texts.items():
            colour = "white" if abs(scale(grid[row, column]) - 0.5) > 0.36 else INK
            style.write(ax, column, row, text, size, ha="center", va="center", color=colour)
    shown = range(0, len(rows), 1 + int(8 // down))
    names = [style.fit(rows[at], 0.22 * width, 7.5, most=1)[0] for at in shown]
    ax.set_yticks(shown, names, **style.font(*names, size=7.5))
    ax.set_ylim(len(rows) - 0.5, -0.5)
    style.frame(ax, xlabel, ylabel)
    _label_levels(ax, columns, 0.68 * width)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.04, pad=0.02, aspect=14)
    name = style.fit(scale_label, 0.8 * height, most=1)[0]
    style.frame(bar.ax)
    style.number_ticks(bar.ax, "y", kind)
    bar.ax.set_ylabel(name, color=INK, **style.font(name))
    bar.ax.spines[:].set_color(FAINT)
    return ax
