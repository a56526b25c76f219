"""Verdicts for an rpart tree on the rows that grew it, by Westfall and Young's (1993) max-T."""

from dataclasses import replace

import numpy as np

from stattree.analysis.outcomes.contrast import classic_test, contrast
from stattree.analysis.outcomes.sums import Places, Sums, parent_places
from stattree.analysis.search.bound import Choices
from stattree.analysis.search.reference import Reference
from stattree.analysis.search.verdicts import SEGMENT_ORIGIN, Adjustment, Verdicts
from stattree.analysis.sources.sample import Sample
from stattree.analysis.study.options import MOST_SIMULATIONS, Options
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.syntax import columns_of
from stattree.messages import say, sentences
from stattree.progress import progress
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

_CELLS_WORTH_THREADS = 20_000
# Each depth down to 3 has an equal chance of a finding, and each further one a smaller chance.
_HANDICAP = 0.15
_TREES_IN_TASK = 12
_HITS_TO_SETTLE = 8
# A finding's interval needs the critical value, so this many regrown trees must lie beyond it.
_BEYOND_CRITICAL = 4


def search_verdicts(tree: Tree, sample: Sample, sums: Sums, options: Options) -> Verdicts:
    """`sums` are of all the rows, and `sample` holds those that trees can be regrown on."""
    rows, parent = sample.rows, parent_places([node.number for node in tree.nodes])
    if len(parent) == 1:
        nothing = np.full(1, np.nan)
        adjustment = Adjustment("bound", say("The tree has no split, so nothing was tested."))
        estimate = sums["actual"] / sums["base"]
        return Verdicts(nothing, nothing, np.zeros(1), estimate, nothing, adjustment)
    against_rest = contrast(rows.outcome, sums, np.zeros_like(parent))
    against_sibling = contrast(rows.outcome, sums, parent, "parent")
    strengths = np.array([against_rest.normal_score, against_sibling.normal_score])
    least = int(max(min(tree.control.minbucket, sums["n"].min()), 1))
    choices = Choices.of(tree, sample, parent, sums["n"], least)
    p_values = np.array([choices.node_p_values(strengths[0]), choices.split_p_values(strengths[1])])
    floor, critical = np.zeros(len(parent)), choices.critical(options.alpha)

    # Against the rest, a child of the root is tested just as it is against its sibling.
    is_one_test = (choices.depth == 1) & (rows.outcome.against == "rest")

    if obstacle := _obstacle(tree, sample, options):
        text = say(
            "Adjusted p-values allow for the search by a Bonferroni bound over every rule that "
            "the tree could have chosen. No trees were regrown, because {reason}.",
            reason=obstacle,
        )
        adjustment = Adjustment("bound", text)
    else:
        columns = list(map(sample.column, tree.predictors))
        reference = Reference(tree, columns, rows, sums["n"][0], least)
        most = options.most_trees
        is_shallow = choices.depth <= reference.depth
        p_values[:, 0] = np.nan
        floor[is_shallow] = 1 / (most + 1)
        # Where even the bound is below the floor, resampling could only confirm it.
        is_open = is_shallow & (p_values > floor)
        is_open[1, is_one_test] = False
        families, places = np.nonzero(is_open)
        has_finding = bool((p_values[0, ~is_open[0]] <= options.alpha).any())
        p_values[is_open], by_depth, count = _simulate(
            reference, strengths[is_open], families, choices.depth[places], has_finding, options
        )
        critical[is_shallow] = by_depth[choices.depth[is_shallow]]
        adjustment = _describe(reference, count, most, bool(is_shallow.all()))

    p_adjusted, p_split = np.maximum(p_values, floor)
    p_adjusted[0] = np.nan
    # Chance in the resampling must not put an adjusted p-value below the classic one.
    p_classic = classic_test(rows.outcome, sums, against_rest, options.correct)[1]
    p_adjusted = np.maximum(p_adjusted, p_classic)
    p_split = np.where(is_one_test, p_adjusted, p_split)
    # No split holds up in a tree where no node does, so the two columns share one error rate.
    p_split = np.maximum(p_split, np.fmin.reduce(p_adjusted))
    corrected = _corrected(against_rest.estimate, strengths[1], choices)
    typical = critical[choices.depth == min(choices.depth.max(), 2)]
    adjustment = replace(adjustment, critical=float(np.median(typical)))
    return Verdicts(p_adjusted, p_split, floor, corrected, critical, adjustment)


