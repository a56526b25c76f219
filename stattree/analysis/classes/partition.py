"""Classes as a tree, so that they share its rules, routing and SQL."""

import numpy as np

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.lookahead.divisions import Division, Plan
from stattree.analysis.search.lookahead.search import Branch


def branch_of_classes(variable: int, of_row: Places, apart: int | None = None) -> Branch:
    """Halve the classes until each leaf holds one. The class that is `apart` is cut off first."""
    pending = [root := Branch(np.arange(len(of_row)))]
    while pending:
        branch = pending.pop()
        own = of_row[branch.positions]
        if own.min() < own.max():
            inside = own == apart if own.max() == apart else own <= (own.min() + own.max()) // 2
            pending += branch.divide(Plan(Division(variable, np.empty(0, bool), inside)))
    return root
