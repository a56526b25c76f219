"""A tree as one SQL expression that sends each row where `Tree.apply` does."""

import math
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.data.labels import is_digest
from stattree.errors import StattreeError, import_extra
from stattree.stats.arguments import choice
from stattree.stats.events import resolve_event
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.routing import deciding_splits, last_resort
from stattree.tree.scoring import blank_columns, column_zones
from stattree.tree.structure import TreeStructure

import_extra("sqlglot", "sql", "Writing SQL")

from sqlglot import exp  # noqa: E402

from stattree.tree.sql_engine import STANDARD, Engine  # noqa: E402
from stattree.tree.sql_formulas import Translator  # noqa: E402
from stattree.tree.sql_values import Sql, Value, choose, either, fill, number  # noqa: E402


def to_sql(
    tree: TreeStructure,
    dialect: str,
    type: str = "node",
    *,
    event: Any = None,
    unseen: str = "null",
) -> str:
    """Each row's node number, or its prediction: "vector", "class", or "prob" of the `event`.

    SQL cannot raise an error for a level that the fit never saw. Such a row gets NULL or, with
    `unseen="gap"`, goes where a gap does.
    """
    allowed = ("node", "vector", "class", "prob") if tree.method == "class" else ("node", "vector")
    if type not in allowed:
        raise StattreeError(
            f"The SQL of a tree of method {tree.method} gives {', '.join(allowed)}, not {type!r}."
        )
    for split in (node.primary for node in tree.nodes if node.primary):
        predictor = tree.predictors[split.variable]
        if predictor.levels and all(map(is_digest, predictor.levels)):
            raise StattreeError(
                f"The tree splits on the identifier {predictor.name!r}, whose values a saved tree "
                "does not hold. Write the SQL from the tree as it was fitted."
            )
    engine = Engine(dialect, column_zones(tree), blank_columns(tree))
    try:
        expression = routed(tree, engine, _answers(tree, engine, type, event), {})
        if choice(unseen, ("null", "gap"), "unseen") == "null":
            tests = unseen_levels(tree, engine, {}).values()
            expression = choose([(test, exp.Null()) for test in tests], expression)
        if engine.name == "postgres" and type in ("vector", "prob"):  # Its 0.8e0 is a decimal.
            expression = exp.cast(expression, "DOUBLE", copy=False)
        text = expression.sql(engine.name, copy=False)
    except RecursionError:
        raise StattreeError("The tree is too deep for one SQL expression. Prune it.") from None
    if engine.name in STANDARD:
        warnings.warn(
            f"stattree's SQL is not tested on {engine.name}. Compare its nodes with tree.apply's.",
            stacklevel=3,
        )
    return text


def lookup_sql(
    tree: TreeStructure, dialect: str, values: Mapping[int, float], otherwise: float
) -> str:
    """Each row's value, by the node where it rests. Whole numbers stay whole."""
    engine = Engine(dialect, column_zones(tree), blank_columns(tree))
    found = {node.number: values.get(node.number, otherwise) for node in tree.nodes}
    answers = {
        k: exp.Literal.number(x) if isinstance(x, int) else number(x) for k, x in found.items()
    }
    return routed(tree, engine, answers, {}).sql(engine.name, copy=False)


def product_sql(
    tree: TreeStructure,
    dialect: str,
    start: Expression,
    tables: Iterable[Iterable[tuple[Expression, float]]],
    kinds: Mapping[str, str],
    ceiling: Expression | None,
) -> str:
    """`start` times, from each table, the factor of the rule that a row meets, or else 1.

    The tree tells how its columns were read.
    """
    engine = Engine(dialect, column_zones(tree), blank_columns(tree))
    product = engine.as_number(formula_expression(start, engine, kinds))
    for table in tables:
        cases = [(formula_expression(rule, engine, kinds).sql, number(x)) for rule, x in table]
        product = fill(":product * :factor", product=product, factor=choose(cases, number(1.0)))
    if ceiling is not None:
        most = engine.as_number(formula_expression(ceiling, engine, kinds))
        product = fill("CASE WHEN :x > :most THEN :most ELSE :x END", x=product, most=most)
    return product.sql(engine.name, copy=False)


def routed(
    tree: TreeStructure, engine: Engine, answers: dict[int, Sql], kinds: Mapping[str, str]
) -> Sql:
    """For each row, the answer of the node where it rests. A new level is routed as a gap."""
    return _RoutingWriter(tree, engine, kinds).below(tree.nodes[0], answers)


def unseen_levels(tree: TreeStructure, engine: Engine, kinds: Mapping[str, str]) -> dict[str, Sql]:
    """For each factor that routes rows, a test for a new level that the tree has no way for."""
    writer = _RoutingWriter(tree, engine, kinds)
    splits = (s for node in tree.nodes for s in deciding_splits(node, tree.control.usesurrogate))
    variables = {split.variable for split in splits if split.sides and split.unseen == NOWHERE}
    return {tree.predictors[v].name: writer.is_unseen(v) for v in sorted(variables)}


