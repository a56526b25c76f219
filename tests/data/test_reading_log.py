"""What is said of a file stays true when its frame is changed, and the file stays whole."""

import io
import os

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.data.files.read import as_frame
from stattree.data.reading_log import current_log

RANDOM = np.random.default_rng(4)
BOOK = pd.DataFrame(
    {
        "age": RANDOM.integers(18, 80, 200),
        "region": RANDOM.choice(["north", "south"], 200),
        "lapse": RANDOM.integers(0, 2, 200),
    }
)
REGIONS = pd.DataFrame({"region": ["north", "south"], "rate": [1, 2]})


@pytest.fixture
def path(tmp_path):
    BOOK.to_csv(path := tmp_path / "book.csv", index=False)
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda book: book[book["age"] > 40],
        lambda book: book.sort_values("age"),
        lambda book: book.sample(frac=1, replace=True, random_state=1),
        lambda book: pd.concat([book, book]),
        lambda book: book.merge(REGIONS),
    ],
)
def test_changed_rows_are_not_said_to_be_the_file(path, change):
    book = change(st.read_table(path))
    assert current_log(book, ["age"]).source == ""
    result = st.rule_tests("age < 50", book, response="lapse")
    shown = " ".join(str(result).split())
    assert f"{len(book)} rows read, all used" in shown
    assert ("changed after 200 rows were read from book.csv" in shown) == bool(book.attrs)
    assert "book.csv" not in result.r_script()


def test_an_edited_column_is_not_looked_for_in_the_file(path):
    book = st.read_table(path).assign(band=1)
    assert current_log(book.copy(), BOOK).types.keys() == set(BOOK)
    assert "book.csv" in st.rule_tests("age < 50", book, response="lapse").r_script()
    book.loc[7, "region"] = {"north": "south", "south": "north"}[book.loc[7, "region"]]
    log = current_log(book, BOOK)
    assert (log.source, log.types.keys()) == (str(path), {"age", "lapse"})


def test_an_unsettled_column_is_still_refused_after_a_merge():
    content = BOOK.assign(cost=[f"1,{100 + n % 60}" for n in range(200)]).to_csv(sep=";")
    book = as_frame(io.StringIO(content))
    for merged in (book.merge(REGIONS), REGIONS.merge(book), pd.concat([book, REGIONS], axis=1)):
        with pytest.raises(st.DataError, match="'cost' can be read in two ways"):
            st.rpart("lapse ~ age + cost", merged)
    assert len(st.rpart("lapse ~ cost", book.merge(REGIONS).assign(cost="low")).nodes) == 1
    as_levels = as_frame(io.StringIO(content), exact_levels=["cost"]).merge(REGIONS)
    assert len(st.rpart("lapse ~ cost", as_levels).predictors[0].levels) == 60


def test_nothing_is_saved_over_a_file_that_was_read(path, tmp_path):
    before = path.read_bytes()
    (tmp_path / "link.csv").symlink_to(path)
    os.link(path, tmp_path / "twin.csv")
    os.link(path, tmp_path / "twin.json")
    result = st.rule_tests("age < 50", st.read_table(path).merge(REGIONS), response="lapse")
    for name in ("book.csv", "link.csv", "twin.csv"):
        with pytest.raises(st.StattreeError, match="would overwrite"):
            result.save(tmp_path / "report.md", tmp_path / name)
    with pytest.raises(st.StattreeError, match="would overwrite"):
        st.rpart("lapse ~ age", path).save(tmp_path / "twin.json")
    assert path.read_bytes() == before
    assert not (tmp_path / "report.md").exists()
    path.unlink()
    result.save(path)
    result.save(path)
