import datetime
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import model_frame
from stattree.data.formulas.predictors import MISSING, UNSEEN, Predictor
from stattree.data.limits import MAX_COLUMNS, MAX_LEVELS
from stattree.errors import DataError, FormulaError, ModelError

DATA = pd.DataFrame(
    {
        "y": [1.0, 0, 2, 0],
        "age": [20, 30, 40, 50],
        "region": ["N", "S", None, "N"],
        "years": [1, 0.5, 0, -1],
        "保険料（円）": [1, 2, 3, 4],
    }
)


def names(formula, data=DATA, **options):
    return [predictor.name for predictor in model_frame(formula, data, **options).predictors]


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ age:region", "interaction terms, and :"),
        ("y ~ age * region", r"interaction terms, and \*"),
        ("y ~ .^2", "interaction terms"),
        ("y ~ poly(age, 2)", r"poly\(\) is not supported"),
        ("y ~ system('ls')", r"system\(\) is not supported"),
        ("y ~ I(eval(age))", r"eval\(\) is not supported"),
        ("y ~ splines::bs(age)", "package splines"),
        ("y ~ lgo(age)", r"lgo\(\) is not supported"),
        ("y ~ data$age", "Name the column alone"),
        ("y ~ I(age %o% age)", "operator %o%"),
        ("y ~ log(age, bass = 2)", "argument 'bass'"),
        ("y ~ ifelse(age > 1, 2)", "needs its argument 'no'"),
        ("y ~ sqrt(age, 2)", "too many arguments"),
        ("y ~ I(region %in% c(N, S))", 'write "N"'),
        ("y ~ log(.)", "'.' can only be a term"),
        ("y ~ cbind(age, years)", "whole response"),
        ("Surv(age, years, y) ~ .", "Start-stop"),
        ("y ~ age - offset(years)", "cannot be taken away"),
        ("y ~ 'age'", "backticks, not in quotes"),
        ("y ~ driver age", "backticks"),
        ("y ~ log(age", r"A '\)' is missing"),
        ("y ~ age +", "ends too soon"),
        ("~ age", "needs a response"),
        ("y ~ 1", "no predictors"),
        ("y ~ y + age", "both the response and a predictor"),
        ("y ~ agee", "no column 'agee'. Did you mean age"),
        ("y ~ . - id", "no column 'id'"),
    ],
)
def test_an_unsupported_formula_is_refused_by_name(formula, cause):
    with pytest.raises(FormulaError, match=cause):
        model_frame(formula, DATA)


@pytest.mark.parametrize(
    ("formula", "weights", "cause"),
    [
        ("y ~ log(region)", None, r"In log\(region\): numbers are needed"),
        ("y ~ cut(age, 3)", None, "two or more different breaks"),
        ("y ~ age + offset(log(years))", None, r"undefined in 1 row \(row 4\)"),
        ("y ~ age + offset(log(abs(years)))", None, r"infinite in 1 row \(row 3\)"),
        ("log(y) ~ age", None, "is infinite in 2 rows"),
        ("Surv(age, y) ~ years", None, "neither 0/1 nor 1/2"),
        ("y ~ age", "years", r"negative in 1 row \(row 4\)"),
        ("y ~ age", [1, None, 1, 1], r"missing in 1 row \(row 2\)"),
        ("y ~ age", [1, 2], "each of the 4 rows"),
        ("y ~ age", pd.Series([1, 2, 3, 4], [3, 2, 1, 0]), "another order"),
    ],
)
def test_unusable_values_are_refused_with_their_row(formula, weights, cause):
    with pytest.raises(DataError, match=cause):
        model_frame(formula, DATA, weights=weights)


@pytest.mark.parametrize(
    "variable",
    [
        "(" * 5000 + "age" + ")" * 5000,
        "log(" * 5000 + "age" + ")" * 5000,
        "I(" + "-" * 5000 + "age)",
        "I(" + " + ".join(["age"] * 5000) + ")",
        "I(" + "^".join(["age"] * 5000) + ")",
    ],
    ids=["brackets", "calls", "signs", "sum", "powers"],
)
def test_deep_nesting_is_refused(variable):
    with pytest.raises(FormulaError, match="at most 100 deep"):
        parse_formula(f"y ~ {variable}")


