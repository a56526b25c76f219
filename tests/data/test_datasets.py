import pandas as pd
import pytest

import stattree as st


def test_renewal_has_the_totals_of_the_study():
    book = st.datasets.renewal()
    low = book[book["grade"] <= 9]
    assert (len(book), book["non_renewal"].sum()) == (9708, 541)
    assert (len(low), low["non_renewal"].sum()) == (1994, 199)
    rates = low.groupby(low["vehicle_cover"] <= 1_325_000)["non_renewal"].mean()
    assert rates.round(3).tolist() == [0.045, 0.12]
    assert sorted(book["grade"].unique()) == list(range(1, 21))


def test_the_japanese_book_is_the_same_book():
    english, japanese = st.datasets.renewal(), st.datasets.renewal("ja")
    assert not any(name.isascii() for name in japanese)
    assert japanese["非継続"].equals(english["non_renewal"])
    assert japanese["用途車種"].cat.codes.equals(english["vehicle_class"].cat.codes)
    with pytest.raises(st.StattreeError, match="language"):
        st.datasets.renewal("de")


def test_the_tariff_misses_one_segment():
    book = st.datasets.motor_claims()
    missed = (book["use"] == "business") & (book["power"] >= 110)
    totals = book.groupby(missed)[["claims", "expected"]].sum()
    assert (totals["claims"] / totals["expected"]).tolist() == pytest.approx([1, 2], rel=0.1)
    assert book["policyholder"].value_counts().max() == 4
    assert book["exposure"].between(0.05, 1).all()
    assert ((book["amount"] > 0) == (book["claims"] > 0)).all()
    assert book.columns[book.isna().any()].tolist() == ["mileage"]
    pd.testing.assert_frame_equal(book, st.datasets.motor_claims())