def formula_expression(
    expression: Expression, engine: Engine | str, kinds: Mapping[str, str]
) -> Value:
    """A variable of a formula, or a parsed rule, as `.sql` and its `.kind`.

    `kinds` gives each column's type as `compute(Column(name), frame).kind` does. A gap or NaN is
    NULL, a number a double, a date its days and a time its seconds since 1970.
    """
    return Translator(Engine(engine) if isinstance(engine, str) else engine, kinds).value(
        expression
    )


def _answers(tree: TreeStructure, engine: Engine, type: str, event: Any) -> dict[int, Sql]:
    if type == "node":
        return {node.number: exp.Literal.number(node.number) for node in tree.nodes}
    if type == "vector":
        return {node.number: number(node.value) for node in tree.nodes}
    labels, count = tree.labels or tree.classes, tree.n_classes
    if type == "class":
        spelt = [engine.text(x) if isinstance(x, str) else exp.convert(x) for x in labels]
        return {node.number: spelt[int(node.value) - 1].copy() for node in tree.nodes}
    if event is None and count > 2:
        raise StattreeError(
            f"With {count} classes, say whose probability you want: "
            'tree.to_sql(dialect, "prob", event=...).'
        )
    weights = tree.nodes[0].class_weights
    place = labels.index(resolve_event(event, labels[:count], weights))
    return {node.number: number(node.probabilities[place]) for node in tree.nodes}


class _RoutingWriter:
    def __init__(self, tree: TreeStructure, engine: Engine, kinds: Mapping[str, str]) -> None:
        self.tree, self.engine = tree, engine
        known = {p.name: p.kind for p in tree.inputs} | {
            name: kind
            for predictor in tree.predictors
            for name, kind in zip(
                columns_of(predictor.expression),
                [predictor.kind]
                if isinstance(predictor.expression, Column)
                else predictor.column_kinds,
                strict=False,
            )
        }
        self.translator = Translator(engine, known | dict(kinds))
        self.value = cache(self._value)
        self.is_unseen = cache(self._is_unseen)

    def _value(self, variable: int) -> Value:
        return self.translator.value(self.tree.predictors[variable].expression)

    def _is_unseen(self, variable: int) -> Sql:
        value = self.value(variable)
        known = self.engine.among(value, self.tree.predictors[variable].levels)
        template = "CASE WHEN :known THEN FALSE ELSE NOT :gap END"
        return fill(template, known=known, gap=self.engine.is_missing(value))

    def below(self, node: Node, answers: dict[int, Sql]) -> Sql:
        """The answer for a row that has reached a node. Each subtree is written once."""
        if node.is_leaf:
            return answers[node.number]
        nodes, usesurrogate = self.tree.by_number, self.tree.control.usesurrogate
        outcomes = {
            LEFT: self.below(nodes[2 * node.number], answers),
            RIGHT: self.below(nodes[2 * node.number + 1], answers),
            NOWHERE: answers[node.number],
        }
        splits, rest = deciding_splits(node, usesurrogate), last_resort(node, nodes, usesurrogate)
        tests = [(split, side) for split in splits for side in (LEFT, RIGHT)]
        # The last split need not ask about the side that the remaining rows take anyway.
        tests = [(split, side) for split, side in tests if split is not splits[-1] or side != rest]
        if len(splits) == 1:
            return choose(
                [(self.test(s, side), outcomes[side]) for s, side in tests], outcomes[rest]
            )
        branches = [(self.test(split, side), exp.Literal.number(side)) for split, side in tests]
        asked = (LEFT, RIGHT) if rest == NOWHERE else (-rest,)
        case = choose(
            [(exp.Literal.number(side), outcomes[side]) for side in asked], outcomes[rest]
        )
        case.set("this", choose(branches, exp.Literal.number(rest)))
        return case

    def test(self, split: Split, side: int) -> Sql:
        """Whether a split sends a row to one side."""
        predictor, value = self.tree.predictors[split.variable], self.value(split.variable)
        tests = [self.engine.is_missing(value)] if split.missing == side else []
        tests += [self.is_unseen(split.variable).copy()] if split.unseen == side else []
        if split.sides is None:
            x, cut = self._operands(split)
            return either(
                [(exp.LT if side == split.below else exp.GTE)(this=x, expression=cut), *tests]
            )
        levels = [
            level for level, to in zip(predictor.levels, split.sides, strict=True) if to == side
        ]
        return either(
            ([self.engine.among(value, levels, predictor.levels)] if levels else []) + tests
        )

    def _operands(self, split: Split) -> tuple[Sql, Sql]:
        predictor, engine = self.tree.predictors[split.variable], self.engine
        value = self.value(split.variable)
        if predictor.kind in ("date", "datetime"):
            has_moment = math.isfinite(split.cut) and engine.name != "sqlite"
            if has_moment and isinstance(predictor.expression, Column):
                name = predictor.expression.name
                column = engine.on_clock(engine.name_of(name), engine.zones.get(name))
                return column, engine.moment(split.cut, predictor.kind)
            value = self.translator.in_unit(value, predictor.kind)
        return engine.as_number(value).copy(), number(split.cut)
