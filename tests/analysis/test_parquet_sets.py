"""`stattree report` on folders and patterns of Parquet files."""

import sys

import pandas as pd
import pytest

import stattree as st
from stattree.cli import main
from stattree.interop import parquet_sets

FORMULA = "claims ~ driver_age + region + use"


@pytest.fixture(scope="module")
def policies():
    return st.datasets.motor_claims().astype({"region": str, "use": str})


@pytest.fixture
def folder(policies, tmp_path):
    """Hive partitions, with Spark's litter, under a name that looks like a pattern."""
    folder = tmp_path / "it's [2025]"
    policies.to_parquet(folder, partition_cols=["use"])
    (folder / "_SUCCESS").touch()
    (folder / "_temporary").mkdir()
    policies.to_parquet(folder / "_temporary" / "unfinished.parquet")
    (folder / "notes.txt").write_text("About these files")
    return folder


def report(capsys, data, *flags):
    status = main(["report", str(data), "--exposure", "exposure", *map(str, flags)])
    out, err = capsys.readouterr()
    return status, " ".join((out + err).split())


def test_a_folder_is_sampled_and_the_report_says_how(folder, policies, tmp_path, capsys):
    outputs = ["--out", tmp_path / "t.csv", "--out", tmp_path / "r.html"]
    status, text = report(capsys, folder, "--formula", FORMULA, "--holdout", "0.5", *outputs)
    root = pd.read_csv(tmp_path / "t.csv").iloc[0]
    assert status == 0
    assert root.n + root.train_n == len(policies)
    assert root.events + root.train_events == policies.claims.sum()
    statement = f"A random 50% of the table ({root.train_n:,} rows) was read from DuckDB"
    assert statement in " ".join(text.split())
    assert statement in (tmp_path / "r.html").read_text()
    assert "1 other file(s) there were not read" in text


def test_a_pattern_may_be_the_holdout(policies, tmp_path, capsys):
    policies[:12_000].to_parquet(tmp_path / "training.parquet")
    policies[12_000:15_000].to_parquet(tmp_path / "later-1.parquet")
    policies[15_000:].iloc[:, ::-1].to_parquet(tmp_path / "later-2.parquet")
    flags = ["--holdout", tmp_path / "later-*.parquet", "--out", tmp_path / "t.csv"]
    assert report(capsys, tmp_path / "training.parquet", "--formula", FORMULA, *flags)[0] == 0
    expected = st.segment(
        FORMULA, policies[:12_000], holdout=policies[12_000:], exposure="exposure"
    ).table
    table = pd.read_csv(tmp_path / "t.csv")
    assert len(table) > 1
    for name in ("rule", "n", "events", "p_adjusted"):
        pd.testing.assert_series_equal(table[name], expected[name])


def test_a_partition_of_gaps_holds_gaps(tmp_path):
    rows = pd.DataFrame({"use": ["a", "b", None] * 20, "y": [0, 1, 1, 0] * 15})
    rows.to_parquet(tmp_path / "set", partition_cols=["use"])
    table = st.rule_tests("y ~ use", tmp_path / "set").table
    assert table.rule.tolist() == st.rule_tests("y ~ use", rows).table.rule.tolist()


def test_a_huge_file_stays_in_the_engine(policies, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_sets, "MOST_ROWS_IN_MEMORY", 10_000)
    policies.to_parquet(tmp_path / "all.parquet")
    result = st.segment(FORMULA, tmp_path / "all.parquet", exposure="exposure", holdout=0.8)
    assert result.table.n[0] == pytest.approx(0.8 * len(policies), rel=0.02)
    assert "The rows were counted in DuckDB." in result.notes


def test_bad_input_gets_a_message(folder, tmp_path, capsys, monkeypatch):
    def refusal(data, *flags):
        status, text = report(capsys, data, "--formula", FORMULA, *flags)
        assert status == 2
        return text

    assert "No file matches" in refusal(tmp_path / "*.parquet")
    (tmp_path / "empty").mkdir()
    assert "holds no Parquet file" in refusal(tmp_path / "empty")
    assert "--sep does not apply" in refusal(folder, "--sep", ";")
    assert "without --method" in refusal(folder, "--method", "poisson")
    assert "both the data and the holdout" in refusal(folder, "--holdout", folder / "use=private")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "duckdb", None)
        assert '"sql" extra' in refusal(folder)
    (folder / "use=private" / "cut.parquet").write_bytes(b"PAR1 and no more")
    assert "cut.parquet" in refusal(folder)
    (folder / "_delta_log").mkdir()
    assert "Delta or Iceberg" in refusal(folder)


def test_a_pandas_index_is_no_predictor_and_mixed_types_are_named(tmp_path):
    rows = st.datasets.motor_claims()[["claims", "power", "use"]].sample(600, random_state=1)
    rows = rows.assign(use=rows["use"].astype(str), power=rows["power"] // 50)
    rows[:300].to_parquet(tmp_path / "a.parquet")
    rows[300:].assign(power="high", use=float("nan")).to_parquet(tmp_path / "b.parquet")
    result = st.segment("claims ~ .", tmp_path, simulations=19)
    assert list(result.reconciliation.types) == ["claims", "power", "use"]
    assert [note.split()[0] for note in result.notes if "read as text" in note] == ["power"]
