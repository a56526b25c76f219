"""The one scan that gives every node's sums, and accounts for every row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd
from sqlglot import exp

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.reading import MISSING_OUTCOME, NO_PREDICTOR, UNUSABLE, nothing_left
from stattree.analysis.outcomes.sums import CUBES, Places, Sums, parent_places, roll_up
from stattree.analysis.sources.partitions import MAX_GROUPS, Group, Grouping, Partition, Rule
from stattree.analysis.sources.source import Counted, Scope
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.syntax import Column, columns_of, deparse
from stattree.data.vectors import describe_kind
from stattree.errors import DataError, FormulaError
from stattree.interop.warehouse import Warehouse
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.routing import deciding_splits
from stattree.tree.sql import routed, unseen_levels
from stattree.tree.sql_values import Sql

_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Layout:
    """A partition in SQL. `key` gives a row's place, or the hash that `places` leads to it from."""

    key: str
    parent: Places
    groups: Sequence[Group] = ()
    places: Mapping[float, int] | None = None
    is_new: Mapping[str, str] = field(default_factory=dict)
    """For each splitting factor, whether a row's level is new to the tree."""


def deciding_variables(tree: Tree) -> list[int]:
    """The predictors that routing may ask about."""
    usesurrogate = tree.control.usesurrogate
    return sorted({s.variable for node in tree.nodes for s in deciding_splits(node, usesurrogate)})


def routing_kinds(table: Warehouse, tree: Tree) -> dict[str, str]:
    """The type of each column that routing reads."""
    predictors = [tree.predictors[variable] for variable in deciding_variables(tree)]
    kinds = table.kinds(*(predictor.expression for predictor in predictors))
    # Only its values tell whether a timestamp column holds dates, and the fit has seen them.
    for predictor in predictors:
        for name, kind in zip(
            columns_of(predictor.expression), predictor.column_kinds, strict=False
        ):
            if (kinds[name], kind) == ("date", "datetime"):
                kinds[name] = kind
    return kinds


def by_node(table: Warehouse, tree: Tree, answers: Mapping[int, object]) -> str:
    """SQL that gives each row the answer, in SQL, of the node where it rests."""
    parts: dict[int, Sql] = {node: exp.Var(this=str(sql)) for node, sql in answers.items()}
    return table.text(routed(tree, table.engine, parts, routing_kinds(table, tree)))


def _layout(table: Warehouse, partition: Partition) -> _Layout:
    if isinstance(partition, Grouping):
        return _group_layout(table, partition)
    if isinstance(partition, Rule):
        if (test := table.value(rule := partition.expression)).kind != "logical":
            raise FormulaError(f"{deparse(rule)} is no rule: it must be true or false for a row.")
        return _Layout(f"CASE WHEN {table.text(test.sql)} THEN 1 ELSE 0 END", np.zeros(2, np.int64))
    tree = partition
    _check_types(table, tree)
    places = {node.number: at for at, node in enumerate(tree.nodes)}
    splitting = {tree.predictors[node.primary.variable].name for node in tree.nodes if node.primary}
    tests = unseen_levels(tree, table.engine, routing_kinds(table, tree))
    is_new = {name: table.text(test) for name, test in tests.items() if name in splitting}
    return _Layout(by_node(table, tree, places), parent_places(list(places)), is_new=is_new)


def _group_layout(table: Warehouse, grouping: Grouping) -> _Layout:
    """One hash of a row is far quicker than comparing it with every value in turn."""
    names = columns_of(grouping.expression)
    key = table.uniform([table.text(table.value(grouping.expression).sql)], 0)
    firsts = ", ".join(
        f"FIRST({table.column(name)}) AS {table.view}_{at}" for at, name in enumerate(names)
    )
    query = f"SELECT {key}, {firsts} FROM {table.view} GROUP BY 1 LIMIT {MAX_GROUPS + 2}"
    examples = table.rows(table.query(query, [table.view, *names]))
    groups, where = grouping.divide(examples, np.arange(len(examples)))
    places = dict(zip(examples[table.view], where.tolist(), strict=True))
    return _Layout(key, np.zeros(len(groups) + 1, np.int64), groups, places)


