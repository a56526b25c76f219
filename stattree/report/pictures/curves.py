"""Line pictures: ROC, gains, calibration and the cp plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from stattree.messages import say
from stattree.report.formats import NumberKind
from stattree.report.pictures import style
from stattree.report.pictures.style import BLUE, FAINT, GREY

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

CURVE_SIZE = (4.4, 3.8)
CP_SIZE = (5.6, 3.2)
_MOST_MARKED_POINTS = 32


@dataclass(frozen=True, eq=False)
class Curve:
    """Points with both coordinates between 0 and 1."""

    label: str
    x: ArrayLike
    y: ArrayLike


def plot_roc(curves: Sequence[Curve], *, ax: Axes | None = None) -> Axes:
    """x is the false positive rate, and y the true positive rate."""
    labels = (say("False positive rate (1 - specificity)"), say("True positive rate (sensitivity)"))
    return _unit_square(curves, labels, say("Chance"), ax)


def plot_gains(
    curves: Sequence[Curve],
    *,
    xlabel: str = say("Share of the portfolio, highest segments first"),
    ylabel: str = say("Share of events"),
    ax: Axes | None = None,
) -> Axes:
    """Cumulative shares, from (0, 0) to (1, 1)."""
    return _unit_square(curves, (xlabel, ylabel), say("No model"), ax)


def _unit_square(
    curves: Sequence[Curve], labels: tuple[str, str], diagonal: str, ax: Axes | None
) -> Axes:
    ax = style.axes_or_new(ax, CURVE_SIZE)
    entries: list[tuple[Artist, str]] = []
    looks = zip(cycle(style.COLOURS), cycle(style.DASHES), cycle(style.MARKERS))
    for curve, (colour, dashes, marker) in zip(curves, looks, strict=False):
        marker = marker if np.size(curve.x) <= _MOST_MARKED_POINTS else ""
        (line,) = ax.plot(curve.x, curve.y, color=colour, ls=dashes, lw=1.4, marker=marker, ms=3)
        entries += [(line, curve.label)] if curve.label else []
    (line,) = ax.plot([0, 1], [0, 1], color=GREY, lw=0.6, zorder=1)
    ax.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015))
    _dress(ax, "percent", *labels)
    style.legend(ax, [*entries, (line, diagonal)], loc="lower right")
    return ax


def _dress(ax: Axes, kind: NumberKind, xlabel: str, ylabel: str) -> None:
    style.frame(ax, xlabel, ylabel)
    style.number_ticks(ax, "x", kind)
    style.number_ticks(ax, "y", kind)
    ax.grid(color=FAINT, lw=0.5)


def plot_calibration(
    predicted: ArrayLike,
    observed: ArrayLike,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    *,
    labels: Sequence[object] = (),
    kind: NumberKind = "percent",
    xlabel: str = say("Predicted"),
    ylabel: str = say("Observed"),
    ax: Axes | None = None,
) -> Axes:
    """A point for each group, with the limits of its observed value and a short label."""
    ax = style.axes_or_new(ax, CURVE_SIZE)
    x, y = np.asarray(predicted, float), np.asarray(observed, float)
    if low is not None and high is not None:
        ax.vlines(x, np.asarray(low, float), np.asarray(high, float), color=BLUE, lw=0.9)
    (points,) = ax.plot(x, y, "o", color=BLUE, ms=4)
    span = (min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim()))
    (line,) = ax.plot(span, span, color=GREY, lw=0.8, ls="--", zorder=1)
    ax.set(xlim=span, ylim=span)
    _label_points(ax, labels, x, y, 0.04 * (span[1] - span[0]))
    _dress(ax, kind, xlabel, ylabel)
    name = say("Observed") if low is None else say("Observed, with interval")
    where = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "borderaxespad": 0}
    style.legend(ax, [(points, name), (line, say("Perfect calibration"))], 110, **where)
    style.make_room_for_labels(ax)
    return ax


def _label_points(
    ax: Axes, labels: Sequence[object], x: np.ndarray, y: np.ndarray, gap: float
) -> None:
    """A label goes to a side of its point that is clear of other points and labels, or nowhere."""
    taken = np.column_stack([x, y])
    for label, at_x, at_y in zip(labels, x, y, strict=False):
        for side, align in ((1, "left"), (-1, "right")):
            middle = (at_x + 0.9 * side * gap, at_y)
            is_near = (np.abs(taken - middle) < (0.85 * gap, 0.7 * gap)).all(axis=1)
            if np.isfinite(at_x + at_y) and not is_near.any():
                text = style.fit(str(label), 60, 7, most=1)[0]
                style.write(ax, at_x + 0.4 * side * gap, at_y, text, 7, ha=align, va="center")
                taken = np.vstack([taken, middle])
                break


def plot_cp(
    cp: ArrayLike,
    nsplit: ArrayLike,
    xerror: ArrayLike,
    xstd: ArrayLike,
    *,
    rel_error: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The columns of a cp table."""
    ax = style.axes_or_new(ax, CP_SIZE)
    cps, error, spread = (np.asarray(values, float) for values in (cp, xerror, xstd))
    at = np.arange(len(cps))
    ax.vlines(at, error - spread, error + spread, color=BLUE, lw=0.8)
    entries: list[tuple[Artist, str]] = []
    if np.isfinite(error).any():
        (line,) = ax.plot(at, error, "o-", color=BLUE, lw=1.2, ms=3.5)
        best = np.nanargmin(error)
        limit = ax.axhline(error[best] + spread[best], color=GREY, lw=0.8, ls=":")
        entries += [(line, say("Cross-validated ± 1 SE")), (limit, say("Minimum + 1 SE"))]
    if rel_error is not None:
        (line,) = ax.plot(at, rel_error, "s--", color=GREY, lw=0.9, ms=2.5)
        entries.append((line, "In-sample"))
    style.frame(ax, say("Complexity parameter (cp)"), say("Relative error"))
    ax.grid(axis="y", color=FAINT, lw=0.5)
    ticks = at[:: 1 + len(at) * 48 // int(style.room_in(ax)[0])]
    ax.set_xticks(ticks, [f"{value:.2g}" for value in cps[ticks]])
    top = ax.secondary_xaxis("top")
    top.set_xticks(ticks, [f"{count + 1:.0f}" for count in np.asarray(nsplit, float)[ticks]])
    top.set_xlabel(say("Leaves"), color=style.INK, **style.font(say("Leaves")))
    top.tick_params(labelsize=style.FONT_SIZE, color=GREY, labelcolor=style.INK, length=3)
    top.spines["top"].set_color(GREY)
    style.legend(ax, entries, loc="best")
    style.make_room_for_labels(ax)
    return ax
