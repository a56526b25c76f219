"""Segments that were stated before looking at the data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.segments.pipeline import Proposal
from stattree.analysis.sources.partitions import Grouping, Rule
from stattree.analysis.sources.source import Counted
from stattree.analysis.study.study import Study
from stattree.data.formulas.evaluation import match_name, respell
from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.syntax import Column, Expression
from stattree.errors import StattreeError
from stattree.messages import say
from stattree.tree.rules import ROOT_RULE


@dataclass(frozen=True)
class Stated:
    """A rule, or a grouping variable, which has no `text`."""

    expression: Expression
    text: str | None = None
    name: str | None = None


def propose_stated(study: Study, stated: list[Stated]) -> Proposal:
    if not stated:
        raise StattreeError("There are no rules to test.")
    names, rules, parts = [ROOT_RULE], [ROOT_RULE], []
    for entry in stated:
        counted = study.training.count(
            (Rule if entry.text else Grouping)(entry.expression), study.by
        )
        found = [entry.text] if entry.text else [group.rule for group in counted.groups]
        names += [entry.name] if entry.name else found
        rules += found
        parts.append(counted)
    whole = Counted.stacked(parts)
    is_root = np.arange(len(rules)) == 0
    labels = pd.DataFrame(
        {
            "node": np.arange(1, len(rules) + 1),
            "parent": pd.Series(1, range(len(rules)), "Int64").mask(is_root),
            "depth": 1 - is_root,
            "leaf": ~is_root,
            "name": names,
            "rule": rules,
        }
    )
    warnings = [
        say("No row meets the rule {rule}.", rule=x) for x in labels["rule"][whole.sums["n"] == 0]
    ]
    groups = counted.groups if len(stated) == 1 else ()
    return Proposal("rule_tests", replace(whole, groups=groups), labels=labels, warnings=warnings)


def read_rules(rules: Any, data: pd.DataFrame) -> list[Stated]:
    if isinstance(rules, str):
        rules = [rules]
    if not isinstance(rules, Iterable) or isinstance(rules, pd.DataFrame):
        raise StattreeError("The rules come first, as text, a list or a dict, and then the data.")
    entries = rules.items() if isinstance(rules, Mapping) else ((None, rule) for rule in rules)
    stated = []
    for name, rule in entries:
        if not isinstance(rule, str):
            raise StattreeError(f"A rule must be text, such as 'age < 25', not {rule!r}.")
        whole = match_name(rule, names := set(map(str, data.columns)))
        expression = Column(whole) if whole in names else respell(parse_rule(rule), names)
        if name is None and isinstance(expression, Column):
            stated.append(Stated(expression))
        else:
            stated.append(Stated(expression, rule, None if name is None else str(name)))
    return stated
