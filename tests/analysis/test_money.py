"""Loss ratios and caps, against sums taken by hand."""

import numpy as np
import pandas as pd
import pytest

import stattree as st

MOTOR = st.datasets.motor_claims()
MOTOR = MOTOR.assign(earned=500 * MOTOR["exposure"] * np.where(MOTOR["driver_age"] < 28, 1.5, 1))
SMALL = pd.DataFrame(
    {
        "line": list("aaaabbbb"),
        "paid": [0, 40, 250, 10, 0, 100, 700, 120],
        "earned": [100, 100, 200, 100, 50, 150, 300, 500],
        "years": [1, 1, 2, 1, 0.5, 1, 1, 1],
    }
)


@pytest.fixture(params=["pandas", "DuckDB"])
def held_in(request, duck):
    return (lambda frame: frame) if request.param == "pandas" else duck.from_df


def test_a_loss_ratio_is_paid_over_premium(held_in):
    result = st.rule_tests("paid ~ line", held_in(SMALL), premium="earned", exposure="years")
    table = result.table
    assert table["estimate"].tolist() == pytest.approx([1220 / 1500, 300 / 500, 920 / 1000])
    assert table["premium"].tolist() == [1500, 500, 1000]
    assert table["exposure"].tolist() == [8.5, 5, 3.5]
    assert result.outcome.kind == "amount"
    assert "60.0%" in str(result)


@pytest.mark.parametrize(
    ("formula", "options"), [("paid ~ line", {"cap": 100}), ("pmin(paid, 100) ~ line", {})]
)
def test_a_cap_sets_the_excess_and_its_count_beside_the_result(held_in, formula, options):
    result = st.rule_tests(formula, held_in(SMALL), premium="earned", **options)
    table = result.table
    assert table["actual"].tolist() == [450, 150, 300]
    assert table["excess"].tolist() == [770, 150, 620]
    assert table["capped"].tolist() == [3, 1, 2]
    assert (result.outcome.name, result.outcome.cap.limit) == ("paid", 100)


def test_spreading_the_excess_keeps_the_total_and_changes_no_test(held_in):
    options = {"premium": "earned", "cap": 5000}
    capped = st.rule_tests("amount ~ body", held_in(MOTOR), **options).table
    spread = st.rule_tests("amount ~ body", held_in(MOTOR), spread_excess=True, **options).table
    assert spread["actual"][0] == pytest.approx(MOTOR["amount"].sum())
    assert capped["actual"][0] == pytest.approx(MOTOR["amount"].clip(upper=5000).sum())
    for column in ("index", "p_adjusted", "excess"):
        np.testing.assert_allclose(spread[column], capped[column], rtol=1e-8)


@pytest.mark.parametrize("holdout", [None, 0.4])
def test_a_capped_search_is_the_search_of_the_capped_column(holdout):
    book = MOTOR[["amount", "earned", "body", "use", "power"]]
    options = {"premium": "earned", "holdout": holdout, "simulations": 99}
    found = st.segment("amount ~ .", book, cap=4000, **options)
    by_hand = st.segment("amount ~ .", book.assign(amount=book["amount"].clip(0, 4000)), **options)
    assert len(found.table) > 1
    pd.testing.assert_frame_equal(found.table.drop(columns=["excess", "capped"]), by_hand.table)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("amount ~ use", {"cap": 0}, "above 0"),
        ("amount ~ use", {"cap": "large"}, "cap must"),
        ("amount ~ use", {"spread_excess": True}, "needs a cap"),
        ("use ~ body", {"cap": 1}, "yes/no"),
        ("claims ~ use", {"cap": 1.5}, "whole number"),
        ("claims ~ use", {"cap": 2, "spread_excess": True}, "is a count"),
        ("amount ~ use", {"premium": "earned", "expected": "expected"}, "no expected"),
        ("amount ~ use", {"premium": -MOTOR["earned"]}, "premium column 'premium' is negative"),
        ("amount ~ use", {"premium": 0 * MOTOR["earned"]}, "is 0, though"),
    ],
)
def test_money_that_makes_no_sense_is_refused(formula, options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.rule_tests(formula, MOTOR, **options)
