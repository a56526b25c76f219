"""Segments that a search finds, cut back to those that hold up."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stattree.analysis.outcomes.contrast import contrast
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums, parent_places
from stattree.analysis.search.bootstrap import Bootstrap, recovery
from stattree.analysis.search.growth import GreedySearch, plan_growth
from stattree.analysis.search.max_t import search_verdicts
from stattree.analysis.search.verdicts import Verdicts
from stattree.analysis.segments.pipeline import Proposal
from stattree.analysis.study.screening import idle_factors, leak_warnings, void_warnings
from stattree.analysis.study.study import Study
from stattree.data.formulas.syntax import deparse
from stattree.messages import say
from stattree.stats.intervals import normal_quantile
from stattree.tree import pruning
from stattree.tree.model import Tree
from stattree.tree.nodes import lineage

_RESAMPLES = 20


def propose_found(study: Study, controls: Mapping[str, Any]) -> Proposal:
    sample, variables, options = study.training.sample(), study.variables, study.options
    data, rows = sample.data, sample.rows
    growth = plan_growth(data, rows, variables, controls)
    idle = idle_factors(growth.frame.predictors, growth.frame.columns, rows)
    if not (0 < len(idle) < len(variables) and growth.cost is None):
        idle = {}
    if idle:
        growth = plan_growth(data, rows, [v for v in variables if v not in idle], controls)
    grown = growth.fit(options.seed)
    assert grown.training is not None
    training = replace(grown.training, index=data.index.take(rows.positions))
    grown = replace(grown, training=training, n_dropped=len(data) - len(set(rows.positions)))
    counted = study.training.count(grown)
    verdicts = search_verdicts(grown, sample, counted.sums, options)
    tree, kept = _keep_what_holds(grown, study.outcome, counted.sums, verdicts, options.alpha)
    counted, search = counted.take(kept), GreedySearch(growth)

    notes, recovered = [], {}
    numbers = [node.number for node in tree.nodes]
    if len(numbers) > 1:
        replicates = Bootstrap(tree, tree.locate(), search, options.seed).replicates(_RESAMPLES)
        recovered = dict(zip(numbers, recovery(replicates).tolist(), strict=True))
    elif len(grown.nodes) > 1:
        notes.append(
            say("No split holds up once the search is allowed for, so there are no segments.")
        )
    else:
        note = say(
            "The rows cannot be split with minbucket {minbucket} and cp {cp:g}, so there are no "
            "segments.",
            minbucket=grown.control.minbucket,
            cp=grown.control.cp,
        )
        notes.append(note)
    leaks = leak_warnings(growth.frame.predictors, growth.frame.columns, rows)
    return Proposal(
        "segment",
        counted,
        tree,
        verdicts=verdicts.take(kept),
        grown=grown,
        search=search,
        recovery=recovered,
        excluded={deparse(variable): reason for variable, reason in idle.items()},
        warnings=leaks or void_warnings(tree, counted.sums, parent_places(numbers)),
        notes=notes,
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
