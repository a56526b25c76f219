"""Variables, labels, level order and retained rows against R's own model frame."""

import numpy as np
import pandas as pd
import pytest

from stattree.data.collation import sort_levels
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import deparse, parse_expression
from stattree.data.formulas.frame import model_frame
from stattree.data.labels import number_label
from stattree.data.vectors import as_factor

NUMBERS = [-np.inf, -7.5, -2.5, -1, 0, 0.15, 0.5, 1, 1.5, 2.675, 10, 1000, 1e5, np.inf, np.nan]
DATA = pd.DataFrame(
    {
        "a": NUMBERS * 2,
        "b": np.resize([-3, 0, 0.5, 2, 1, np.nan, 7], 30),
        "flag": pd.array(np.resize([True, False, None, True], 30), "boolean"),
        "g": np.resize(["no", "Yes", None, "10", "9", "no", "TRUE"], 30),
        "grade": pd.Categorical(
            np.resize(["lo", "hi", "mid", None], 30), ["lo", "mid", "hi"], True
        ),
        "start": pd.date_range("2024-01-01", periods=30),
    }
)
VARIABLES = """a+b; a-b*2; -a^2; 2^-b; (a+1)/b; a^b; a**2; b%%2; b %/% -2; -b%%3; 1e5*a; a*3L
a + 0.1234567890123456789; a*1e-4; 0x10+a; abs(a); sign(a); sqrt(a); exp(b); expm1(b); log(a)
log(a,10); log(base=3,a); log2(a); log10(a); log1p(a); floor(a); ceiling(a); trunc(a); round(a)
round(a,2); round(a,1); round(a,-1); sin(b); cos(b); tan(b); asin(a); acos(a); atan(a); tanh(a)
as.integer(a); as.numeric(flag); as.numeric(g); as.numeric(grade); as.numeric(factor(g))
as.logical(a); as.logical(g); pmin(a,b,2); pmax(a,b,na.rm=TRUE); is.na(a); is.na(g); is.finite(a)
is.infinite(a); a>b&flag; a==b|!flag; !a>1; xor(flag,a>0); flag+1; g=='no'; g!="Yes"; g<"Yes"
g==9; grade>="mid"; g%in%c("no",NA); a%in%c(1,1.5); a%in%-1:1; ifelse(flag,a,NA)
ifelse(g=="no","one",g); I(a/b); factor(a>1); factor(b); as.factor(g); ordered(b); as.ordered(g)
factor(g,levels=c("no","Yes")); factor(b,c(2,1),c("two","one")); factor(b*0+100000)
as.character(b); cut(b,c(-5,0,0.5,Inf)); cut(a,c(0,1,1000,100000),right=FALSE)
cut(b,c(-3,1,7),include.lowest=TRUE); cut(b,0:2,labels=FALSE); cut(b,c(0,1,7),c("s","l"))
cut(a,c(0.1234,0.1235,1000)); start+30; as.numeric(start); start>as.Date("2024-01-05")
start<="2024-01-05"; as.numeric(start-as.Date("2023-12-25"))"""


@pytest.mark.parametrize("text", [part.strip() for part in VARIABLES.replace("\n", ";").split(";")])
def test_a_variable_has_the_label_and_values_that_r_gives_it(r, text):
    expected = r(
        """call <- str2lang(text); x <- eval(call, data)
        if (is.character(x)) x <- factor(x)
        list(label = deparse1(call), levels = levels(x), values = as.numeric(x))""",
        text=text,
        data=DATA,
    )
    expression = parse_expression(text)
    vector = compute(expression, DATA)
    if vector.has_levels:
        vector = as_factor(vector, text)
    values = np.where(vector.missing, np.nan, vector.values + vector.has_levels)
    np.testing.assert_allclose(values, np.array(expected["values"], float), rtol=1e-14)
    assert list(vector.levels) == (expected["levels"] or [])
    assert deparse(expression) == expected["label"][0].replace("3L", "3")


def policies():
    rng = np.random.default_rng(7)
    names = ["y", "a", "b.c", "my col", "年齢", "time", "w"]
    data = pd.DataFrame(rng.integers(1, 9, (60, 7)).astype(float), columns=names)
    data = data.mask(rng.random(data.shape) < [0.1, 0.4, 0.4, 0.4, 0.4, 0.1, 0])
    return data.assign(g=rng.choice(["no", "Yes", "é", "B", None], 60), died=rng.integers(1, 3, 60))


@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("y ~ .", None),
        ("y ~ a + b.c", None),
        ("y ~ a + b.c", "w"),
        ("y ~ a + b.c - g", None),
        ("y ~ . - w - (died + time)", None),
        ("y ~ g + . - a + a", None),
        ("y ~ `my col` + 年齢 + a + a - 1", None),
        ("log(y) ~ . + log(`my col`) + I(a^2/b.c)", None),
        ("y ~ a^2 + (b.c > 3) + factor(g)", None),
        ("g ~ .", None),
        ("y ~ a + offset(log(w))", None),
        ("cbind(time, y) ~ .", None),
        ("Surv(time, died) ~ .", None),
    ],
)
def test_the_model_frame_is_the_one_that_rpart_uses(r, formula, weights):
    data = policies()
    code = """Surv <- survival::Surv
        w <- if (weighted) data$w
        fit <- do.call(rpart::rpart, list(as.formula(text), data, weights = w, xval = 0))
        list(names = names(fit$ordered), rows = as.integer(names(fit$where)),
             levels = attr(fit, "xlevels"), classes = attr(fit, "ylevels"))"""
    expected = r(code, text=formula, data=data, weighted=bool(weights))
    frame = model_frame(formula, data, weights=weights)
    assert [predictor.name for predictor in frame.predictors] == expected["names"]
    assert (frame.kept + 1).tolist() == expected["rows"]
    assert list(frame.response.levels) == (expected["classes"] or [])
    for predictor in frame.predictors:
        assert list(predictor.levels) == (expected["levels"] or {}).get(predictor.name, [])
    again = r(code, text=frame.formula_text, data=data, weighted=bool(weights))
    assert (again["names"], again["rows"]) == (expected["names"], expected["rows"])


def test_levels_sort_as_in_an_english_locale(r):
    rng = np.random.default_rng(0)
    alphabet = list("aAbBzZeéÉèöñßæ019 _-.,/(<+$%あアかガー東京Ａ１")
    labels = sorted({"".join(rng.choice(alphabet, rng.integers(1, 4))) for _ in range(400)})
    assert sort_levels(labels) == r("levels(factor(x))", x=labels)


def test_numbers_are_labelled_as_r_labels_them(r):
    rng = np.random.default_rng(0)
    values = [float(f"{rng.integers(-999, 999)}e{rng.integers(-9, 9)}") for _ in range(200)]
    values += [1e5, 123456.0, 1e-4, 1 / 3, 0.1 + 0.2, 1e15, 1e-300]
    assert list(map(number_label, values)) == r("as.character(factor(x))", x=values)
