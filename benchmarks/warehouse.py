"""Memory and time of a report on a large Parquet folder of synthetic policies.

python -m benchmarks.warehouse [--rows 100000000]
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import duckdb

import stattree as st
from benchmarks.processes import run_python
from stattree.analysis.sources.database.counting import count_rows, routing_kinds
from stattree.analysis.sources.source import Scope
from stattree.interop.database import open_tables

FORMULA = "claims ~ ."
BYTES_A_ROW = 15
ROWS_A_FILE = 5_000_000


def uniform(salt):
    return f"(hash(hash(range, {salt})) % 1000003 / 1000003)"


def write_policies(folder, rows):
    """A hive partition for each batch. The frequency depends on four of the seven predictors."""
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        for batch, start in enumerate(range(0, rows, ROWS_A_FILE)):
            part = folder / f"batch={batch}"
            part.mkdir(parents=True)
            connection.sql(f"""
                SELECT (18 + 62 * {uniform(1)})::INT AS age,
                    'region ' || (20 * {uniform(2)})::INT AS region,
                    IF({uniform(3)} < 0.2, 'business', 'private') AS use,
                    (40 + 160 * {uniform(4)})::INT AS power,
                    IF({uniform(5)} < 0.05, NULL, round(40000 * {uniform(6)}, 1)) AS mileage,
                    DATE '2020-01-01' + (1800 * {uniform(7)})::INT AS start,
                    round(0.05 + 0.95 * {uniform(8)}, 3) AS exposure,
                    0.06 * exposure * IF(age < 25, 2, 1) * IF(region < 'region 13', 1.4, 1)
                        * IF(use = 'business' AND power >= 110, 1.8, 1) AS mean,
                    ({uniform(9)} > exp(-mean))::INT
                        + ({uniform(9)} > exp(-mean) * (1 + mean))::INT AS claims
                FROM range({start}, {min(start + ROWS_A_FILE, rows)})
            """).project("* EXCLUDE (mean)").write_parquet(str(part / "policies.parquet"))


def cpu_seconds(work):
    """The least of three runs."""
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def plain_sum(table, names):
    """Group by the text columns, and sum the others."""
    keys, sums = [], ["COUNT(*)"]
    for name in names:
        kind, column = table.empty[name].dtype.kind, table.column(name)
        if kind == "O":
            keys.append(column)
        else:
            sums.append(f"{'MAX' if kind == 'M' else 'SUM'}({column})")
    return f"SELECT {', '.join(keys + sums)} FROM {table.view} GROUP BY ALL"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        if shutil.disk_usage(scratch).free < 2 * BYTES_A_ROW * rows:
            raise SystemExit(f"{scratch} needs {2 * BYTES_A_ROW * rows / 1e9:.1f} GB free.")
        folder = Path(scratch, "policies")
        write_policies(folder, rows)
        size = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
        print(f"{rows:,} rows in {size / 1e9:.2f} GB of Parquet, on {os.cpu_count()} cores")
        command = ("-m", "stattree", "report", folder, "--formula", FORMULA)
        page = folder.with_name("report.html")
        wall, cpu, peak = run_python(*command, "--exposure", "exposure", "--out", page)
        print(f"report: {wall:.0f} s, {cpu:.0f} s of CPU, {peak / 1e9:.2f} GB at the peak")

        result = st.segment(FORMULA, folder, exposure="exposure")
        scope = Scope(result.outcome, result.outcome.columns, 1)
        with open_tables(folder, None) as (table, _):
            for tree in (result.tree, result.grown):
                query = plain_sum(table, [*routing_kinds(table, tree), *result.outcome.columns])
                plain = cpu_seconds(lambda query=query: table.query(query))
                scan = cpu_seconds(lambda tree=tree: count_rows(table, scope, tree))
                print(
                    f"counting {len(tree.nodes)} nodes: {scan:.1f} s of CPU, "
                    f"{scan / plain:.2f} times a plain grouped sum ({plain:.1f} s)"
                )


if __name__ == "__main__":
    main()
