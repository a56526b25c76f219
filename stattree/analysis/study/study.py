"""The one intake: from a call's arguments to an outcome, predictors and rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any

from stattree.analysis.outcomes.outcome import ROLES, Outcome
from stattree.analysis.outcomes.reading import require_variation
from stattree.analysis.outcomes.recognition import Target, for_holdout
from stattree.analysis.periods.reading import period_grouping
from stattree.analysis.sources.opening import open_data
from stattree.analysis.sources.overlap import count_copies
from stattree.analysis.sources.partitions import Grouping
from stattree.analysis.sources.source import DataTable, RowSource, Scope
from stattree.analysis.study.experience import variance_notes, with_baseline
from stattree.analysis.study.fitted_trees import inherit_weights, required_variables, tree_target
from stattree.analysis.study.forecasts import require_totals, with_comparison
from stattree.analysis.study.money import outcome_kind, with_money
from stattree.analysis.study.options import Options
from stattree.analysis.study.screening import candidates, choose_predictors
from stattree.analysis.study.units import cluster_copies, cluster_units
from stattree.data.formulas.formula import Formula
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.errors import DataError, StattreeError
from stattree.messages import named, say
from stattree.tree.model import Tree

Question = Formula | Tree | Sequence[Expression]
"""Predictors and a response; a fitted tree; or variables alone, with a `response` keyword."""


@dataclass(frozen=True, eq=False)
class Study:
    """`training` are the rows that choose segments, and `holdout` any that only test them."""

    outcome: Outcome
    options: Options
    variables: tuple[Expression, ...]
    training: RowSource
    holdout: RowSource | None = None
    holdout_share: float | None = None
    tree: Tree | None = None
    """The tree that was given, in the data's column names."""
    excluded: Mapping[str, str] = field(default_factory=dict)
    """Why a column is no part of `.`."""
    notes: tuple[str, ...] = ()
    by: Grouping | None = None
    """The periods, within each of which the segments are counted too."""
    identifier: str | None = None
    """The column that names a unit in both the training data and a second table."""

    @property
    def columns(self) -> list[str]:
        """The columns in use."""
        names = (name for variable in self.variables for name in columns_of(variable))
        present = self.training.scope.columns
        return [n for n in dict.fromkeys((*self.outcome.columns, *names)) if n in present]

    @property
    def shared_columns(self) -> list[str]:
        """Those of them that the holdout has too."""
        assert self.holdout is not None
        return [name for name in self.columns if name in self.holdout.scope.columns]

    def count_copies(self) -> int:
        """How many of a second table's rows are training rows."""
        assert self.holdout is not None
        sources = (self.training, self.holdout)
        is_same_size = len({source.reconcile([]).rows_used for source in sources}) == 1
        sides = [source.sample() for source in sources]
        return count_copies(sides, self.shared_columns, self.identifier, is_same_size)

    @property
    def remarks(self) -> list[str]:
        """The notes, with those on predictors that were left out and on moving rows."""
        given = self.outcome.unclustered if self.outcome.is_cluster_found else self.outcome
        left_out = [
            say("{name} was left out of the predictors: {reason}.", name=named(name), reason=reason)
            for name, reason in self.excluded.items()
            if name not in given.role_columns
        ]
        moves = [
            note for source in (self.training, self.holdout) if source for note in source.notes
        ]
        return list(dict.fromkeys((*left_out, *self.notes, *moves)))


@contextmanager
def open_study(
    question: Question, data: Any, keywords: Mapping[str, Any], *, searches: bool = True
) -> Iterator[Study]:
    """`keywords` holds any of the roles and options, `response`, `event`, `outcome`, `against`
    and `holdout`.

    A study that `searches` has its predictors screened. A database is open until the block ends.
    """
    options = Options(**{f.name: keywords[f.name] for f in fields(Options) if f.name in keywords})
    tree = question if isinstance(question, Tree) else None
    with open_data(data, keywords.get("holdout"), tree) as (table, holdout):
        yield _read(question, table, holdout, keywords, options, searches)


