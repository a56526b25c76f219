import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import stattree as st
from stattree.tree.impurity import impurity_table


def drivers(n=6000):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"age": rng.integers(18, 80, n), "noise": rng.random(n)})
    data["years licensed"] = data["age"] - 18 - rng.integers(0, 6, n)
    return data.assign(y=(rng.random(n) < np.where(data["age"] < 30, 0.3, 0.08)).astype(int))


def test_a_variable_masks_its_stand_in():
    data = drivers()
    result = st.hidden_factors("y ~ .", data)
    assert set(result.segments.tree.frame["var"]) == {"age", "<leaf>"}
    assert result.uncovered == ("years licensed",)
    first, second = result.competitors.to_dict("records")
    assert (first["feature"], first["close"], second["close"]) == ("years licensed", True, False)
    sides = data["age"] >= 30, data["years licensed"] >= int(first["rule"].split("≥")[1])
    assert first["correlation"] == pytest.approx(np.corrcoef(*sides)[0, 1])


def test_a_dominant_segment_masks_a_small_one():
    """The first tree spends every level on the spike in `score`."""
    rng, n = np.random.default_rng(2), 8000
    data = pd.DataFrame({name: rng.random(n) for name in ("score", "size", "noise")})
    data["online"] = rng.random(n) < 0.5
    is_spike = (data["score"] > 0.7) & (data["size"] > 0.5)
    data["y"] = rng.random(n) < np.where(is_spike, 0.7, np.where(data["online"], 0.07, 0.03))
    result = st.hidden_factors("y ~ .", data, without_segment="score > 0.7", maxdepth=1)
    assert result.uncovered == ("online",)
    assert result.regrown["the rows with score > 0.7"].table["n"][0] == (data["score"] <= 0.7).sum()


def test_the_event_and_the_roles_survive_leaving_rows_out():
    data = drivers().assign(y=lambda d: np.where((d["age"] < 40) | (d["y"] == 1), "left", "stayed"))
    weights = np.linspace(1, 2, len(data))
    result = st.hidden_factors("y ~ .", data, without_segment="age > 50", weights=weights)
    (regrown,) = result.regrown.values()
    assert regrown.event == result.segments.event == "left"
    young = data["age"] <= 50
    expected = np.average(data["y"][young] == "left", weights=weights[young])
    assert regrown.table["estimate"][0] == pytest.approx(expected)


def test_every_variable_that_reads_a_column_goes_with_it():
    data = drivers().assign(age=lambda d: d["age"].mask(d["noise"] > 0.9))
    result = st.hidden_factors("y ~ log(age) + I(age^2) + noise", data, without="age")
    assert [predictor.name for predictor in result.regrown["age"].tree.predictors] == ["noise"]
    assert "no predictor is left" in str(st.hidden_factors("y ~ age", data))


def test_noise_hides_nothing():
    result = st.hidden_factors("y ~ noise", drivers())
    assert result.table.empty
    assert "No split holds up" in str(result)


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_impurity_and_gain_are_scikit_learns(criterion):
    iris = st.datasets.iris()
    model = DecisionTreeClassifier(criterion=criterion, max_depth=3, random_state=0)
    own = model.fit(iris.drop(columns="Species"), iris["Species"]).tree_
    tree = st.from_sklearn(model)
    table = impurity_table(tree.nodes, tree.n_classes)
    np.testing.assert_allclose(table[criterion], own.impurity, atol=1e-12)
    total = (table[f"{criterion}_gain"] * tree.frame["n"]).sum() / 150
    assert total == pytest.approx(own.compute_feature_importances(normalize=False).sum())


def test_the_report_is_written(tmp_path):
    st.hidden_factors("y ~ .", drivers()).save(tmp_path / "hidden.html")
    page = (tmp_path / "hidden.html").read_text("utf-8")
    assert "Leaving out age uncovers years licensed" in page
    assert page.count("<img") == 1


def test_bad_input_names_its_cause():
    with pytest.raises(st.StattreeError, match="Did you mean age"):
        st.hidden_factors("y ~ .", drivers(1000), without="Age")
    with pytest.raises(st.StattreeError, match="a rule or a node"):
        st.hidden_factors("y ~ .", drivers(1000), without_segment=99)
