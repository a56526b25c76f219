"""What the cells of a column are taken to mean."""

import io

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.data.files.read import UnsettledColumnWarning, as_frame
from stattree.data.formulas.frame import model_frame
from stattree.data.reading_log import reading_log, require_settled
from stattree.errors import DataError

GAP = np.nan


def read(cells, sep=";", **options):
    rows = [f'"{cell}"{sep}{position % 2}' for position, cell in enumerate(cells)]
    return as_frame(io.StringIO("\n".join([f"x{sep}y", *rows])), **options)


def settled(cells, **options):
    frame = read(cells, **options)
    require_settled(frame, ["x"])
    return frame["x"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,325,000", "950,000"], [1325000, 950000]),
        (["1\u00a0234,5", "12\u202f000"], [1234.5, 12000]),
        (["1'234.50", "2’000"], [1234.5, 2000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,234", "-$5", "$-6", "($7)", "8"], [1234, -5, -6, -7, 8]),
        (["12,50 €", "-3,00 €", "(1,00) €"], [12.5, -3, -1]),
        (["EUR 12.5", "EUR 3"], [12.5, 3]),
        (["￥１，２００", "▲￥300"], [1200, -300]),
        (["1,200円", "△300円"], [1200, -300]),
        (["1.1%", "50 %", "0"], [0.011, 0.5, 0]),
        (["１２", "３．５", "−4", "5-", "+6"], [12, 3.5, -4, -5, 6]),
        (["1.5E+03", "2e-2", ".5", "7."], [1500, 0.02, 0.5, 7]),
        (["1,5E+03", "2,0"], [1500, 2]),
        (["1", " ", "", "NA", "N/A", "#N/A", "NaN", "NULL", " 2 "], [1, *[GAP] * 7, 2]),
        ([f"{n} kW" for n in range(50, 70)], range(50, 70)),
        ([f"{n}歳" for n in range(20, 40)], range(20, 40)),
        (["000123.50", "000007.25"], [123.5, 7.25]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    column = settled(cells)
    assert column.dtype.kind in "if"
    np.testing.assert_array_equal(column, list(values))


@pytest.mark.parametrize("decorate", [str, lambda text: text.replace(".", ",")])
def test_every_bit_of_a_float_is_kept(decorate):
    random = np.random.default_rng(1)
    values = random.normal(size=2000) * 10.0 ** random.integers(-12, 12, 2000)
    assert settled([decorate(repr(value)) for value in values.tolist()]).tolist() == values.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "7", "012"],
        ["None", "N/A", "null", "Basic"],
        ["0", "1", "2", "3+", "1", "0"],
        ["12345678901234567890", "12345678901234567891"],
        ["2 doors", "4 doors"],
        ["18-25", "26-35", "65+"],
        ["A", "a", "B2", "b2"],
        ["F", "F"],
        ["1A", "2A", "1B"],
        ["①", "②"],
        ["0x10", "0x11"],
        ["A1", "B2", "3", "C4"],
    ],
)
def test_codes_and_levels_stay_text(cells):
    assert settled(cells).tolist() == cells


def test_a_late_code_is_not_missed_in_a_long_column():
    assert settled([str(n) for n in range(100, 999)] * 2 + ["007"]).iloc[-1] == "007"


def test_spellings_merge_into_the_commonest_and_are_logged():
    frame = read(["Yes", "YES", "yes ", "Yes", "No", "ｶﾅ", "カナ", "カナ", "", "NA"])
    assert frame["x"][:8].tolist() == ["Yes"] * 4 + ["No"] + ["カナ"] * 3
    assert frame["x"][8:].isna().all()
    assert reading_log(frame).merged == {"x": {"YES": "Yes", "yes ": "Yes", "ｶﾅ": "カナ"}}
    assert reading_log(frame).gaps == {"x": {"NA": 1}}


def test_exact_levels_keeps_every_spelling():
    cells = ["Yes", "YES", "yes ", ""]
    assert settled(cells, exact_levels=True).tolist() == cells
    assert settled(["1.0", "2.50"], exact_levels=["x"]).tolist() == ["1.0", "2.50"]
    assert settled(["1", " ", ""], exact_levels=True).isna().tolist() == [False, True, True]


def test_na_can_be_a_level():
    assert settled(["NA", "EU"], missing=[]).tolist() == ["NA", "EU"]


def test_true_and_false():
    assert settled(["TRUE", "false", "True"]).tolist() == [True, False, True]
    assert settled(["T", "F", ""]).tolist() == [True, False, pd.NA]


def test_factors_keep_numeric_order_and_codes():
    assert settled(["10", "9", ""], factors=["x"]).cat.categories.tolist() == ["9", "10"]
    assert settled(["100000", ""], factors=["x"]).cat.categories.tolist() == ["100000"]
    assert settled(["010", "009"], factors="x").cat.categories.tolist() == ["009", "010"]
    with pytest.raises(DataError, match="'z'"):
        read(["1"], factors=["z"])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31-Jan-24",
        "31JAN2024",
        "January 31, 2024",
        "2024年1月31日",
        "令和6年1月31日",
        "２０２４／０１／３１",
        "1/31/2024 12:00:00 AM",
        "2024-01-31T00:00:00+09:00",
    ],
)
def test_dates(cell):
    assert settled([cell, ""]).tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]


def test_two_digit_years_are_told_from_days_by_their_spread():
    days = pd.date_range("2022-01-01", periods=400, unit="us")
    assert settled(days.strftime("%d/%m/%y")).tolist() == days.tolist()


