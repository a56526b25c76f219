"""One-way and two-way tables: their levels, their tests, engines, and the report."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.outcomes.families import BINOMIAL, GAMMA, NORMAL, POISSON
from stattree.analysis.outcomes.links import link_of
from stattree.analysis.tables.glm import FactorModel
from stattree.cli import main
from stattree.data.formulas.expressions import select
from stattree.interop.warehouse import Warehouse
from stattree.report.document import Figure, Heading

MOTOR = st.datasets.motor_claims()
MOTOR = MOTOR.assign(earned=4 * MOTOR["power"] * MOTOR["exposure"], claimed=MOTOR["claims"] > 0)
ROWS = MOTOR.drop(columns="policyholder")
MONTHS = np.arange("2021-03", "2024-03", dtype="datetime64[M]")
WITH_PLACEHOLDERS = np.append(MONTHS, [np.datetime64("9999-12")] * 9).astype("datetime64[s]")


def frequency(right, data=ROWS, **options):
    return st.factor_tables(f"claims ~ {right}", data, exposure="exposure", **options)


def levels(values, **options):
    data = pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2})
    return st.factor_tables("y ~ x", data, **options).table["level"].tolist()


def test_a_table_by_hand():
    data = pd.DataFrame(
        {
            "zone": ["Z10", "Z2", "Z2", None, "Z10", "Z2"],
            "years": [1, 2, 2, 1, 3, 1],
            "claims": [2, 1, 0, 1, 4, 0],
        }
    )
    tables = st.factor_tables("claims ~ zone", data, exposure="years")
    table = tables.table
    assert table["level"].tolist() == ["Z2", "Z10", "(missing)"]
    assert table[["n", "exposure", "actual"]].to_numpy().tolist() == [
        [3, 5, 1],
        [2, 4, 6],
        [1, 1, 1],
    ]
    assert table["expected"].tolist() == pytest.approx([4, 3.2, 0.8])
    assert table["relativity"].tolist() == pytest.approx([1, 7.5, 5])
    assert tables.portfolio["estimate"].item() == pytest.approx(0.8)
    deviance = 2 * (np.log(1 / 4) + 6 * np.log(6 / 3.2) + np.log(1 / 0.8))
    assert tables.tests[["statistic", "df"]].iloc[0].tolist() == pytest.approx([deviance, 2])


def test_each_level_is_the_stated_segment_of_its_rule():
    table = frequency("mileage + start_date + power:use", MOTOR).table
    stated = st.rule_tests(table["rule"].tolist(), MOTOR, response="claims", exposure="exposure")
    for column in ("n", "clusters", "estimate", "conf_low", "credibility", "p_classic"):
        np.testing.assert_allclose(table[column], stated.table[column][1:], rtol=1e-8)


def test_one_adjustment_covers_every_level_and_term():
    tables = frequency("region + body + use:region", adjust="bonferroni")
    count = 3 + 3 + 6 + 3
    for table, column in ((tables.table, "p_classic"), (tables.tests, "p_value")):
        np.testing.assert_allclose(table["p_adjusted"], np.minimum(count * table[column], 1))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (np.arange(18, 66).repeat(9), {}, ["18–19", "20–24", *[...] * 8, "65"]),
        (np.arange(18, 66).repeat(9), {"bands": {"x": [25, 60]}}, ["18–24", "25–59", "60+"]),
        (np.arange(1000) / 1000, {"bands": 5}, ["<0.2", "0.2–0.4", "0.4–0.6", "0.6–0.8", "0.8+"]),
        ([3, 1, 2, np.nan, 10] * 9, {}, ["1", "2", "3", "10", "(missing)"]),
        ([*np.arange(-50, 50), np.inf], {"bands": 4}, ["<−25", "−25 – −1", "0–24", "25+"]),
        (pd.Categorical(["low", "high"] * 9, ["low", "mid", "high"]), {}, ["low", "high"]),
        (pd.Categorical(["65+", "<18", "18-64"] * 9), {}, ["<18", "18-64", "65+"]),
        (pd.date_range("2021-03-01", "2024-02-01"), {}, ["2021", "2022", "2023", "2024"]),
        (
            np.append(
                np.arange("2021-03", "2024-03", dtype="datetime64[M]"),
                [np.datetime64("9999-12")] * 9,
            ).astype("datetime64[s]"),
            {},
            ["2021", "2022", "2023", "2024+"],
        ),
        (["(missing)", None, "a"] * 9, {}, ['"(missing)"', "a", "(missing)"]),
        (pd.date_range("2023-01-01", "2024-06-30"), {}, ["2023 Q1", *[...] * 4, "2024 Q2"]),
        (pd.date_range("2024-01-01", "2024-03-31"), {}, ["2024-01", "2024-02", "2024-03"]),
    ],
)
def test_levels_are_round_and_in_their_own_order(values, options, expected):
    found = levels(values, **options)
    assert len(found) == len(expected), found
    assert all(want in (..., got) for got, want in zip(found, expected, strict=True)), found


@pytest.mark.parametrize("seed", range(24))
def test_bands_of_any_number_hold_every_row_once(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, rng.choice([0.1, 1, 3]), 2000) * 10.0 ** rng.integers(-4, 7)
    x = [x, -x, np.round(x), np.minimum(x, np.median(x)), x * (rng.random(2000) < 0.05)][seed % 5]
    data = pd.DataFrame({"x": x, "y": rng.integers(0, 2, 2000)})
    table = st.factor_tables("y ~ x", data).table
    assert table["level"].is_unique
    assert min(len(set(x)), 2) <= len(table) <= 14
    assert [select(rule, data).sum() for rule in table["rule"]] == table["n"].tolist()
    assert table["n"].sum() == 2000
    if len(set(x)) == 2000:
        assert table["n"].max() < 700
        digits = (
            re.sub(r"e-\d+|\D", "", edge).strip("0")
            for edge in re.findall(r"[\d.e-]+$", "\n".join(table["rule"]), re.M)
        )
        assert max(map(len, digits)) <= 3


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("region * use", ["region", "use", "region:use"]),
        ("use:region + region:use", ["use:region"]),
        ("(region + body):USE - body:use + body", ["body", "region:use"]),
        (
            "(region + body + use)^2 - body:use",
            ["region", "body", "use", "region:body", "region:use"],
        ),
        (
            "factor(power) + cut(driver_age, c(0, 30, Inf))",
            ["power", "cut(driver_age, c(0, 30, Inf))"],
        ),
    ],
)
def test_a_formula_names_its_tables(right, terms):
    assert frequency(right).tests["factor"].tolist() == terms


def test_a_dot_leaves_out_roles_identifiers_and_the_other_outcomes():
    book = MOTOR[["policyholder", "claims", "amount", "exposure", "start_date", "use", "earned"]]
    tables = st.factor_tables(
        "c(claims, amount) ~ .",
        book,
        exposure="exposure",
        premium=[None, "earned"],
        by="start_date",
    )
    assert tables.tests[["basis", "factor"]].to_numpy().tolist() == [
        ["claims", "use"],
        ["amount", "use"],
    ]
    assert tables.portfolio["estimate"][1] == pytest.approx(
        book["amount"].sum() / book["earned"].sum()
    )
    assert len(tables.periods.table) == 2 * 2 * 4


def test_causes_and_amounts_stand_side_by_side():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"smoker": rng.random(3000) < 0.3, "face": rng.lognormal(11, 1, 3000)})
    data["exit"] = rng.choice(["death", "lapse", "active"], 3000, p=[0.05, 0.15, 0.8])
    data = data.assign(q=0.05, w=0.1)
    options = {"event": ["death", "lapse"], "expected": ["q", "w"], "amount": "face"}
    table = st.factor_tables("exit ~ .", data, **options).table
    assert table["basis"].unique().tolist() == ["death", "death by face", "lapse", "lapse by face"]
    smokers = data[data["smoker"]]
    by_hand = [
        np.average(smokers["exit"] == cause, weights=weights) / rate
        for cause, rate in (("death", 0.05), ("lapse", 0.1))
        for weights in (None, smokers["face"])
    ]
    assert table["estimate"][table["level"] == "TRUE"].tolist() == pytest.approx(by_hand)


def test_a_factor_that_only_follows_another_fails_given_it():
    rng = np.random.default_rng(1)
    is_city = (ROWS["region"] == "city").to_numpy()
    tables = frequency(
        "region + garage", ROWS.assign(garage=is_city ^ (rng.random(len(ROWS)) < 0.1))
    )
    assert tables.tests["significant"].all()
    assert (tables.tests["p_given_others"] < 0.05).tolist() == [True, False]
    assert "The other factors may explain this" in " ".join(str(tables).split())


@pytest.mark.parametrize("family", [POISSON, BINOMIAL, GAMMA, NORMAL], ids=lambda each: each.name)
@pytest.mark.filterwarnings("ignore")
def test_the_model_has_the_deviances_of_statsmodels(family):
    import statsmodels.api as sm

    theirs = {
        POISSON: sm.families.Poisson(),
        BINOMIAL: sm.families.Binomial(),
        GAMMA: sm.families.Gamma(sm.families.links.Log()),
        NORMAL: sm.families.Gaussian(),
    }[family]
    for seed in range(4):
        rng = np.random.default_rng(seed)
        factors = [rng.integers(0, size, 600) for size in (2, 5, 40, 9, 7)]
        factors.append(factors[2] // 10)  # Another factor determines this one.
        base, mean = rng.integers(1, 4, 600) * 1.0, 0.05 * (1 + factors[1]) * (1 + factors[0] / 2)
        actual = rng.binomial(base.astype(int), mean * (factors[2] > 1)) * 1.0
        if family in (GAMMA, NORMAL):
            actual = rng.lognormal(0, 1.5, 600) * mean * base
        model = FactorModel(link_of(family), factors, actual, base, 1e-3)
        full, terms = model.fit(range(6)), [0, 2, 3, 4]
        fits = []
        for chosen in (range(5), terms):
            x = pd.get_dummies(pd.DataFrame(factors).T[list(chosen)].astype(str), drop_first=True)
            glm = sm.GLM(actual / base, sm.add_constant(x * 1.0), theirs, var_weights=base)
            fits.append(glm.fit(tol=1e-12, maxiter=500))
        smaller = model.fit(terms, full)
        assert (full.rank, smaller.rank) == tuple(fit.df_model + 1 for fit in fits)
        assert smaller.loss - full.loss == pytest.approx(fits[1].deviance - fits[0].deviance, 1e-6)


@pytest.mark.parametrize("kind", ["sparse", "overdispersed", "amounts", "clusters"])
def test_terms_of_noise_are_seldom_significant(kind):
    """The plain chi-square fails in each of these."""
    rng = np.random.default_rng(0)
    size, is_clustered = 6000, kind == "clusters"
    columns = {f"x{at}": rng.integers(0, 400 if kind == "sparse" else 6, size) for at in range(190)}
    data = pd.DataFrame(columns).astype(str).take(np.arange(size) // (1 + 3 * is_clustered))
    frailty = rng.gamma(0.3, 1 / 0.3, size)[data.index] if kind != "sparse" else 1
    data["y"] = (
        rng.poisson(0.13 * frailty, size) if kind != "amounts" else rng.lognormal(0, 1.5, size)
    )
    options = {"cluster": data.index.to_numpy()} if is_clustered else {}
    tests = st.factor_tables("y ~ " + " + ".join(columns), data, **options).bases[0].tests
    assert (tests["p_value"] < 0.05).sum() <= 17  # The 99th percentile of chance.
    assert tests["p_value"].min() < 0.05
    assert kind == "amounts" or (tests["p_classic"] < 0.05).sum() > 17


def test_a_model_that_bends_to_large_claims_finds_nothing_given_the_others():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"x{at}": rng.integers(0, 5, 1500) for at in range(24)})
    data["y"] = (rng.random(1500) < 0.15) * rng.lognormal(7, 1.4, 1500)
    assert (st.factor_tables("y ~ .", data).tests["p_given_others"] < 0.05).sum() <= 3


CALLS = [
    ("claims", {"exposure": "exposure", "cluster": "policyholder", "by": "start_date"}),
    ("amount", {"premium": "earned", "exposure": "exposure", "cap": 5000, "by": "use"}),
    ("claimed", {"amount": "power", "cluster": False}),
]
RIGHT = "driver_age + mileage + start_date + factor(power) + I(power > 100) + region:body"


def same_tables(ours, theirs):
    pd.testing.assert_frame_equal(ours.table, theirs.table, rtol=1e-7)
    pd.testing.assert_frame_equal(ours.tests, theirs.tests, rtol=1e-5)
    if theirs.periods:
        pd.testing.assert_frame_equal(ours.periods.table, theirs.periods.table, rtol=1e-7)
        pd.testing.assert_frame_equal(ours.periods.tests, theirs.periods.tests, rtol=1e-6)


def with_gaps(data):
    place = np.arange(len(data))
    gaps = {
        "exposure": data["exposure"].mask(place % 50 == 0),
        "body": data["body"].mask(place % 9 == 0),
    }
    return data.assign(**gaps)


@pytest.mark.parametrize(("left", "options"), CALLS, ids=[left for left, _ in CALLS])
def test_duckdb_gives_the_same_tables_and_keeps_its_rows(left, options, duck):
    data = with_gaps(MOTOR)
    counted = st.factor_tables(f"{left} ~ {RIGHT}", duck.from_df(data), **options)
    in_memory = st.factor_tables(f"{left} ~ {RIGHT}", data, **options)
    same_tables(counted, in_memory)
    assert counted.reconciliation.left_out == in_memory.reconciliation.left_out
    assert "into memory" not in " ".join(counted.notes)


def test_spark_gives_the_same_tables(spark):
    data = with_gaps(MOTOR[:3000]).astype({"region": str, "body": object, "use": str})
    data["body"] = data["body"].where(data["body"].notna(), None)  # Old Spark spells NaN as text.
    formula, options = "claims ~ mileage + region:body", CALLS[0][1]
    counted = st.factor_tables(formula, spark.createDataFrame(data), **options)
    same_tables(counted, st.factor_tables(formula, data, **options))


def test_an_engine_counts_all_the_tables_in_one_scan(duck, monkeypatch):
    queries, ask = [], Warehouse.query
    monkeypatch.setattr(Warehouse, "query", lambda *given: queries.append(given[1]) or ask(*given))
    counts = []
    for right in ("region + power", "region + power + body + use + driver_age + mileage:use"):
        queries.clear()
        frequency(right, duck.from_df(ROWS), by="start_date")
        counts.append(len(queries))
        # The second is for the model of all the factors together.
        assert sum("GROUPING SETS" in query for query in queries) == 2
    assert counts[0] == counts[1]


def test_a_pickle_holds_the_tests_and_no_rows():
    tables = frequency("driver_age + power + mileage")
    stored = pickle.dumps(tables)
    assert len(stored) < 100_000
    pd.testing.assert_frame_equal(pickle.loads(stored).tests, tables.tests)


@pytest.mark.parametrize("base", [{"driver_age": "18-24", "USE": "business"}, {"driver_age": 20}])
def test_a_base_level_is_named_as_it_is_typed(base):
    table = frequency("driver_age + use", base=base).table
    assert table["level"][table["is_base"]].tolist() == ["18–24", base.get("USE", "private")]


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("region:use:body", {}, "one factor, or two"),
        ("region/use", {}, "one factor, or two"),
        ("claims + use", {}, "both the response and a factor"),
        ("1", {}, "names no factor"),
        ("policy_id", {}, "names people or policies"),
        ("region:usage", {}, "no column 'usage'"),
        ("power + factor(power)", {}, "both as a number and as a factor"),
        ("power", {"bands": 1}, "from 2 to 250"),
        ("power", {"bands": {"region": 3}}, "no number in the formula"),
        ("power + mileage", {"bands": [1, 2]}, "whose edges"),
        ("start_date", {"bands": {"start_date": ["soon"]}}, "are dates"),
        ("region", {"base": {"region": "moon"}}, "no level 'moon'"),
        ("region", {"base": {"use": "private"}}, "no factor in the formula"),
        ("region", {"base": "city"}, "must be a dict"),
        ("region", {"expected": ["expected", "expected"]}, "Give one expected"),
        ("region", {"amount": "power", "weights": "power"}, "cannot go with weights"),
    ],
)
def test_what_makes_no_table_is_refused(right, options, message):
    with pytest.raises(st.StattreeError, match=message):
        frequency(right, ROWS.assign(policy_id=MOTOR["policyholder"]), **options)


def test_the_first_page_answers_in_plain_words():
    tables = frequency("driver_age + body + power:use + I(amount > 0)", by="start_date")
    blocks = tables.document().blocks
    page = blocks[: [isinstance(b, Heading) and b.new_page for b in blocks].index(True)]
    text = " ".join(
        getattr(block, "text", "") + " ".join(getattr(block, "items", ())) for block in page
    )
    assert "No overall difference is shown for body." in text
    assert "The effect of one factor depends on the other in power × use." in text
    assert "High for “18–24”" in text
    assert "without a single event" in text
    assert not re.search(r"`|\de-\d|nan", text)
    assert sum(isinstance(block, Figure) for block in blocks) == 2 * 4


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("c(claims, amount) ~ power + region:use", {"exposure": "exposure", "by": "start_date"}),
        ("I(earned - amount) ~ mileage + flat + blank + flat:use", {"by": "body"}),
        ("claims ~ factor(driver_age) + region:use", {"expected": "expected"}),
    ],
    ids=["two outcomes", "signed, with idle factors", "against expected"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_kind_of_report_is_written(formula, options, tmp_path):
    tables = st.factor_tables(formula, ROWS[:3000].assign(flat="a", blank=np.nan), **options)
    paths = [tmp_path / name for name in ("t.html", "t.csv")]
    tables.save(*paths, labels={"use": {"label": "Usage", "levels": {"private": "Own use"}}})
    assert "Own use" in paths[0].read_text(encoding="utf-8")
    assert len(pd.read_csv(paths[1])) == len(tables.table)
    assert "nan" not in str(tables).split()


def test_the_command_passes_its_flags_on(tmp_path, capsys):
    ROWS.to_csv(path := tmp_path / "motor.csv", index=False)
    command = ["tables", str(path), "--formula", "amount ~ driver_age + power + region"]
    command += ["--premium", "earned", "--cap", "8000", "--spread-excess", "--by", "start_date"]
    command += ["--bands", "driver_age=25,60", "power=3", "--base", "region=rural"]
    assert (
        main([*command, "--out", str(tmp_path / "t.csv"), "--out", str(tmp_path / "t.xlsx")]) == 0
    )
    table = pd.read_csv(tmp_path / "t.csv")
    assert table["level"][:3].tolist() == ["18–24", "25–59", "60+"]
    assert table["level"][table["is_base"]].iloc[-1] == "rural"
    assert table["actual"][:3].sum() == pytest.approx(ROWS["amount"].sum())
    assert "capped at 8,000" in capsys.readouterr().out
