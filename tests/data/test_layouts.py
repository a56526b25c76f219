"""Headers, sheets, merged cells, and options that cannot apply."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import stattree as st
from stattree.data.files.read import ReadingWarning, as_frame
from stattree.data.reading_log import reading_log
from stattree.data.reading_notes import reading_notes

RECORDS = [[30 + 7 * n % 40, ("north", "south")[n % 2], 100.5 + n] for n in range(12)]
NAMES = ["age", "region", "premium"]
POLICIES = [NAMES, *RECORDS]


def text(rows, sep=","):
    return io.StringIO("".join(sep.join(map(str, row)) + "\n" for row in rows))


def workbook(merged=(), **sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(buffer)
    return io.BytesIO(buffer.getvalue())


@pytest.mark.parametrize(
    "rows",
    [
        RECORDS,
        [[3, 14, 15], [92, 6, 5], [35, 8, 9], [7, 93, 2], [3, 8, 46]],
        [[("e", "p")[n % 2], "xyz"[n % 3]] for n in range(12)],
    ],
)
@pytest.mark.parametrize(
    "write", [text, lambda rows: text(rows, " "), lambda rows: workbook(a=rows)]
)
def test_a_file_with_no_header_keeps_its_first_row(rows, write, recwarn):
    with pytest.warns(ReadingWarning, match="no header.*--no-header"):
        guessed = st.read_table(write(rows))
    for found in (guessed, st.read_table(write(rows), header=False)):
        assert found.to_numpy().tolist() == rows
        assert list(found)[:2] == ["V1", "V2"]
    assert list(st.read_table(write(rows), header=True)) == list(map(str, rows[0]))
    assert not recwarn


@pytest.mark.parametrize(
    "names",
    [["region", 2023, 2024], [0, 1, 2], ["band", 20, 45], ["region", "2024-01-31", "2024-02-29"]],
)
def test_names_may_be_figures(names):
    rows = [[f"r{n}" if names[0] else 5 * n, 7 * n % 13, 40 - n] for n in range(12)]
    assert list(st.read_table(text([names, *rows]))) == list(map(str, names))


def test_a_title_above_a_file_with_no_header():
    for options in ({}, {"skip": 1}):
        found = st.read_table(text([["Motor"], *RECORDS]), header=False, **options)
        assert found.to_numpy().tolist() == RECORDS


def test_merged_cells_give_their_value_to_the_rows_that_they_cover():
    rows = [
        ["Study", None, None],
        ["region", "Cover", None],
        [None, "kind", "policies"],
        ["North", "a", 100],
        [None, "b", 200],
        [None, "c", 150],
        ["Abroad", None, 70],
        [None, "a", 5],
    ]
    merged = ["A1:C1", "A2:A3", "B2:C2", "A4:A6", "A7:B7"]
    found = st.read_table(workbook(merged, study=rows))
    assert found.fillna("").to_dict("list") == {
        "region": ["North", "North", "North", "Abroad", ""],
        "kind": ["a", "b", "c", "Abroad", "a"],
        "policies": [100, 200, 150, 70, 5],
    }
    assert "merged cell" in reading_notes(reading_log(found), ["region"])[0]
    assert reading_notes(reading_log(found), ["policies"]) == []


@pytest.mark.parametrize(
    "first",
    [
        {"About": [["Source", "Policy system"], ["Owner", "Pricing"]]},
        {"Sheet1": [["no", "column", "width"], *([n, name, 8] for n, name in enumerate(NAMES))]},
        {"Notes": [["version", "rows"], [1, 12], [2, 12]]},
    ],
)
def test_notes_before_the_data_are_passed_over(first):
    assert st.read_table(workbook(**first, Policies=POLICIES)).to_numpy().tolist() == RECORDS


def test_the_first_of_two_tables_is_read_and_an_error_names_the_other():
    book = workbook(Rates=[["zone", "rate"], ["a", 1.5], ["b", 2]], Policies=POLICIES)
    with pytest.raises(st.FormulaError, match=r"sheet Rates was read.*also has Policies"):
        st.rpart("premium ~ age", book)


def test_durations():
    hours = [26.5, 0.25, 49]
    cells = [[datetime.timedelta(hours=count), 1] for count in hours]
    written = [["26:30:00", 1], ["0:15:00", 1], ["2 days 01:00:00", 1]]
    for source in (workbook(a=[["wait", "y"], *cells]), text([["wait", "y"], *written])):
        assert (st.read_table(source)["wait"] / pd.Timedelta(hours=1)).tolist() == hours


def test_a_workbook_that_fails_its_checksum_is_refused():
    source, buffer = zipfile.ZipFile(workbook(a=POLICIES)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name))
    assert len(st.read_table(io.BytesIO(buffer.getvalue()))) == 12
    with pytest.raises(st.DataError, match="checksum"):
        st.read_table(io.BytesIO(buffer.getvalue().replace(b"101.5", b"701.5")))


@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd"])
def test_a_compressed_file_that_is_cut_short_is_refused(codec):
    rows = np.random.default_rng(1).integers(1000, size=(50_000, 3)).tolist()
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write(text([NAMES, *rows]).read().encode())
    content = sink.getvalue().to_pybytes()
    with pytest.raises(st.DataError, match="cut short"):
        st.read_table(io.BytesIO(content[: 3 * len(content) // 4]))


FRAME = pd.DataFrame(RECORDS, columns=NAMES)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (text(POLICIES), {"sheet": "a"}, "no effect.*text file"),
        (workbook(a=POLICIES), {"sep": ";"}, "no effect.*workbook"),
        (workbook(a=POLICIES), {"encoding": "cp932"}, "no effect.*workbook"),
        (io.BytesIO(FRAME.to_parquet()), {"skip": 1}, "no effect.*Parquet"),
        (FRAME, {"header": False}, "no effect.*in memory"),
        (text(POLICIES), {"drop_lines": [99]}, "line 99"),
        (text(POLICIES), {"header": 0}, "True or False"),
        (text(POLICIES), {"factors": ["age"], "numbers": ["age"]}, "both"),
        (FRAME, {"sede": 1}, "'sede' is not an option"),
    ],
)
def test_an_option_that_has_no_effect_is_refused(source, options, message):
    with pytest.raises(st.DataError, match=message):
        as_frame(source, **options)


def test_options_take_names_in_another_letter_case():
    found = st.read_table(text(POLICIES), columns=["AGE", "Region"], factors=["Age"])
    assert (list(found), found["age"].dtype) == (["age", "region"], "category")
