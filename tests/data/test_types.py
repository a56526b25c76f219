"""Every pandas dtype gives the answer that the plain one gives."""

import datetime
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stattree as st
from stattree.data.formulas.predictors import Predictor
from stattree.data.vectors import from_series

RANDOM = np.random.default_rng(2)
SIZE = 400
PLAIN = pd.DataFrame(
    {
        "rate": RANDOM.integers(1, 9, SIZE) / 10,
        "age": RANDOM.integers(18, 80, SIZE),
        "region": RANDOM.choice(["north", "south", "west"], SIZE),
        "young": RANDOM.random(SIZE) < 0.3,
        "start": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 72, SIZE), "h"),
        "wait": pd.to_timedelta(RANDOM.integers(0, 96, SIZE), "h"),
        "empty": np.nan,
        "years": RANDOM.integers(1, 11, SIZE) / 10,
        "holder": RANDOM.integers(0, 300, SIZE),
    }
)
PLAIN["lapse"] = (RANDOM.random(SIZE) < np.where(PLAIN["rate"] <= 0.3, 0.7, 0.15)).astype(int)
PLAIN["claims"] = RANDOM.poisson(PLAIN["years"] * np.where(PLAIN["young"], 3, 1))
PLAIN.loc[::17, ["rate", "start", "wait"]] = np.nan
PLAIN.loc[::19, "region"] = None
NUMBERS = {
    "rate": "float32",
    "years": "float32",
    "age": "int8",
    "lapse": "uint8",
    "claims": "int16",
}
FORMS = {
    "nullable": PLAIN.convert_dtypes(),
    "arrow": PLAIN.convert_dtypes(dtype_backend="pyarrow"),
    "arrow nulls": PLAIN.assign(empty=pd.array([None] * SIZE, pd.ArrowDtype(pa.null()))),
    "narrow": PLAIN.astype(NUMBERS),
    "narrow nullable": PLAIN.astype({"rate": "Float32", "years": "float32[pyarrow]"}),
    "object": PLAIN.astype(object),
    "sparse": PLAIN.astype({"rate": "Sparse[float]", "claims": "Sparse[int]"}),
    "zoned": PLAIN.assign(start=PLAIN["start"].dt.tz_localize("Asia/Tokyo")),
    "long keys": PLAIN.assign(holder=PLAIN["holder"] + 2**60),
}
TERMS = "rate + age + region + young + start + wait + empty"
RULES = ["rate <= 0.3", "rate = 0.3", "start < 2024-01-02", "wait > 1.5", "empty is missing"]
FUNCTIONS = {
    "rpart": lambda d: st.rpart(f"lapse ~ {TERMS}", d, xval=0).predict(d),
    "segment": lambda d: st.segment("lapse ~ . - claims - years - holder", d, simulations=39).table,
    "frequency": lambda d: (
        st.segment(f"claims ~ {TERMS}", d, exposure="years", cluster="holder", holdout=0.5).table
    ),
    "rule_tests": lambda d: st.rule_tests([*RULES, "region"], d, response="lapse").table,
    "rank_features": lambda d: st.rank_features(f"lapse ~ {TERMS}", d).table,
    "hidden_factors": lambda d: st.hidden_factors(f"lapse ~ {TERMS}", d, simulations=39).table,
    "compare": lambda d: st.compare(f"lapse ~ {TERMS}", d, models=["tree", "logistic"]).table,
    "roc": lambda d: st.roc(d["lapse"], d["years"]).table,
    "confusion_matrix": lambda d: st.confusion_matrix(d["lapse"], d["lapse"][::-1].array).table,
    "t_test": lambda d: [st.t_test(d["rate"], d["years"]).p_value],
    "chisq_test": lambda d: [st.chisq_test(d["region"], d["lapse"]).p_value],
}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_dtype_in_every_function(function):
    def figures(data):
        found = pd.DataFrame(FUNCTIONS[function](data))
        return found.drop(columns="seconds", errors="ignore").select_dtypes("number").astype(float)

    expected = figures(PLAIN)
    for form, data in FORMS.items():
        pd.testing.assert_frame_equal(figures(data), expected, rtol=1e-6, obj=form)


