"""Whether the tree, and each of its segments, would come back on another sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.node_tests import node_tests
from stattree.analysis.nodes.reading import read_rows
from stattree.analysis.nodes.result import Segments
from stattree.analysis.nodes.sums import Places
from stattree.analysis.nodes.table import Options
from stattree.analysis.resampling.regrowth import Bootstrap, Replicate
from stattree.analysis.resampling.result import STABLE, Stability
from stattree.analysis.search.growth import Growth
from stattree.analysis.segment import segment
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.frame import model_frame
from stattree.errors import StattreeError
from stattree.progress import progress
from stattree.stats import arguments
from stattree.tree.model import Tree
from stattree.tree.rules import short_rules

_RESAMPLES = (20, 100)
_MOST_RESAMPLES = 100_000
_CELLS_TO_SPEND = 400_000_000
_CANDIDATE_DEPTH = 2


def stability(
    formula: str | Segments | Tree,
    data: Any = None,
    *,
    resamples: int | None = None,
    overlap: float = 0.7,
    seed: int | None = None,
    **options: Any,
) -> Stability:
    """Regrow the tree on bootstrap samples, and count how often each of its parts comes back.

    Give a formula and data, with any of `segment`'s options; or the result of `segment`; or a
    tree from `rpart` or `read_rpart` with its data, and any of `node_tests`' options.

    resamples: 100 by default, and down to 20 on a very large book
    overlap:   the Jaccard index at which a regrown node counts as the same segment
    """
    overlap = arguments.probability(overlap, "overlap", ends=True)
    if resamples is not None:
        resamples = int(arguments.counts(arguments.number(resamples, "resamples"), "resamples")[0])
        if not 2 <= resamples <= _MOST_RESAMPLES:
            raise StattreeError(f"resamples must be between 2 and {_MOST_RESAMPLES:,}.")
    found = _find_segments(formula, data, options if seed is None else {**options, "seed": seed})
    tree, where, growth = _origins(found, data)
    seed = found.options.seed if seed is None else Options(seed=seed).seed
    cells = len(growth.rows) * len(growth.frame.predictors)
    resamples = resamples or int(np.clip(_CELLS_TO_SPEND // cells, *_RESAMPLES))

    bootstrap = Bootstrap(tree, where, growth, seed)
    with progress("Regrowing on resamples", resamples) as advance:

        def work(number: int) -> Replicate:
            replicate = bootstrap.replicate(number)
            advance()
            return replicate

        replicates = map_in_threads(work, range(resamples), is_worth_it=cells > 50_000)
    rules = short_rules(tree) | found.short_rules
    return Stability(
        table=_segments(tree, found, rules, bootstrap, replicates, overlap),
        variables=_variables(tree, growth, replicates),
        cuts=_cuts(tree, replicates, found.options.conf_level),
        resamples=resamples,
        overlap=overlap,
        segments=found,
        _short_rules=rules,
    )


def _find_segments(source: Any, data: Any, options: dict[str, Any]) -> Segments:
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


def _origins(found: Segments, data: Any) -> tuple[Tree, Places, Growth]:
    """The tree to look for, each growing row's place in it, and how it was grown."""
    tree, grown = found.tree, found.grown
    if tree is not None and grown is not None and found.growth is not None:
        if len(tree.nodes) == 1:
            tree = grown.snip([n.number for n in grown.nodes if n.depth == _CANDIDATE_DEPTH])
        return tree, tree.locate(), found.growth
    if tree is None or tree.formula is None or data is None:
        raise StattreeError("stability needs a result of segment, or an rpart tree with its data.")
    if tree.weights == "<array>" or found.outcome.trials:
        raise StattreeError("To regrow this tree, its weights must be a column, with no trials.")
    table = tree.read(data)
    frame = model_frame(tree.formula, table, weights=tree.weights)
    rows, _ = read_rows(found.outcome, table)
    frame = frame.take(np.isin(frame.kept, rows.positions))
    rows = rows.take(np.isin(rows.positions, frame.kept))
    # A pruned tree's cp table ends at the cp that it was pruned by.
    control = replace(tree.control, cp=max([tree.control.cp, *(r[0] for r in tree.cp_rows[-1:])]))
    growth = Growth(frame, rows, tree.method, tree.parms, control, tree.cost)  # type: ignore[arg-type]
    return tree, tree.locate(table, unseen="code")[rows.positions], growth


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
    recovery = (overlaps >= overlap - 1e-12).mean(axis=0)
    numbers, reported = [node.number for node in tree.nodes], found.table.set_index("node")
    table = pd.DataFrame(
        {
            "node": numbers,
            "parent": [number // 2 for number in numbers],
            "rule": [reported["rule"].get(number, rules[number]) for number in numbers],
            "n": [node.n for node in tree.nodes],
            "significant": reported["significant"].reindex(numbers, fill_value=False).to_numpy(),
            "recovery": recovery,
            "overlap": np.median(overlaps, axis=0),
            "stable": recovery >= STABLE,
            "estimate": estimate,
            "conf_low": low,
            "conf_high": high,
            "same_direction": ((estimates - rests) * (estimate - rest) > 0).mean(axis=0),
        }
    )
    return table.iloc[1:].reset_index(drop=True)


def _variables(tree: Tree, growth: Growth, replicates: list[Replicate]) -> pd.DataFrame:
    """The share of regrown trees that split on each variable, at each level of the old tree."""
    predictors, levels = growth.frame.predictors, max(1, *(node.depth for node in tree.nodes))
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
