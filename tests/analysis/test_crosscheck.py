"""Verdicts and causes, on trees that need no R."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import stattree as st

BANDS = ["low", "mid", "high"]


@pytest.fixture(scope="module")
def data():
    dice = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "value": dice.integers(20_000, 20_400, 400),
            "region": dice.choice(["east", "north", "south", "west"], 400),
            "band": pd.Categorical(dice.choice(BANDS, 400), BANDS, ordered=True),
            "noise": dice.normal(size=400),
            "w": dice.integers(1, 4, 400),
        }
    )
    risk = 1.0 * (frame["value"] > 20_231) + (frame["region"] == "north") + (frame["band"] > "low")
    return frame.assign(y=risk + dice.normal(0, 0.5, 400), lapse=risk + dice.normal(size=400) > 1.5)


@pytest.fixture(scope="module")
def tree(data):
    return st.rpart("y ~ value + region + band + noise", data, weights="w")


def check(model, data, **options):
    return st.crosscheck(model, data, simulations=39, **options)


def test_the_right_data_agrees(tree, data, tmp_path):
    result = check(tree.save(tmp_path / "tree.json"), data)
    assert (result.agrees, result.cause, result.first_node) == (True, None, None)
    assert result.table["agrees"].notna().all()
    assert result.nodes["n"].equals(result.nodes["n_recounted"])
    result.save(tmp_path / "check.html", tmp_path / "check.xlsx")
    assert "agrees with the data" in (tmp_path / "check.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "cause", "words"),
    [
        (lambda d: d.drop([0, 7, 8]), "other rows", "3 rows are missing"),
        (lambda d: d.assign(value=d["value"] * 100), "changed column", "100 times"),
        (lambda d: d.assign(value=d["value"] + 50), "changed column", "'value' changed"),
        (
            lambda d: d.assign(region=d["region"].replace({"north": "east", "east": "north"})),
            "changed column",
            "'east' and 'north' swapped",
        ),
        (lambda d: d.assign(region=d["region"].str.upper()), "changed column", "model lacks"),
        (
            lambda d: d.assign(band=d["band"].cat.reorder_categories(sorted(BANDS))),
            "level order",
            "'band'",
        ),
        (lambda d: d.assign(y=d["y"] + 1e-4 * (d.index == 9)), "changed outcome", "(row 10)"),
        (lambda d: d.assign(y=d["y"] * 1.1), "changed outcome", "rescaled"),
        (lambda d: d.assign(w=d["w"] + (d.index == 9)), "weights", "node 1"),
    ],
)
def test_the_cause_is_named(tree, data, change, cause, words):
    result = check(tree, change(data))
    assert (result.agrees, result.cause) == (False, cause)
    assert words in result.explanation
    assert cause in " ".join(str(result).split())


def test_a_changed_column_does_not_pass_for_pruning(data):
    bare = st.rpart("noise ~ w", data, cp=0.2)
    result = check(bare, data.assign(w=data["noise"]))
    assert (result.agrees, result.cause, result.first_node) == (False, "changed column", 1)


def test_pruning_and_shuffling_are_harmless(tree, data):
    assert check(tree.prune(0.1), data).cause == "later pruning"
    assert check(tree, data.sample(frac=1, random_state=1)).agrees


def test_faults_in_the_analysis_are_reported(data):
    parms = {"loss": [[0, 1], [3, 0]]}
    tree = st.rpart("lapse ~ value + noise", data, method="class", parms=parms, cp=0)
    result = check(tree, data)
    assert result.agrees
    assert "transposed" in " ".join(result.faults)
    for words in ("only by the classic test", "path.rpart() are rounded"):
        assert words in " ".join(result.notes)


def test_what_cannot_be_checked_is_refused(tree, data):
    with pytest.raises(st.StattreeError, match="no column 'region'"):
        check(tree, data.drop(columns="region"))
    with pytest.raises(st.StattreeError, match="No data was saved"):
        check(tree, None)
    with pytest.raises(st.StattreeError, match="node_tests"):
        check(DecisionTreeRegressor().fit(data[["value"]], data["y"]), data)
