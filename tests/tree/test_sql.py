import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot

import stattree as st
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import Column, parse_expression, parse_rule, select
from stattree.tree.nodes import LEFT, RIGHT, Split
from stattree.tree.sql import formula_expression, to_sql
from tests.tree.random_trees import awkward_data, random_tree, tree_of
from tests.tree.sql_tables import SqlTable


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def run(request, tmp_path):
    session = request.getfixturevalue(request.param.replace("duckdb", "duck"))
    return SqlTable(request.param, session, tmp_path / "policies.parquet")


@pytest.fixture
def run_in_new_york(run):
    run.sql("SET TIME ZONE 'America/New_York'")
    yield run
    run.sql("SET TIME ZONE 'UTC'")


def in_sqlite(data, expressions):
    with closing(sqlite3.connect(":memory:")) as connection:
        data.to_sql("policies", connection)
        rows = connection.execute(f"SELECT {', '.join(expressions)} FROM policies").fetchall()
    return [list(column) for column in zip(*rows, strict=True)]


def test_routing_equals_apply(run):
    data = awkward_data(0, size=400, gaps=0.25)
    trees = [
        random_tree(data, seed, depth=3) for seed in range(5 if run.dialect == "spark" else 20)
    ]
    found = run(data, [tree.to_sql(run.dialect) for tree in trees])
    assert found == [tree.apply(data).tolist() for tree in trees]


def test_routing_equals_apply_in_sqlite():
    data = awkward_data(1).astype({"code": "Int64", "single.precision": float})
    trees = [random_tree(data, seed, "y ~ .", depth=3) for seed in range(10)]
    found = in_sqlite(data, [tree.to_sql("sqlite") for tree in trees])
    assert found == [tree.apply(data).tolist() for tree in trees]


def test_cuts_keep_every_bit(run):
    cuts = [0.1 + 0.2, 1 / 3, -123456.78901234567, 1e-300, 2.0**53, float(np.float32(0.1))]
    data = pd.DataFrame({"x": [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)]})
    found = run(data, [tree_of(data, {1: [Split(0, cut)]}).to_sql(run.dialect) for cut in cuts])
    assert found == [[2 if x < cut else 3 for x in data.x] for cut in cuts]


@pytest.mark.parametrize(
    "values",
    [
        [1.0, 100000.0, 2e7, np.nan],
        [5.0, 5.0, 5.0, np.nan],
        np.array([0.1, 1 / 3, 0.7, np.nan], np.float32),
        pd.array([True, False, None], "boolean"),
        pd.to_datetime(["2024-01-01", "2024-02-01", None]),
        ["a\0b", "a", "${env:HOME}", "'); --", "\\", None],
    ],
)
def test_a_factor_may_be_held_in_any_type(run, values):
    data = pd.DataFrame({"x": values, "other": 1})
    sides = (RIGHT, LEFT, RIGHT, LEFT, RIGHT)[: data.x.nunique()]
    trees = [
        tree_of(data, {1: [Split(0, sides=sides)]}, "y ~ factor(x)"),
        tree_of(data.astype("category"), {1: [Split(0, sides=sides)]}),
    ]
    if run.dialect == "postgres" and "a\0b" in list(values[:1]):
        data = data[1:]  # Its text cannot hold a NUL.
    found = run(data, [tree.to_sql(run.dialect) for tree in trees])
    assert found == [tree.apply(data).tolist() for tree in trees]


def test_a_new_level_gives_null_or_goes_as_a_gap_does(run):
    tree = tree_of(pd.DataFrame({"g": ["a", "b"]}), {1: [Split(0, sides=(RIGHT, LEFT))]})
    both = [tree.to_sql(run.dialect), to_sql(tree, run.dialect, unseen="gap")]
    data = pd.DataFrame({"g": ["a", "b", "z", None]})
    assert run(data, both) == [[3, 2, None, 2], [3, 2, 2, 2]]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/London", "UTC", "+05:30", "-03:00"])
