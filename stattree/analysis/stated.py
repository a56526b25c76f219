"""Test segments that were stated before looking at the data."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.judging import plain_adjustment
from stattree.analysis.nodes.figures import cumulative_gains
from stattree.analysis.nodes.inference import infer_outcome, name_roles
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.reading import read_rows, reconcile, require_variation
from stattree.analysis.nodes.result import Reconciliation, Segments
from stattree.analysis.nodes.rows import node_sums
from stattree.analysis.nodes.sums import Places, Sums
from stattree.analysis.nodes.table import Options, fixed_table
from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import parse_rule, quote_level, quote_name, select
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.syntax import Column, Expression, Number, columns_of, r_source
from stattree.data.reading_log import require_settled
from stattree.data.vectors import as_factor
from stattree.errors import DataError, StattreeError
from stattree.interop.database import Warehouse, is_warehouse, open_tables
from stattree.tree.rules import ROOT_RULE

MAX_GROUPS = 10_000
Stated = list[tuple[str | None, str | None, Expression]]


def rule_tests(
    rules: str | Iterable[str] | Mapping[str, str],
    data: Any,
    *,
    response: Any = None,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    cluster: Any = None,
    weights: Any = None,
    trials: Any = None,
    alpha: float = 0.05,
    conf_level: float = 0.95,
    correct: bool = False,
    adjust: str = "holm",
) -> Segments:
    """Test segments that were chosen beforehand, each against the rest of the rows.

    `rules` is a rule such as "age < 25 and region == 'north'", a list of rules, a dict of named
    rules, or a column whose values are the segments. It may also be a formula, "lapse ~ region",
    which names the response and the grouping columns. The rest is as in `segment`.
    """
    options = Options(alpha, conf_level, correct, adjust)
    given = {"exposure": exposure, "expected": expected, "weights": weights, "trials": trials}
    given |= {"cluster": cluster, "response": response}
    if is_warehouse(data):
        with open_tables(data, None) as (warehouse, _):
            return _in_engine(rules, warehouse, given, outcome, event, options)
    table, roles = name_roles(as_frame(data), given)
    target, offsets, stated = _read_request(rules, table, roles)
    measured = infer_outcome(table, target, roles, kind=outcome, event=event, offsets=offsets)
    rows, left_out = read_rows(measured, table)
    require_variation(rows)
    counted = []
    for _, text, expression in stated:
        if text is None:
            found, where = _groups(expression, table, rows.positions)
        else:
            found, where = [text], select(expression, table)[rows.positions].astype(np.intp)
        counted.append((found, node_sums(rows, where, np.zeros(len(found) + 1, np.intp))))
    account = reconcile(table, _columns(measured, stated), left_out)
    return _result(stated, counted, measured, options, account)


def _in_engine(
    rules: Any,
    data: Warehouse,
    given: Mapping[str, Any],
    kind: str | None,
    event: Any,
    options: Options,
) -> Segments:
    from stattree.analysis.engines.sides import account_of, engine_notes
    from stattree.analysis.engines.stated import count_groups, count_rule, group_examples
    from stattree.analysis.engines.survey import find_outcome, find_roles

    roles = find_roles(data, given)[1]
    target, offsets, stated = _read_request(rules, data.empty, roles)
    measured = find_outcome(data, target, roles, kind=kind, event=event, offsets=offsets)[0]
    counted = []
    for _, text, expression in stated:
        if text is None:
            examples = group_examples(data, expression)
            found, where = _groups(expression, examples, np.arange(len(examples)))
            places = dict(zip(examples.index, where, strict=True))
            counts = count_groups(data, measured, expression, places)
            occurs = counts.sums["n"] > 0
            sums = {key: values[occurs] for key, values in counts.sums.items()}
            counted.append((list(compress(found, occurs[1:])), sums))
        else:
            counts = count_rule(data, measured, expression)
            counted.append(([text], counts.sums))
    account = account_of(data, counts, _columns(measured, stated))
    result = _result(stated, counted, measured, options, account)
    return replace(result, notes=tuple(engine_notes(result, data)))


def _read_request(
    rules: Any, table: pd.DataFrame, roles: dict[str, Expression]
) -> tuple[Expression, tuple[Expression, ...], Stated]:
    """The response, which leaves `roles`, its offsets, and the entries to test."""
    offsets: tuple[Expression, ...] = ()
    if target := roles.pop("response", None):
        stated = _read_rules(rules, table)
    elif isinstance(rules, str) and "~" in rules:
        formula = parse_formula(rules)
        target, offsets = formula.response, formula.offsets
        others = (name for name in map(str, table.columns) if Column(name) not in roles.values())
        stated = [(None, None, variable) for variable in formula.expand(others)]
    else:
        raise StattreeError('Name the outcome, as in response="lapse".')
    if not stated:
        raise StattreeError("There are no rules to test.")
    return target, offsets, stated


def _columns(outcome: Outcome, stated: Stated) -> list[str]:
    return [*outcome.columns, *(name for *_, part in stated for name in columns_of(part))]


def _result(
    stated: Stated,
    counted: list[tuple[list[str], Sums]],
    measured: Outcome,
    options: Options,
    account: Reconciliation,
) -> Segments:
    """`counted` has each entry's rules, and the sums of all rows and of those rules."""
    names, texts, parts = [ROOT_RULE], [ROOT_RULE], [sums for _, sums in counted]
    for (name, *_), (found, _) in zip(stated, counted, strict=True):
        names += [name] if name else found
        texts += found
    sums = {
        k: np.concatenate([parts[0][k][:1], *(part[k][1:] for part in parts)]) for k in parts[0]
    }
    is_root = np.arange(len(texts)) == 0
    labels = pd.DataFrame(
        {
            "node": np.arange(1, len(texts) + 1),
            "parent": pd.Series(1, range(len(texts)), "Int64").mask(is_root),
            "depth": 1 - is_root,
            "leaf": ~is_root,
            "name": names,
            "rule": texts,
        }
    )
    result = fixed_table(measured, labels, sums, options)
    result["p_split"] = result["p_adjusted"]
    if len(stated) == 1 and stated[0][1] is None:
        result = result.assign(**cumulative_gains(labels, sums, result["estimate"].to_numpy()))
    empty = [rule for rule, n in zip(texts, sums["n"], strict=True) if n == 0]
    return Segments(
        result,
        None,
        measured,
        options,
        plain_adjustment(options, "The segments were stated beforehand"),
        account,
        "rule_tests",
        short_rules=dict(enumerate(names, 1)),
        warnings=tuple(f"No row meets the rule {rule}." for rule in empty),
    )


