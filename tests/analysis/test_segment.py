import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.data.formulas.expressions import select


def book(n=1500, seed=0, low=0.1, high=0.35):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "region": rng.choice(list("abcd"), n),
            "power": rng.integers(0, 4, n),
        }
    )
    return data.assign(lapse=(rng.random(n) < np.where(data["age"] < 40, high, low)) * 1), rng


def test_keeps_the_real_split_alone():
    data, _ = book(4000)
    result = st.segment("lapse ~ .", data)
    table = result.table
    assert table["rule"].tolist() == ["all rows", "age ≥ 40", "age < 40"]
    assert table["verdict"].tolist() == ["untested", "lower", "higher"]
    assert table["significant"].tolist() == [False, True, True]
    assert table["n"].tolist() == result.tree.frame["n"].tolist()
    assert len(result.grown.nodes) > 3
    assert (table["p_adjusted"][1:] == table["p_floor"][1:]).all()
    assert "< 0.001" in str(result)


def test_says_so_when_nothing_holds_up():
    result = st.segment("lapse ~ .", book(high=0.1)[0])
    assert len(result.table) == len(result.tree.nodes) == 1
    assert "No split holds up" in " ".join(result.notes)


def test_rparts_search_keeps_a_weak_split_above_strong_ones():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"a": rng.integers(0, 2, 2000), "b": rng.integers(0, 2, 2000)})
    data["y"] = rng.random(2000) < np.where(data["a"] != data["b"], 0.4, 0.1)
    table = st.segment("y ~ .", data, cp=-1).table.set_index("node")
    assert table.index[table["leaf"]].tolist() == [4, 5, 6, 7]
    assert table["significant"][table["leaf"]].all()
    assert table.loc[2, "p_split"] > 0.05


@pytest.mark.parametrize("column", ["power", "region"])
def test_missingness_can_be_the_segment(column):
    data, _ = book()
    data[column] = data[column].mask(data["age"] < 40)
    table = st.segment(f"lapse ~ {column}", data).table
    assert table["n"][0] == len(data)
    assert table["rule"][table["verdict"] == "higher"].tolist() == [f"{column} is missing"]


def test_rules_select_the_rows_that_were_counted():
    data, rng = book(3000)
    data["lapse"] |= (data["power"] == 0) & (rng.random(3000) < 0.3)
    data["age"] = data["age"].mask(rng.random(3000) < 0.2)
    table = st.segment("lapse ~ .", data).table
    assert table["depth"].max() >= 2
    assert table["n"][table["leaf"]].sum() == len(data)
    for row in table[1:].itertuples():
        inside = select(row.rule, data)
        assert (row.n, row.events) == (inside.sum(), data["lapse"][inside].sum())


def test_the_settings_give_rpart_the_same_tree():
    data = st.datasets.motor_claims()[:4000]
    grown = st.segment("claims ~ driver_age + mileage", data, exposure="exposure", cp=-1).grown
    again = st.rpart(grown.formula, data, parms={"shrink": 0}, control=vars(grown.control))
    pd.testing.assert_frame_equal(again.frame, grown.frame)


def test_controls_override_the_settings():
    grown = st.segment("lapse ~ .", book()[0], maxdepth=1, minbucket=600).grown
    assert len(grown.nodes) == 3
    assert grown.frame["n"].min() >= 600


def test_identifiers_are_left_out_unless_named():
    data, rng = book(600)
    data["PolicyID"] = np.arange(600) // 2 * 7
    data["holder"] = [f"h{row}" for row in range(600)]
    data["paid"] = rng.choice(10**6, 600, replace=False)
    result = st.segment("lapse ~ .", data)
    assert set(result.reconciliation.excluded) == {"PolicyID", "holder"}
    assert "PolicyID was left out" in " ".join(result.notes)
    assert "PolicyID" in st.segment("lapse ~ age + PolicyID", data).tree.formula


def test_a_many_level_factor_splits_only_if_its_levels_differ():
    data, rng = book(5000, high=0.2)
    town = rng.integers(0, 200, 5000)
    data["town"] = town.astype(str)
    result = st.segment("lapse ~ .", data)
    assert not result.table["rule"].str.contains("town").any()
    assert result.table["rule"][1].startswith("age")
    data["lapse"] = rng.random(5000) < np.where(town < 50, 0.4, 0.1)
    assert st.segment("lapse ~ .", data).table["rule"][1].startswith("town")


def test_warns_of_a_predictor_that_gives_the_outcome_away():
    data = st.datasets.motor_claims()[:3000]
    leaky = st.segment("claims ~ driver_age + amount", data, exposure="exposure")
    assert leaky.warnings[0].startswith("amount gives the outcome claims away")
    assert not st.segment("claims ~ driver_age + expected", data, exposure="exposure").warnings