def _check_types(table: Warehouse, tree: Tree) -> None:
    """SQL would cast a wrong type without a word, or fail with words of its own."""
    for variable in deciding_variables(tree):
        predictor = tree.predictors[variable]
        kind = compute(predictor.expression, table.empty).kind
        wanted = ("numeric", "logical")
        if predictor.kind in ("date", "datetime"):
            wanted = ("date", "datetime", "text")  # type: ignore[assignment]
        if predictor.is_factor or kind in wanted:
            continue
        # A column with no values has whatever type its reader guessed.
        is_known = f"NOT {table.is_missing(predictor.expression)}"
        if len(table.query(f"SELECT 1 AS n FROM {table.view} WHERE {is_known} LIMIT 1")):
            raise DataError(
                f"{predictor.name!r} holds {describe_kind(predictor.kind)} in the model, but "
                f"{describe_kind(kind)} in this data. Convert the column."
            )


def row_fields(table: Warehouse, scope: Scope) -> tuple[dict[str, str], dict[str, str]]:
    """What the aggregates read of a row, and a test of those for each reason to leave it out."""
    outcome = scope.outcome
    fields = {"v": table.number(outcome.value)}
    reasons = {MISSING_OUTCOME: "v IS NULL"}
    for role, (missing, zero) in UNUSABLE.items():
        if part := getattr(outcome, role):
            fields[role] = table.number(part)
            reasons |= {missing: f"{role} IS NULL", zero: f"{role} = 0"}
    if outcome.baseline:
        fields["standardised"] = outcome.baseline.sql(fields["exposure"])
    if cap := outcome.cap:
        fields["beyond"] = f"({table.number(cap.uncapped)} - {cap.limit:.17e})"
    if scope.required:
        fields["blank"] = " AND ".join(map(table.is_missing, scope.required))
        reasons[NO_PREDICTOR] = "blank"
    if outcome.cluster:
        fields["holder"] = _holder(table, outcome)
    return fields, reasons


def count_rows(
    table: Warehouse, scope: Scope, partition: Partition, by: Grouping | None = None
) -> tuple[Counted, int, dict[str, int]]:
    """The sums, the number of rows read, and the rows left out for each reason."""
    outcome, layout = scope.outcome, _layout(table, partition)
    periods = _group_layout(table, by) if by else None
    fields, reasons = row_fields(table, scope)
    fields["resting"] = layout.key
    terms = aggregates(outcome)
    summed, factors = list(terms), {f"new{at}": name for at, name in enumerate(layout.is_new)}
    for key, name in factors.items():
        fields[key], terms[key] = layout.is_new[name], f"COUNT_IF({key})"
    terms["records"] = "COUNT(*)"
    # Rows that are left out gather at negative places, one for each reason.
    tests = " ".join(f"WHEN {test} THEN {~at}" for at, test in enumerate(reasons.values()))

    def scan(period: str) -> pd.DataFrame:
        keys = f"CASE {tests} ELSE resting END AS place, period"
        rows = f"(SELECT {select_list(fields)}, {period} AS period FROM {table.view}) AS t"
        if outcome.cluster:
            cells = f"SELECT {keys}, holder, {select_list(terms)} FROM {rows} GROUP BY 1, 2, 3"
            return table.query(_cluster_query(cells, terms)).astype(float)
        return table.query(f"SELECT {keys}, {select_list(terms)} FROM {rows} GROUP BY 1, 2").astype(
            float
        )

    def sums_of(found: pd.DataFrame) -> Sums:
        used = _renumbered(found[found["place"] >= 0], ("place", "other"), layout.places)
        sums = _node_sums(used, summed, layout.parent)
        return sums | _cluster_sums(used, layout.parent) if outcome.cluster else sums

    # Clusters span periods, so their sums over all periods take a scan of their own.
    by_period = scan(periods.key) if periods else None
    found = scan("0") if by_period is None or outcome.cluster else by_period
    records = found.groupby("place")["records"].sum()
    left_out = {reason: int(records[~at]) for at, reason in enumerate(reasons) if ~at in records}
    if not (is_used := found["place"] >= 0).any():
        raise nothing_left(left_out)
    unseen = {name: int(found[key][is_used].sum()) for key, name in factors.items()}
    counted = Counted(sums_of(found), layout.groups, unseen)
    if periods and by_period is not None:
        used = _renumbered(by_period[by_period["place"] >= 0], ("period",), periods.places)
        parts = {
            periods.groups[at - 1]: sums_of(used[used["period"] == at])
            for at in sorted(set(used["period"]))
        }
        counted = replace(counted, by=parts)
    if layout.groups:
        occurs = counted.sums["n"] > 0
        groups = list(compress(layout.groups, occurs[1:]))
        counted = replace(counted.take(np.flatnonzero(occurs)), groups=groups)
    return counted, int(records.sum()), left_out


