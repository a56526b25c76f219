"""Bühlmann and Straub's (1970) credibility."""

import numpy as np

from stattree.stats.intervals import Floats


def credibility_factors(means: Floats, variances: Floats) -> Floats:
    """Each group's weight on its own mean, given that mean's sampling variance.

    The variance between the groups' true means is estimated by moments, and is at least 0.
    """
    precisions = 1 / variances
    total = precisions.sum()
    squares = precisions @ (means - precisions @ means / total) ** 2
    room = total - precisions @ precisions / total
    between = max(squares - (len(means) - 1), 0) / room if room > 0 else 0.0
    return np.asarray(between / (between + variances))