def test_zoned_times_are_read_on_the_clock_of_the_fit(run_in_new_york, zone):
    """The hours span New York's change of clocks."""
    run, hours = run_in_new_york, pd.date_range("2024-03-09 20:00", periods=24, freq="h")
    data = pd.DataFrame({"t": hours.tz_localize(zone)})
    trees = [
        tree_of(data, {1: [Split(0, hours[10].timestamp())]}),
        tree_of(data, {1: [Split(0, 19791.5)]}, "y ~ as.Date(t)"),
    ]
    expected = [[2] * 10 + [3] * 14, [2] * 4 + [3] * 20]
    assert [tree.apply(data).tolist() for tree in trees] == expected
    for held in (data, pd.DataFrame({"t": hours}), data.astype(str)):
        assert run(held, [tree.to_sql(run.dialect) for tree in trees]) == expected
    assert in_sqlite(data, [tree.to_sql("sqlite") for tree in trees]) == expected


def test_dates_may_be_held_as_dates_times_or_text_in_any_session(run_in_new_york):
    run, days = run_in_new_york, pd.Series([*pd.date_range("2024-03-08", periods=5), pd.NaT])
    fitted = pd.DataFrame({"t": days})
    trees = [
        tree_of(fitted, {1: [Split(0, 19792.0, RIGHT)]}, formula)
        for formula in ("y ~ t", "y ~ as.numeric(t)")
    ]
    for column in (days, days.dt.date, days.dt.strftime("%Y-%m-%d")):
        found = run(pd.DataFrame({"t": column}), [tree.to_sql(run.dialect) for tree in trees])
        assert found == [[3, 3, 2, 2, 2, 2]] * 2


def test_single_precision_is_the_decimal_that_it_shows(run):
    data = pd.DataFrame({"x": np.array([0.3, 0.35, 0.7], np.float32)})
    trees = [tree_of(data, {1: [Split(0, cut)]}) for cut in (0.35, 0.7)]
    assert run(data, [tree.to_sql(run.dialect) for tree in trees]) == [[2, 3, 3], [2, 2, 3]]


@pytest.mark.parametrize("fitted", [bool, int])
def test_a_flag_may_be_held_as_a_boolean_or_any_number(run, fitted):
    tree = tree_of(pd.DataFrame({"x": [0, 1]}, dtype=fitted), {1: [Split(0, 0.5, RIGHT)]})
    for dtype in ("boolean", "Int16", "Int64", "float"):
        data = pd.DataFrame({"x": pd.array([0, 1, None], dtype)})
        assert run(data, [tree.to_sql(run.dialect)]) == [[3, 2, 2]]


def test_text_codes_are_not_numbers(run):
    tree = tree_of(pd.DataFrame({"g": ["0", "1"]}), {1: [Split(0, sides=(RIGHT, LEFT))]})
    data = pd.DataFrame({"g": ["0", "1", "01", "1.0", " 1", "1e0", "word"]})
    expected = [[3, 2, None, 2, None, None, None]]
    assert run(data, [tree.to_sql(run.dialect)]) == expected
    assert in_sqlite(data, [tree.to_sql("sqlite")]) == expected


def test_a_collation_merges_no_levels(run):
    tree = tree_of(pd.DataFrame({"g": ["a", "A"]}), {1: [Split(0, sides=(RIGHT, LEFT))]})
    expected = tree.apply(pd.DataFrame({"g": ["a", "A"]})).tolist()
    assert sorted(expected) == [2, 3]
    if run.dialect == "postgres":
        options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        run.sql(f"CREATE COLLATION nocase ({options})")

    def query(dialect):
        blind = "UTF8_LCASE" if dialect == "spark" else "nocase"
        rows = "SELECT 1 AS i, 'a' AS x UNION ALL SELECT 2, 'A'"
        rows = f"SELECT i, x COLLATE {blind} AS g FROM ({rows}) AS s"
        return f"SELECT {tree.to_sql(dialect)}, g = 'a' FROM ({rows}) AS t ORDER BY i"

    with closing(sqlite3.connect(":memory:")) as sqlite:
        for rows in (run.sql(query(run.dialect)), sqlite.execute(query("sqlite"))):
            assert list(map(tuple, rows)) == [(node, True) for node in expected]


def test_null_is_rs_empty_level(run):
    tree = tree_of(pd.DataFrame({"g": ["", "b"]}), {1: [Split(0, sides=(RIGHT, LEFT), count=1)]})
    tree, data = replace(tree, origin="R", formula="y ~ g"), pd.DataFrame({"g": [None, "b"]})
    assert run(data, [tree.to_sql(run.dialect)]) == [[3, 2]] == [tree.apply(data).tolist()]


