"""Whether the tree, and each of its segments, would come back on another sample."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from stattree.analysis.diagnostics.stability_result import Stability
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.bootstrap import (
    SAME_SEGMENT,
    STABLE,
    Bootstrap,
    Regrowable,
    Replicate,
    recovery,
)
from stattree.analysis.search.growth import GreedySearch, Growth
from stattree.analysis.segments.api import SegmentKeywords, node_tests, segment
from stattree.analysis.segments.result import Segments
from stattree.analysis.sources.opening import open_data
from stattree.analysis.sources.source import Scope
from stattree.analysis.study.options import Options
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import model_frame
from stattree.errors import StattreeError
from stattree.stats import arguments
from stattree.tree.model import Tree
from stattree.tree.rules import short_rules
from stattree.tree.settings import shows_keywords
from stattree.tree.structure import WEIGHTS_ARRAY

_RESAMPLES = (20, 100)
_MOST_RESAMPLES = 100_000
_CELLS_TO_SPEND = 400_000_000
_CANDIDATE_DEPTH = 2


@shows_keywords(SegmentKeywords, segment.__kwdefaults__)
def stability(
    formula: str | Segments | Tree,
    data: Any = None,
    *,
    resamples: int | None = None,
    overlap: float = SAME_SEGMENT,
    seed: int | None = None,
    **options: Unpack[SegmentKeywords],
) -> Stability:
    """Regrow the tree on bootstrap samples, and count how often each of its parts comes back.

    Parameters
    ----------
    formula : a formula, as for `segment`; the result of `segment`; or a tree from `rpart`
    data : the table, for a formula or a tree
    resamples : 100 by default, and down to 20 on a very large book
    overlap : the Jaccard index at which a regrown node counts as the same segment
    seed : by default, that of the result
    options : any of `segment`'s keywords for a formula, or of `node_tests`' for a tree

    Returns
    -------
    Stability, whose `table` has a row for each segment.

    >>> import stattree as st
    >>> result = st.stability("Species ~ .", st.datasets.iris(), event="setosa", resamples=20)
    >>> result.table["stable"].tolist()
    [True, True]
    """
    overlap = arguments.probability(overlap, "overlap", ends=True)
    if resamples is not None:
        resamples = int(arguments.counts(arguments.number(resamples, "resamples"), "resamples")[0])
        if not 2 <= resamples <= _MOST_RESAMPLES:
            raise StattreeError(f"resamples must be between 2 and {_MOST_RESAMPLES:,}.")
    found = _find_segments(formula, data, options if seed is None else {**options, "seed": seed})
    tree, where, search = _origins(found, data)
    seed = found.options.seed if seed is None else Options(seed=seed).seed
    resamples = resamples or int(np.clip(_CELLS_TO_SPEND // search.cells, *_RESAMPLES))
    bootstrap = Bootstrap(tree, where, search, seed)
    replicates = bootstrap.replicates(resamples)
    rules = short_rules(tree) | found.short_rules
    return Stability(
        table=_segments(tree, found, rules, bootstrap, replicates, overlap),
        variables=_variables(tree, search, replicates),
        cuts=_cuts(tree, replicates, found.options.conf_level),
        resamples=resamples,
        overlap=overlap,
        segments=found,
        _short_rules=rules,
    )


def _find_segments(source: Any, data: Any, options: Any) -> Segments:
    if isinstance(source, Segments):
        if options.keys() - {"seed"}:
            raise StattreeError("A result has its own settings. Give options to segment instead.")
        return source
    if data is None:
        raise StattreeError("stability needs data beside a formula or a tree.")
    if not isinstance(source, Tree):
        return segment(source, data, **options)
    if source.formula is None:
        raise StattreeError(
            "stability can regrow a tree from rpart or read_rpart, but not this one."
        )
    return node_tests(source, data, **options)


def _origins(found: Segments, data: Any) -> tuple[Tree, Places, Regrowable]:
    """The tree to look for, each growing row's place in it, and how it was grown."""
    tree, grown = found.tree, found.grown
    if tree is not None and grown is not None and found._search is not None:
        if len(tree.nodes) == 1:
            tree = grown.snip([n.number for n in grown.nodes if n.depth == _CANDIDATE_DEPTH])
        return tree, tree.locate(), found._search
    if tree is None or tree.formula is None or data is None:
        raise StattreeError("stability needs a result of segment, or an rpart tree with its data.")
    if tree.weights == WEIGHTS_ARRAY or found.outcome.trials:
        raise StattreeError("To regrow this tree, its weights must be a column, with no trials.")
    with open_data(data, tree=tree) as (source, _):
        names = (*found.outcome.columns, *parse_formula(tree.formula).columns, tree.weights or "")
        sample = source.rows(Scope(found.outcome, names, found.options.seed)).sample()
    table, rows = sample.data, sample.rows
    frame = model_frame(tree.formula, table, weights=tree.weights)
    frame = frame.take(np.isin(frame.kept, rows.positions))
    rows = rows.take(np.isin(rows.positions, frame.kept))
    # A pruned tree's cp table ends at the cp that it was pruned by.
    control = replace(tree.control, cp=max([tree.control.cp, *(r[0] for r in tree.cp_rows[-1:])]))
    growth = Growth(frame, rows, tree.method, tree.parms, control, tree.cost)
    return tree, tree.locate(table, unseen="code")[rows.positions], GreedySearch(growth)


