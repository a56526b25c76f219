from itertools import combinations

import matplotlib.figure
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from stattree.errors import StattreeError
from stattree.report import pictures
from stattree.report.pictures.render import fill_with_axes
from stattree.report.pictures.style import fit
from tests.report.samples import HOSTILE, JAPANESE, LAPSE, node_table, tree_nodes

# matplotlib warns of a missing glyph, and of a layout that does not fit.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def drawn(size, draw):
    """Draw a picture, and check that all of it is on the canvas."""
    canvas = matplotlib.figure.Figure(figsize=size, dpi=220)
    ax = draw(fill_with_axes(canvas))
    FigureCanvasAgg(canvas).draw()
    page = canvas.bbox.padded(2)
    for box in [ax.get_tightbbox(), *(text.get_window_extent() for text in ax.texts)]:
        assert page.contains(*box.min)
        assert page.contains(*box.max)
    return ax


def assert_apart(texts):
    boxes = [(t.get_text(), t.get_window_extent().padded(-1.5)) for t in texts if t.get_text()]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []


@pytest.mark.parametrize(
    ("conditions", "leaves", "seed"),
    [(LAPSE, 1, 1), (HOSTILE, 4, None), (JAPANESE, 8, None), (LAPSE, 30, 3), (JAPANESE, 30, 4)],
)
def test_a_tree_shows_every_node_with_no_overlap(conditions, leaves, seed):
    nodes = tree_nodes(node_table(conditions, leaves, seed))
    ax = drawn(pictures.tree_size(nodes), lambda ax: pictures.plot_tree(nodes, ax=ax))
    assert_apart(ax.texts)
    text = " ".join(text.get_text() for text in ax.texts)
    assert all(f"[{node.id}]" in text for node in nodes)


def test_a_huge_tree_says_what_it_leaves_out():
    nodes = tree_nodes(node_table(LAPSE, 1000))
    ax = drawn(pictures.tree_size(nodes), lambda ax: pictures.plot_tree(nodes, ax=ax))
    assert "of 1,999 nodes are shown" in ax.texts[-1].get_text()


def test_a_tree_needs_one_root():
    with pytest.raises(StattreeError, match="one root"):
        pictures.tree_size([pictures.TreeNode(1, None), pictures.TreeNode(2, None)])


def test_a_forest_keeps_labels_as_text_and_tells_verdicts_by_shape():
    labels = [*HOSTILE, *JAPANESE]
    verdicts = ["higher", "lower", "not significant", "differs"] * 4
    rows = [
        pictures.Estimate(a, 0.2, 0.1, np.inf, b) for a, b in zip(labels, verdicts, strict=True)
    ]
    ax = drawn(pictures.rows_size(labels), lambda ax: pictures.plot_forest(rows, ax=ax))
    ticks = ax.get_yticklabels()
    assert [tick.get_text() for tick in ticks[: len(HOSTILE)]] == HOSTILE
    assert not any(tick.get_parse_math() for tick in ticks)
    assert len({line.get_marker() for line in ax.lines}) == 4
    assert_apart(ticks)


@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
def test_pictures_stay_readable_on_small_axes_of_the_users_figure(layout):
    canvas = matplotlib.figure.Figure(figsize=(6.4, 3.5), dpi=220, layout=layout)
    top, bottom = canvas.subplots(2)
    rows = [pictures.Estimate(f"{a} and age < 25", 0.2, 0.1, 0.3, "higher") for a in LAPSE[:3]]
    pictures.plot_tree(tree_nodes(node_table(LAPSE, 3)), ax=top)
    pictures.plot_forest(rows, 0.15, ax=bottom)
    FigureCanvasAgg(canvas).draw()
    assert len(bottom.get_yticklabels()) == 3
    texts = [*top.texts, *bottom.texts, *bottom.get_yticklabels(), *bottom.get_legend().texts]
    assert_apart(texts)
    for box in (text.get_window_extent() for text in texts):
        assert 0 <= box.x0 <= box.x1 <= canvas.bbox.x1


def test_a_page_holds_a_forest_as_long_as_the_main_table():
    rows = [pictures.Estimate(f"zone = {i}", 0.2, 0.1, 0.3, "higher") for i in range(63)]
    size = pictures.rows_size([row.label for row in rows])
    ax = drawn(size, lambda ax: pictures.plot_forest(rows, ax=ax))
    assert len(ax.get_yticklabels()) == 63
    assert_apart(ax.get_yticklabels())


def test_a_calibration_label_is_not_set_on_the_next_point():
    x, y = [0.05, 0.156, 0.164, 0.25], [0.05, 0.16, 0.159, 0.25]
    ax = drawn(
        pictures.CURVE_SIZE, lambda ax: pictures.plot_calibration(x, y, labels="abcd", ax=ax)
    )
    at = {text.get_text(): text.get_position()[0] for text in ax.texts}
    assert at["b"] < 0.156 < 0.164 < at["c"]


def test_a_label_shortens_its_levels_before_it_drops_a_condition():
    rule = f"zone in {{{', '.join(f'Z{i}' for i in range(500))}}} and age < 25"
    assert fit(rule, 200, most=1) == ["zone in {Z0, Z1, Z2, +497 more} and age < 25"]
    rule = "zone in {Alsace, Aquitaine, Auvergne, Bourgogne and 7 more}"
    assert fit(rule, 120, most=1) == ["zone in {Alsace, +10 more}"]


def test_the_confusion_matrix_has_the_actual_class_in_rows():
    counts, labels = [[600, 100], [120, 180]], ["$a_b$", "解約"]
    size = pictures.confusion_size(2)
    ax = drawn(size, lambda ax: pictures.plot_confusion(counts, labels, ax=ax))
    cells = {text.get_position(): (text.get_text(), text.get_color()) for text in ax.texts}
    assert cells[0, 0] == ("600\n85.7% of row", "white")
    assert cells[1, 0][0] == "100\n14.3% of row"


def test_curves_differ_by_more_than_colour_and_keep_their_names():
    curves = [pictures.Curve(name, [0, 0.3, 1], [0, 0.6, 1]) for name in ("_a", "$保留")]
    ax = drawn(pictures.CURVE_SIZE, lambda ax: pictures.plot_gains(curves, ax=ax))
    assert [text.get_text() for text in ax.get_legend().texts] == ["_a", "$保留", "No model"]
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_the_cp_plot_marks_one_standard_error_above_the_minimum():
    columns = [0.1, 0.05, 0.01], [0, 1, 4], [1, 0.8, 0.9], [0.01, 0.03, 0.02]
    ax = drawn(pictures.CP_SIZE, lambda ax: pictures.plot_cp(*columns, ax=ax))
    assert ax.lines[1].get_ydata()[0] == pytest.approx(0.83)
