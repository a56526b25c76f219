"""Keeping the values of identifiers out of what a tree shows and saves."""

from stattree.data.formulas.syntax import columns_of
from stattree.data.identifiers import is_identifier
from stattree.messages import named, say
from stattree.tree.routing import deciding_splits
from stattree.tree.structure import TreeStructure


def identifiers(tree: TreeStructure) -> set[int]:
    """The predictors that name people or policies."""
    rows = tree.nodes[0].n
    return {
        variable
        for variable, predictor in enumerate(tree.predictors)
        if is_identifier(predictor.name, predictor.levels, rows)
    }


def private_columns(tree: TreeStructure) -> set[str]:
    expressions = (tree.predictors[variable].expression for variable in identifiers(tree))
    return {name for expression in expressions for name in columns_of(expression)}


def private_nodes(tree: TreeStructure) -> set[int]:
    """The nodes whose exact rules may list an identifier's values."""
    private: set[int] = set()
    if variables := identifiers(tree):
        for node in tree.nodes:
            splits = deciding_splits(node, tree.control.usesurrogate) if node.primary else ()
            # Surrogates come into a rule only where the primary split met gaps.
            used = splits if splits and splits[0].count < node.n else splits[:1]
            if splits and (node.number in private or any(s.variable in variables for s in used)):
                private |= {2 * node.number, 2 * node.number + 1}
    return private


def identifier_warnings(tree: TreeStructure) -> list[str]:
    split_on = {node.primary.variable for node in tree.nodes if node.primary}
    return [
        say(
            "The tree splits on {name}, which looks like an identifier, with {count:,} different "
            "values. They are not shown, and such a split says nothing about new rows.",
            name=named(tree.predictors[variable].name),
            count=len(tree.predictors[variable].levels),
        )
        for variable in sorted(identifiers(tree) & split_on)
    ]
