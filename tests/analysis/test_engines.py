"""Rows in DuckDB or Spark give the table that the same rows give in memory."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stattree as st
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.sources.database import sampling, source
from stattree.data.formulas.expressions import select
from stattree.data.formulas.syntax import Column
from stattree.interop.database import open_tables

AGE, TOWN = 'driver\'s "age"', "町.name; DROP"
TOWNS = ["O'Hare", "a\\b", "${x}", "東京", "", "--", "50%"]
RIGHT = f"`{AGE}` + `{TOWN}` + start + premium + n"
OUTCOMES = {
    "binary": ("lapse", {}),
    "one class against the others": ("status", {"event": "mov'd"}),
    "binary with exposure": ("lapse", {"exposure": "years"}),
    "frequency": ("claims", {"exposure": "years"}),
    "offset": ("cbind(years, claims)", {}),
    "amount": ("cost", {}),
    "amount of either sign": ("margin", {"weights": "place"}),
    "expected": ("claims", {"expected": "tariff", "exposure": "years"}),
    "expected amount": ("cost", {"expected": "tariff"}),
    "weights": ("lapse", {"weights": "place"}),
    "cluster": ("claims", {"exposure": "years", "cluster": "holder"}),
    "weighted clusters": ("cost", {"weights": "place", "cluster": "holder"}),
    "grouped": ("lapses", {"trials": "policies"}),
    "grouped classes": ("status", {"trials": "policies", "event": "left"}),
    "grouped clusters": ("lapses", {"trials": "policies", "cluster": "holder", "weights": "place"}),
    "found cluster": ("lapse", {"cluster": None}),
}
OUTCOMES = {case: (y, {"cluster": False} | roles) for case, (y, roles) in OUTCOMES.items()}


def book(size, seed):
    """Synthetic policies, with NULL and NaN both standing for gaps."""
    random = np.random.default_rng(seed)
    age, town = random.uniform(18, 80, size), random.choice(TOWNS, size)
    start = np.datetime64("2024-01-01") + random.integers(0, 700, size)
    cents, years = random.integers(10_000, 90_000, size), random.uniform(0.1, 1, size)
    risk = 0.1 + 0.25 * (age < 31) + 0.2 * np.isin(town, TOWNS[:3]) + 0.15 * (cents > 70_000)
    risk += 0.15 * (start > np.datetime64("2025-03-01"))
    lapse, policies = random.random(size) < risk, random.integers(0, 9, size)

    def gaps(values, share=0.04):
        return pa.array(values, mask=random.random(size) < share)

    return pa.table(
        {
            AGE: gaps(np.where(random.random(size) < 0.04, np.nan, age)),
            TOWN: gaps(town),
            "start": gaps(start),
            "premium": pa.array([Decimal(int(c)) / 100 for c in cents], pa.decimal128(9, 2)),
            "n": gaps(np.rint(age + random.normal(0, 5, size)).astype(int)),
            "lapse": gaps(lapse, 0.01),
            "status": np.where(lapse, random.choice(["left", "mov'd"], size), "stayed"),
            "years": gaps(np.where(random.random(size) < 0.01, np.nan, years), 0.01),
            "tariff": years * 0.7,
            "claims": random.poisson(3 * risk * years),
            "cost": random.gamma(2, 500 * risk),
            "margin": random.normal(risk - 0.3, 0.2),
            "place": random.integers(0, 30, size) / 7,
            "holder": [f"{seed}'{k}" for k in random.integers(0, size // 3, size)],
            "policies": policies,
            "lapses": random.binomial(policies, risk),
        }
    )


def in_memory(table):
    return table.to_pandas(date_as_object=False)


def assert_same(result, expected):
    columns = [name for name in expected.table if name != "median"]
    pd.testing.assert_frame_equal(result.table[columns], expected.table[columns], rtol=1e-7)
    assert (result.outcome, result.warnings) == (expected.outcome, expected.warnings)
    assert set(expected.notes) <= set(result.notes)
    assert result.reconciliation.left_out == expected.reconciliation.left_out
    if expected.holdout:
        mine, theirs = result.holdout.reconciliation, expected.holdout.reconciliation
        assert (mine.rows_read, mine.left_out) == (theirs.rows_read, theirs.left_out)


@pytest.fixture(autouse=True)
def tables_too_large_for_memory(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1400)


@pytest.fixture(scope="module")
def training():
    return book(1500, 1)


@pytest.fixture(scope="module")
def later():
    table = book(3000, 2)
    towns = ["new'"] * 25 + table[TOWN].to_pylist()[25:]
    return table.set_column(1, TOWN, pa.array(towns))


def tree_of(response, training):
    return st.rpart(
        f"{response} ~ {RIGHT}", in_memory(training), cp=-1, maxdepth=3, xval=0, maxsurrogate=1
    )


@pytest.mark.parametrize("case", OUTCOMES)
def test_a_holdout_in_duckdb_gives_the_table_of_pandas(case, duck, training, later):
    response, roles = OUTCOMES[case]
    tree, rows = tree_of(response, training), in_memory(training)
    expected = st.node_tests(tree, rows, holdout=in_memory(later), **roles)
    result = st.node_tests(tree, rows, holdout=duck.from_arrow(later), **roles)
    assert len(result.table) > 7
    assert_same(result, expected)


@pytest.mark.parametrize("case", ["one class against the others", "weighted clusters"])
def test_a_holdout_in_spark_gives_the_table_of_pandas(case, spark, training, later):
    response, roles = OUTCOMES[case]
    tree, rows = tree_of(response, training), in_memory(training)
    expected = st.node_tests(tree, rows, holdout=in_memory(later), **roles)
    held = spark.createDataFrame(later).cache()
    assert_same(st.node_tests(tree, rows, holdout=held, **roles), expected)
    assert held.storageLevel.useMemory
    assert not spark.catalog.listTables()


@pytest.mark.parametrize("case", ["binary", "cluster", "amount"])
def test_both_tables_may_stay_in_the_engine(case, duck, training, later):
    response, roles = OUTCOMES[case]
    tree = tree_of(response, training)
    expected = st.node_tests(tree, in_memory(training), holdout=in_memory(later), **roles)
    result = st.node_tests(tree, duck.from_arrow(training), holdout=duck.from_arrow(later), **roles)
    assert_same(result, expected)
    assert any("leaves out median" in note for note in result.notes) == (case == "amount")


@pytest.mark.parametrize("is_large", [False, True])
def test_the_rows_that_grew_a_tree_allow_for_its_search(is_large, duck, training, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 900 if is_large else 1500)
    tree = tree_of("lapse", training)
    result = st.node_tests(tree, duck.from_arrow(training))
    expected = st.node_tests(tree, in_memory(training))
    assert result.adjustment.method == "simulation"
    assert result.adjustment.critical == pytest.approx(expected.adjustment.critical, abs=0.3)
    if not is_large:
        assert_same(result, expected)


@pytest.mark.parametrize("case", ["binary", "weighted clusters"])
def test_stated_segments_give_the_table_of_pandas(case, duck, later):
    response, roles = OUTCOMES[case]
    rules = [TOWN, "policies", f"`{AGE}` < 31 and start >= '2025-01-01'", "premium > 1000"]
    expected = st.rule_tests(rules, in_memory(later), response=response, **roles)
    assert_same(st.rule_tests(rules, duck.from_arrow(later), response=response, **roles), expected)


def check_segment(table, relation, case):
    """The test rows are found again by their ages and premiums, and tested in memory."""
    response, roles = OUTCOMES[case]
    result = st.segment(f"{response} ~ {RIGHT}", relation, holdout=0.5, **roles)
    rows = in_memory(table)
    with open_tables(relation, None) as (warehouse, _):
        names = [name for name in rows if name in result.reconciliation.types]
        sample = sampling.draw_sample(warehouse, names, result.outcome, 0.5, 1)
    texts = [x[names].astype(str).where(x[names].notna(), "") for x in (rows, sample)]
    keys = [pd.util.hash_pandas_object(text, index=False) for text in texts]
    is_drawn = keys[0].isin(keys[1])
    assert is_drawn.sum() == len(sample)
    expected = st.node_tests(result.tree, rows[is_drawn], holdout=rows[~is_drawn], **roles)
    assert len(result.table) > 3
    assert not expected.warnings
    pd.testing.assert_frame_equal(result.table, expected.table[result.table.columns], rtol=1e-7)
    account = result.reconciliation
    assert result.table.n[0] + result.table.train_n[0] == account.rows_used
    assert account.rows_used + sum(account.left_out.values()) == len(rows)


@pytest.mark.parametrize("case", ["binary", "frequency", "amount", "expected", "weighted clusters"])
def test_segment_in_duckdb_tests_exactly_the_remaining_rows(case, duck, later):
    check_segment(later, duck.from_arrow(later), case)


def test_segment_in_spark_tests_exactly_the_remaining_rows(spark, later):
    check_segment(later, spark.createDataFrame(later), "frequency")


@pytest.mark.parametrize("case", ["grouped", "grouped classes"])
def test_the_trials_of_one_grouped_row_fall_on_both_sides(case, duck):
    cells = pd.DataFrame({"x": list("aabb"), "status": ["left", "stayed"] * 2})
    cells = cells.assign(policies=[1000, 9000, 3000, 7000], lapses=[100, 900, 900, 2100])
    response, roles = OUTCOMES[case]
    table = st.segment(
        f"{response} ~ x", duck.from_df(cells), holdout=0.5, **roles
    ).table.set_index("rule")
    assert (table.n + table.train_n).tolist() == [20_000, 10_000, 10_000]
    assert sorted(table.events + table.train_events) == [1000, 3000, 4000]
    assert np.allclose(table.n, table.train_n, rtol=0.1)
    assert np.allclose(table.estimate, table.train_estimate, atol=0.03)


def draw(relation, share, seed):
    with open_tables(relation, None) as (table, _):
        outcome = Outcome("y", "binary", "binomial", Column("y"))
        return sampling.draw_sample(table, ["x", "y"], outcome, share, seed)


def test_equal_rows_are_drawn_one_by_one(duck):
    relation = duck.sql("SELECT range % 200 AS x, 1 AS y FROM range(200000)")
    counts = draw(relation, 0.05, 1).x.value_counts()
    # Each of 200 values has 1,000 copies, so its count is binomial: mean 50, variance 47.5.
    assert len(counts) == 200
    assert counts.mean() == pytest.approx(50, abs=1.5)
    assert counts.var() == pytest.approx(47.5, rel=0.3)


def test_the_sample_depends_on_the_seed_and_not_on_order_or_threads(duck):
    import duckdb

    query = "SELECT range % 100000 AS x, range % 2 AS y FROM range(300000)"
    first = draw(duck.sql(query), 0.01, 7)
    with duckdb.connect(config={"threads": 3}) as other:
        assert first.equals(draw(other.sql(f"{query} ORDER BY hash(range)"), 0.01, 7))
    assert first.x.isin(draw(duck.sql(query), 0.01, 8).x).mean() < 0.06


def test_rules_are_exact_for_rows_that_the_sample_never_held(duck, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 2000)
    table = book(20_000, 3)
    towns = ["rare", *table[TOWN].to_pylist()[1:]]
    table = table.set_column(1, TOWN, pa.array(towns))
    result = st.segment(f"cost ~ {RIGHT}", duck.from_arrow(table), holdout=0.9, cluster=False)
    rows, nodes = in_memory(table), result.table
    assert [select(rule, rows).sum() for rule in nodes.rule[1:]] == list(nodes.n + nodes.train_n)[
        1:
    ]
    assert any(note.startswith(f"1 row(s) have a level of {TOWN}") for note in result.notes)
    assert any("median and largest_share" in note for note in result.notes)


def test_the_outcome_is_inferred_from_every_row(duck, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 500)
    claims = "CASE WHEN range = 77 THEN 2 ELSE (range % 5 = 0)::INT END"
    result = st.segment(
        "y ~ x", duck.sql(f"SELECT range / 7 AS x, {claims} AS y FROM range(50000)")
    )
    assert result.outcome.kind == "frequency"
    assert result.table.events[0] == 10_002


@pytest.mark.parametrize("is_in_engine", [False, True])
def test_a_holdout_that_shares_clusters_is_linked(is_in_engine, duck, training, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1500)
    tree, other = tree_of("lapse", training), book(900, 1)
    data = duck.from_arrow(training) if is_in_engine else in_memory(training)
    result = st.node_tests(tree, data, holdout=duck.from_arrow(other), cluster="holder")
    assert "values of holder are in both tables" in result.notes[0]
    assert (result.warnings, result.adjustment.method) == ((), "plain")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("* EXCLUDE (years)", "In the holdout: The data has no column 'years'"),
        ("* EXCLUDE (start)", "no column 'start'"),
        ("* REPLACE (premium::TEXT AS premium)", "'premium' holds numbers in the model, but text"),
        ("* REPLACE ('one' AS years)", "'years' must hold numbers"),
        ("* REPLACE (IF(holder = '2''5', -1, 1) AS years)", r"'years' is negative in \d row"),
        ("* REPLACE (0 AS years)", "is 0, though 'claims' is not"),
        ("* REPLACE (claims + 0.5 AS claims)", "not a whole count in 3,000 row"),
        ("* REPLACE (NULL::INT AS claims)", r"No rows are left to test \(missing outcome: 3,000"),
    ],
)
def test_a_bad_holdout_is_refused_by_name(change, message, duck, training, later):
    held = duck.from_arrow(later).project(change)
    with pytest.raises(st.StattreeError, match=message):
        st.node_tests(tree_of("claims", training), training, holdout=held, exposure="years")


def test_other_refusals(duck, training, monkeypatch):
    relation, tree = duck.from_arrow(training), tree_of("status", training)
    with pytest.raises(st.StattreeError, match="the training data itself"):
        st.node_tests(tree, training, holdout=relation)
    with pytest.raises(st.StattreeError, match="new class, 'Left'"):
        st.node_tests(tree, training, holdout=relation.project("* REPLACE ('Left' AS status)"))
    with pytest.raises(st.StattreeError, match="weights must be a column's name"):
        st.segment("lapse ~ n", relation, weights=np.ones(1500))
    with pytest.raises(st.StattreeError, match=r"no column 'premuim'\. Did you mean premium"):
        st.segment("lapse ~ premuim", relation)
    with pytest.raises(st.StattreeError, match="has no rows"):
        st.segment("lapse ~ n", relation.limit(0))
    with pytest.raises(st.StattreeError, match="other rows when it was read again"):
        st.segment("y ~ x", duck.sql("SELECT random() AS x, range % 2 AS y FROM range(5000)"))
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1000)
    with pytest.raises(st.StattreeError, match="the training data itself"):
        st.segment(f"cost ~ {RIGHT}", relation, holdout=relation)
    monkeypatch.setattr(source, "MOST_TRAINING_ROWS", 100)
    with pytest.raises(st.StattreeError, match="leaves 1,050 rows to grow"):
        st.segment("lapse ~ n", relation, holdout=0.3)


def check_groups(relation, table):
    rules = ["place", "start", TOWN, "lapse"]
    asked = {"response": "claims", "exposure": "years", "cluster": "holder"}
    expected = st.rule_tests(rules, in_memory(table), **asked)
    assert_same(st.rule_tests(rules, relation, **asked), expected)


def test_groups_of_fractions_and_dates_in_duckdb(duck, later):
    check_groups(duck.from_arrow(later), later)


def test_groups_of_fractions_and_dates_in_spark(spark, later):
    check_groups(spark.createDataFrame(later), later)


def test_the_rarest_class_of_grouped_rows_is_by_all_trials(duck):
    cells = pd.DataFrame({"x": [1, 2, 1, 2], "status": list("aabb"), "m": [1, 900, 100, 100]})
    for rows in (cells, cells.take([3, 2, 1, 0])):
        assert st.rule_tests("status ~ x", duck.from_df(rows), trials="m").event == "b"


def test_a_row_of_too_many_trials_to_divide_is_refused(duck):
    cells = duck.sql("SELECT range AS x, 5 AS y, 3e9 AS m FROM range(4)")
    with pytest.raises(st.StattreeError, match="cannot be divided in the engine"):
        st.segment("y ~ x", cells, trials="m", holdout=0.5)


def test_a_large_tree_gets_the_rules_that_hold_for_any_rows(duck, training, later):
    tree = st.rpart("cost ~ premium + n", in_memory(training), cp=0, xval=0)
    table = st.node_tests(tree, training, holdout=duck.from_arrow(later)).table
    rows = in_memory(later)
    assert table["rule"].tolist() == list(tree.rules().values())
    assert [select(rule, rows).sum() for rule in table["rule"][1:]] == table["n"][1:].tolist()
