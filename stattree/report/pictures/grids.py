"""Pictures of a grid: the confusion matrix and a two-feature decision boundary."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from stattree.messages import say
from stattree.report.document import PAGE_WIDTH, Size
from stattree.report.formats import format_number
from stattree.report.pictures import style
from stattree.report.pictures.style import BLUE, INK, ORANGE

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

BOUNDARY_SIZE = (5.4, 4.2)
_MOST_POINTS = 1500


def confusion_size(classes: int) -> Size:
    side = min(2.0 + 0.6 * classes, PAGE_WIDTH)
    return min(side + 0.5, PAGE_WIDTH), side - 0.3


def plot_confusion(counts: ArrayLike, labels: Sequence[object], *, ax: Axes | None = None) -> Axes:
    """`counts` has the actual class in rows. Shading is each cell's share of its row."""
    from matplotlib.colors import LinearSegmentedColormap

    table = np.asarray(counts, float)
    classes = len(table)
    ax = style.axes_or_new(ax, confusion_size(classes))
    totals = table.sum(axis=1, keepdims=True)
    shares = np.divide(table, totals, out=np.full_like(table, np.nan), where=totals > 0)
    shades = LinearSegmentedColormap.from_list("", ["#f5f8fb", "#174a78"])
    edges = np.arange(classes + 1) - 0.5
    lines = {"edgecolor": "white", "lw": 1.5} if classes <= 30 else {"rasterized": True}
    mesh = ax.pcolormesh(edges, edges, np.nan_to_num(shares), cmap=shades, vmin=0, vmax=1)
    mesh.set(**lines)
    width, height = style.room_in(ax)
    cell = 0.7 * min(width, height) / classes
    if cell >= 15:
        _write_counts(ax, table, shares, cell)
    else:
        title = say("Share of the actual class")
        ax.figure.colorbar(mesh, ax=ax, shrink=0.6).set_label(title, **style.font(title))
    shown = range(0, classes, 1 + int(8 // cell))
    most = 2 if cell > 22 else 1
    names = ["\n".join(style.fit(str(labels[i]), 0.24 * width, most=most)) for i in shown]
    widest = max(style.text_width(line, 8) for name in names for line in name.split("\n"))
    ax.set_xticks(shown, names, rotation=90 * (widest > cell), **style.font(*names))
    ax.set_yticks(shown, names, **style.font(*names))
    ax.set_ylim(classes - 0.5, -0.5)
    style.frame(ax, say("Predicted"), say("Actual"))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def _write_counts(ax: Axes, table: np.ndarray, shares: np.ndarray, cell: float) -> None:
    whole = bool((table == table.round()).all())
    longest = format_number(table.max(), "count", 0 if whole else 1)
    size = min(9.0, 0.95 * cell / style.text_width(longest, 1))
    for (row, column), count in np.ndenumerate(table):
        text = format_number(float(count), "count", 0 if whole else 1)
        if cell > 36 and np.isfinite(shares[row, column]):
            text += f"\n{format_number(float(shares[row, column]), 'percent')}"
            text += " of row" if cell > 66 else ""
        colour = "white" if shares[row, column] > 0.6 else INK
        style.write(ax, column, row, text, min(size, 8), ha="center", va="center", color=colour)


def plot_boundary(
    x: ArrayLike,
    y: ArrayLike,
    scores: ArrayLike,
    *,
    points: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    threshold: float | None = 0.5,
    classes: Sequence[object] = (),
    xlabel: str = "",
    ylabel: str = "",
    score_label: str = say("Predicted probability"),
    ax: Axes | None = None,
) -> Axes:
    """`scores[i, j]` is the model's score at `(x[j], y[i])`; a line follows `threshold`.

    `points` are the sample's x, y and class. With `classes`, scores are positions in that list,
    and each region is outlined and named. A large sample is thinned evenly.
    """
    from matplotlib.colors import LinearSegmentedColormap, ListedColormap

    ax = style.axes_or_new(ax, BOUNDARY_SIZE)
    xs, ys, grid = (np.asarray(values, float) for values in (x, y, scores))
    mesh = ax.pcolormesh(xs, ys, grid, shading="nearest", rasterized=True)
    entries: list[tuple[Artist, str]] = []
    if len(classes):
        colours = [colour for colour, _ in zip(cycle(style.COLOURS), classes)]
        mesh.set(cmap=ListedColormap(colours), clim=(-0.5, len(classes) - 0.5), alpha=0.15)
        _name_regions(ax, xs, ys, grid, classes)
    else:
        mesh.set_cmap(LinearSegmentedColormap.from_list("", ["#f7fafd", "#e8a06c"]))
        bar = ax.figure.colorbar(mesh, ax=ax, shrink=0.8)
        name = style.fit(score_label, 0.6 * style.room_in(ax)[1], most=1)[0]
        bar.set_label(name, **style.font(name))
        bar.ax.tick_params(labelsize=style.FONT_SIZE)
        if threshold is not None and _outline(ax, xs, ys, grid >= threshold):
            entries.append(
                (
                    ax.plot([], [], color=INK, lw=1)[0],
                    say("Cut-off {threshold:g}", threshold=threshold),
                )
            )
    if points is not None:
        entries = [*_scatter(ax, points, classes), *entries]
    ax.set(xlim=(xs.min(), xs.max()), ylim=(ys.min(), ys.max()))
    style.frame(ax, xlabel, ylabel)
    each = 0.8 * style.room_in(ax)[0] / max(min(len(entries), 3), 1) - 36
    style.legend(ax, entries, each, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


def _outline(ax: Axes, xs: np.ndarray, ys: np.ndarray, inside: np.ndarray) -> bool:
    has_edge = bool(inside.any() and not inside.all())
    if has_edge:
        ax.contour(xs, ys, inside.astype(float), [0.5], colors=INK, linewidths=1)
    return has_edge


def _name_regions(
    ax: Axes, xs: np.ndarray, ys: np.ndarray, grid: np.ndarray, classes: Sequence[object]
) -> None:
    from scipy.ndimage import distance_transform_edt

    for position, name in enumerate(classes):
        inside = grid == position
        _outline(ax, xs, ys, inside)
        if inside.any():
            depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            text = style.fit(str(name), 90, most=1)[0]
            plate = {"fc": "white", "ec": "none", "alpha": 0.85, "pad": 1.5}
            style.write(ax, xs[column], ys[row], text, ha="center", va="center", bbox=plate)


def _scatter(
    ax: Axes, points: tuple[ArrayLike, ArrayLike, ArrayLike], classes: Sequence[object]
) -> list[tuple[Artist, str]]:
    step = 1 + (np.size(points[0]) - 1) // _MOST_POINTS
    xs, ys, kinds = (np.asarray(values)[:: max(step, 1)] for values in points)
    kinds = kinds.astype(str)
    names = [str(name) for name in classes] or sorted(set(kinds))
    colours = style.COLOURS if len(names) > 2 else (BLUE, ORANGE)
    entries: list[tuple[Artist, str]] = []
    for name, colour, marker in zip(names, cycle(colours), cycle(style.MARKERS)):
        mine = kinds == name
        (dots,) = ax.plot(xs[mine], ys[mine], marker, ms=3.2, mec=colour, mfc="none", mew=0.6)
        entries.append((dots, name))
    return entries
