import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import stattree as st
from stattree.stats.information import bands


def scores(formula, data, **options):
    return st.rank_features(formula, data, **options).table.set_index("feature")


def test_a_factor_is_one_feature_with_the_textbook_information():
    credit = st.datasets.german_credit()
    table = scores("Good.Loan ~ .", credit)
    assert len(table) == 20
    assert table["score"].is_monotonic_decreasing
    assert table.index[0] == "Status.of.existing.checking.account"
    for name in credit.select_dtypes("category").columns.drop("Good.Loan"):
        expected = mutual_info_score(credit[name], credit["Good.Loan"])
        assert table.loc[name, "information"] == pytest.approx(expected, abs=1e-12)

    top = table.iloc[0]
    counts = pd.crosstab(credit[table.index[0]], credit["Good.Loan"])
    g_test = stats.chi2_contingency(counts, lambda_="log-likelihood")
    assert top["p_value"] == pytest.approx(g_test.pvalue, rel=1e-8)
    assert top["score"] == pytest.approx(top["information"] - stats.chi2.isf(0.05, 3) / 2000)


@pytest.mark.parametrize("seed", range(8))
def test_many_levels_are_no_advantage(seed):
    rng, n = np.random.default_rng(seed), 3000
    data = pd.DataFrame(
        {
            "policy": [f"P{i}" for i in range(n)],
            "town": rng.integers(500, size=n).astype(str),
            "young": rng.random(n) < 0.5,
        }
    )
    data["y"] = rng.random(n) < np.where(data["young"], 0.22, 0.1)
    table = scores("y ~ policy + town + young", data)
    assert table["information"].idxmin() == "young"
    assert table.index[0] == "young"
    assert table.loc["policy", "score"] == 0
    assert not table.loc["policy", "significant"]


def test_an_identifier_is_no_part_of_the_dot():
    data = st.datasets.iris().assign(flower_id=[f"F{i}" for i in range(150)])
    result = st.rank_features("Species ~ .", data)
    assert set(result.table["feature"][:2]) == {"Petal.Length", "Petal.Width"}
    assert "flower_id" not in result.table["feature"].tolist()
    assert "flower_id was left out" in str(result)


def test_gaps_and_curves_carry_information():
    rng, n = np.random.default_rng(1), 4000
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["noise", "curve", "gappy"])
    data.loc[rng.random(n) < 0.2, "gappy"] = np.nan
    data["y"] = rng.random(n) < 0.1 + 0.2 * data["gappy"].isna() + 0.3 * (data["curve"].abs() > 1)
    assert scores("y ~ .", data)["significant"].to_dict() == {
        "curve": True,
        "gappy": True,
        "noise": False,
    }


def test_exposure_is_not_mistaken_for_risk():
    rng, n = np.random.default_rng(2), 6000
    data = pd.DataFrame({"new": rng.random(n) < 0.5, "fast": rng.random(n) < 0.5})
    data["years"] = np.where(data["new"], 0.2, 1)
    data["claims"] = rng.poisson(data["years"] * np.where(data["fast"], 0.45, 0.3))
    table = scores("claims ~ .", data, exposure="years")
    assert table["significant"].to_dict() == {"fast": True, "new": False}


def test_amounts():
    claims = st.datasets.motor_claims().query("claims == 1")
    assert scores("amount ~ body + region + power", claims).index[0] == "body"


@pytest.mark.parametrize("outcome", ["rare", "overdispersed"])
def test_noise_beats_chance_one_time_in_twenty(outcome):
    rng, n = np.random.default_rng(3), 800
    data = pd.DataFrame({f"g{i}": rng.integers(60, size=n).astype(str) for i in range(200)})
    is_rare = outcome == "rare"
    data["y"] = rng.random(n) < 0.05 if is_rare else rng.poisson(rng.gamma(0.5, 1, n))
    assert (scores("y ~ .", data)["score"] > 0).mean() < 0.09


@pytest.mark.parametrize("common", [0.0, 0.5, 1.0])
def test_a_common_value_has_a_band_of_its_own(common):
    values = np.append(np.linspace(0.001, 0.999, 100), [common] * 9900)
    codes = bands(values, 10)
    assert set(values[codes == codes[-1]]) == {common}
