"""Putting one random call to both sides, and judging the answers."""

from typing import NamedTuple

import numpy as np

from parity_tests.differential.answers import ask_r, ask_stattree, first_difference, fit
from parity_tests.differential.calls import random_call
from parity_tests.differential.excuses import Inquiry

AGREES = "agrees"


class Verdict(NamedTuple):
    difference: tuple | None
    excuse: str | None
    """AGREES, a proven excuse, or None for a failure."""
    is_plain_binary: bool
    r_repeats: bool | None
    """Whether R agrees with itself after a shuffle of the rows, in the same folds."""


def judge(seed, r, *, shuffles=True):
    call = random_call(seed, r)
    tree = fit(call)
    theirs, ours = ask_r(r, call), ask_stattree(tree, call)
    difference, excuse, r_repeats = first_difference(theirs, ours), AGREES, None
    if difference:
        with np.errstate(divide="ignore", invalid="ignore"):
            excuse = Inquiry(r, call, tree, theirs, ours).excuse(*difference)
    if shuffles:
        folds = None
        if tree.training.folds is not None:
            folds = np.ones(len(call.data), int)
            folds[tree.training.index] = tree.training.folds
        again = ask_r(r, call.shuffled(folds))
        r_repeats = first_difference(theirs, {**again, "where": theirs["where"]}) is None
    return Verdict(difference, excuse, call.is_plain_binary, r_repeats)