def _renumbered(
    found: pd.DataFrame, keys: Sequence[str], places: Mapping[float, int] | None
) -> pd.DataFrame:
    if places is None:
        return found
    if not found[keys[0]].isin(places.keys()).all():
        raise unstable()
    return found.assign(**{key: found[key].map(places) for key in keys if key in found})


def _holder(table: Warehouse, outcome: Outcome) -> str:
    assert outcome.cluster is not None
    columns = list(map(table.column, columns_of(outcome.cluster)))
    if not isinstance(outcome.cluster, Column):
        return table.uniform(columns, 0)
    if outcome.is_cluster_found:
        return f"COALESCE(CAST({columns[0]} AS STRING), CAST(UUID() AS STRING))"
    return columns[0]


def unstable() -> DataError:
    return DataError(
        "The table gave other rows when it was read again. If it comes from a random sample or a "
        "LIMIT, or is being written to, save it first and use the copy."
    )


def without(total: Sums, part: Sums) -> Sums:
    """The sums of the rows that are not in `part`. Whole clusters subtract as rows do."""
    if (total["n"] < part["n"]).any():
        raise unstable()
    rest = {key: total[key] - part[key] for key in total if key != "largest"}
    return {
        key: np.where((rest["n"] == 0) | (abs(left) <= _ROUNDING * abs(total[key])), 0.0, left)
        for key, left in rest.items()
    }


def select_list(fields: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in fields.items())


def aggregates(outcome: Outcome) -> dict[str, str]:
    """The aggregates behind the sums that `outcomes.sums` describes."""

    def total(*factors: str | None) -> str:
        product = " * ".join(filter(None, factors))
        return f"SUM({product})" if product else "COUNT(*)"

    w, trials = ("weights" if outcome.weights else None), ("trials" if outcome.trials else None)
    base: str | None = next(
        (role for role in ("expected", "premium", "exposure") if role in outcome.roles), None
    )
    exposed = total(w, "exposure") if outcome.exposure and base != "exposure" else None
    if outcome.baseline:
        base, exposed = "standardised", total(w, "exposure")
    elif base and trials:
        base = f"({base} / NULLIF(trials, 0))"
    terms = {"n": total(trials), "actual": total(w, "v"), "base": total(w, base, trials)}
    terms["events"] = "COUNT_IF(v <> 0)" if outcome.kind == "amount" else total("v")
    if not outcome.is_plain_binary:
        terms |= {
            "yy": total(w, w, "v", None if trials else "v"),
            "ye": total(w, w, "v", base),
            "ee": total(w, w, base, base, trials),
            "spread": total(w, w, *[base] * outcome.base_power, trials),
        }
    if exposed:
        terms["exposed"] = exposed
    if outcome.cap:
        terms |= {"excess": total(w, "GREATEST(beyond, 0)"), "capped": "COUNT_IF(beyond > 0)"}
    if outcome.kind == "amount":
        factors = {"y": (w, "v"), "e": (w, base)}
        terms |= {key: total(*(x for side in key for x in factors[side])) for key in CUBES}
        terms["largest"] = "MAX(weights * v)" if w else "MAX(v)"
    return terms


