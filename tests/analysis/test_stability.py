import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.search.bootstrap import best_overlaps


def book(seed, inside, n=3000):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({f"x{i}": rng.random(n) for i in range(4)})
    data["region"] = rng.choice(list("abcd"), n)
    is_planted = (data["x0"] > 0.6) & data["region"].isin(["a", "b"])
    return data.assign(y=(rng.random(n) < np.where(is_planted, inside, 0.08)).astype(int))


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_segment_is_stable(seed):
    result = st.stability("y ~ .", book(seed, 0.35))
    planted = result.table.loc[result.table["estimate"].idxmax()]
    assert planted["stable"]
    assert planted["recovery"] > 0.9
    assert set(result.variables["feature"][:2]) == {"x0", "region"}
    assert result.variables["root"].sum() == pytest.approx(1)
    cut = result.cuts.set_index("feature").loc["x0"]
    assert cut["cut_median"] == pytest.approx(0.6, abs=0.03)
    assert 0.5 < cut["conf_low"] < 0.6 < cut["conf_high"] < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_noise_keeps_its_direction_but_does_not_come_back(seed):
    result = st.stability("y ~ .", book(seed, 0.08))
    assert len(result.table) >= 2
    assert not result.table["stable"].any()
    assert result.table["same_direction"].max() > 0.9


def test_a_result_gives_what_its_formula_gives():
    data = book(0, 0.35)
    found = st.segment("y ~ .", data)
    table = st.stability(found).table
    pd.testing.assert_frame_equal(table, st.stability("y ~ .", data).table)
    for column in ("node", "rule", "n"):
        assert table[column].tolist() == found.table[column][1:].tolist()
    assert table["estimate"].tolist() == pytest.approx(found.table["estimate"][1:].tolist())
    assert not table.equals(st.stability(found, seed=2).table)


def test_overlap_by_hand():
    # Of 100 rows, old nodes of 20 and 90 meet new ones of 25 and 90.
    shared = np.array([[100, 25, 90], [20, 15, 20], [90, 25, 80.0]])
    assert best_overlaps(shared)[1:] == pytest.approx([15 / 30, 10 / 75])


def width(result):
    return (result.table["conf_high"] - result.table["conf_low"]).iloc[0]


def test_the_unit_that_is_resampled_sets_the_spread():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"young": np.arange(1000) % 2, "holder": np.arange(1000)})
    data["y"] = (rng.random(1000) < 0.2 + 0.2 * data["young"]).astype(int)
    grouped = data.groupby("young", as_index=False).agg(y=("y", "sum"), n=("y", "size"))
    results = [
        st.stability("y ~ young", data, resamples=400),
        st.stability("y ~ young", pd.concat([data] * 4), cluster="holder", resamples=400),
        st.stability("y ~ young", grouped, trials="n", resamples=400),
    ]
    for result in results:
        rate = result.table["estimate"][0]
        assert width(result) == pytest.approx(2 * 1.96 * (rate * (1 - rate) / 500) ** 0.5, rel=0.15)


def test_frequency():
    motor = st.datasets.motor_claims()
    result = st.stability("claims ~ use + power + body", motor, expected="expected")
    assert result.table.set_index("rule").loc["use = business and power ≥ 110", "stable"]


def test_an_rpart_tree_is_regrown_by_its_own_call():
    iris = st.datasets.iris()
    result = st.stability(st.rpart("Species ~ .", iris), iris)
    assert result.table["node"].tolist() == [2, 3, 6, 7]
    assert result.table["recovery"][0] > 0.95
    assert set(result.variables["feature"][:2]) == {"Petal.Length", "Petal.Width"}


def test_a_cut_in_time_is_shown_as_a_date():
    days = pd.date_range("2021-01-01", periods=200)
    data = pd.DataFrame({"start": days, "y": days >= "2021-04-01"})
    cuts = st.stability("y ~ start", data).blocks()[-1].data
    assert cuts["old"][0] == "2021-04-01"


def test_no_split():
    result = st.stability("y ~ same", book(0, 0.3, 200).assign(same=1))
    assert result.table.empty
    assert "no split" in str(result)


def test_bad_input_names_its_cause():
    data = book(0, 0.3, 200)
    with pytest.raises(st.StattreeError, match="needs data"):
        st.stability("y ~ .")
    with pytest.raises(st.StattreeError, match="resamples must be"):
        st.stability("y ~ .", data, resamples=1)
    with pytest.raises(st.StattreeError, match="its own settings"):
        st.stability(st.segment("y ~ .", data), maxdepth=2)
