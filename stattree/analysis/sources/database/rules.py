"""Rows in an engine that short rules get wrong, or that lie nearer to a cut than any seen."""

import math
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd

from stattree.analysis.sources.database.counting import by_node, deciding_variables, routing_kinds
from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Call, Column, Expression
from stattree.errors import FormulaError
from stattree.interop.warehouse import Warehouse
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.nodes import lineage
from stattree.tree.routing import deciding_splits, divide
from stattree.tree.rules import NodeRules
from stattree.tree.sql_formulas import Translator
from stattree.tree.sql_values import number

# The check holds every rule in one query, which an engine takes minutes to plan for a large tree.
_MOST_NODES = 127
_MOST_EXAMPLES = 10_000


def counterexamples(
    table: Warehouse, tree: Tree, rules: NodeRules, known: pd.DataFrame
) -> tuple[pd.DataFrame, bool] | None:
    """One row of each such kind, and whether the rules are wrong for any. None if unknown."""
    try:
        return _examples(table, tree, rules, known) if len(tree.nodes) <= _MOST_NODES else None
    except FormulaError:
        return None


def _examples(
    table: Warehouse, tree: Tree, rules: NodeRules, known: pd.DataFrame
) -> tuple[pd.DataFrame, bool]:
    kinds, near = routing_kinds(table, tree), _near_cuts(table, tree, known)

    @cache
    def holds(rule: Expression) -> str:
        """Rules repeat their ancestors' conditions, and each is translated once."""
        if isinstance(rule, Call) and rule.function == "&":
            return " AND ".join(map(holds, rule.arguments))
        return f"({table.text(table.value(rule).sql)})"

    @cache
    def selects(node: int) -> str:
        return "TRUE" if node == 1 else f"COALESCE({holds(parse_rule(rules.exact[node]))}, FALSE)"

    flags, distances = {}, {}
    for place, node in enumerate(tree.nodes):
        cuts = [cut for above in lineage(node.number)[:-1] for cut in near[above]]
        children = () if node.is_leaf else (2 * node.number, 2 * node.number + 1)
        is_right = " AND NOT ".join(map(selects, (node.number, *children)))
        # An even flag names the node and the first cut that is near. An odd one marks a wrong rule.
        start = 1000 * place
        steps = "".join(f"WHEN {x} THEN {start + 2 * at} " for at, (x, _) in enumerate(cuts, 1))
        flags[node.number] = f"CASE WHEN NOT ({is_right}) THEN {start + 1} {steps}END"
        steps = "".join(f"WHEN {x} THEN {distance} " for x, distance in cuts)
        distances[node.number] = f"CASE {steps}END" if cuts else "0e0"

    variables = [tree.predictors[variable] for variable in deciding_variables(tree)]
    patterns = [table.is_missing(Column(name)) for name in kinds]
    patterns += [table.text(table.value(p.expression).sql) for p in variables if p.is_factor]
    columns, flag, rank = ", ".join(map(table.column, kinds)), f"{table.view}_f", f"{table.view}_r"
    found = table.query(
        f"SELECT {columns}, {flag} FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {flag}, "
        f"{', '.join(patterns)} ORDER BY {by_node(table, tree, distances)}) AS {rank} "
        f"FROM (SELECT {columns}, {by_node(table, tree, flags)} AS {flag} FROM {table.view}) AS t "
        f"WHERE {flag} IS NOT NULL) AS ranked WHERE {rank} = 1 LIMIT {_MOST_EXAMPLES}"
    )
    is_wrong = bool((found.pop(flag) % 2).any()) or len(found) == _MOST_EXAMPLES
    return table.rows(found), is_wrong


def _near_cuts(
    table: Warehouse, tree: Tree, known: pd.DataFrame
) -> dict[int, list[tuple[str, str]]]:
    """By node, for each cut that decides a known row: is a row near it, and how near?"""
    where, near = tree.locate(known, unseen="code"), defaultdict(list)
    column = cache(lambda variable: tree.predictors[variable].encode(known, unseen="code"))
    for node in tree.nodes:
        is_inside = np.array([node.number in lineage(other.number) for other in tree.nodes])[where]
        undecided = is_inside
        for split in deciding_splits(node, tree.control.usesurrogate):
            values = column(split.variable)
            if split.sides is None and math.isfinite(split.cut):
                predictor = tree.predictors[split.variable]
                near[node.number].append(_near(table, predictor, split.cut, values[is_inside]))
            undecided = undecided & ~np.logical_or(*divide(split, values))
            if not undecided.any():
                break
    return near


def _near(table: Warehouse, predictor: Predictor, cut: float, values: Floats) -> tuple[str, str]:
    """Whether a row lies between the cut's neighbours among `values`, and its distance."""
    value = table.value(predictor.expression)
    if predictor.kind in ("date", "datetime"):
        value = Translator(table.engine, {}).in_unit(value, predictor.kind)
    under = np.nextafter(values[values < cut].max(initial=-math.inf), math.inf)
    over = np.nextafter(values[values >= cut].min(initial=math.inf), -math.inf)
    x, low, high, at = map(
        table.text, (table.engine.as_number(value), *map(number, (under, over, cut)))
    )
    return f"{x} BETWEEN {low} AND {high}", f"ABS({x} - {at})"