def _cluster_query(cells: str, terms: Mapping[str, str]) -> str:
    """From sums by cluster and place, add the products of each two places of one cluster.

    A cell meets each earlier cell of its cluster. Its own sums count only `once`: where it meets
    the one just before it, or none.
    """
    once = "WHEN b.place IS NULL OR b.place = a.previous"
    own = {key: f"a.{key}" for key in terms} | {"cells": "1"}
    own |= {"own_yy": "a.actual * a.actual", "own_ye": "a.actual * a.base"}
    own["own_ee"] = "CAST(a.base AS DOUBLE) * a.base"
    sums = {
        key: f"{'MAX' if key == 'largest' else 'SUM'}(CASE {once} THEN {sql} END)"
        for key, sql in own.items()
    }
    sides = {"y": "actual", "e": "base"}
    for mine, theirs in ("yy", "ye", "ey", "ee"):
        product = f"CAST(a.{sides[mine]} AS DOUBLE) * b.{sides[theirs]}"
        sums[f"pair_{mine}{theirs}"] = f"SUM({product})"
    previous = "LAG(place) OVER (PARTITION BY holder, period, place >= 0 ORDER BY place)"
    return (
        f"WITH cells AS ({cells}) SELECT a.place AS place, b.place AS other, "
        f"a.period AS period, {select_list(sums)} "
        f"FROM (SELECT *, {previous} AS previous FROM cells) AS a LEFT JOIN cells AS b "
        "ON a.holder = b.holder AND a.period = b.period AND b.place >= 0 AND b.place < a.place "
        "GROUP BY 1, 2, 3"
    )


def _node_sums(used: pd.DataFrame, keys: Sequence[str], parent: Places) -> Sums:
    where, sums = used["place"].to_numpy(np.int64), {}
    for key in keys:
        if key != "largest":
            resting = np.bincount(where, used[key].fillna(0), len(parent))
            sums["exposure" if key == "exposed" else key] = roll_up(resting, parent)
    if "largest" in keys:
        largest = sums["largest"] = np.full(len(parent), np.nan)
        np.fmax.at(largest, where, used["largest"].to_numpy())
        for place in range(len(parent) - 1, 0, -1):
            largest[parent[place]] = np.fmax(largest[parent[place]], largest[place])
    return sums


def _cluster_sums(used: pd.DataFrame, parent: Places) -> Sums:
    """Each product is bilinear in the places where rows rest, so it rolls up on both axes."""
    used, pairs = used.fillna(0), used["other"].notna().to_numpy()
    mine, theirs = (used[key].to_numpy(np.int64) for key in ("place", "other"))
    everyone = np.arange(len(parent))
    sums: Sums = {}

    def rolled(own: Floats, forward: Floats, backward: Floats) -> Floats:
        grid = np.zeros((len(parent), len(parent)))
        np.add.at(grid, (mine, mine), own)
        np.add.at(grid, (mine, theirs), forward)
        np.add.at(grid, (theirs, mine), backward)
        return roll_up(roll_up(grid, parent).T, parent).T

    for key in ("yy", "ye", "ey", "ee"):
        columns = (f"own_{key.replace('ey', 'ye')}", f"pair_{key}", f"pair_{key[::-1]}")
        grid = rolled(*(used[column].to_numpy() for column in columns))
        sums |= {f"all_{key}": grid[:, 0], f"parent_{key}": grid[everyone, parent]}
        if key != "ey":
            sums[f"own_{key}"] = grid.diagonal()
    # A node's places are consecutive, so a cluster's k cells in it have k - 1 links in it.
    cells = used["cells"].to_numpy()
    return sums | {"clusters": rolled(cells, -cells * pairs, 0 * cells).diagonal()}