def _read(
    question: Question,
    table: DataTable,
    holdout: DataTable | float | None,
    keywords: Mapping[str, Any],
    options: Options,
    searches: bool,
) -> Study:
    table, roles = table.with_roles(
        {role: keywords.get(role) for role in (*ROLES, "response", "by")}
    )
    response, frame = roles.pop("response", None), table.frame
    by = period_grouping(roles.pop("by"), frame) if "by" in roles else None
    periods = columns_of(by.expression) if by else ()
    if isinstance(question, Formula):
        question = question.respelt(set(map(str, frame.columns)))
    tree = question.for_data(frame) if isinstance(question, Tree) else None
    asked: dict[str, Any] = {
        "roles": roles,
        "kind": outcome_kind(keywords),
        "event": keywords.get("event"),
    }
    notes: tuple[str, ...] = ()
    required: tuple[Expression, ...] = ()
    if tree:
        weights = tree.weights if tree.weights in frame and "weights" not in roles else None
        inferred, evidence = table.recognise(Target(*tree_target(tree, response), **asked), weights)
        outcome, notes = inherit_weights(inferred, tree, evidence)
        if outcome != inferred:
            table.check(outcome)
        variables = tuple(predictor.expression for predictor in tree.predictors)
        required = tuple(required_variables(tree, frame))
    elif isinstance(question, Formula):
        outcome = table.recognise(Target(question.response, question.offsets, **asked), None)[0]
        variables = candidates(question, frame, outcome)
        unnamed = {Column(name) for name in periods} - set(question.variables)
        variables = tuple(variable for variable in variables if variable not in unnamed)
    else:
        if response is None:
            raise StattreeError('Name the outcome, as in response="lapse".')
        assert not isinstance(question, Tree)
        outcome, variables = table.recognise(Target(response, **asked), None)[0], tuple(question)

    outcome = with_money(outcome, table, keywords)
    outcome = with_comparison(outcome, keywords.get("against"))
    tables = [table, holdout] if isinstance(holdout, DataTable) else [table]
    may_cluster = keywords.get("cluster") is not False
    stated = question.variables if isinstance(question, Formula) else variables
    outcome, identifier, found = cluster_units(
        outcome, tables, stated, periods, searches=searches, may_cluster=may_cluster
    )
    notes += found
    if found and Column(str(identifier)) not in stated:
        variables = tuple(part for part in variables if part != outcome.cluster)
    names = [*outcome.columns, *(name for part in variables for name in columns_of(part))]
    names += question.columns if isinstance(question, Formula) else []
    names += [*periods, *filter(None, [identifier])]
    present = set(map(str, frame.columns))
    columns = tuple(name for name in dict.fromkeys(names) if name in present)
    scope = with_baseline(Scope(outcome, columns, options.seed, required), table)
    outcome, training, held = scope.outcome, table.rows(scope), None
    may_have_copies = may_cluster and searches and not outcome.cluster
    if may_have_copies and (copies := cluster_copies(training, holdout, variables, identifier)):
        outcome, notes = copies[0], (*notes, copies[1])
        training = table.rows(replace(scope, outcome=outcome))
    notes += variance_notes(outcome)
    if isinstance(holdout, float):
        if tree and not table.is_in_memory:
            raise StattreeError(
                "A share of the rows that grew a tree is no holdout. Pass other rows as the "
                "holdout, or use segment, which sets them aside first."
            )
        training, held = training.split(holdout)
    excluded: dict[str, str] = {}
    if searches or table.is_in_memory:
        require_variation(training.sample().rows)
    if outcome.expected and outcome.exposure:
        require_totals(training.sample().rows)
    if searches and isinstance(question, Formula):
        variables, excluded = choose_predictors(question, training.sample(), variables)
    if isinstance(holdout, DataTable):
        with in_the_holdout():
            held = _second_table(holdout, training.scope)
    share = holdout if isinstance(holdout, float) else None
    shared = identifier if held and identifier in held.scope.columns else None
    return Study(
        outcome, options, variables, training, held, share, tree, excluded, notes, by, shared
    )


def _second_table(table: DataTable, scope: Scope) -> RowSource:
    present = set(map(str, table.frame.columns))
    own = scope.outcome.unclustered if scope.outcome.is_cluster_found else scope.outcome
    if not present.issuperset(scope.outcome.columns):
        scope = replace(scope, outcome=own)
    for column, role in own.role_columns.items():
        if column not in present:
            raise DataError(
                f"The data has no column {column!r}. With a second table, {role} must name a "
                "column of both tables."
            )
    outcome = for_holdout(scope.outcome, table.check(own))
    columns = tuple(filter(present.__contains__, scope.columns))
    return table.rows(with_baseline(Scope(outcome, columns, scope.seed), table))


def copies_reason(count: int) -> str:
    return say("{count:,} of the holdout's rows are also in the training data", count=count)


@contextmanager
def in_the_holdout() -> Iterator[None]:
    """Say which table an error is about."""
    try:
        yield
    except StattreeError as error:
        raise type(error)(f"In the holdout: {error}") from None