def test_times_are_kept():
    assert settled(["1/31/2024 1:05 PM"])[0] == pd.Timestamp("2024-01-31 13:05")


def test_other_columns_settle_the_convention():
    frame = as_frame(io.StringIO("a;b;c;d\n1.234;0,5;03/04/2026;31/01/2026\n"))
    assert (frame["a"][0], frame["c"][0]) == (1234, pd.Timestamp("2026-04-03"))


AGES = [str(age) for age in range(20, 80)]


@pytest.mark.parametrize(
    ("cells", "row", "flag", "options", "value"),
    [
        (["12", "1,234"], 2, "--decimal", {"decimal": "."}, 1234),
        (["12", "1,234"], 2, "--decimal", {"decimal": ","}, 1.234),
        (["1.234"], 1, "--decimal", {"decimal": ","}, 1234),
        (["03/04/2026"], 1, "--dayfirst", {"dayfirst": True}, pd.Timestamp("2026-04-03")),
        (["03/04/2026"], 1, "--no-dayfirst", {"dayfirst": False}, pd.Timestamp("2026-03-04")),
        (["24/01/31"], 1, "--no-dayfirst", {"dayfirst": False}, pd.Timestamp("2024-01-31")),
        (["1/31/55"], 1, "--factors x", {"factors": ["x"]}, "1/31/55"),
        (["1.5", "unknown", "2"], 2, "--missing unknown", {"missing": ["unknown"]}, None),
        (["1.5", "-", "2"], 2, "--missing=-", {"missing": ["-"]}, None),
        (["1", "2", "M"], 3, "--factors x", {"factors": ["x"]}, "M"),
        (["2024-01-31", "2024-02-30"], 2, "--missing", {"missing": "2024-02-30"}, None),
        (["1.5", "Inf"], 2, "--missing Inf", {"numbers": ["x"]}, np.inf),
        ([*AGES, "5"] * 2 + ["05"], 123, "--numbers x", {"numbers": ["x"]}, 5),
        (["$5", "$5", "€6"], 3, "--factors x", {"factors": ["x"]}, "€6"),
        (["5%", "5%", "6"], 3, "--factors x", {"factors": ["x"]}, "6"),
        (["1.5", "2.5", "3,5"], 3, "--factors x", {"factors": ["x"]}, "3,5"),
    ],
)
def test_a_doubt_names_the_column_the_row_and_the_option(cells, row, flag, options, value):
    with pytest.raises(DataError) as caught:
        settled(cells)
    assert all(part in str(caught.value) for part in ("'x'", f"row {row} ", flag))
    cell = settled(cells, **options)[row - 1]
    assert pd.isna(cell) if value is None else cell == value


@pytest.fixture
def doubtful():
    with pytest.warns(UnsettledColumnWarning, match="'cost'"):
        return st.read_table(io.StringIO("y,age,cost\n0,30,1.5\n1,40,tbc\n0,50,2.5\n"))


def test_only_a_column_in_use_stops_the_analysis(doubtful):
    assert model_frame("y ~ . - cost", doubtful).n_rows == 3
    for frame in (
        doubtful,
        doubtful[doubtful["age"] != 40],
        doubtful.rename(columns={"cost": "c"}),
    ):
        with pytest.raises(DataError, match="tbc"):
            model_frame("y ~ .", frame)


@pytest.mark.parametrize(
    "values", [[1.5, 2, 2.5], ["low", "high", "high"], pd.Categorical([1, 2, 2])]
)
def test_a_replaced_column_stops_nothing(doubtful, values):
    assert len(model_frame("y ~ .", doubtful.assign(cost=values)).predictors) == 2


def test_the_log_does_not_hinder_pandas(doubtful, tmp_path):
    pd.concat([doubtful, doubtful]).to_parquet(tmp_path / "twice.parquet")
    assert len(pd.read_parquet(tmp_path / "twice.parquet")) == 6
    assert reading_log(pd.DataFrame({"a": [1]})).source == ""


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "4", "more"],
        ["2", "3", "4", "5more"],
        ["1", "2", "3", "van"] * 5,
        ["20-", "30-", "40-"],
        ["-19", "20-", "30-", "40+"],
    ],
)
def test_a_few_counts_with_words_and_open_bands_are_levels(cells):
    assert settled(cells).tolist() == cells


def test_a_common_word_for_a_gap_is_no_level():
    with pytest.raises(DataError, match="--missing unknown"):
        settled(["0", "1", "2", "unknown"] * 5)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 1,200.50 ", " -   ", " 7.00 "], [1200.5, 0, 7]),
        (["$5.00", "$ -", "$7.00"], [5, 0, 7]),
        (["1,50 €", "-   €", "2,00 €"], [1.5, 0, 2]),
        (["1.5", "-", "(2.5)"], [1.5, 0, -2.5]),
    ],
)
def test_the_dash_of_the_accounting_format_is_zero(cells, values):
    frame = read(cells)
    assert frame["x"].tolist() == values
    assert reading_log(frame).zeros == {"x": 1}


def test_a_dash_beside_written_zeros_needs_a_decision():
    cells = ["0.0", "-", "(2.5)", "4.0"]
    with pytest.raises(DataError, match=r"--missing=-.*as 0 with.*--numbers x"):
        settled(cells)
    assert settled(cells, numbers=["x"]).tolist() == [0, 0, -2.5, 4]