def _obstacle(tree: Tree, sample: Sample, options: Options) -> str | None:
    """Why the search that grew a tree cannot be run again on these rows, if it cannot."""
    rows, present = sample.rows, set(map(str, sample.data.columns))
    if tree.origin == SEGMENT_ORIGIN:
        return say("segment grew the tree on other rows or with other options")
    for predictor in tree.predictors:
        if not present.issuperset(columns_of(predictor.expression)):
            return say("the data lacks the predictor {name!r}", name=predictor.name)
    if tree.method == "anova" and rows.outcome.kind != "binary":
        # A tree of log amounts finds stronger nodes than one of the amounts themselves would.
        base = rows.or_ones(rows.base)
        scales = (rows.value, rows.value / base, rows.value - base)
        means = [np.average(y, weights=w) for y in scales for w in (None, rows.weighted(base))]
        if not np.isclose(tree.nodes[0].value, means, rtol=0.2, atol=0).any():
            return say("the tree was grown on another outcome or scale")
    if options.most_trees > MOST_SIMULATIONS:
        return say("alpha is too small for resampling to resolve")
    return None


def _simulate(
    reference: Reference,
    strengths: Floats,
    families: Places,
    depths: Places,
    has_finding: bool,
    options: Options,
) -> tuple[Floats, Floats, int]:
    """The share of regrown trees with a node as strong as each of these, the critical strength
    at each depth, and the number of trees grown.

    Resampling stops early only once every one of them is plainly not significant, which cannot
    add a finding. The rounds and their seeds are fixed, so threads change nothing.
    """
    strongest = np.empty((0, 2, reference.depth + 1))
    hits, most = np.zeros(len(strengths)), options.most_trees
    handicap = _HANDICAP * np.maximum(np.arange(reference.depth + 1) - 3, 0)
    is_large = reference.grower.design.bins.size > _CELLS_WORTH_THREADS
    with progress("Regrowing trees on noise", most) as advance:

        def task(first: int) -> Floats:
            count = min(_TREES_IN_TASK, most - first)
            answer = reference.strongest([options.seed % 2**32, 1, first], count)
            advance(count)
            return answer

        while (done := len(strongest)) < most:
            enough = min(_HITS_TO_SETTLE + 1.3 * options.alpha * done, options.alpha * (most + 1))
            is_settled = hits >= enough
            # Where no node is significant, no split can be.
            is_over = is_settled.all() or (not has_finding and is_settled[families == 0].all())
            if is_over and done >= (_BEYOND_CRITICAL if has_finding else 1) / options.alpha:
                break
            stop = min(done + 2 * _TREES_IN_TASK * (1 + done // (8 * _TREES_IN_TASK)), most)
            firsts = range(done, stop, _TREES_IN_TASK)
            answers = map_in_threads(task, firsts, is_worth_it=is_large)
            strongest = np.concatenate([strongest, *answers])
            # Noise piles up with depth, so a node is measured from what is usual at its own.
            usual = strongest.mean(axis=0) + handicap
            best = (strongest - usual)[:, :, 1:].max(axis=2)
            observed = strengths - usual[families, depths]
            hits = (best[:, families] >= observed - 1e-9).sum(axis=0)
    count = len(strongest)
    rank = max(int(options.alpha * (count + 1) + 1e-9), 1)
    return (hits + 1) / (count + 1), usual[0] + np.sort(best[:, 0])[-rank], count


def _describe(reference: Reference, count: int, most: int, is_shallow: bool) -> Adjustment:
    text = say(
        "Adjusted p-values allow for the search: each node is compared with the strongest node "
        "of up to {most:,} trees regrown on {noise}.",
        most=most,
        noise=reference.description,
    )
    parts = [text]
    if reference.share < 1:
        parts.append(
            say(
                "They were grown on a sample of {count:,} rows, with the size of a leaf scaled to "
                "match.",
                count=len(reference.rows),
            )
        )
    if count < most:
        parts.append(say("Every verdict was settled after {count:,}.", count=count))
    if not is_shallow:
        parts.append(
            say(
                "Nodes deeper than {depth} have a Bonferroni bound over all rules instead.",
                depth=reference.depth,
            )
        )
    return Adjustment("simulation", sentences(parts), count)


def _corrected(estimate: Floats, strength: Floats, choices: Choices) -> Floats:
    """Draw each node back towards its parent, all the way if noise could have made its split."""
    with np.errstate(divide="ignore", invalid="ignore"):
        trust = np.maximum(1 - (choices.noise() / np.nan_to_num(strength) ** 2) ** 1.5, 0)
    corrected = estimate.copy()
    for place in range(1, len(estimate)):
        above = corrected[choices.parent[place]]
        corrected[place] = above + np.nan_to_num(trust[place]) * (estimate[place] - above)
    return corrected