def test_warns_of_a_predictor_that_rules_the_event_out():
    data, rng = book(3000)
    data["died"] = (data["lapse"] == 0) & (rng.random(3000) < 0.4)
    assert st.segment("lapse ~ .", data).warnings[0].startswith("A split on died sets apart")


def test_grouped_rows_give_the_table_of_the_expanded_rows():
    data, _ = book(high=0.19, seed=3)
    keys = ["age", "region", "power"]
    grouped = data.groupby(keys)["lapse"].agg(lapses="sum", policies="size").reset_index()
    expanded = st.segment("lapse ~ .", data, alpha=0.2).table
    assert len(expanded) > 1
    for result in (
        st.segment("lapses ~ .", grouped, trials="policies", alpha=0.2),
        st.segment("lapses ~ .", grouped, exposure="policies", outcome="binary", alpha=0.2),
        st.segment("cbind(lapses, policies - lapses) ~ .", grouped, alpha=0.2),
        st.segment(
            "lapse ~ .",
            data.value_counts().reset_index().astype({"lapse": str}),
            trials="count",
            alpha=0.2,
        ),
    ):
        pd.testing.assert_frame_equal(result.table, expanded)


def test_a_holdout_tests_the_same_tree_on_other_rows():
    (data, _), (later, _) = book(), book(seed=5)
    result = st.segment("lapse ~ .", data, holdout=later)
    table, alone = result.table, st.segment("lapse ~ .", data).table
    assert table["node"].tolist() == alone["node"].tolist()
    assert table["train_events"].tolist() == alone["events"].tolist()
    assert table["events"][2] == later["lapse"][select(table["rule"][2], later)].sum()
    np.testing.assert_allclose(table["p_adjusted"], st.p_adjust(table["p_classic"], "holm"))


def test_a_holdout_share_keeps_clusters_whole():
    data, _ = book()
    data["holder"] = np.arange(len(data)) // 5
    result = st.segment("lapse ~ .", data, cluster="holder", holdout=0.4)
    assert result.table.loc[0, ["n", "clusters", "train_n"]].tolist() == [600, 120, 900]


@pytest.mark.parametrize(
    ("values", "roles", "kind", "family"),
    [
        (["no", "yes", "no"], {}, "binary", "binomial"),
        ([0, 1, 0], {"exposure": "years"}, "binary", "poisson"),
        ([0, 1, 3], {"exposure": "years"}, "frequency", "poisson"),
        ([0, 1200, 0, 90000], {"exposure": "years"}, "amount", "poisson"),
        ([80.5, 1200, 3], {}, "amount", "gamma"),
        ([-80.5, 1200, 3], {}, "amount", "normal"),
    ],
)
def test_infers_the_kind_of_outcome(values, roles, kind, family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.choice(values, 90), "x": rng.random(90), "years": 0.5})
    outcome = st.segment("y ~ x", data, **roles).outcome
    assert (outcome.kind, outcome.family) == (kind, family)


def test_one_class_against_the_others():
    result = st.segment("Species ~ .", st.datasets.iris(), event="versicolor")
    assert (result.event, result.table["events"][0]) == ("versicolor", 50)
    assert result.table["estimate"].max() > 0.9


def claims(**cells):
    data = pd.DataFrame({"y": [0.0, 1, 2, 0] * 10, "x": np.arange(40.0), "years": 1.0})
    for name, (rows, value) in cells.items():
        data.loc[rows, name] = value
    return data


def test_accounts_for_every_row():
    data = claims(y=([1], np.nan), years=([0, 4], 0))
    data.loc[2, "years"] = np.nan
    account = st.segment("y ~ x", data, exposure="years").reconciliation
    assert account.left_out == {"missing outcome": 1, "missing exposure": 1, "zero exposure": 2}
    assert (account.rows_read, account.rows_used) == (40, 36)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (claims(years=([4, 8], -1)), {}, r"'years' is negative in 2 rows \(the first is row 5\)"),
        (claims(years=([0, 2], 0)), {}, r"is 0, though 'y' is not, in 1 row \(row 3\)"),
        (claims(years=([6], np.inf)), {}, r"'years' is infinite in 1 row \(row 7\)"),
        (claims(x=([6], np.inf)), {}, r"'x' is infinite in 1 row \(row 7\)"),
        (claims(y=([6], -1)), {}, r"'y' is negative in 1 row \(row 7\)"),
        (claims().assign(y="no"), {}, "only one class"),
        (claims()[:0], {}, "no rows"),
        (claims(), {"clustr": "x"}, "Did you mean 'cluster'"),
        (claims(), {"cluster": "z"}, "no column 'z'"),
        (claims(), {"weights": [1, 2]}, "each of the 40 rows"),
        (claims(), {"outcome": "rate"}, "binary, frequency or amount"),
        (claims(), {"holdout": 1.5}, "between 0 and 1"),
        (claims(), {"holdout": claims()}, "training data itself"),
        (claims(), {"simulations": 5}, "from 19"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.segment("y ~ x", data, exposure="years", **options)
