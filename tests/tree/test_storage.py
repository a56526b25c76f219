import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import stattree as st
from stattree.errors import ModelError

VERSION_1 = Path(__file__).with_name("tree_version_1.json")


def table():
    dice = np.random.default_rng(1)
    x = dice.normal(size=200)
    return pd.DataFrame(
        {
            "my x": np.where(dice.random(200) < 0.1, np.nan, x),
            "地域": dice.choice(["東京", 'q"t', "a,b"], 200),
            "flag": x + dice.normal(size=200) > 0,
            "count": dice.poisson(np.exp(x / 2)),
            "time": dice.random(200) + 0.1,
        }
    )


def sklearn_tree(data):
    model = DecisionTreeClassifier(max_depth=4, random_state=1)
    return st.from_sklearn(model.fit(data[["my x", "time"]], data["flag"]))


@pytest.mark.parametrize(
    "grow",
    [
        lambda d: st.rpart("flag ~ .", d, method="class", parms={"loss": [[0, 1], [3, 0]]}),
        lambda d: st.rpart("地域 ~ log(time) + `my x`", d, cost=[1, 2]).snip(1),
        lambda d: st.rpart("count ~ .", d, weights="time", xval=0),
        lambda d: st.rpart("cbind(time, count) ~ .", d),
        lambda d: st.rpart("Surv(time, flag) ~ .", d),
        lambda d: st.rpart("I(0 * time) ~ flag", d),
        sklearn_tree,
    ],
)
def test_a_tree_comes_back_exactly(grow, tmp_path):
    data = table()
    tree = grow(data)
    again = st.load_tree(tree.save(tmp_path / "tree.json"))
    for field in fields(tree):
        if field.name != "training":
            loaded, saved = getattr(again, field.name), getattr(tree, field.name)
            assert loaded == saved or repr(loaded) == repr(saved)  # NaN is equal only as text.
    assert again.training is None
    assert again.predict(data).equals(tree.predict(data))


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    trees = [st.rpart("flag ~ `my x`", pd.concat([table()] * k), maxdepth=1) for k in (1, 50)]
    small, large = (tree.save(tmp_path / "tree.json").stat().st_size for tree in trees)
    assert large < small + 100


def test_a_version_1_file_still_loads():
    tree = st.load_tree(VERSION_1)
    # R's print(rpart(Species ~ ., iris)) has these leaves.
    assert tree.frame.query("var == '<leaf>'")["n"].to_dict() == {2: 50, 6: 54, 7: 46}
    assert np.bincount(tree.apply(st.datasets.iris()))[[2, 6, 7]].tolist() == [50, 54, 46]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved.update(version=2), "version 2"),
        (lambda saved: saved.pop("format"), "not a tree"),
        (lambda saved: saved.pop("nodes"), "lacks 'nodes'"),
        (lambda saved: saved["nodes"].pop(), "nodes are missing"),
        (lambda saved: saved["nodes"][0].update(n="many"), "'n' holds a value of the wrong type"),
        (lambda saved: saved["nodes"][0]["primary"].update(variable=9), "a split of node 1"),
        (lambda saved: saved["nodes"][1].update(value=7), "values of node 2"),
    ],
)
def test_damage_is_named(damage, message, tmp_path):
    saved = json.loads(VERSION_1.read_text(encoding="utf-8"))
    damage(saved)
    (path := tmp_path / "tree.json").write_text(json.dumps(saved))
    with pytest.raises(ModelError, match=message):
        st.load_tree(path)


def test_a_truncated_or_absent_file_is_refused(tmp_path):
    with pytest.raises(ModelError, match="Cannot read"):
        st.load_tree(tmp_path / "tree.json")
    (tmp_path / "tree.json").write_bytes(VERSION_1.read_bytes()[:500])
    with pytest.raises(ModelError, match="damaged"):
        st.load_tree(tmp_path / "tree.json")


def test_a_loaded_array_model_reads_numbered_columns(tmp_path):
    data = table()
    array = data[["count", "time"]].to_numpy()
    model = DecisionTreeClassifier(max_depth=3, random_state=1).fit(array, data["flag"])
    tree = st.load_tree(st.from_sklearn(model).save(tmp_path / "tree.json"))
    assert tree.predict(pd.DataFrame(array), "class").tolist() == model.predict(array).tolist()
