"""Every margin of many variables in one scan, by GROUPING SETS."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.reading import nothing_left
from stattree.analysis.outcomes.sums import PRODUCTS, Places
from stattree.analysis.sources.crossing import (
    Addends,
    Banding,
    CellSums,
    Crossing,
    CrossPlan,
    Distribution,
    Margin,
)
from stattree.analysis.sources.database.counting import aggregates, row_fields, select_list
from stattree.analysis.sources.partitions import Group, Grouping
from stattree.analysis.sources.source import Scope
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.data.vectors import from_series
from stattree.errors import DataError
from stattree.interop.warehouse import Warehouse

MOST_CELLS = 2_000_000
_SIDES = {"y": "actual", "e": "base"}


def _usable_rows(table: Warehouse, scope: Scope, more: dict[str, str]) -> tuple[str, list[str]]:
    """The rows with `reason`: 0 for one that is used, or else the number of one of the reasons."""
    fields, reasons = row_fields(table, scope)
    tests = " ".join(f"WHEN {test} THEN {at}" for at, test in enumerate(reasons.values(), 1))
    rows = f"(SELECT {select_list(fields | more)} FROM {table.view}) AS t"
    return f"(SELECT *, CASE {tests} ELSE 0 END AS reason FROM {rows}) AS u", list(reasons)


def distributions(
    table: Warehouse, scope: Scope, numbers: Sequence[Expression]
) -> list[Distribution]:
    """Values that agree to four digits are pooled, so that the answer is small for any table."""
    fields = {f"x{at}": table.number(number) for at, number in enumerate(numbers)}
    pools = {
        f"k{x}": f"CASE WHEN {x} = 0 THEN 0e0 WHEN ABS({x}) BETWEEN 1e-300 AND 1e300 THEN "
        f"SIGN({x}) * (1e4 * (400 + FLOOR(LOG10(ABS({x})))) "
        f"+ FLOOR(ABS({x}) / POWER(10e0, FLOOR(LOG10(ABS({x}))) - 3))) END"
        for x in fields
    }
    # Every aggregate is computed for every set, so the rows are stacked instead.
    rows = _usable_rows(table, scope, fields)[0]
    places = " UNION ALL ".join(f"SELECT {at} AS place" for at in range(len(fields)))

    def chosen(names: Iterable[str]) -> str:
        return f"CASE place {' '.join(f'WHEN {at} THEN {x}' for at, x in enumerate(names))} END"

    found = table.query(
        "SELECT place, MIN(x) AS least, MAX(x) AS most, COUNT(*) AS n, "
        f"COUNT_IF(x <> {table.round_function}(x)) AS broken "
        f"FROM (SELECT place, {chosen(fields)} AS x, {chosen(pools.values())} AS pool "
        f"FROM {rows} CROSS JOIN ({places}) AS p WHERE reason = 0) AS s "
        "WHERE pool IS NOT NULL GROUP BY place, pool"
    ).astype(float)
    answers = []
    for at in range(len(numbers)):
        own = found[found["place"] == at].sort_values("least")
        values, counts = own["least"].to_numpy(), own["n"].to_numpy(np.int64)
        if len(own) and (top := own["most"].iloc[-1]) > values[-1]:
            values, counts = np.append(values, top), np.append(counts, 0)
        is_complete = bool((own["least"] == own["most"]).all())
        answers.append(Distribution(values, counts, not own["broken"].any(), is_complete))
    return answers


def cross_table(
    table: Warehouse, scope: Scope, plan: CrossPlan
) -> tuple[Crossing, int, dict[str, int]]:
    """The sums, the number of rows read, and the rows left out for each reason."""
    scan = _Scan(table, scope, plan)
    found = scan.run(plan.margins, with_clusters=bool(scope.outcome.cluster))
    is_total = (found[[f"g{at}" for at in range(len(plan.groupings))]] == 1).all(axis=1)
    records = found[is_total].set_index("reason")["records"]
    left_out = {why: int(records[at]) for at, why in enumerate(scan.reasons, 1) if at in records}
    if 0 not in records:
        raise nothing_left(left_out)
    found = found[found["reason"] == 0]
    levels = (found[f"k{at}"][found[f"g{at}"] == 0].nunique(dropna=False) for at in plan.joint)
    has_joint = plan.joint in plan.margins
    if not has_joint and min(math.prod(levels), records[0]) < MOST_CELLS // 2:
        joint = scan.run([plan.joint], with_clusters=False)
        found, has_joint = pd.concat([found, joint[joint["reason"] == 0]], ignore_index=True), True
    groups, codes = zip(*(scan.decode(found, at) for at in range(len(plan.groupings))), strict=True)
    is_grouped = np.array(codes) >= 0

    def cells(margin: Margin, keys: Sequence[str]) -> CellSums:
        wanted = np.isin(np.arange(len(codes)), margin)[:, None]
        own = np.flatnonzero((is_grouped == wanted).all(axis=0))
        terms = {key: found[key].iloc[own].to_numpy(float) for key in keys}
        if "exposed" in terms:
            terms["exposure"] = terms.pop("exposed")
        return Addends(terms).by(
            [codes[at][own] for at in margin], [len(groups[at]) for at in margin]
        )

    keys = [*scan.terms, *(scan.products if scope.outcome.cluster else ())]
    margins = {margin: cells(margin, keys) for margin in plan.margins}
    crossing = Crossing(groups, margins, cells(plan.joint, list(scan.terms)) if has_joint else None)
    return crossing, int(records.sum()), left_out


class _Scan:
    """In its answer, `k3` is the fourth grouping's key, and `g3` is 0 in rows by that key."""

    def __init__(self, table: Warehouse, scope: Scope, plan: CrossPlan) -> None:
        self.table, self.plan, self.terms = table, plan, aggregates(scope.outcome)
        keys = {f"k{at}": self._key(grouping) for at, grouping in enumerate(plan.groupings)}
        # An example of a group's rows gives it the label and the place that it has in memory.
        names = (
            columns_of(each.expression) for each in plan.groupings if self._needs_example(each)
        )
        self.examples = {name: f"c{at}" for at, name in enumerate(sum(names, ()))}
        columns = {field: table.column(name) for name, field in self.examples.items()}
        self.rows, self.reasons = _usable_rows(table, scope, keys | columns)
        self.products = {"clusters": "COUNT(*)"}
        for product in PRODUCTS:
            mine, theirs = (_SIDES[side] for side in product)
            whole = f"SUM(CAST({mine} AS DOUBLE) * whole_{theirs})"
            self.products |= {f"all_{product}": whole, f"parent_{product}": whole}
            if product != "ey":
                self.products[f"own_{product}"] = f"SUM(CAST({mine} AS DOUBLE) * {theirs})"

    def _key(self, grouping: Grouping) -> str:
        if not isinstance(grouping, Banding):
            return self.table.text(self.table.value(grouping.expression).sql)
        x, edges = self.table.number(grouping.expression), grouping.edges
        starts = zip(edges, (np.nextafter(edges[0], -math.inf), *edges), strict=False)
        tests = " ".join(f"WHEN {x} < {edge:.17e} THEN {start:.17e}" for edge, start in starts)
        return f"CASE {tests} WHEN {x} IS NOT NULL THEN {edges[-1]:.17e} END"

    def _needs_example(self, grouping: Grouping) -> bool:
        is_plain = isinstance(grouping.expression, Column)
        return not isinstance(grouping, Banding) and not (
            is_plain and not self.table.value(grouping.expression).is_time
        )

    def run(self, margins: Sequence[Margin], *, with_clusters: bool) -> pd.DataFrame:
        used, period = sorted({at for margin in margins for at in margin}), self.plan.period
        shared = ["reason", "holder"] if with_clusters else ["reason"]
        sets = ", ".join(f"({', '.join([*shared, *(f'k{at}' for at in m)])})" for m in margins)
        keys = {"reason": "reason"} | {f"k{at}": f"k{at}" for at in used}
        flags = {f"g{at}": f"GROUPING(k{at})" for at in used}
        sums = self.terms | {"records": "COUNT(*)"}
        firsts = {field: f"FIRST({field})" for field in self.examples.values()}
        rows, wholes = self.rows, {}
        if with_clusters:
            windows = {}
            for side in _SIDES.values():
                over = f"{self.terms[side]} OVER (PARTITION BY reason, holder"
                windows[f"all_{side}"], whole = f"{over})", f"MAX(all_{side})"
                if period is not None:
                    windows[f"period_{side}"] = f"{over}, k{period})"
                    whole = (
                        f"CASE GROUPING(k{period}) WHEN 0 THEN MAX(period_{side}) ELSE {whole} END"
                    )
                wholes[f"whole_{side}"] = whole
            rows = f"(SELECT *, {select_list(windows)} FROM {rows}) AS w"
        query = (
            f"SELECT {select_list(keys | flags | sums | firsts | wholes)} FROM {rows} "
            f"GROUP BY GROUPING SETS ({sets})"
        )
        if with_clusters:
            again = {key: f"{'MAX' if key == 'largest' else 'SUM'}({key})" for key in sums}
            same = ", ".join([*keys, *flags])
            query = (
                f"SELECT {same}, {select_list(again | firsts | self.products)} "
                f"FROM ({query}) AS cells GROUP BY {same}"
            )
        found = self.table.query(f"{query} LIMIT {MOST_CELLS}")
        if len(found) == MOST_CELLS:
            raise DataError(f"The tables would have more than {MOST_CELLS:,} cells.")
        return found

    def decode(self, found: pd.DataFrame, at: int) -> tuple[list[Group], Places]:
        """A grouping's groups, and each answer's group from 0, or -1 where it is not by them."""
        grouping, own = self.plan.groupings[at], np.flatnonzero(found[f"g{at}"] == 0)
        if isinstance(grouping, Banding):
            groups, where = grouping.sort(from_series(found[f"k{at}"].iloc[own].astype(float)))
        else:
            fields = self.examples if self._needs_example(grouping) else {}
            names = columns_of(grouping.expression)
            examples = pd.DataFrame({name: found[fields.get(name, f"k{at}")] for name in names})
            groups, where = grouping.divide(self.table.rows(examples), own)
        codes = np.full(len(found), -1)
        codes[own] = where - 1
        return groups, codes
