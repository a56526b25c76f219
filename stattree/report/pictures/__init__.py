"""Pictures of plain data. Each draws on the axes that it is given, or on a new pyplot figure.

matplotlib loads on the first drawing, so importing this package is cheap. The sizes suit
`document.Figure`; pass those that are functions lazily, as in `size=lambda: tree_size(nodes)`.
"""

from stattree.report.pictures.curves import (
    CP_SIZE,
    CURVE_SIZE,
    Curve,
    plot_calibration,
    plot_cp,
    plot_gains,
    plot_roc,
)
from stattree.report.pictures.grids import (
    BOUNDARY_SIZE,
    confusion_size,
    plot_boundary,
    plot_confusion,
)
from stattree.report.pictures.rows import Estimate, plot_bars, plot_forest, rows_size
from stattree.report.pictures.tree import plot_tree, tree_shape, tree_size
from stattree.report.pictures.tree_layout import TreeNode

__all__ = [
    "BOUNDARY_SIZE",
    "CP_SIZE",
    "CURVE_SIZE",
    "Curve",
    "Estimate",
    "TreeNode",
    "confusion_size",
    "plot_bars",
    "plot_boundary",
    "plot_calibration",
    "plot_confusion",
    "plot_cp",
    "plot_forest",
    "plot_gains",
    "plot_roc",
    "plot_tree",
    "rows_size",
    "tree_shape",
    "tree_size",
]
