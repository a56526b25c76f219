"""Each node's verdict, from the tests of the steps that made it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from stattree.analysis.outcomes.contrast import classic_test, contrast
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import CUBES, ROW_SUMS, Places, Sums, parent_places
from stattree.analysis.search.lookahead.search import Branch
from stattree.analysis.search.lookahead.steps import Step
from stattree.analysis.search.verdicts import Adjustment, Verdicts
from stattree.analysis.study.options import Options
from stattree.messages import say, sentences
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

_STRONGEST = 1e6


@np.errstate(invalid="ignore", divide="ignore")
def step_verdicts(
    tree: Tree,
    branches: Mapping[int, Branch],
    outcome: Outcome,
    searched: Sums,
    sums: Sums,
    options: Options,
    noise: str,
) -> Verdicts:
    """`searched` are the sums of the rows that the search saw, and `sums` those of all rows.

    A node must beat the contrast that its step would have shown had it only just held up.
    """
    numbers = [node.number for node in tree.nodes]
    parent, size = parent_places(numbers), len(numbers)
    # The node at which the step that made each node starts.
    start = np.array([p if branches[numbers[p]].step else parent[p] for p in parent])
    despite_skew, p_skewed = _share_despite_skew(outcome, searched, start), np.zeros(size)
    # The steps were scored with no allowance for skew, so the critical values have none.
    searched = {key: values for key, values in searched.items() if key not in CUBES}
    rows_only = {key: values for key, values in searched.items() if key in ROW_SUMS}
    within = contrast(replace(outcome, cluster=None), rows_only, start, "parent").normal_score
    if outcome.cluster:
        by_cluster = contrast(outcome, searched, parent, "parent").normal_score
        by_row = contrast(replace(outcome, cluster=None), rows_only, parent, "parent").normal_score
        within = within * np.nan_to_num(np.minimum(by_cluster / by_row, 1), nan=1)
    strongest = np.zeros(size)
    np.fmax.at(strongest, start[1:], np.minimum(within[1:], _STRONGEST))

    against = contrast(outcome, sums, np.zeros(size, np.int64))
    plain = -special.ndtri(options.alpha / 2)
    p_split, critical, corrected = np.zeros(size), np.full(size, plain), against.estimate.copy()
    for place in range(1, size):
        above = start[place]
        branch = branches[numbers[above]]
        assert branch.step is not None
        assert branch.division is not None
        step, share, trust = branch.step, branch.step.critical, 1 - branch.step.usual**3
        if (reliability := branch.division.reliability) is not None:
            share, trust = 1 - reliability * (1 - share), reliability
        inherited = critical[above] * np.sqrt(sums["base"][place] / sums["base"][above])
        critical[place] = max(share * strongest[above] * (1 - 1e-9), inherited, plain)
        p_split[place] = max(step.p_value / branch.share, p_split[above])
        if despite_skew[above] < step.critical:
            kept, needed = special.log_ndtr(
                -step.score * np.array([despite_skew[above], step.critical])
            )
            p_skewed[place] = np.exp(min(np.log(options.alpha) + kept - needed, 0))
        corrected[place] = corrected[above] + trust * (against.estimate[place] - corrected[above])

    if outcome.against == "expected":
        # Against 100%, a node's excess is measured without the rest's opposite one.
        critical = np.maximum(critical * np.sqrt(1 - sums["base"] / sums["base"][0]), plain)
    adjustment = describe_search(branches[1].step, options, noise)
    verdicts = verdicts_at(critical, p_split, corrected, outcome, sums, options, adjustment)
    return replace(verdicts, p_split=np.maximum(verdicts.p_split, p_skewed))


def _share_despite_skew(outcome: Outcome, sums: Sums, start: Places) -> Floats:
    """The share of each step's strongest contrast that is left once skew is allowed for."""
    if CUBES[0] not in sums:
        return np.ones(len(start))
    by_row, strongest = replace(outcome, cluster=None), np.zeros((2, len(start)))
    for row, keys in zip(strongest, ({*ROW_SUMS}, {*ROW_SUMS} - {*CUBES}), strict=True):
        own = {key: values for key, values in sums.items() if key in keys}
        np.fmax.at(row, start[1:], contrast(by_row, own, start, "parent").normal_score[1:])
    return np.asarray(np.nan_to_num(strongest[0] / strongest[1], nan=1))


@np.errstate(invalid="ignore", divide="ignore")
def verdicts_at(
    critical: Floats,
    p_split: Floats,
    corrected: Floats,
    outcome: Outcome,
    sums: Sums,
    options: Options,
    adjustment: Adjustment,
) -> Verdicts:
    """A node's p-value is alpha at its `critical` score, and never below the first split's."""
    against = contrast(outcome, sums, np.zeros(len(critical), np.int64))
    floor = np.full(len(critical), 1 / (options.most_trees + 1))
    log_ratio = special.log_ndtr(-against.normal_score) - special.log_ndtr(-critical)
    p_adjusted = np.exp(np.minimum(np.log(options.alpha) + log_ratio, 0))
    p_classic = classic_test(outcome, sums, against, options.correct)[1]
    p_adjusted = np.maximum(np.maximum(p_adjusted, p_classic), max(p_split[1:2].sum(), floor[0]))
    p_split = np.maximum(p_split, floor)
    p_adjusted[0] = p_split[0] = np.nan
    return Verdicts(p_adjusted, p_split, floor, corrected, critical, adjustment)


def describe_search(step: Step | None, options: Options, noise: str) -> Adjustment:
    text = say(
        "Adjusted p-values allow for the search: at each node, the best split or pair of splits is "
        "compared with the best that the same search finds in noise."
    )
    if not (step and step.draws):
        return Adjustment("simulation", text)
    more = say(
        "For the first split, that was {draws:,} sets of {noise}, of a possible {most:,}.",
        draws=step.draws,
        noise=noise,
        most=options.most_trees,
    )
    return Adjustment("simulation", sentences([text, more]), step.draws, step.typical)