def _limits(draws: Any, level: float) -> Any:
    """Each column's median and percentile interval."""
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    return pd.DataFrame(draws).quantile(shares, interpolation="nearest").to_numpy()


def _segments(
    tree: Tree,
    found: Segments,
    rules: dict[int, str],
    bootstrap: Bootstrap,
    replicates: list[Replicate],
    overlap: float,
) -> pd.DataFrame:
    overlaps = np.array([each.overlap for each in replicates])
    estimates = np.array([each.estimate for each in replicates])
    rests = np.array([each.rest_estimate for each in replicates])
    estimate, rest = bootstrap.estimates(bootstrap.cases)
    _, low, high = _limits(estimates, found.options.conf_level)
    recovered = recovery(replicates, overlap)
    numbers, reported = [node.number for node in tree.nodes], found.table.set_index("node")
    table = pd.DataFrame(
        {
            "node": numbers,
            "parent": [number // 2 for number in numbers],
            "rule": [reported["rule"].get(number, rules[number]) for number in numbers],
            "n": [node.n for node in tree.nodes],
            "significant": reported["significant"].reindex(numbers, fill_value=False).to_numpy(),
            "recovery": recovered,
            "overlap": np.median(overlaps, axis=0),
            "stable": recovered >= STABLE,
            "estimate": estimate,
            "conf_low": low,
            "conf_high": high,
            "same_direction": ((estimates - rests) * (estimate - rest) > 0).mean(axis=0),
        }
    )
    return table.iloc[1:].reset_index(drop=True)


def _variables(tree: Tree, search: Regrowable, replicates: list[Replicate]) -> pd.DataFrame:
    """The share of regrown trees that split on each variable, at each level of the old tree."""
    predictors, levels = search.predictors, max(1, *(node.depth for node in tree.nodes))
    counts = np.zeros((len(predictors), levels + 1))
    for replicate in replicates:
        depths, variables = replicate.uses[replicate.uses[:, 0] < levels].T
        counts[variables, depths] += 1  # A repeated pair is counted once.
        counts[variables, -1] += 1
    names = ["root", *(f"level_{level}" for level in range(2, levels + 1)), "any_level"]
    table = pd.DataFrame(counts / len(replicates), columns=names)
    table.insert(0, "feature", [predictor.name for predictor in predictors])
    return table.sort_values(names, ascending=False, kind="stable", ignore_index=True)


def _cuts(tree: Tree, replicates: list[Replicate], level: float) -> pd.DataFrame:
    """A row for each split of the old tree. A factor has no cut."""
    shares = np.mean([each.has_split for each in replicates], axis=0)
    limits = _limits([each.cut for each in replicates], level).T
    rows = []
    for node, share, spread in zip(tree.nodes, shares, limits, strict=True):
        if split := node.primary:
            predictor = tree.predictors[split.variable]
            has_cut = not predictor.is_factor and predictor.kind != "logical"
            cuts = (split.cut, *spread) if has_cut else (np.nan,) * 4
            rows.append((node.number, predictor.name, predictor.kind, share, *cuts))
    names = ["node", "feature", "kind", "recovery", "cut", "cut_median", "conf_low", "conf_high"]
    return pd.DataFrame(rows, columns=names)
