"""From a study and its proposed segments to a result. Every result is built here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from stattree.analysis.periods.consistency import with_periods
from stattree.analysis.search.bootstrap import Regrowable
from stattree.analysis.search.max_t import search_verdicts
from stattree.analysis.search.verdicts import Verdicts
from stattree.analysis.segments.estimates import cumulative_gains, tree_labels
from stattree.analysis.segments.facts import Holdout, Origin
from stattree.analysis.segments.holdouts import Standing, assess_holdout
from stattree.analysis.segments.result import Segments
from stattree.analysis.segments.table import (
    beside_training,
    fixed_table,
    node_table,
    plain_adjustment,
)
from stattree.analysis.sources.source import Counted, exact_node_rules
from stattree.analysis.study.study import Study, in_the_holdout
from stattree.messages import listed, named, say
from stattree.tree.model import Tree


@dataclass(frozen=True, eq=False)
class Proposal:
    """Segments to judge, as a tree or as stated `labels`, counted on the training rows.

    `verdicts` are those of the search that chose them, where it has given its own.
    """

    origin: Origin
    counted: Counted
    tree: Tree | None = None
    labels: pd.DataFrame | None = None
    verdicts: Verdicts | None = None
    grown: Tree | None = None
    search: Regrowable | None = None
    recovery: Mapping[int, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def judge(study: Study, proposal: Proposal) -> Segments:
    """Test on the holdout if there is one, and allow for the search on rows that chose."""
    tree, options, held = proposal.tree, study.options, study.holdout
    tested, counted, verdicts = held or study.training, proposal.counted, proposal.verdicts
    outcome, warnings = tested.scope.outcome, list(proposal.warnings)
    standing = Standing(Holdout())
    if tree and held:
        with in_the_holdout():
            counted = held.count(tree, study.by)
        standing = assess_holdout(study, tree, proposal.origin, proposal.counted.sums, counted.sums)
        warnings += standing.warnings
        verdicts = None
    if dependence := standing.dependence:
        warning = say(
            "This is no true holdout, as {reason}. The verdicts still allow for the search.",
            reason=dependence,
        )
        warnings.append(warning)
    if tree and verdicts is None and (dependence or not held):
        verdicts = search_verdicts(tree, tested.sample(), counted.sums, options)

    if tree:
        rules = exact_node_rules(tree, [study.training, *filter(None, [held])])
        labels, short_rules, edge_labels = tree_labels(rules.exact), rules.short, rules.edges
    else:
        assert proposal.labels is not None
        labels, edge_labels = proposal.labels, {}
        short_rules = dict(zip(labels["node"].tolist(), labels["name"], strict=True))
    if verdicts:
        table = node_table(outcome, labels, counted.sums, verdicts, options)
    else:
        table = fixed_table(outcome, labels, counted.sums, options, standing.link)
    if held:
        table = beside_training(table, counted.sums, proposal.counted.sums)
    if not tree:
        if outcome.against == "rest":
            table["p_split"] = table["p_adjusted"]
        if counted.groups:
            table = table.assign(
                **cumulative_gains(labels, counted.sums, table["estimate"].to_numpy())
            )
    periods = None
    if study.by:
        by_period = tested.count(tree, study.by) if tree and not counted.by else counted
        table, periods = with_periods(table, outcome, study.by, by_period, options)

    whole = tested if study.holdout_share else study.training
    reconciliation = replace(whole.reconcile(study.columns), excluded=dict(study.excluded))
    notes = [*proposal.notes, *standing.notes, *_unseen_levels(tree, counted), *study.remarks]
    absent = [name for name in ("median", "largest_share") if name not in table]
    if outcome.kind == "amount" and absent:
        notes.append(
            say("The table leaves out {names}, which cannot come from sums.", names=listed(absent))
        )
    return Segments(
        table,
        tree,
        outcome,
        options,
        verdicts.adjustment if verdicts else plain_adjustment(options),
        reconciliation,
        proposal.origin,
        short_rules,
        edge_labels,
        standing.holdout,
        tuple(warnings),
        tuple(notes),
        proposal.grown,
        dict(proposal.recovery),
        periods=periods,
        _search=proposal.search,
    )


def _unseen_levels(tree: Tree | None, counted: Counted) -> list[str]:
    splits = [node.primary for node in tree.nodes if node.primary] if tree else []
    used = {tree.predictors[split.variable].name for split in splits if tree}
    return [
        say(
            "{count:,} row(s) have a level of {name} that the tree never met. They were routed as "
            "if it were missing.",
            count=count,
            name=named(name),
        )
        for name, count in counted.unseen.items()
        if count and name in used
    ]
