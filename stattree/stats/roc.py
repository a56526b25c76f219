"""ROC curves and DeLong's variance, from one sort of the scores.

A higher score always means the positive class: the direction is never guessed from the data.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.stats.intervals import Floats

Flags = NDArray[np.bool_]


class Placements(NamedTuple):
    """For each row, the share of the other class that it outranks rightly. A tie counts half.

    The mean of either array is the AUC (DeLong, DeLong and Clarke-Pearson, 1988).
    """

    positives: Floats
    negatives: Floats

    @property
    def standard_error(self) -> float:
        if min(map(len, self)) < 2:
            return math.nan
        return math.sqrt(sum(float(side.var(ddof=1)) / len(side) for side in self))

    def less(self, other: "Placements") -> "Placements":
        """The placements of the difference between two AUCs on the same rows."""
        return Placements(self.positives - other.positives, self.negatives - other.negatives)


class Ranking:
    """Positives and negatives at each distinct score."""

    def __init__(self, is_positive: Flags, score: Floats) -> None:
        self._scores, ranks = np.unique(score, return_inverse=True)
        self._positive_ranks, self._negative_ranks = ranks[is_positive], ranks[~is_positive]
        self._positives = np.bincount(self._positive_ranks, minlength=len(self._scores))
        self._negatives = np.bincount(self._negative_ranks, minlength=len(self._scores))
        self._negatives_beaten = self._negatives.cumsum() - self._negatives / 2

    @property
    def auc(self) -> float:
        """Summed in half-pairs, which is exact, so that equal areas compare as equal."""
        pairs = len(self._positive_ranks) * len(self._negative_ranks)
        return float((self._positives * self._negatives_beaten).sum() / pairs)

    def placements(self) -> Placements:
        positives, negatives = len(self._positive_ranks), len(self._negative_ranks)
        positives_above = positives - self._positives.cumsum() + self._positives / 2
        return Placements(
            self._negatives_beaten[self._positive_ranks] / negatives,
            positives_above[self._negative_ranks] / positives,
        )

    def around(self, threshold: float) -> tuple[float, float]:
        """The highest score that a threshold passes over, and the lowest that it flags."""
        scores = self._scores
        return (
            float(scores[scores < threshold].max(initial=-np.inf)),
            float(scores[scores >= threshold].min(initial=np.inf)),
        )

    def curve(self) -> tuple[Floats, NDArray[np.int64], NDArray[np.int64]]:
        """Falling thresholds, and the positives and negatives that score at or above each.

        As in pROC, thresholds lie midway between neighbouring scores.
        """
        lower, upper = self._scores[:-1], self._scores[1:]
        middle = lower / 2 + upper / 2
        # No float lies between two adjacent ones.
        thresholds = np.concatenate([[-np.inf], np.where(middle > lower, middle, upper), [np.inf]])
        hits, false_alarms = (
            np.append(0, counts[::-1].cumsum()) for counts in (self._positives, self._negatives)
        )
        return thresholds[::-1], hits, false_alarms


def z_statistic(difference: float, error: float) -> float:
    """Two scores that rank the rows alike do not differ, though the ratio is 0 / 0."""
    if error == 0:
        return math.copysign(math.inf, difference) if difference else 0.0
    return difference / error