def test_rules_count_what_pandas_counts():
    rate, start = PLAIN["rate"], PLAIN["start"]
    rows = [rate <= 0.3, rate == 0.3, start < "2024-01-02", PLAIN["wait"] > "36h", rate == rate]
    expected = [SIZE, *(int(chosen.sum()) for chosen in rows[:4]), SIZE]
    for data in (*FORMS.values(), io.StringIO(FORMS["zoned"].to_csv(index=False))):
        assert st.rule_tests(RULES, data, response="lapse").table["n"].tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_narrow_float_is_the_decimal_that_it_shows(dtype):
    limit = 12 if dtype is np.float32 else 3
    values = (RANDOM.normal(size=5000) * 10.0 ** RANDOM.integers(-limit, limit, 5000)).astype(dtype)
    shown = [float(str(value)) for value in values]
    assert from_series(pd.Series(values)).values.tolist() == shown


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64", "int64[pyarrow]", object, str])
def test_integers_too_long_for_floats_stay_apart(dtype):
    base = 2**60
    keys = pd.Series([base + n for n in (0, 1, 1, 2, 2, 2)] * 5).astype(dtype)
    rules = [f"k = {base + 1}", f"k == {base}", f"k > {base}", f"k %in% c({base}, {base + 2})", "k"]
    found = st.rule_tests(rules, pd.DataFrame({"k": keys, "y": [0, 1] * 15}), response="y")
    assert found.table["n"].tolist() == [30, 10, 5, 25, 20, 5, 10, 15]


def test_one_huge_sentinel_leaves_a_column_numeric():
    assert from_series(pd.Series([1, 2, 2**63 - 1])).kind == "numeric"


def test_an_ordered_grade_is_a_score():
    grades = pd.Categorical(list("CCBBAA"), list("CBA"), ordered=True)
    # Of the nine pairs, the event has the higher grade in eight, and one is a tie.
    assert st.roc([0, 0, 0, 1, 1, 1], grades).auc == pytest.approx(8.5 / 9)


def test_a_tree_keeps_the_clock_that_it_was_fitted_on():
    data = FORMS["zoned"].dropna(subset="start")
    data = data.assign(lapse=data["start"].dt.day == 2)
    tree = st.rpart("lapse ~ start", data, method="anova")
    for start in (data["start"].dt.tz_convert("UTC"), data["start"].dt.tz_localize(None)):
        assert list(tree.predict(data.assign(start=start))) == data["lapse"].tolist()
    saved = json.loads(json.dumps(tree.predictors[0].to_dict()))
    assert Predictor.from_dict(saved).zone == saved.pop("zone") == "Asia/Tokyo"
    assert Predictor.from_dict(saved).zone == "UTC"


def test_dates_and_times_as_objects():
    days = from_series(pd.Series([datetime.date(9999, 12, 31), None, datetime.date(1970, 1, 2)]))
    np.testing.assert_array_equal(days.values, [2_932_896, np.nan, 1])
    assert from_series(pd.Series([datetime.time(6), datetime.time(18)])).values.tolist() == [
        0.25,
        0.75,
    ]


def test_a_name_in_another_letter_case():
    asked = st.segment("Claims ~ . - LAPSE - Holder", PLAIN, exposure="Years", holdout=0.5)
    exact = st.segment("claims ~ . - lapse - holder", PLAIN, exposure="years", holdout=0.5)
    pd.testing.assert_frame_equal(asked.table, exact.table)
    assert [p.name for p in st.rpart("LAPSE ~ Age", PLAIN).predictors] == ["age"]
    counts = st.rule_tests(["AGE < 30", "Young"], PLAIN, response="Lapse").table["n"]
    assert counts.tolist()[1::2] == [(PLAIN["age"] < 30).sum(), PLAIN["young"].sum()]
    with pytest.raises(st.FormulaError, match="Did you mean age or Age"):
        st.rpart("lapse ~ AGE", PLAIN.assign(Age=1))
