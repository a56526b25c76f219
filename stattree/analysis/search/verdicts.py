"""What a test of a tree's nodes gives, however it allows for the search."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from stattree.analysis.outcomes.sums import Places
from stattree.stats.intervals import Floats

SEGMENT_ORIGIN = "stattree.segment"
"""The `origin` of a tree from the search that looks ahead."""


@dataclass(frozen=True)
class Adjustment:
    """How `p_adjusted` was made, with a sentence for the report.

    "simulation" and "bound" allow for the search. "plain" is `Options.adjust`, which is enough
    for a holdout and for segments that were stated beforehand.
    """

    method: Literal["simulation", "bound", "plain"]
    description: str
    simulations: int = 0
    critical: float = math.nan
    """The normal score that a typical segment of two conditions had to pass."""


@dataclass(frozen=True)
class Verdicts:
    """Each node's adjusted p-values, the least that they can be, and its corrected estimate.

    `critical` is the normal score that a node's test must exceed for `p_adjusted` to be at most
    alpha. The intervals take their allowance for the search from it.
    """

    p_adjusted: Floats
    p_split: Floats
    p_floor: Floats
    corrected: Floats
    critical: Floats
    adjustment: Adjustment

    def take(self, places: Places) -> "Verdicts":
        arrays = {k: v[places] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]
