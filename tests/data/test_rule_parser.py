import numpy as np
import pandas as pd
import pytest

from stattree.data.formulas.expressions import Column, quote_level, select
from stattree.data.formulas.rule_parser import quote_variable
from stattree.errors import StattreeError

DATA = pd.DataFrame(
    {
        "age": [20, 25, 40, None],
        "region": ["North East", "South", None, "a, b"],
        "new": [True, False, True, False],
        "code": [7, 100000, 7, 2],
        "start": pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01", None]),
    }
)


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("all rows", [0, 1, 2, 3]),
        ("25 ≤ age < 40", [1]),
        ("age >= 25 & !new", [1]),
        ("age < 25 or age is missing", [0, 3]),
        ("not age < 25", [1, 2]),
        ("new = true AND region is not missing", [0]),
        ("region = North East and age < 30", [0]),
        ('region in {South, "a, b"}', [1, 3]),
        ("region not in {South}", [0, 3]),
        ("region ≠ South", [0, 3]),
        ('region %in% c("South", NA)', [1, 2]),
        ("code in {007, 100000}", [0, 1, 2]),
        ("start ≥ 2024-02-01", [1, 2]),
        ("start < 2024-02-01 00:01", [0, 1]),
        ("age ≧ ２５ and region in ｛South、North｝", [1]),
        (" or ".join(f"age = {k}" for k in range(21, 500)), [1, 2]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_rule_selects_its_rows(rule, rows):
    assert np.flatnonzero(select(rule, DATA)).tolist() == rows


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("age", "true or false"),
        ("age is 3", "is missing"),
        ("region in South", "in {A, B}"),
        ("region in {South", "end them with"),
        ("age = old", "not a number"),
        ("start < 20240101", "against a number"),
        ("start < 2024-13-01", "not a date"),
        ("(" * 500 + "new" + ")" * 500, "at most 100 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_rule_is_explained(rule, cause):
    with pytest.raises(StattreeError, match=cause):
        select(rule, DATA)


def test_any_name_and_level_can_be_written_and_read_back():
    rng = np.random.default_rng(0)
    pieces = [
        *"ab1.-+ ,{}()\"'`\\=<&|%#\n\t\0~:、（）“”‘’　東",
        "and",
        "or",
        "not",
        "TRUE",
        "NA",
        "e",
    ]
    for _ in range(600):
        name, *levels = ("".join(rng.choice(pieces, rng.integers(1, 4))) for _ in range(4))
        data = pd.DataFrame({name: levels})
        x, first, second = quote_variable(Column(name)), *map(quote_level, levels[:2])
        expected = data[name].isin(levels[:2]).tolist()
        for rule in (f"{x} in {{{first}, {second}}}", f"({x} = {first} or {x} = {second})"):
            assert select(rule, data).tolist() == expected, rule