def _read_rules(rules: Any, data: pd.DataFrame) -> Stated:
    """Each entry's name, text and expression. A grouping column has no text."""
    if isinstance(rules, str):
        rules = [rules]
    if not isinstance(rules, Iterable) or isinstance(rules, pd.DataFrame):
        raise StattreeError("The rules come first, as text, a list or a dict, and then the data.")
    entries = rules.items() if isinstance(rules, Mapping) else ((None, rule) for rule in rules)
    stated: Stated = []
    for name, rule in entries:
        if not isinstance(rule, str):
            raise StattreeError(f"A rule must be text, such as 'age < 25', not {rule!r}.")
        expression = Column(rule) if rule in data.columns else parse_rule(rule)
        if name is None and isinstance(expression, Column):
            stated.append((None, None, expression))
        else:
            stated.append((None if name is None else str(name), rule, expression))
    return stated


def _groups(
    expression: Expression, data: pd.DataFrame, positions: NDArray[np.intp]
) -> tuple[list[str], Places]:
    """A segment for each value that occurs, and one for the gaps. Places count from 1."""
    require_settled(data, columns_of(expression))
    name = r_source(expression)
    name = quote_name(expression.name) if isinstance(expression, Column) else f"({name})"
    vector = compute(expression, data).take(positions)
    if vector.kind == "numeric":
        # A factor's labels have 15 digits, and would not select their rows.
        codes, values = pd.factorize(vector.values, sort=True)
        labels = [r_source(Number(value)) for value in values[: MAX_GROUPS + 1].tolist()]
    else:
        factor = as_factor(vector, name, drop_unused=True)
        is_quoted = vector.has_levels or vector.is_time
        codes, labels = factor.values, [quote_level(x) if is_quoted else x for x in factor.levels]
    if len(labels) > MAX_GROUPS:
        raise DataError(f"{name} has more than {MAX_GROUPS:,} values to test.")
    rules = [f"{name} = {label}" for label in labels]
    where = np.where(vector.missing, len(rules), codes) + 1
    if vector.missing.any():
        rules.append(f"{name} is missing")
    return rules, where