@pytest.mark.parametrize("spell", [str, "L{}".format])
def test_twenty_thousand_levels(duck, tmp_path, spell):
    data = pd.DataFrame({"g": list(map(spell, range(20_000)))})
    tree = tree_of(data, {1: [Split(0, sides=(LEFT, RIGHT) * 10_000)]})
    found = SqlTable("duckdb", duck, tmp_path / "t.parquet")(data[::97], [tree.to_sql("duckdb")])
    assert found == [tree.apply(data[::97]).tolist()]


def test_a_large_fitted_tree(run):
    data = awkward_data(2, size=1500, gaps=0.1)
    tree = st.rpart("y ~ .", data, cp=0, xval=0)
    assert len(tree.nodes) > 200
    assert run(data, [tree.to_sql(run.dialect)]) == [tree.apply(data).tolist()]


def test_predictions(run):
    data = pd.DataFrame({"x": range(60), "y": ["it's"] * 35 + ["no", "no", "no", "it's", "no"] * 5})
    tree = st.rpart("y ~ x", data, xval=0)
    types = ("class", "prob", "vector")
    found = run(data, [tree.to_sql(run.dialect, type) for type in types])
    assert found[0] == tree.predict(data, "class").tolist()
    assert found[1] == tree.predict(data, "prob")["no"].tolist()
    assert found[2] == tree.predict(data, "vector").tolist()


def test_the_probability_of_one_of_many_classes(duck):
    data = pd.DataFrame({"x": range(60), "y": ["a", "a", "b"] * 10 + ["c", "c", "b"] * 10})
    tree = st.rpart("y ~ x", data, xval=0)
    found = duck.from_df(data).select(to_sql(tree, "duckdb", "prob", event="b")).fetchall()
    assert [chance for (chance,) in found] == tree.predict(data)["b"].tolist()
    with pytest.raises(st.StattreeError, match="With 3 classes"):
        tree.to_sql("duckdb", "prob")


VARIABLES = """a + b; a - b; a * b; a / b; a^2; a^b; -a; a %% b; a %/% 2; abs(a); sign(a); sqrt(a)
exp(a); expm1(a); log(a); log(a, 10); log(a, 3); log2(a); log10(a); log1p(a); floor(a); ceiling(a)
trunc(a); round(a); round(a, 1); sin(a); cos(a); tan(a); asin(a); acos(a); atan(a); tanh(a)
as.integer(a); as.numeric(flag); as.logical(a); pmin(a, b, 2); pmax(a, b, na.rm = TRUE); is.na(a)
is.na(g); is.finite(a); is.infinite(a); a > b & flag; a == b | !flag; xor(flag, a > 0); flag + 1
g == "x"; "y" != g; g %in% c("x", NA); a %in% c(1, 2.5); ifelse(flag, a, NA); as.numeric(digits)
ifelse(g == "x", "one", g); cut(a, c(-1, 0, 2.5, Inf)); factor(g, c("y", "x"), c("Y", "X"))
cut(a, c(-1, 1, 7), right = FALSE, include.lowest = TRUE); cut(a, c(0, 1, 7), labels = FALSE)
end - start; start + 30; as.numeric(start); as.Date(end); start > as.Date("2024-01-05")
start <= "2024-01-05"; pmin(start, end); start %in% as.Date(c("2024-01-02", "2024-01-09"))"""


