"""The rules of a result that would name people or policies, and what stands in for them."""

from collections.abc import Iterable, Iterator

import pandas as pd

from stattree.analysis.segments.facts import SegmentFacts
from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.syntax import Call, Column, Expression, Text
from stattree.data.identifiers import is_identifier
from stattree.messages import named, say, worded
from stattree.tree.privacy import identifier_warnings, private_nodes


def withheld_rules(result: SegmentFacts) -> dict[int, str]:
    """For each node whose exact rule may not be saved, a rule that names nobody."""
    if result.tree:
        return {node: result.short_rules[node] for node in private_nodes(result.tree)}
    return {
        node: say("{name}, values not shown (no. {number})", name=named(column), number=number)
        for column, (nodes, _) in _identifying_groups(result).items()
        for number, node in enumerate(nodes, 1)
    }


def privacy_warnings(result: SegmentFacts) -> list[str]:
    if result.tree:
        return identifier_warnings(result.tree)
    return [
        say(
            "The segments are made of {count:,} values of {name}, which looks like an "
            "identifier. They are numbered, and not shown.",
            name=named(column),
            count=count,
        )
        for column, (_, count) in _identifying_groups(result).items()
    ]


def without_identifiers(
    table: pd.DataFrame, nodes: Iterable[int], result: SegmentFacts
) -> pd.DataFrame:
    """A table whose rows are these nodes of the result, with stand-ins for withheld rules."""
    if not (withheld := withheld_rules(result)):
        return table
    texts = pd.Series([worded(withheld.get(node)) for node in nodes], table.index, object)
    return table.assign(**{key: texts.fillna(table[key]) for key in {"rule", "name"} & set(table)})


def _identifying_groups(result: SegmentFacts) -> dict[str, tuple[list[int], int]]:
    """For each identifier in stated rules, the nodes that name it and its count of values."""
    table = result.table.iloc[1:]
    nodes: dict[str, dict[int, None]] = {}
    levels: dict[str, dict[str, None]] = {}
    for node, rule in zip(table["node"].tolist(), table["rule"], strict=True):
        for column, level in _levels_in(parse_rule(rule)):
            nodes.setdefault(column, {})[node] = None
            levels.setdefault(column, {})[level] = None
    return {
        column: (list(nodes[column]), len(values))
        for column, values in levels.items()
        if is_identifier(column, list(values), result.reconciliation.rows_used)
    }


def _levels_in(rule: Expression) -> Iterator[tuple[str, str]]:
    match rule:
        case Call("==" | "!=", (Column(column), Text(level))):
            yield column, level
        case Call("%in%", (Column(column), Call("c", values))):
            yield from ((column, value.value) for value in values if isinstance(value, Text))
        case Call(_, arguments):
            for argument in arguments:
                yield from _levels_in(argument)
