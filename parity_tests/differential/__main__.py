"""The full differential run against live R. It exits with 1 on any difference without a proof."""

import argparse
import sys
from collections import Counter

from parity_tests import r_session
from parity_tests.differential.excuses import FOLD_TIE, TIE
from parity_tests.differential.run import judge

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--calls", type=int, default=2000)
parser.add_argument("--first-seed", type=int, default=0)
options = parser.parse_args()

verdicts = []
for seed in range(options.first_seed, options.first_seed + options.calls):
    verdicts.append(verdict := judge(seed, r_session.evaluate))
    if verdict.excuse is None:
        print(f"Call {seed} differs without a proof, at {verdict.difference}", flush=True)

repeatable = [verdict for verdict in verdicts if verdict.r_repeats]
groups = {
    "All calls": verdicts,
    "R agrees with itself after a shuffle": repeatable,
    "Of those, unweighted with two classes and default priors": [
        verdict for verdict in repeatable if verdict.is_plain_binary
    ],
}
print(r_session.versions())
for title, group in groups.items():
    print(f"{title}: {len(group)}")
    for excuse, count in Counter(verdict.excuse for verdict in group).most_common():
        print(f"  {count:5} {count / len(group):7.2%}  {excuse or 'FAILED'}")
n_ties = sum(verdict.excuse in (TIE, FOLD_TIE) for verdict in repeatable)
sys.exit(any(verdict.excuse is None for verdict in verdicts) or n_ties >= 0.01 * len(repeatable))
