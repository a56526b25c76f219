from dataclasses import replace

import pandas as pd
import pytest
from matplotlib.figure import Figure

import stattree as st

IRIS = st.datasets.iris()


@pytest.fixture(scope="module")
def tree():
    return st.rpart("Species ~ .", IRIS)


def test_the_picture_shows_conditions_sizes_and_predictions(tree):
    ax = Figure(figsize=(7, 4)).add_subplot()
    assert tree.plot(ax=ax) is ax
    shown = "\n".join(text.get_text() for text in ax.texts)
    # In R's print, node 6 has 54 rows, of which 0.9074 are versicolor.
    for fact in ("Petal.Width < 1.75", "54 rows", "versicolor (90.7%)"):
        assert fact in shown


def test_a_notebook_shows_rs_text_as_it_prints(tree):
    for text in (tree.printcp(), tree.summary()):
        assert isinstance(text, str)
        assert repr(text) == str(text)


def test_the_ending_picks_what_is_saved(tree, tmp_path):
    tree.save(*(tmp_path / f"tree.{ending}" for ending in ("json", "csv", "html")), title="Irises")
    assert st.load_tree(tmp_path / "tree.json").nodes[0].n == 150
    assert pd.read_csv(tmp_path / "tree.csv")["node"].tolist() == [1, 2, 3, 6, 7]
    page = (tmp_path / "tree.html").read_text(encoding="utf-8")
    assert "<title>Irises</title>" in page
    assert "Petal.Width ≥ 1.75" in page
    with pytest.raises(st.StattreeError, match="Cannot tell what format"):
        tree.save(tmp_path / "other.json", tmp_path / "tree.rds")
    assert not (tmp_path / "other.json").exists()


def test_a_tree_of_any_origin_loads(tree, tmp_path):
    foreign = replace(tree, origin="partykit", formula=None)
    again = st.load_tree(foreign.save(tmp_path / "tree.json"))
    assert (again.origin, again.is_rpart) == ("partykit", False)
    assert again.apply(IRIS).tolist() == tree.apply().tolist()


def test_a_new_level_is_refused_or_routed_as_missing():
    data = pd.DataFrame({"g": ["a"] * 25 + ["b"] * 15, "y": [0] * 25 + [1] * 15})
    tree, new = st.rpart("y ~ g", data), pd.DataFrame({"g": ["b", "z"]})
    with pytest.raises(st.StattreeError, match="'z'"):
        tree.predict(new)
    assert tree.predict(new, unseen="gap").tolist() == [1, 0]
    with pytest.raises(st.StattreeError, match="unseen must be one of"):
        tree.apply(new, unseen="skip")
