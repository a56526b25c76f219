"""A column means in DuckDB, Spark and a Parquet folder what it means in pandas."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stattree as st
from stattree.analysis.sources.database import sampling

SIZE = 600


@pytest.fixture(scope="module")
def book():
    dice = np.random.default_rng(3)
    k = dice.integers(0, 12, SIZE)
    hours = pd.Timestamp("2024-03-01 18:00") + pd.to_timedelta(k, "h")
    grades = ["low", "middle", "high"]
    return pd.DataFrame(
        {
            "y": (dice.random(SIZE) < np.where(k < 6, 0.8, 0.1)) * 1,
            "k": k,
            "code": np.array(["1", "01", "2", "002"])[k // 3],
            "single": (k / 10).astype(np.float32),
            "wait": pd.to_timedelta(6 * k, "h"),
            "grade": pd.Categorical.from_codes(k // 4, grades, ordered=True),
            "zoned": hours.tz_localize("Asia/Tokyo"),
            "call": [datetime.time(2 * int(hour)) for hour in k],
            "key": 2**60 + k,
            "nested": [[value] for value in k.tolist()],
        }
    )


def counts(rules, data):
    return st.rule_tests(rules, data, response="y").table["n"].tolist()[1:]


def below(book, *limits):
    return [int((book.k < limit).sum()) for limit in limits]


@pytest.fixture(params=["folder", "duckdb", "spark"])
def stored(request, tmp_path):
    """`stored(frame)` puts a frame in an engine."""

    def store(frame):
        if request.param == "duckdb":
            return request.getfixturevalue("duck").from_df(frame)
        if request.param == "spark":
            frame = frame.drop(columns=["call", "grade"], errors="ignore")
            return request.getfixturevalue("spark").createDataFrame(pa.table(frame))
        (folder := tmp_path / "book").mkdir()
        frame[:200].to_parquet(folder / "a.parquet")
        # Another file may count its durations in another unit.
        units = {"wait": "timedelta64[s]"} if "wait" in frame else {}
        frame[200:].astype(units).to_parquet(folder / "b.parquet")
        return folder

    return store


def test_rules_take_the_same_rows(book, stored):
    rules = ['code = "1"', "single <= 0.3", "single < 0.7", "wait < 1.25", f"key < {2**60 + 2}"]
    assert counts(rules, book) == below(book, 3, 4, 7, 5, 2)
    assert counts(rules, stored(book)) == below(book, 3, 4, 7, 5, 2)


def test_groups_are_the_same(book, stored):
    found, expected = (st.rule_tests("y ~ code + key", x).table for x in (stored(book), book))
    pd.testing.assert_frame_equal(found[["rule", "n", "events"]], expected[["rule", "n", "events"]])
    assert len(found) == 1 + 4 + 12


@pytest.mark.parametrize("name", ["code", "single", "wait", "zoned"])
def test_a_tree_routes_the_same_rows(book, stored, name):
    tree = st.rpart(f"y ~ {name}", book, maxdepth=1)
    found = st.node_tests(tree, book[::2].assign(y=book.y[1::2].to_numpy()), holdout=stored(book))
    assert sorted(found.table["n"]) == sorted([*below(book, 6), (book.k >= 6).sum(), SIZE])


def test_an_odd_column_is_named_when_it_is_used(book, stored):
    with pytest.raises(st.StattreeError, match="'nested' must hold one number"):
        st.segment("y ~ k + nested", stored(book))


@pytest.mark.parametrize("rows", [SIZE, 400])
@pytest.mark.parametrize("stored", ["folder"], indirect=True)
def test_a_folder_keeps_order_zones_and_times_of_day(book, stored, rows, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", rows)
    folder, rules = stored(book), ['grade < "high"', "zoned < 2024-03-02", "call < 0.25"]
    assert counts(rules, folder) == counts(rules, book) == below(book, 8, 6, 3)
    for name in ("grade", "zoned", "wait"):
        found, expected = (st.segment(f"y ~ {name}", x, simulations=39) for x in (folder, book))
        assert found.tree.predictors == expected.tree.predictors
        assert found.table["rule"].tolist() == expected.table["rule"].tolist()
        assert found.table["n"].tolist() == expected.table["n"].tolist()


def test_a_relations_times_are_on_the_sessions_clock_and_it_says_so(book, duck):
    with duck.cursor() as session:
        session.execute("SET TimeZone = 'Asia/Tokyo'")
        result = st.rule_tests("zoned < 2024-03-02", session.from_df(book), response="y")
    assert result.table["n"][1] == below(book, 6)[0]
    assert any("zoned were read on the clock of Asia/Tokyo" in note for note in result.notes)


@pytest.mark.parametrize("path", ["year=2024/book", "year=2024/book/*/*.parquet"])
def test_only_folders_below_the_path_are_columns(book, tmp_path, path):
    rows = book[["y", "code"]].assign(year=2020 + book.k)
    rows.to_parquet(tmp_path / "year=2024" / "book", partition_cols=["code"])
    assert counts(["year < 2023", 'code = "1"'], tmp_path / path) == below(book, 3, 3)


def test_partitions_of_numbers_dates_and_flags_keep_their_types(book, tmp_path):
    rows = book[["y"]].assign(n=book.k // 6, day=book.zoned.dt.date, flag=book.k < 2)
    rows.to_parquet(tmp_path / "set", partition_cols=["n", "day", "flag"])
    assert counts(["n < 1", "day < 2024-03-02", "flag = true"], tmp_path / "set") == below(
        book, 6, 6, 2
    )


@pytest.mark.parametrize("engine", ["duck", "spark"])
def test_a_collation_merges_no_levels(engine, request):
    blind = "NOCASE" if engine == "duck" else "UTF8_LCASE"
    rows = "range(60) AS t(id)" if engine == "duck" else "range(60)"
    query = f"SELECT IF(id < 20, 'a', 'A') COLLATE {blind} AS g, id % 2 AS y FROM {rows}"
    table = request.getfixturevalue(engine).sql(query)
    assert counts("g = a", table) == [20]
    assert sorted(counts("g", table)) == [20, 40]


def test_unused_columns_of_any_type_do_no_harm(duck):
    odd = "UNION_VALUE(a := 1), CAST('01' AS BIT), UUID(), MAP {1: 2}, [1, 2]::INT[2], {'a': 1}"
    odd += ", TIMETZ '10:00:00+02', INTERVAL 2 YEAR, NULL, 'x'::BLOB, 1::UHUGEINT, '[]'::JSON"
    table = duck.sql(f"SELECT id, id % 2 AS y, {odd} FROM range(60) AS t(id)")
    assert counts("id < 20", table) == [20]


def test_rs_empty_level_is_found_among_the_gaps(duck):
    rows = pd.DataFrame(
        {"g": [""] * 40 + ["b"] * 60, "y": [1, 1, 1, 0] * 10 + [0, 0, 0, 0, 1] * 12}
    )
    tree = replace(st.rpart("y ~ g", rows), origin="R")
    later = duck.from_df(rows[10:].replace({"g": {"": None}}))
    assert sorted(st.node_tests(tree, rows, holdout=later).table["n"]) == [30, 60, 90]


def test_thousands_of_levels_are_counted_in_the_engine(duck):
    dice = np.random.default_rng(4)
    codes = np.arange(2000).repeat(6)
    rates = dice.choice([0.05, 0.95], 2000)[codes]
    rows = pd.DataFrame({"g": codes.astype(str), "y": (dice.random(len(codes)) < rates) * 1})
    tree, later = st.rpart("y ~ g", rows[::2], maxdepth=1, xval=0), rows[1::2][:5000]
    found = st.node_tests(tree, rows[::2], holdout=duck.from_df(later)).table
    nodes = tree.apply(later)
    assert found.set_index("node")["n"].to_dict() == {
        1: 5000,
        2: sum(nodes == 2),
        3: sum(nodes == 3),
    }


def test_an_error_in_spark_is_a_data_error(spark):
    table = spark.sql("SELECT id % 2 AS y, RAISE_ERROR('broken') = 1 AS bad FROM range(60)")
    with pytest.raises(st.DataError, match="Spark could not read the table"):
        counts("bad = true", table)
