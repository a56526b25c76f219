"""The full differential run against live R. It exits with 1 on any difference without a proof."""

import argparse
import sys
from collections import Counter

import numpy as np

from parity_tests import r_session
from parity_tests.differential.answers import ask_r, first_difference
from parity_tests.differential.calls import random_call
from parity_tests.differential.excuses import FOLD_TIE, TIE, examine


def r_repeats(call, finding):
    """Whether R agrees with itself after a shuffle of the rows, in the same folds."""
    training, folds = finding.tree.training, None
    if training.folds is not None:
        folds = np.ones(len(call.data), int)
        folds[training.index] = training.folds
    again = ask_r(r_session.evaluate, call.shuffled(folds))
    return first_difference(finding.theirs, {**again, "where": finding.theirs["where"]}) is None


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--calls", type=int, default=2000)
parser.add_argument("--first-seed", type=int, default=0)
options = parser.parse_args()

everything, repeatable, plain = Counter(), Counter(), Counter()
for seed in range(options.first_seed, options.first_seed + options.calls):
    call = random_call(seed, r_session.evaluate)
    finding = examine(r_session.evaluate, call)
    if finding.excuse is None:
        print(f"Call {seed} differs without a proof, at {finding.difference}", flush=True)
    everything[finding.excuse] += 1
    if r_repeats(call, finding):
        repeatable[finding.excuse] += 1
        plain[finding.excuse] += call.is_plain_binary

groups = {
    "All calls": everything,
    "R agrees with itself after a shuffle": repeatable,
    "Of those, unweighted with two classes and default priors": +plain,
}
print(r_session.versions())
for title, group in groups.items():
    print(f"{title}: {group.total()}")
    for excuse, count in group.most_common():
        print(f"  {count:5} {count / group.total():7.2%}  {excuse or 'FAILED'}")
n_ties = repeatable[TIE] + repeatable[FOLD_TIE]
sys.exit(everything[None] > 0 or n_ties >= 0.01 * repeatable.total())
