"""The parts of a tree: splits and nodes, numbered as rpart numbers them."""

import math
from dataclasses import dataclass, replace
from typing import Final

LEFT: Final = -1
NOWHERE: Final = 0
RIGHT: Final = 1


@dataclass(frozen=True, slots=True)
class Split:
    """A question about one predictor, as a primary split, a competitor or a surrogate."""

    variable: int
    """Position among the tree's predictors."""
    cut: float = math.nan
    """For a number: the question is `x < cut`."""
    below: int = LEFT
    """For a number: the side that `x < cut` takes."""
    sides: tuple[int, ...] | None = None
    """For a factor, ordered or not: each level's side. A NOWHERE level counts as missing."""
    missing: int = NOWHERE
    """The side that a gap takes. rpart has none; scikit-learn learns one."""
    count: int = 0
    improve: float = 0.0
    """R's `improve`; for a surrogate, its agreement."""
    adj: float = 0.0
    unseen: int = NOWHERE
    """The side that a level never seen takes, where a scikit-learn encoder allows such levels."""


@dataclass(frozen=True, slots=True)
class Node:
    """One row of rpart's frame. The children of node k are 2k (left) and 2k + 1."""

    number: int
    n: int
    weight: float
    risk: float
    value: float
    """R's `yval`: the mean, the rate, or the class number counted from 1."""
    details: tuple[float, ...] = ()
    """R's `yval2`. Class: yval, each class's weight, each probability, P(node). Rates: rate,
    events. Anova: empty."""
    complexity: float = 0.0
    primary: Split | None = None
    competitors: tuple[Split, ...] = ()
    surrogates: tuple[Split, ...] = ()

    @property
    def depth(self) -> int:
        return self.number.bit_length() - 1

    @property
    def is_leaf(self) -> bool:
        return self.primary is None

    @property
    def class_weights(self) -> tuple[float, ...]:
        """In a classification tree, the weight of each class."""
        return self.details[1 : len(self.details) // 2]

    @property
    def probabilities(self) -> tuple[float, ...]:
        """In a classification tree, the probability of each class."""
        return self.details[len(self.details) // 2 : -1]

    @property
    def splits(self) -> tuple[Split, ...]:
        """Every split, in the order of R's `splits` matrix."""
        return (self.primary, *self.competitors, *self.surrogates) if self.primary else ()

    def as_leaf(self) -> "Node":
        return replace(self, primary=None, competitors=(), surrogates=())


def lineage(number: int) -> list[int]:
    """The node numbers from the root down to `number`."""
    return [number >> shift for shift in reversed(range(number.bit_length()))]
