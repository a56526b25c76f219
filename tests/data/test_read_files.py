"""One table, saved in many ways."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stattree as st
from stattree.data.files.read import ReadingWarning, as_frame
from stattree.data.limits import MAX_COLUMNS, MAX_LEVELS
from stattree.data.reading_log import reading_log, require_settled
from stattree.data.vectors import TEXT
from stattree.errors import DataError

TABLE = pd.DataFrame(
    {
        "policy": ["007", "012", "104", "230", "231", "450"],
        "region": ["Süd", "None", "Nord, Ost", "Süd", "N/A", "Süd"],
        "premium": [1234.5, 80.25, np.nan, 410.0, 99.9, 2000.0],
        "start": pd.date_range("2024-01-29", periods=6, unit="us"),
        "lapse": [0, 1, 0, 0, 1, 1],
    }
).astype({"policy": TEXT, "region": TEXT})
CSV = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines(keepends=True)
TOTALS = "Total,,3824.65,,3\n"


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return st.read_table(io.BytesIO(content), **options)


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    book.save(buffer)
    return buffer.getvalue()


SHEET = [list(TABLE), *TABLE.to_numpy().tolist()]
SAVED = {
    "plain": CSV,
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zip": zipped(data=CSV),
    "windows": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "german": TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "hint": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "title": "Lapses, 2024\n\n" + CSV,
    "padded title": "Lapses,,,,\n,,,,\n" + CSV + ",,,,\n,,,,\n",
    "export details": "Exported,2024-05-01\nUser,pricing\n\n" + CSV,
    "group names": "Policy,Policy,Money,Money,Outcome\n" + CSV,
    "units": HEADER + ",,(EUR),,\n" + "".join(ROWS),
    "empty rows": HEADER + "\n".join(ROWS) + "  \n",
    "notes": CSV + "\nSource: policy system\nExported 2024-05-01\n",
    "joined files": HEADER + "".join(ROWS[:3]) + HEADER + "".join(ROWS[3:]),
    "row names": TABLE.to_csv(),
    "write.table": HEADER.replace("policy", '"policy"')
    + "".join(f"{n},{row}" for n, row in enumerate(ROWS, 1)),
    "spaces": CSV.replace(",", ", ").replace(",  Ost", ", Ost"),
    "trailing separator": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "empty columns": "".join(f",{row.strip()},\n" for row in [HEADER, *ROWS]),
    "workbook": workbook(data=SHEET),
    "dressed workbook": workbook(
        cover=[["Lapses"]], data=[["Lapses"], [], *([None, *row] for row in SHEET)]
    ),
    "parquet": TABLE.to_parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_table(form):
    pd.testing.assert_frame_equal(read(SAVED[form]), TABLE, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16"])
def test_japanese(encoding):
    book = st.datasets.renewal("ja").head(5)
    found = read(book.to_csv(index=False).encode(encoding))
    assert found.to_dict("list") == book.to_dict("list")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_shows_only_late_in_a_long_file(encoding):
    content = "town,y\n" + "Bern,1\n" * 50_000 + "Zürich,0\n"
    assert read(content.encode(encoding))["town"].iloc[-1] == "Zürich"


def test_a_guessed_encoding_is_named_and_so_is_the_lack_of_a_guess(recwarn):
    with pytest.warns(ReadingWarning, match="guessed to be cp1252.*--encoding"):
        read(CSV.encode("cp1252"))
    russian = ("пол,y\n" + "мужской,0\nженский,1\n" * 20).encode("cp1251")
    with pytest.warns(ReadingWarning, match="--encoding"):
        read(russian)
    with pytest.raises(DataError, match=r"could not be guessed.*--encoding"):
        read(bytes(range(256)))
    assert read(russian, encoding="cp1251")["пол"][1] == "женский"
    assert read("town,y\n" + "Vuë Lömö-Voçsâgä,0\nBern,1\n" * 50)["town"][0] == "Vuë Lömö-Voçsâgä"
    assert not recwarn


def test_japanese_levels_under_english_names():
    content = "id,sex,lapse\n" + "1234,男,0\n1235,女,1\n" * 100
    assert read(content.encode("cp932"))["sex"][:2].tolist() == ["男", "女"]


@pytest.mark.parametrize("form", ["plain", "german", "workbook", "parquet"])
def test_the_table_can_be_edited(form):
    table = read(SAVED[form])
    for name in table:
        table.loc[0, name] = table.loc[1, name]
    assert table.iloc[0].equals(table.iloc[1])


def test_the_layout_says_how_to_read_the_file_again():
    layout = reading_log(read("Lapses\n" + SAVED["german"] + "Source: us\n")).layout
    assert (layout.sep, layout.header_line, layout.dropped_lines) == (";", 2, [9])
    assert (layout.forms["premium"], layout.forms["start"]) == (",", "%d.%m.%Y")


def test_a_long_file_with_identifiers_and_late_blemishes():
    size = MAX_LEVELS + 1
    rows = "".join(f"P{n},{n % 50},{n % 7}.5,Yes\n" for n in range(size))
    found = read(f"id,age,cost,answer\n{rows} Q1 ,NA,$3,YES\n,4, ,No\n")
    assert found.iloc[size].tolist()[::2] == ["Q1", 3]
    assert found.isna().sum().to_dict() == {"id": 1, "age": 1, "cost": 1, "answer": 0}
    assert found["answer"].value_counts().to_dict() == {"Yes": size + 1, "No": 1}


def test_a_path_and_standard_input(tmp_path, monkeypatch):
    path = tmp_path / "book.CSV"
    path.write_bytes(CSV.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    for source in (path, str(path), "-"):
        pd.testing.assert_frame_equal(as_frame(source), TABLE)


def test_the_log_accounts_for_every_line():
    content = "Lapses\n\n" + CSV + "\n" + TOTALS + "Source: policy system\n"
    log = reading_log(read(content, totals="drop"))
    assert log.skipped == {
        "above the header": 1,
        "empty": 2,
        "totals": 1,
        "note below the table": 1,
    }
    assert 1 + log.rows_read + sum(log.skipped.values()) == content.count("\n")
    assert list(log.types.values()) == ["text", "text", "numbers", "dates", "numbers"]


@pytest.mark.parametrize(
    "row", [TOTALS, ",,3824.65,,3\n", "合計,,,,3\n", 'Grand Total,,"3,825",,\n']
)
def test_a_totals_row_needs_a_decision(row):
    with pytest.raises(
        DataError, match=r"column '(policy|premium)'.*row 7 \(line 8.*--totals drop"
    ):
        read(CSV + row)
    pd.testing.assert_frame_equal(read(CSV + row, totals="drop"), TABLE)
    assert len(as_frame(io.StringIO(CSV + row), totals="keep")) == 7


def test_subtotals_go_with_the_totals_row():
    content = HEADER + "".join(ROWS[:2]) + "West Total,,1314.75,,1\n" + "".join(ROWS[2:]) + TOTALS
    pd.testing.assert_frame_equal(read(content, totals="drop"), TABLE)


def test_a_level_called_total_is_data():
    assert len(read("cover,y\nTotal,1\nPartial,0\nPartial,1\nTotal,0\n")) == 4


def test_random_tables_come_back_unchanged():
    random = np.random.default_rng(3)
    for _ in range(60):
        size = int(random.integers(8, 40))
        table = pd.DataFrame(
            {
                "count": random.poisson(0.5, size),
                "amount": np.round(random.lognormal(5, 2, size), 2),
                "change": random.normal(size=size),
                "level": random.choice(["a b", "None", 'say "x"', "p;q", "r,s"], size),
                "name": random.choice(["Ann", "Bo"], size),
            }
        ).astype({"level": TEXT, "name": TEXT})
        for name in ("amount", "level"):
            table[name] = table[name].mask(random.random(size) < 0.2)
        table = table[random.permutation(table.columns)[: random.integers(2, 6)]].dropna(how="all")
        sep, decimal = [",.", ";,", "\t.", "\t,"][random.integers(4)]
        found = read(table.to_csv(index=False, sep=sep, decimal=decimal))
        pd.testing.assert_frame_equal(found, table.reset_index(drop=True), check_exact=True)


def test_repeated_names_stop_only_their_own_use():
    content = "age,y,age\n30,0,3\n40,1,4\n"
    frame = as_frame(io.StringIO(content))
    require_settled(frame, ["y"])
    require_settled(frame.drop(columns="age.1"), ["age"])
    with pytest.raises(DataError, match=r"columns 1 and 3 both 'age'.*--repeated first"):
        require_settled(frame, ["age"])
    assert read(content, repeated="last")["age"].tolist() == [3, 4]
    assert list(read(content, repeated="all")) == ["age", "y", "age.1"]
    assert list(read("age,y,age\n30,0,30\n")) == ["age", "y"]


def test_options_override():
    content = "a:b\nx:y\n1:é\n2:è\n3:e\n".encode("cp850")
    found = read(content, sep=":", skip=1, encoding="cp850", columns=["y"], drop_lines=[4])
    assert found.to_dict("list") == {"y": ["é", "e"]}


def test_sheets():
    book = workbook(first=SHEET, second=[["a", "b"], [1.234, "2,5"]])
    for sheet in ("second", 3):
        assert read(book, sheet=sheet).to_dict("list") == {"a": [1.234], "b": [2.5]}
    with pytest.raises(DataError, match="'first', 'second'"):
        read(book, sheet="third")


def test_rows_that_leave_out_empty_last_fields():
    found = read("a,b,c\n1,2\n3,4\n5,6,7\n8,9\n")
    assert found["c"].isna().tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (",,\n,,\n", "no table"),
        (CSV + "500,Nord, Ost,1.5,2024-01-01,0\n", "Line 8 .* 6 fields.*--drop-lines 8"),
        ("id,premium\n1,12,5\n2,80,25\n", "Line 2 .* 3 fields"),
        ("x\n" + "1,5\n2,25\n" * 9, "Line 2 .* 2 fields"),
        ("full name\n" + "Ann Lee\nBo Van Dyke\nCy\n" * 9, "split at spaces.*--sep"),
        (CSV + "500,Nord,1\n", r"fewer fields.*line 8"),
        ('y,note\n0,a\n1,"b\n0,c\n1,d\n', "quote in column 'note', row 2"),
        (gzip.compress(CSV.encode())[:-20], "cut short"),
        (SAVED["parquet"][:-20], "cut short"),
        (SAVED["workbook"][:-20], "cut short"),
        (zipped(a=CSV, b=CSV), "holds 2 files"),
        (bytes(range(256)) * 4, "--encoding"),
        ("a," * MAX_COLUMNS + "a\n", "limit"),
    ],
    ids=lambda value: None if len(value) < 12 else "",
)
def test_bad_files_are_refused(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    "options",
    [{"decimal": ";"}, {"sep": "ab"}, {"encoding": "klingon"}, {"skip": -1}, {"drop_lines": [0]}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(DataError, match=next(iter(options))):
        read(CSV, **options)


def test_words_that_were_declared_numbers_stop_an_analysis():
    found = as_frame(io.BytesIO(b"y,job\n0,clerk\n1,nurse\n"), numbers=["job"])
    with pytest.raises(DataError, match="'job' should hold numbers"):
        require_settled(found, ["job"])


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(DataError, match="Cannot read"):
            st.read_table(path)


def test_parquet_keeps_its_types_but_text_is_tidied():
    table = pd.DataFrame(
        {
            "band": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
            "code": ["12", "13"],
            "charges": ["1.5", " "],
            "answer": ["Yes ", "NA"],
        }
    )
    found = read(table.to_parquet())
    tidied = table.assign(charges=[1.5, np.nan], answer=["Yes", "NA"])
    pd.testing.assert_frame_equal(found, tidied.astype({"code": TEXT, "answer": TEXT}))


def test_tables_in_memory():
    assert as_frame(TABLE) is TABLE
    for table in (pl.from_pandas(TABLE), pl.from_pandas(TABLE).lazy(), pa.table(TABLE)):
        found = as_frame(table).astype({"policy": TEXT, "region": TEXT})
        pd.testing.assert_frame_equal(found, TABLE)
    assert as_frame({"a": [1, 2]})["a"].tolist() == [1, 2]
    for bad in ([1, 2], {"a": [1], "b": [1, 2]}):
        with pytest.raises(DataError):
            as_frame(bad)


def test_a_polars_enum_keeps_its_order_and_a_categorical_has_none():
    cells = ["low", "high"]
    schema = {"enum": pl.Enum(cells), "plain": pl.Categorical}
    frame = as_frame(pl.DataFrame({"enum": cells, "plain": cells}, schema=schema))
    assert frame["enum"].cat.categories.tolist() == cells
    assert frame["plain"].dtype != "category"
