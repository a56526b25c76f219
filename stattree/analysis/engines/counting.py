"""The one scan that gives every node's sums, and accounts for every row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlglot import exp

from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.reading import NUMERIC_ROLES
from stattree.analysis.nodes.sums import Places, Sums, parent_places, roll_up
from stattree.data.formulas.syntax import Expression, columns_of, deparse
from stattree.errors import DataError
from stattree.interop.database import Warehouse
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.routing import deciding_splits
from stattree.tree.sql import routed, unseen_levels
from stattree.tree.sql_values import Sql

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Counts:
    """`unseen` counts, for each splitting factor, the used rows with a level new to the tree."""

    sums: Sums
    rows_read: int
    left_out: dict[str, int]
    unseen: dict[str, int]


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
    return table.text(routed(tree, table.dialect, parts, routing_kinds(table, tree)))


def count_nodes(
    table: Warehouse, tree: Tree, outcome: Outcome, blank: Sequence[Expression] = ()
) -> Counts:
    """A row that has none of the variables in `blank` is left out, as rpart leaves it out."""
    places = {node.number: at for at, node in enumerate(tree.nodes)}
    splitting = {tree.predictors[node.primary.variable].name for node in tree.nodes if node.primary}
    tests = unseen_levels(tree, table.dialect, routing_kinds(table, tree))
    is_new = {name: table.text(test) for name, test in tests.items() if name in splitting}
    resting, parent = by_node(table, tree, places), parent_places(list(places))
    return count_places(table, resting, parent, outcome, is_new, blank)


def count_places(
    table: Warehouse,
    resting: str,
    parent: Places,
    outcome: Outcome,
    is_new: Mapping[str, str],
    blank: Sequence[Expression] = (),
    renumber: Mapping[float, int] | None = None,
) -> Counts:
    """`resting` is the SQL for a row's place, or for the key to it in `renumber`.

    `is_new` is the SQL for each factor's unseen levels.
    """
    fields = {"resting": resting, "v": table.number(outcome.value)}
    reasons = {"missing outcome": "v IS NULL"}
    for role in NUMERIC_ROLES:
        if part := getattr(outcome, role):
            fields[role] = table.number(part)
            reasons |= {f"missing {role}": f"{role} IS NULL", f"zero {role}": f"{role} = 0"}
    if blank:
        fields["blank"] = " AND ".join(map(table.is_missing, blank))
        reasons["all predictors missing"] = "blank"
    if outcome.cluster:
        fields["holder"] = table.column(deparse(outcome.cluster))
    terms = _terms(outcome) | {"records": "COUNT(*)"}
    factors = {f"new{at}": name for at, name in enumerate(is_new)}
    for field, name in factors.items():
        fields[field], terms[field] = is_new[name], f"COUNT_IF({field})"

    # Rows that are left out gather at negative places, one for each reason.
    tests_in_turn = (f"WHEN {test} THEN {~at}" for at, test in enumerate(reasons.values()))
    keys = f"CASE {' '.join(tests_in_turn)} ELSE resting END AS place"
    keys += ", holder" * bool(outcome.cluster)
    query = (
        f"SELECT {keys}, {_listed(terms)} FROM (SELECT {_listed(fields)} FROM {table.view}) AS t "
        f"GROUP BY {'1, 2' if outcome.cluster else '1'}"
    )
    found = table.query(_cluster_query(query, terms) if outcome.cluster else query).astype(float)

    records = found.groupby("place")["records"].sum()
    left_out = {reason: int(records[~at]) for at, reason in enumerate(reasons) if ~at in records}
    used = found[found["place"] >= 0]
    if used.empty:
        listed = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        raise DataError(f"No rows are left to test ({listed}).")
    if renumber:
        if not used["place"].isin(renumber.keys()).all():
            raise unstable()
        used = used.assign(**{k: used[k].map(renumber) for k in ("place", "other") if k in used})
    unseen = {name: int(used[field].sum()) for field, name in factors.items()}
    sums = _node_sums(used, [key for key in terms if key not in (*factors, "records")], parent)
    if outcome.cluster:
        sums |= _cluster_sums(used, parent)
    return Counts(sums, int(records.sum()), left_out, unseen)


def unstable() -> DataError:
    return DataError(
        "The table gave other rows when it was read again. If it comes from a random sample or a "
        "LIMIT, or is being written to, save it first and use the copy."
    )


def without(total: Sums, part: Sums) -> Sums:
    """The sums of the rows that are not in `part`. Whole clusters subtract as rows do."""
    rest = {key: total[key] - part[key] for key in total if key != "largest"}
    return {
        key: np.where((rest["n"] == 0) | (abs(left) <= _ROUNDING * abs(total[key])), 0.0, left)
        for key, left in rest.items()
    }


def _listed(fields: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in fields.items())


def _terms(outcome: Outcome) -> dict[str, str]:
    """The aggregates behind the sums that `nodes.sums` describes."""

    def total(*factors: str | None) -> str:
        product = " * ".join(filter(None, factors))
        return f"SUM({product})" if product else "COUNT(*)"

    w, trials = ("weights" if outcome.weights else None), ("trials" if outcome.trials else None)
    base = "expected" if outcome.expected else "exposure" if outcome.exposure else None
    terms = {"n": total(trials), "actual": total(w, "v"), "base": total(w, base, trials)}
    terms["events"] = "COUNT_IF(v <> 0)" if outcome.kind == "amount" else total("v")
    if not outcome.is_plain_binary:
        terms |= {
            "yy": total(w, w, "v", None if trials else "v"),
            "ye": total(w, w, "v", base),
            "ee": total(w, w, base, base, trials),
            "spread": total(w, w, *[base] * outcome.base_power, trials),
        }
    if outcome.expected and outcome.exposure:
        terms["exposed"] = total(w, "exposure")
    if outcome.kind == "amount":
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
    previous = "LAG(place) OVER (PARTITION BY holder, place >= 0 ORDER BY place)"
    return (
        f"WITH cells AS ({cells}) SELECT a.place AS place, b.place AS other, {_listed(sums)} "
        f"FROM (SELECT *, {previous} AS previous FROM cells) AS a LEFT JOIN cells AS b "
        "ON a.holder = b.holder AND b.place >= 0 AND b.place < a.place GROUP BY 1, 2"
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
