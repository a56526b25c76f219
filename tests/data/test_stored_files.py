"""Files that store their types. The values expected are those typed in samples/make.R."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import stattree as st
from stattree.data.files.read import ReadingWarning
from stattree.data.reading_log import reading_log

SAMPLES = Path(__file__).parent / "samples"
BOOKS = {"sas7bdat": "SAS", "xpt": "SAS", "dta": "Stata", "sav": "SPSS"}


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("ending", BOOKS)
def test_sas_spss_and_stata(ending):
    assert cells(st.read_table(SAMPLES / f"book.{ending}")) == {
        "age": [30, 41, None, 58],
        "zone": ["coast", "hill", "coast", "vale"],
        "start": list(pd.date_range("2024-01-30", periods=4)),
    }


@pytest.mark.parametrize("ending", BOOKS)
def test_one_that_is_cut_short_is_refused_by_its_name(ending):
    content = (SAMPLES / f"book.{ending}").read_bytes()
    lost = 70 if ending == "dta" else 20
    with pytest.raises(st.DataError, match=f"{BOOKS[ending]} file that is damaged or cut short"):
        st.read_table(io.BytesIO(content[:-lost]))


@pytest.mark.parametrize("ending", ["rds", "sav"])
def test_labels_become_levels_and_user_missing_codes_become_gaps(ending):
    survey = st.read_table(SAMPLES / f"survey.{ending}")
    assert cells(survey) == {
        "cover": ["Full", "Third", None, "Full"],
        "age": [30, None, 41, None],
        "sex": ["Male", "Female", "Female", "Male"],
    }
    assert survey["cover"].cat.categories.tolist() == ["Third", "Full"]
    assert reading_log(survey).gaps == {"cover": {"9": 1}, "age": {"998": 1, "999": 1}}
    for options in ({"numbers": ["cover"]}, {"exact_levels": True}):
        codes = st.read_table(SAMPLES / f"survey.{ending}", **options)
        assert cells(codes)["cover"] == [2, 1, None, 2]


def test_columns_that_the_arrow_package_holds():
    assert cells(st.read_table(SAMPLES / "from_arrow.rds")) == {
        "n": [1, None, 3],
        "x": [0.5, 1.5, None],
        "word": ["a", None, "c"],
        "band": ["low", "high", "low"],
    }


def test_integer64():
    assert cells(st.read_table(SAMPLES / "integer64.rds")) == {
        "paid": [3_000_000_000, -45_000, -1, None],
        "key": [2**60 + 1, 2**60 + 2, -7, None],
    }


def parquet(table, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(table, buffer, **options)
    return buffer.getvalue()


def test_a_gap_does_not_round_the_long_integers_of_a_parquet_file():
    keys = [2**60 + 1, None, 2**60 + 2]
    assert cells(st.read_table(io.BytesIO(parquet(pa.table({"key": keys}))))) == {"key": keys}


def test_damaged_parquet_is_refused():
    table = pa.table({"a": np.arange(1000, 1100)})
    content = parquet(table, write_page_checksum=True, compression="none")
    at = content.index((1050).to_bytes(8, "little"))
    flipped = content[:at] + b"\0" + content[at + 1 :]
    described = parquet(table.replace_schema_metadata({"pandas": '{"columns": [{'}))
    for damaged in (flipped, described):
        with pytest.raises(st.DataError, match="damaged"):
            st.read_table(io.BytesIO(damaged))


@pytest.mark.parametrize("dtype", [object, "string", pd.ArrowDtype(pa.string())], ids=str)
def test_text_is_tidied_whichever_dtype_holds_it(dtype):
    table = pd.DataFrame(
        {"a": ["Yes", "yes ", "Yes", None], "b": ["1,5", "2", " ", "3"]}, dtype=dtype
    )
    for source in (table, io.BytesIO(table.to_parquet())):
        assert cells(st.read_table(source)) == {
            "a": ["Yes", "Yes", "Yes", None],
            "b": [1.5, 2, None, 3],
        }


@pytest.mark.parametrize("name", ["types", "types_as_text"])
def test_no_column_of_an_r_file_vanishes_without_a_message(name):
    with pytest.warns(ReadingWarning, match="column notes was left out"):
        table = st.read_table(SAMPLES / f"{name}.rds")
    assert list(table) == [
        *("id", "code", "flag", "at", "day", "clock", "inner.a", "inner.b", "both.1", "both.2")
    ]
    clock = list(pd.date_range("2024-04-01", periods=3, freq="s"))
    assert table["clock"].tolist() == table["at"].dt.tz_localize(None).tolist() == clock
    assert str(table["at"].dt.tz) == "Asia/Tokyo"
    with pytest.raises(st.FormulaError, match=r"no column 'notes'.*left out"):
        st.rpart("id ~ notes", table)
