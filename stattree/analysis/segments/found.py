"""Segments that a search finds, cut back to those that hold up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stattree.analysis.outcomes.contrast import contrast
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums, node_sums, parent_places
from stattree.analysis.search.bootstrap import Bootstrap, Regrowable, recovery
from stattree.analysis.search.growth import GreedySearch, Growth, is_missing_mark, plan_growth
from stattree.analysis.search.lookahead.scores import MOST_PAIRED
from stattree.analysis.search.lookahead.search import LookaheadSearch
from stattree.analysis.search.lookahead.tree import TreeBuilder
from stattree.analysis.search.lookahead.verdicts import step_verdicts
from stattree.analysis.search.max_t import search_verdicts
from stattree.analysis.search.verdicts import SEGMENT_ORIGIN, Verdicts
from stattree.analysis.segments.pipeline import Proposal
from stattree.analysis.sources.sample import Sample
from stattree.analysis.sources.source import Counted
from stattree.analysis.study.screening import leak_warnings, void_warnings
from stattree.analysis.study.study import Study
from stattree.data.formulas.syntax import columns_of
from stattree.messages import say
from stattree.stats.intervals import normal_quantile
from stattree.tree import pruning
from stattree.tree.model import Tree
from stattree.tree.nodes import lineage

# rpart's own search is used if any other of its settings is given.
_OWN_CONTROLS = {"maxdepth", "minbucket", "minsplit", "maxcompete"}
_RESAMPLES, _CELLS_IN_RESAMPLE = (10, 20), 2_000_000


@dataclass(frozen=True, eq=False)
class _Found:
    """`grown` is `tree` with the splits that failed. The rest is about `tree`."""

    grown: Tree
    tree: Tree
    counted: Counted
    verdicts: Verdicts
    search: Regrowable


def propose_found(study: Study, controls: Mapping[str, Any]) -> Proposal:
    sample, options = study.training.sample(), study.options
    growth = plan_growth(sample.data, sample.rows, study.variables, controls)
    found = (_look_ahead if controls.keys() <= _OWN_CONTROLS else _as_rpart)(study, growth)
    grown, tree, counted, search = found.grown, found.tree, found.counted, found.search
    notes, recovered = [], {}
    numbers = [node.number for node in tree.nodes]
    if len(numbers) > 1 and study.outcome.dispersion:
        notes.append(say("Summarised cells cannot be resampled, so stability is not measured."))
    elif len(numbers) > 1:
        most_rows = _CELLS_IN_RESAMPLE / len(search.predictors)
        bootstrap = Bootstrap(tree, tree.locate(), search, options.seed, most_rows)
        replicates = bootstrap.replicates(_RESAMPLES[search.cells < _CELLS_IN_RESAMPLE / 4])
        recovered = dict(zip(numbers, recovery(replicates).tolist(), strict=True))
    elif len(grown.nodes) > 1:
        notes.append(
            say("No split holds up once the search is allowed for, so there are no segments.")
        )
    else:
        note = say(
            "The rows cannot be split into leaves of {count:,} or more, so there are no segments.",
            count=grown.control.minbucket,
        )
        notes.append(note)
    if not tree.is_rpart and len(numbers) > 1:
        note = say(
            "The search weighs pairs of splits, so rpart may grow another tree. The R script "
            "recounts every segment from its rule, and repeats the classic tests."
        )
        notes.append(note)
    if not tree.is_rpart and len(search.predictors) > MOST_PAIRED:
        notes.append(
            say(
                "With over {count} predictors, pairs of splits were not weighed.", count=MOST_PAIRED
            )
        )
    leaks = leak_warnings(growth.frame.predictors, growth.frame.columns, sample.rows)
    return Proposal(
        "segment",
        counted,
        tree,
        verdicts=found.verdicts,
        grown=grown,
        search=search,
        recovery=recovered,
        warnings=leaks or void_warnings(tree, counted.sums, parent_places(numbers)),
        notes=notes,
    )


def propose_given(study: Study) -> Proposal:
    """A given tree. If `segment` grew it on these rows, its search is repeated for the verdicts."""
    tree = study.tree
    assert tree is not None
    counted, verdicts = study.training.count(tree), None
    if tree.origin == SEGMENT_ORIGIN and not study.holdout and len(tree.nodes) > 1:
        sample = study.training.sample()
        variables = [part for part in study.variables if not is_missing_mark(part, study.variables)]
        if all(name in sample.data for part in variables for name in columns_of(part)):
            controls = {name: getattr(tree.control, name) for name in _OWN_CONTROLS}
            found = _look_ahead(study, plan_growth(sample.data, sample.rows, variables, controls))
            if found.tree.nodes == tree.nodes:
                verdicts = found.verdicts
    return Proposal("node_tests", counted, tree, verdicts=verdicts)


def _look_ahead(study: Study, growth: Growth) -> _Found:
    sample, options = study.training.sample(), study.options
    search = LookaheadSearch(growth.frame, growth.design.codes, growth.rows, growth.control)
    root = search.grow(growth.design.codes, options)
    builder = TreeBuilder(growth, search)
    grown, branches = with_index(builder.build(root), sample), builder.branches
    failed = [
        n for n, branch in branches.items() if branch.step and not branch.holds(options.alpha)
    ]
    tree = grown.snip(failed)
    while True:
        counted = study.training.count(tree)
        searched = counted.sums
        if sample.share < 1:
            parent = parent_places([node.number for node in tree.nodes])
            searched = node_sums(sample.rows, tree.locate(), parent)
        parts = study.outcome, searched, counted.sums, options, search.description
        verdicts = step_verdicts(tree, branches, *parts)
        # The scan's own scaling can flatter a few large clusters, so a plain test must agree.
        plain = contrast(study.outcome.relative, counted.sums, np.zeros(len(tree.nodes), np.int64))
        # A step may also fail once skew is allowed for, and then stays only for a finding.
        stands = np.fmin(verdicts.p_split, verdicts.p_adjusted) <= options.alpha
        if len(tree.nodes) == 1 or (stands.any() and (plain.p_value <= options.alpha).any()):
            return _Found(grown, tree, counted, verdicts, search)
        tree = tree.snip(1)


def _as_rpart(study: Study, growth: Growth) -> _Found:
    sample, options = study.training.sample(), study.options
    grown = with_index(growth.fit(options.seed), sample)
    counted = study.training.count(grown)
    verdicts = search_verdicts(grown, sample, counted.sums, options)
    tree, kept = _keep_what_holds(grown, study.outcome, counted.sums, verdicts, options.alpha)
    return _Found(grown, tree, counted.take(kept), verdicts.take(kept), GreedySearch(growth))


def with_index(tree: Tree, sample: Sample) -> Tree:
    assert tree.training is not None
    data, positions = sample.data, sample.rows.positions
    training = replace(tree.training, index=data.index.take(positions))
    return replace(
        tree, training=training, n_dropped=len(data) - int(np.count_nonzero(np.bincount(positions)))
    )


def _keep_what_holds(
    tree: Tree, outcome: Outcome, sums: Sums, verdicts: Verdicts, alpha: float
) -> tuple[Tree, Places]:
    """Keep each split that holds up, and every split above it, however weak.

    Two splits may also make a finding together that neither makes alone. So if no node that is
    kept is significantly high, the highest that is stays too; and likewise for low.
    """
    numbers = [node.number for node in tree.nodes]

    def with_ancestors(places: Any) -> set[int]:
        return {above for place in places for above in lineage(numbers[place])[:-1]}

    inner = with_ancestors(np.flatnonzero(verdicts.p_split <= alpha))
    z = contrast(outcome, sums, np.zeros(len(numbers), np.int64)).z
    ranked = np.lexsort((-np.abs(z), verdicts.p_adjusted))
    findings = [place for place in ranked if verdicts.p_adjusted[place] <= alpha]
    for sign in dict.fromkeys(np.sign(z[findings])):
        if sign * z[0] >= normal_quantile(1 - alpha):
            continue  # The whole portfolio is off its expected outcome in this direction.
        alike = [place for place in findings if np.sign(z[place]) == sign]
        if not any(numbers[place] // 2 in inner for place in alike):
            inner |= with_ancestors([min(alike, key=lambda place: numbers[place].bit_length())])

    weak = [node.number for node in tree.nodes if node.primary and node.number not in inner]
    moved = np.array(pruning.collapse(tree.nodes, set(weak))[1])
    return tree.snip(weak), np.unique(moved, return_index=True)[1]
