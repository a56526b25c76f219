"""The rows that are tested, as checked numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.outcome import Outcome
from stattree.stats.intervals import Floats


@dataclass(frozen=True, eq=False)
class Rows:
    """`positions` leads back to the data. An absent base, weight or repeat count is 1.

    A row with trials becomes two, its events and its other trials, each with `repeats`.
    `cluster` holds codes from 0.
    """

    outcome: Outcome
    positions: NDArray[np.intp]
    value: Floats
    base: Floats | None = None
    weights: Floats | None = None
    repeats: Floats | None = None
    cluster: NDArray[np.intp] | None = None
    exposure: Floats | None = None
    excess: Floats | None = None

    def __len__(self) -> int:
        return len(self.value)

    @property
    def count(self) -> int:
        """How many rows these stand for."""
        return len(self) if self.repeats is None else int(self.repeats.sum())

    def take(self, which: NDArray[Any]) -> "Rows":
        arrays = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    def or_ones(self, values: Floats | None) -> Floats:
        return np.ones(len(self)) if values is None else values

    def weighted(self, values: Floats) -> Floats:
        """Values as they enter a total."""
        for factor in (self.weights, self.repeats):
            values = values if factor is None else values * factor
        return values

    def terms(self) -> dict[str, Floats]:
        """Each row's part in the sums that a test needs."""
        y, e = self.weighted(self.value), self.weighted(self.or_ones(self.base))
        terms = {"n": self.or_ones(self.repeats), "actual": y, "base": e}
        if self.outcome.is_plain_binary:
            return terms
        once = e if self.repeats is None else e / self.repeats
        terms |= {"yy": y * y / terms["n"], "ye": y * once, "ee": e * once}
        if self.base is None or self.outcome.base_power == 2:
            return terms | {"spread": terms["ee"]}
        return terms | {"spread": terms["ee"] / self.base}
