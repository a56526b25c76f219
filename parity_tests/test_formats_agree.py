"""Random tables give one node table from CSV, Excel, Parquet, a folder, R's own file and DuckDB."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.sources.database import sampling
from stattree.data.collation import sort_levels
from stattree.data.formulas.rule_parser import quote_name

SIZE = 240
NAMES = [
    "sum insured", "年齢", "a.b", "2nd", 'say "x"', "it's", "select", "rate %", "x,y", "Größe",
    "in", "a-b", "保険料（円）", "(net)", "p;q",
]  # fmt: skip
LEVELS = ["North, East", "None", "Süd", "東京", 'a "b"', "Reg2", "Reg10", "N/A", "it's"]
CATEGORIES = pd.CategoricalDtype(sort_levels(LEVELS))
ZONES = ["Asia/Tokyo", "America/New_York", "Europe/Berlin"]
# R builds each column from plain numbers or text, so the file is wholly its own.
IN_R = {
    "integer": "as.integer(x)",
    "double": "x",
    "float32": "x",
    "flag": "x == 1",
    "text": "x",
    "code": "x",
    "category": "factor(x)",
    "date": "as.Date(x)",
    "time": "as.POSIXlt(x, tz = 'UTC')",
    "zoned": "as.POSIXct(x, tz = zone)",
    "duration": "as.difftime(x / 24, units = 'days')",
    "key": """structure(readBin(writeBin(as.vector(rbind(ifelse(is.na(x), 0L, as.integer(x)),
        ifelse(is.na(x), NA, 268435456L))), raw(), endian = "little"), "double", length(x),
        endian = "little"), class = "integer64")""",
    "empty": "x + NA_real_",
}


def column(kind, steps, zone):
    """The column for pandas, what R builds it from, and a rule with the steps that meet it."""
    number = pd.Series(steps)
    hours = pd.Timestamp("2024-01-31") + pd.to_timedelta(6 * number, "h")
    days = pd.Timestamp("2024-01-28") + pd.to_timedelta(number, "D")
    labels = number.map(dict(enumerate(LEVELS)))
    codes = number.map(dict(enumerate(["01", "1", "001", "02", "2", "10", "010", "3", "03"])))
    keys = pd.Series([None if step != step else 2**60 + int(step) for step in steps], dtype="Int64")
    sevenths = (number * 1.1 / 7).round(15)  # A workbook keeps no more digits.
    flags = (number > 3).astype("boolean").mask(number.isna())
    clock = hours.dt.strftime("%Y-%m-%d %H:%M:%S")
    return {
        "integer": (number.astype("Int64") - 4, number - 4, "< 0", steps < 4),
        "double": (sevenths, sevenths, "> 0.5", steps > 3),
        "float32": ((number / 10).astype("float32"), number / 10, "<= 0.3", steps <= 3),
        "flag": (flags, flags.astype(float), "= true", steps > 3),
        "text": (labels, labels, "in {None, Süd}", (steps == 1) | (steps == 2)),
        "code": (codes, codes, '= "01"', steps == 0),
        "category": (labels.astype(CATEGORIES), labels, "= 東京", steps == 3),
        "date": (days, days.dt.strftime("%Y-%m-%d"), ">= 2024-02-01", steps >= 4),
        "time": (hours, clock, "< 2024-01-31 18:00", steps < 3),
        "zoned": (hours.dt.tz_localize(zone), clock, ">= 2024-02-01", steps >= 4),
        "duration": (pd.to_timedelta(9 * number, "h"), 9 * number, "> 1.5", steps > 4),
        "key": (keys, number, f"= {2**60 + 1}", steps == 1),
        "empty": (number * np.nan, number, "is missing", np.ones(len(steps), bool)),
    }[kind]  # fmt: skip


def random_table(seed):
    random = np.random.default_rng(seed)
    zone, kinds = random.choice(ZONES), random.permutation(list(IN_R))[: random.integers(6, 14)]
    table, plain, rules, risk = {}, {}, {}, np.full(SIZE, 0.05)
    for name, kind in zip(random.permutation(NAMES).tolist(), kinds.tolist(), strict=False):
        steps = np.where(
            random.random(SIZE) < random.choice([0, 0.1]), np.nan, random.integers(9, size=SIZE)
        )
        table[name], source, test, chosen = column(kind, steps, str(zone))
        plain[name] = (kind, source.astype(object).where(source.notna(), None).tolist())
        rules[f"{quote_name(name)} {test}"] = int(chosen.sum())
        risk += 0.3 * chosen * (len(table) <= 3)
    table["lapse"] = (random.random(SIZE) < risk).astype(int)
    plain["lapse"] = ("integer", table["lapse"].tolist())
    return pd.DataFrame(table), plain, rules, str(zone)


def write_workbook(table, path):
    """As a person would: times on their own clock, and long keys as text."""
    import openpyxl

    def cell(value):
        if isinstance(value, pd.Timestamp):
            return value.tz_localize(None).to_pydatetime()
        if isinstance(value, pd.Timedelta):
            return value.to_pytimedelta()
        if isinstance(value, np.float32):
            return float(str(value))
        value = value.item() if isinstance(value, np.generic) else value
        return str(value) if isinstance(value, int) and value > 2**53 else value

    book = openpyxl.Workbook()
    book.active.append(list(table))
    for row in zip(*(table[name].array for name in table), strict=True):
        book.active.append([None if pd.isna(value) else cell(value) for value in row])
    book.save(path)


@pytest.mark.parametrize("seed", range(8))
def test_one_node_table_from_every_format(r, seed, tmp_path, monkeypatch):
    table, plain, rules, zone = random_table(seed)
    paths = {name: tmp_path / f"book.{name}" for name in ("csv", "xlsx", "parquet", "rds", "parts")}
    table.to_csv(paths["csv"], index=False)
    write_workbook(table, paths["xlsx"])
    table.to_parquet(paths["parquet"])
    paths["parts"].mkdir()
    for part in range(3):
        table[80 * part : 80 * (part + 1)].to_parquet(
            paths["parts"] / f"{part}.parquet", index=False
        )
    makers = ", ".join(f"function(x) {IN_R[kind]}" for kind, _ in plain.values())
    code = f"""
    table <- Map(function(make, x) make(x), list({makers}), columns)
    table <- structure(table, names = names, class = "data.frame", row.names = c(NA, -{SIZE}L))
    saveRDS(table, path <- tempfile())
    readBin(path, "raw", file.size(path))
    """
    columns = [values for _, values in plain.values()]
    paths["rds"].write_bytes(r.varying(code, columns=columns, names=list(plain), zone=zone))
    with duckdb.connect() as engine:
        # DuckDB keeps instants, and shows them on the clock of its session.
        engine.execute(f"SET TimeZone = '{zone}'")
        sources = paths | {"duckdb": engine.from_df(table)}
        tree = st.rpart("lapse ~ .", table, method="anova", maxdepth=3, cp=0, xval=0)
        figures = ["node", "rule", "n", "estimate", "p_classic"]
        grown = st.segment("lapse ~ .", table, simulations=39).table[figures]
        counted = st.node_tests(tree, table, outcome="binary", simulations=39).table[figures]
        assert len(counted) > 3
        for name, source in sources.items():
            found = st.segment("lapse ~ .", source, simulations=39).table[figures]
            pd.testing.assert_frame_equal(found, grown, obj=name)
        monkeypatch.setattr(sampling, "SAMPLE_ROWS", 100)  # So that the engine itself counts.
        for name, source in sources.items():
            found = st.node_tests(tree, source, outcome="binary", simulations=39).table[figures]
            pd.testing.assert_frame_equal(found, counted, obj=name)
            stated = st.rule_tests(list(rules), source, response="lapse").table
            assert dict(zip(stated["rule"][1:], stated["n"][1:], strict=True)) == rules, name
