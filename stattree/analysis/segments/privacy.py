"""The rules of a result that would name people or policies, and what stands in for them."""

from stattree.analysis.segments.facts import SegmentFacts
from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.syntax import Call, Column, Text
from stattree.data.identifiers import is_identifier
from stattree.messages import named, say
from stattree.tree.privacy import identifier_warnings, private_nodes


def withheld_rules(result: SegmentFacts) -> dict[int, str]:
    """For each node whose exact rule may not be saved, a rule that names nobody."""
    if result.tree:
        return {node: result.short_rules[node] for node in private_nodes(result.tree)}
    return {
        node: say("{name}, value no. {number}", name=named(column), number=number)
        for column, nodes in _identifying_groups(result).items()
        for number, node in enumerate(nodes, 1)
    }


def privacy_warnings(result: SegmentFacts) -> list[str]:
    if result.tree:
        return identifier_warnings(result.tree)
    return [
        say(
            "The segments are the {count:,} values of {name}, which looks like an identifier. "
            "They are numbered, and not shown.",
            name=named(column),
            count=len(nodes),
        )
        for column, nodes in _identifying_groups(result).items()
    ]


def _identifying_groups(result: SegmentFacts) -> dict[str, list[int]]:
    table = result.table.iloc[1:]
    groups: dict[str, dict[int, str]] = {}
    for node, rule in zip(table["node"].tolist(), table["rule"], strict=True):
        match parse_rule(rule):
            case Call("==", (Column(column), Text(level))):
                groups.setdefault(column, {})[node] = level
    rows = result.reconciliation.rows_used
    return {
        column: list(levels)
        for column, levels in groups.items()
        if is_identifier(column, list(levels.values()), rows)
    }