def test_input_just_inside_the_limits_is_read():
    assert len(names("y ~ " + "abs(" * 99 + "age" + ")" * 99)) == 1
    terms = [f"x{k}" for k in range(MAX_COLUMNS)]
    assert len(parse_formula("y ~ " + " + ".join(terms)).variables) == MAX_COLUMNS
    with pytest.raises(FormulaError, match="the limit is"):
        parse_formula("y ~ z + " + " + ".join(terms))


def test_an_identifier_is_refused():
    data = pd.DataFrame({"y": 1, "id": np.arange(MAX_LEVELS + 1).astype(str)})
    with pytest.raises(DataError, match=r"'id' has .* levels"):
        model_frame("y ~ .", data)


def test_random_text_is_read_or_refused_but_never_crashes():
    rng = np.random.default_rng(0)
    pieces = "age region . log( cut( c( I( factor( ifelse( round( ) ) , + - * : ^ ! == %in% 1 NA"
    pieces = [*pieces.split(), '"N"', "`", "\\", "=", "as.Date(", "offset(", "~", "1e999"]
    read = 0
    for _ in range(3000):
        with suppress(FormulaError, DataError):
            read += bool(names("y ~ " + " ".join(rng.choice(pieces, rng.integers(1, 7)))))
    assert read > 50


def test_a_formula_typed_with_a_japanese_keyboard():
    assert names("y ～ age ＋　保険料（円） ＋ log（age）") == ["age", "保険料（円）", "log(age)"]


def test_the_dot_leaves_out_columns_with_a_role():
    assert names("y ~ .", weights="age") == ["region", "years", "保険料（円）"]


def test_a_row_with_a_missing_offset_is_dropped():
    frame = model_frame("y ~ age + offset(log(years))", DATA.assign(years=[1, None, 1, 1]))
    assert frame.dropped == {"missing offset": 1}


def test_dropped_rows_are_counted_by_reason():
    frame = model_frame("y ~ region", DATA.assign(y=[None, 1, 2, 3]))
    assert frame.dropped == {"missing response": 1, "all predictors missing": 1}
    assert frame.kept.tolist() == [1, 3]
    assert frame.take([1]).response.values.tolist() == [3]


@pytest.mark.parametrize(
    ("column", "kind", "first"),
    [
        (pd.array([3, None], "Int8"), "numeric", 3),
        ([Decimal("1.5"), None], "numeric", 1.5),
        ([True, None], "logical", 1),
        (pd.to_timedelta(["36h", None]), "numeric", 1.5),
        ([datetime.date(1970, 1, 3), None], "date", 2),
        (pd.array([datetime.date(1970, 1, 3), None], pd.ArrowDtype(pa.date32())), "date", 2),
        (pd.to_datetime(["1970-01-01 09:01+09:00", None]), "datetime", 9 * 3600 + 60),
        (pd.array(["b", None], pd.ArrowDtype(pa.string())), "factor", 0),
        (pd.Categorical(["a", None], ["b", "a"], ordered=True), "ordered", 1),
    ],
)
def test_each_pandas_type_is_read(column, kind, first):
    frame = model_frame("y ~ x", pd.DataFrame({"y": 1, "x": column}), weights=[1, 1])
    assert frame.predictors[0].kind == kind
    np.testing.assert_equal(
        frame.columns[0], [first, MISSING if frame.predictors[0].levels else np.nan]
    )


def test_new_data_is_read_as_the_fit_read_its_own():
    age, region = model_frame("y ~ age + region", DATA).predictors
    new = pd.DataFrame({"region": pd.Categorical(["S", "W", None]), "age": ["1", "?", "3"]})
    assert region.encode(new, unseen="code").tolist() == [1, UNSEEN, MISSING]
    with pytest.raises(DataError, match=r"'region' has a level .* 'W', in 1 row"):
        region.encode(new)
    with pytest.raises(DataError, match=r"such as '\?' in row 2"):
        age.encode(new)


def test_a_saved_predictor_comes_back_whole_and_runs_nothing():
    (predictor,) = model_frame("y ~ I(age / 0.30000000000000004)", DATA).predictors
    restored = Predictor.from_dict(predictor.to_dict())
    assert (restored, restored.column_kinds) == (predictor, ("numeric",))
    with pytest.raises(ModelError, match="system"):
        Predictor.from_dict(predictor.to_dict() | {"expression": "system('ls')"})
