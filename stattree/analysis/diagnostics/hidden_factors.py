"""What a tree's first choices hide: close competitors, and the tree without its dominant part."""

import numbers
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from stattree.analysis.diagnostics.competitors import competitor_table
from stattree.analysis.diagnostics.hidden_factors_result import HiddenFactors
from stattree.analysis.outcomes.outcome import ROLES
from stattree.analysis.segments.api import SegmentKeywords, open_segment_study, segment
from stattree.analysis.segments.found import propose_found
from stattree.analysis.segments.pipeline import judge
from stattree.analysis.segments.result import Segments
from stattree.analysis.sources.opening import open_data
from stattree.analysis.sources.source import DataTable
from stattree.data.formulas.evaluation import unknown_column
from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.syntax import Column, columns_of, r_source
from stattree.errors import DataError, StattreeError
from stattree.messages import joined, listed, named, say
from stattree.tree.model import Tree
from stattree.tree.settings import shows_keywords
from stattree.tree.stated_rules import stated_rule

_FIGURES = ("n", "events", "estimate", "conf_low", "conf_high", "rest_estimate")
_TESTS = ("p_adjusted", "p_split", "p_floor", "significant", "verdict")


@shows_keywords(SegmentKeywords, segment.__kwdefaults__)
def hidden_factors(
    formula: str,
    data: Any,
    *,
    without: str | Sequence[str] | None = None,
    without_segment: int | str | None = None,
    **options: Unpack[SegmentKeywords],
) -> HiddenFactors:
    """Find the segments, then find them again without what dominates them.

    With neither `without` nor `without_segment`, both are done: for the root's variable, and for
    the strongest segment.

    Parameters
    ----------
    formula, data : as for `segment`
    without : the column or columns to leave out
    without_segment : the rows to leave out, as a node number or a rule
    options : any of `segment`'s keywords

    Returns
    -------
    HiddenFactors, whose `table` has a row for each node of the regrown trees.

    >>> import stattree as st
    >>> st.hidden_factors("Species ~ .", st.datasets.iris(), event="setosa").uncovered
    ('Petal.Width',)
    """
    given: dict[str, Any] = dict(options)
    with open_data(data, given.get("holdout")) as (table, holdout):
        table, roles = table.with_roles({role: given.get(role) for role in ROLES})
        given |= {role: columns_of(column)[0] for role, column in roles.items()}
        return _uncover(formula, table, given | {"holdout": holdout}, without, without_segment)


def _uncover(
    formula: str,
    table: DataTable,
    options: dict[str, Any],
    without: str | Sequence[str] | None,
    without_segment: int | str | None,
) -> HiddenFactors:
    with open_segment_study(formula, table, options) as (study, controls):
        found, sample = judge(study, propose_found(study, controls)), study.training.sample()
    tree = found.tree
    assert tree is not None
    # With fewer rows, another class could be the rarest, or counts could pass for yes and no.
    options |= {"event": found.event, "outcome": found.outcome.kind}
    if without is None and without_segment is None and (root := tree.nodes[0].primary):
        without, without_segment = _columns(tree, root.variable), _strongest(found)

    regrown: dict[str, Segments] = {}
    notes = []
    if without is not None:
        names = [without] if isinstance(without, str) else list(without)
        if fewer := _formula_without(found, formula, names):
            regrown[joined(say(" and "), map(named, names))] = segment(fewer, table, **options)
        else:
            notes.append(
                say("Without {names} no predictor is left.", names=listed(map(named, names)))
            )
    if without_segment is not None:
        label, rule = _segment_rule(found, without_segment)
        rest = table.outside(parse_rule(rule))
        if isinstance(options["holdout"], DataTable):
            options["holdout"] = options["holdout"].outside(parse_rule(rule))
        try:
            regrown[say("the rows with {rule}", rule=label)] = segment(formula, rest, **options)
        except DataError as error:
            notes.append(
                say(
                    "No tree can be grown without the rows with {label}. {error}",
                    label=label,
                    error=str(error),
                )
            )
    return HiddenFactors(
        table=_regrown_table(tree, regrown, found.options.alpha),
        competitors=competitor_table(tree, sample.data, sample.rows.positions),
        segments=found,
        regrown=regrown,
        notes=tuple(notes),
    )


def _columns(tree: Tree, variable: int) -> tuple[str, ...]:
    return columns_of(tree.predictors[variable].expression)


def _strongest(found: Segments) -> int | None:
    """The node that differs most clearly from the rest, among those of half the rows or fewer."""
    candidates = found.findings[found.findings["share"] <= 0.5]
    if candidates.empty:
        return None
    return int(candidates["node"].iloc[np.argmax(candidates["statistic"].abs())])


def _formula_without(found: Segments, formula: str, names: list[str]) -> str | None:
    """The formula less every variable that reads one of the columns, unless that leaves none."""
    assert found.tree is not None
    variables = [predictor.expression for predictor in found.tree.predictors]
    known = list(dict.fromkeys(name for part in variables for name in columns_of(part)))
    for name in names:
        if name not in known:
            raise unknown_column(name, known)
    dropped = [part for part in variables if set(columns_of(part)) & set(names)]
    if len(dropped) == len(variables):
        return None
    terms = (
        r_source(part) if isinstance(part, Column) else f"({r_source(part)})" for part in dropped
    )
    return " - ".join([formula, *terms])


def _segment_rule(found: Segments, given: Any) -> tuple[str, str]:
    """A short label and the exact rule."""
    if isinstance(given, str):
        return stated_rule(given), given
    rules = found.table.set_index("node")["rule"].iloc[1:]
    if not isinstance(given, numbers.Integral) or given not in rules:
        nodes = ", ".join(map(str, rules.index)) or "none"
        raise StattreeError(f"without_segment must be a rule or a node ({nodes}), not {given!r}.")
    return found.short_rules[int(given)], rules[int(given)]


def _regrown_table(first: Tree, regrown: dict[str, Segments], alpha: float) -> pd.DataFrame:
    """A row for each node of each regrown tree, with the variable that splits it off."""
    splits = [node.primary for node in first.nodes if node.primary]
    used = {name for split in splits for name in _columns(first, split.variable)}
    records = []
    for without, result in regrown.items():
        tree = result.tree
        assert tree is not None
        for row in result.table.iloc[1:].to_dict("records"):
            split = tree.by_number[row["node"] // 2].primary
            assert split is not None
            is_new = not used.issuperset(_columns(tree, split.variable))
            name = tree.predictors[split.variable].name
            records.append({**row, "without": without, "feature": name, "new": is_new})
    names = ["without", "node", "feature", "rule", *_FIGURES, *_TESTS, "new"]
    table = pd.DataFrame(records, columns=names)
    return table.assign(uncovered=table.pop("new").astype(bool) & (table["p_split"] <= alpha))
