"""One pipeline: a DataFrame and a DuckDB relation get the same answers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.search.bootstrap import Bootstrap
from stattree.analysis.sources.database import sampling
from stattree.analysis.sources.partitions import Grouping
from stattree.analysis.study.study import open_study
from stattree.cart.grower import Grower
from stattree.data.formulas.syntax import Column


@pytest.fixture(params=["pandas", "DuckDB", "large DuckDB"])
def held_in(request, duck, monkeypatch):
    if request.param == "large DuckDB":
        monkeypatch.setattr(sampling, "SAMPLE_ROWS", 3000)
    return (lambda frame: frame) if request.param == "pandas" else duck.from_df


def book(lift=0.0):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=4000), "b": rng.random(4000)})
    chance = 0.2 + lift * (data["a"] > 0) + lift / 2 * (data["b"] > 0.5)
    return data.assign(y=(rng.random(4000) < chance) * 1)


def test_a_holdout_of_training_rows_finds_nothing_in_noise(held_in):
    noise = book()
    tree = st.rpart("y ~ .", noise, cp=0, maxdepth=5, minbucket=30, xval=0)
    result = st.node_tests(tree, held_in(noise), holdout=held_in(noise[100:]), simulations=99)
    assert (result.table["p_classic"] < 0.01).any()
    assert result.findings.empty
    assert "also in the training data" in result.warnings[0]


def test_rows_that_leave_the_engine_are_declared(held_in):
    data = held_in(book(0.2))
    is_engine = not isinstance(data, pd.DataFrame)
    tree = st.rpart("y ~ .", book(0.2), maxdepth=2)
    for result in (
        st.segment("y ~ .", data),
        st.node_tests(tree, data),
        st.hidden_factors("y ~ .", data).segments,
        st.rank_features("y ~ .", data),
        st.compare("y ~ .", data, models=["logistic"]).test,
    ):
        assert sum("from DuckDB into memory" in note for note in result.notes) == is_engine
    assert "into memory" not in " ".join(st.rule_tests("a > 0", data, response="y").notes)


def test_hidden_factors_starts_from_the_table_of_segment(held_in):
    data = held_in(book(0.2))
    result = st.hidden_factors("y ~ .", data, without_segment="a > 0")
    pd.testing.assert_frame_equal(result.segments.table, st.segment("y ~ .", data).table)
    assert result.segments.table["n"][0] == 4000
    (regrown,) = result.regrown.values()
    assert regrown.table["n"][0] == (book()["a"] <= 0).sum()


@pytest.mark.parametrize("function", ["segment", "compare", "hidden_factors", "stability"])
def test_a_mistyped_or_repeated_keyword_is_refused(function, held_in):
    call, data = getattr(st, function), held_in(book())
    with pytest.raises(st.StattreeError, match="maxdepth is given both"):
        call("y ~ .", data, control={"maxdepth": 1}, maxdepth=2)
    with pytest.raises(st.StattreeError, match="Did you mean 'seed'"):
        call("y ~ .", data, sede=1)


@pytest.mark.parametrize("cluster", [None, "holder"])
def test_counting_by_a_column_gives_each_value_its_own_sums(cluster, duck, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1000)
    rows = np.arange(4000)
    data = book(0.2).assign(year=np.where(rows % 7, 2020 + rows % 3, np.nan), holder=rows // 5)
    tree = st.rpart("y ~ a + b", data, maxdepth=2, cp=0)

    def count(table, by=None):
        with open_study(tree, table, {"cluster": cluster}, searches=False) as study:
            return study.training.count(tree, by)

    for table in (data, duck.from_df(data)):
        counted = count(table, Grouping(Column("year")))
        assert [group.label for group in counted.by] == ["2020", "2021", "2022", None]
        parts = [*(part for _, part in data.groupby("year", dropna=False)), data]
        for sums, part in zip([*counted.by.values(), counted.sums], parts, strict=True):
            for key, values in count(part).sums.items():
                np.testing.assert_allclose(sums[key], values)


def test_saving_and_displaying_grow_nothing(tmp_path, monkeypatch):
    result = st.segment("y ~ .", book(0.2))
    monkeypatch.delattr(Grower, "grow")
    monkeypatch.delattr(Bootstrap, "replicates")
    result.save(tmp_path / "a.html", tmp_path / "a.csv")
    assert str(result) in repr(result)
    assert result._repr_html_()


def test_a_result_does_not_follow_later_edits():
    data = book(0.2).astype(float)
    result = st.segment("y ~ .", data)
    text, stability = str(result), st.stability(result, resamples=5).table
    data.iloc[:2000] = 0.0
    table = result.table
    table["estimate"] = 0
    assert str(result) == str(pickle.loads(pickle.dumps(result))) == text
    pd.testing.assert_frame_equal(st.stability(result, resamples=5).table, stability)


def test_segments_predict():
    data = book(0.3)
    result = st.segment("y ~ a", data, maxdepth=1)
    table = result.table.set_index("node")
    assert result.apply(data).value_counts().to_dict() == table["n"][1:].to_dict()
    assert result.predict(data).tolist() == table["estimate_corrected"][result.apply(data)].tolist()
    stated = st.rule_tests(["a > 0"], data, response="y")
    expected = np.where(data["a"] > 0, data["y"][data["a"] > 0].mean(), data["y"].mean())
    np.testing.assert_allclose(stated.predict(data), expected)
    with pytest.raises(st.StattreeError, match="overlaps"):
        st.rule_tests(["a > 0", "b > 0.5"], data, response="y").predict(data)