def test_formula_variables_have_the_values_that_they_have_in_memory(run):
    numbers = [-np.inf, -2.5, -1, 0, 0.15, 0.25, 1, 2.5, 7, 1e20, np.inf, np.nan]
    data = pd.MultiIndex.from_product([numbers, [-3, 0, 0.5, 1, np.nan]], names=["a", "b"])
    data = data.to_frame(index=False).assign(
        flag=pd.array(np.resize([True, False, None], 60), "boolean"),
        g=np.resize(["x", "y", "z", None], 60),
        digits=np.resize(["1.5", "word", None], 60),
        start=pd.date_range("2024-01-01", periods=60),
        end=pd.date_range("2024-01-20", periods=60, freq="7h"),
    )
    kinds = {name: compute(Column(name), data).kind for name in data}
    texts = VARIABLES.replace("\n", ";").split(";")
    values = [formula_expression(parse_expression(text), run.dialect, kinds) for text in texts]
    found = run(data, [value.sql.sql(run.dialect) for value in values])
    for text, column in zip(texts, found, strict=True):
        vector = compute(parse_expression(text), data)
        if vector.has_levels:
            assert column == [(*vector.levels, None)[code] for code in vector.values], text
        else:
            assert [x is None for x in column] == vector.missing.tolist(), text
            np.testing.assert_allclose(np.array(column, float), vector.values, 1e-14, err_msg=text)


def test_exact_rules_select_the_same_rows_in_sql(duck, tmp_path):
    data = awkward_data(3).drop(columns='it\'s "odd" `x`')
    kinds = {name: compute(Column(name), data).kind for name in data}
    rules = list(random_tree(data, 3, depth=3).rules(data).values())
    tests = [formula_expression(parse_rule(rule), "duckdb", kinds).sql for rule in rules]
    found = SqlTable("duckdb", duck, tmp_path / "t.parquet")(data, [t.sql("duckdb") for t in tests])
    assert [list(map(bool, column)) for column in found] == [
        select(r, data).tolist() for r in rules
    ]


def test_remainders_and_logarithms_are_exact(run):
    dice = np.random.default_rng(1)
    a, b = (np.round(dice.lognormal(0, 3, 200), 1) * dice.choice([-1, 1], 200) for _ in "ab")
    data = pd.DataFrame({"a": a, "b": b + (b == 0), "k": np.arange(200) % 20})
    data = data.assign(tens=10.0**data.k, twos=2.0 ** (3 * data.k))
    texts = ("a %% b", "a %% 0.1", "a %/% 0.1", "log10(tens)", "exp(-1000 * k)")
    kinds = dict.fromkeys(data, "numeric")
    sql = [formula_expression(parse_expression(x), run.dialect, kinds).sql for x in texts]
    expected = [data.a % data.b, data.a % 0.1, data.a // 0.1, data.k, data.k == 0]
    assert run(data, [x.sql(run.dialect) for x in sql]) == [x.tolist() for x in expected]


@pytest.mark.parametrize("dialect", ["bigquery", "redshift", "snowflake", "trino"])
def test_untested_dialects_get_only_plain_columns_and_a_warning(dialect):
    data = pd.DataFrame({"x y": [1, 2], "g": ["it's", "b"]})
    tree = tree_of(data, {1: [Split(0, 1.5), Split(1, sides=(LEFT, RIGHT))]})
    with pytest.warns(UserWarning, match=f"not tested on {dialect}"):
        columns = sqlglot.parse_one(tree.to_sql(dialect), dialect).find_all(sqlglot.exp.Column)
    assert {column.name for column in columns} == {"x y", "g"}
    with pytest.raises(st.StattreeError, match="only for plain columns"):
        tree_of(data, {1: [Split(0, 1.5)]}, "y ~ log(`x y`)").to_sql(dialect)


def test_refusals_name_their_cause():
    data = pd.DataFrame({"${x}": [1, 2], "g": pd.Categorical(["a", "b"])})
    tree = tree_of(data, {1: [Split(0, 1.5)]})
    for dialect in ("excel", "tsql", "mysql", "prql"):
        with pytest.raises(st.StattreeError, match="not an SQL dialect that stattree writes"):
            tree.to_sql(dialect)
    with pytest.raises(st.StattreeError, match="gives node, vector, not 'class'"):
        tree.to_sql("duckdb", "class")
    with pytest.raises(st.StattreeError, match="cannot safely name"):
        tree.to_sql("spark")
    with pytest.raises(st.StattreeError, match=r"as.numeric\(g\) has no translation"):
        tree_of(data, {1: [Split(0, 1.5)]}, "y ~ as.numeric(g)").to_sql("duckdb")
    nested = replace(tree.predictors[0], expression=parse_expression("log(" * 60 + "x" + ")" * 60))
    with pytest.raises(st.StattreeError, match="nested too deeply"):
        replace(tree, predictors=(nested,)).to_sql("duckdb")
