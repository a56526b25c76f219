"""Rows that share an identifier count as one cluster, with no option set."""

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.sources.database import sampling
from stattree.cli import main


def panel(seed, policies=300, years=4):
    """Each policy has its own risk, which no predictor tells."""
    rng = np.random.default_rng(seed)
    own = {"x": rng.random(policies), "z": rng.integers(0, 9, policies)}
    data = pd.DataFrame({"policy_id": np.arange(policies) + 1000, **own})
    data = data.loc[data.index.repeat(years)].reset_index(drop=True)
    risk = rng.beta(0.3, 0.9, policies).repeat(years)
    return data.assign(y=(rng.random(len(data)) < risk) * 1, claims=rng.poisson(2 * risk))


def cluster_of(data, rule="x < 0.5", **options):
    return st.rule_tests(rule, data, response="y", **options).outcome.roles.get("cluster")


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ x + z", "y ~ x + policy_id"])
def test_a_search_clusters_by_it_in_the_formula_or_not(formula):
    data = panel(0).drop(columns="claims")
    found, named = (
        st.segment(formula, data, simulations=19, cluster=x) for x in (None, "policy_id")
    )
    pd.testing.assert_frame_equal(found.table, named.table)
    assert any(note.startswith("policy_id looks like an identifier and") for note in found.notes)
    assert st.segment(formula, data, simulations=19, cluster=False).outcome.cluster is None


@pytest.mark.parametrize(
    "name", ["IDpol", "PolicyNumber", "policyholder", "customerID", "id", "証券番号", "agent_no"]
)
def test_names_of_identifiers(name):
    assert cluster_of(panel(0).rename(columns={"policy_id": name})) == name


@pytest.mark.parametrize("name", ["postcode", "zip_id", "VehModel", "郵便番号", "region_no"])
@pytest.mark.parametrize("kind", [int, str])
def test_a_rating_factor_is_no_identifier(name, kind):
    data = panel(0).astype({"policy_id": kind}).rename(columns={"policy_id": name})
    assert cluster_of(data) is None


def test_text_of_any_name_is_one_if_it_hardly_repeats_and_is_not_asked_about():
    data = panel(0)
    data["who"] = "P" + data.pop("policy_id").astype(str)
    assert cluster_of(data) == "who"
    assert cluster_of(data, "who") is None
    assert cluster_of(data[::4]) is None


def test_the_largest_units_are_the_clusters():
    data = panel(0)
    data = data.assign(customer_no=data["policy_id"] // 2, claim_id=data.index)
    assert cluster_of(data) == "customer_no"


@pytest.mark.parametrize("is_in_engine", [False, True])
def test_a_row_with_no_identifier_is_a_cluster_of_its_own(duck, monkeypatch, is_in_engine):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 100)
    data = panel(0)
    gappy = data.assign(policy_id=data["policy_id"].astype("Int64").mask(data.index % 5 == 0))
    filled = data.assign(policy_id=data["policy_id"].mask(data.index % 5 == 0, -data.index))
    found = st.rule_tests("x < 0.5", duck.from_df(gappy) if is_in_engine else gappy, response="y")
    named = st.rule_tests("x < 0.5", filled, response="y", cluster="policy_id")
    pd.testing.assert_frame_equal(found.table, named.table)


def test_a_holdout_need_not_have_the_identifier():
    first, later = panel(0), panel(1)[::4].drop(columns="policy_id")
    assert st.segment("y ~ x", first, holdout=later, simulations=19).outcome.cluster is None
    assert len(st.compare("y ~ x", first, holdout=later, models=["logistic"]).table) == 2


@pytest.mark.parametrize("response", ["y", "claims"])
def test_ranking_holds_its_level(response):
    def findings(**options):
        tables = (st.rank_features(f"{response} ~ x + z", panel(k), **options) for k in range(40))
        return sum(each.table["significant"].any() for each in tables)

    assert findings() <= 5 < 20 <= findings(cluster=False)


def test_compare_keeps_a_policy_on_one_side():
    result = st.compare("y ~ x + z", panel(0), models=["logistic"])
    assert set(np.bincount(result.test.cluster)) == {4}


def test_the_command_line_can_turn_it_off(tmp_path, capsys):
    panel(0).to_csv(path := tmp_path / "panel.csv", index=False)
    for flags, is_clustered in (([], True), (["--no-cluster"], False)):
        main(["report", str(path), "--formula", "y ~ x", "--simulations", "19", *flags])
        assert ("identifier" in capsys.readouterr().out) == is_clustered


def test_oversampling_is_no_evidence_but_rows_that_all_repeat_are_cases():
    rows = panel(3)[::4][["x", "z", "y"]]
    oversampled = pd.concat([rows, *[rows[rows["y"] == 1]] * 5])
    assert st.segment("y ~ .", oversampled, simulations=99).findings.empty
    assert len(st.segment("y ~ .", oversampled, simulations=99, cluster=False).findings)
    assert st.segment("y ~ .", pd.concat([rows] * 3), simulations=19).outcome.cluster is None
