"""The arrays that the compiled loops read and write."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.uint32]
Records = NDArray[Any]

# Criteria. AGREEMENT scores surrogates, whose "classes" are the primary split's two sides.
GINI: Final = 0
INFORMATION: Final = 1
ANOVA: Final = 2
POISSON: Final = 3
AGREEMENT: Final = 4

# Columns of `Objective.rows`. Y is the class code, the amount or the time. Where every row counts
# once with a weight of 1, only those columns are stored that the criterion reads.
Y: Final = 0
EVENTS: Final = 1
WEIGHT: Final = 2
REPEATS: Final = 3

# A set of rows is summed up in N_SUMS numbers, or a multiple of that for many classes:
#   classes    usable rows, each class's weight, then the mass of them all
#   anova      usable rows, weight, weighted sum, weighted sum of squares
#   poisson    usable rows, weight, weighted time, weighted events
#   agreement  usable rows, weight sent left, weight sent right, rows sent left
N_SUMS: Final = 4


def _record(integers: str, floats: str) -> np.dtype[Any]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields)


# A variable's first bin is for missing values. Code c is in `first_bin + 1 + (c >> shift)`.
VARIABLE = _record("first_bin n_bins shift is_unordered first_value", "")

# Codes up to `low_code` take the side `below`. A factor's sides start at `first_side`.
# `inner_bound` is the most that `improve` could be for a cut inside a mixed bin.
SPLIT = _record(
    "variable count n_low below low_code high_code first_side is_tied has_equal_values",
    "improve noise adj cut inner_bound",
)

# A node holds `order[start:stop]`; those from `own_start` on go to neither child. The `held_`
# three do the same for held-out rows. The right child follows the left one.
NODE = _record(
    "number parent left depth n start own_start stop held_start held_own_start held_stop "
    "first_split first_side n_competing n_surrogates subtree_splits slot",
    "value risk complexity complexity_bound subtree_risk centre anchor_risk",
)


class Design(NamedTuple):
    """Predictors as integer codes that keep their order. All folds and refits share one."""

    codes: NDArray[np.int32]
    """By variable, then row. A missing or infinite value is -1."""
    bins: NDArray[np.uint16]
    """By row, then variable: the bin, counted from the variable's first."""
    variables: Records
    first_bins: NDArray[np.uint32]
    only_code: NDArray[np.int32]
    """The one code in each bin, or -1 in a mixed bin, which holds several."""
    values: Floats
    """The number that each code stands for."""


class Objective(NamedTuple):
    """A response and the criterion that scores it."""

    criterion: int
    width: int
    """How many numbers sum up a set of rows."""
    rows: Floats
    priors: Floats
    """Each class's prior over its observed share."""
    masses: Floats
    """What a unit of each class's weight counts for in splitting."""
    loss: Floats
    shrinkage: float
    """The prior's worth in events."""
    has_whole_masses: bool
    """Whether sums are exact, so that the order of adding cannot change a score."""
    has_whole_weights: bool


class Limits(NamedTuple):
    minsplit: int
    minbucket: int
    maxdepth: int
    maxcompete: int
    maxsurrogate: int
    usesurrogate: int
    surrogatestyle: int
    cp: float
    risk_scale: float
    """The risk that cp is a share of. NaN stands for the root's own."""
    keeps_splits: bool
    rounds_as_r: bool


class Scratch(NamedTuple):
    """One thread's working space for the search."""

    costs: Floats
    found: Records
    """Each variable's best split."""
    level_sides: NDArray[np.int8]
    ranking: NDArray[np.int64]
    running: Floats
    """By sum, then position: the sums of a variable's filled bins before that position."""
    gain_bounds: Floats
    """By position: the most that a cut before or inside that bin could gain."""
    level_keys: Floats
    is_open: NDArray[np.uint8]
    """The mixed bins whose rows are being searched one by one."""
    sequence: NDArray[np.int64]
    keys: NDArray[np.int64]
    spare_keys: NDArray[np.int64]
    digit_counts: NDArray[np.int64]
    spare_histogram: Floats
    sums: Floats
    """Rows LOW, HIGH, TOTAL, SHARES and BOUND."""
    low_column: Floats
    """Row LOW of `sums` again, in the shape of `running`."""
    stop: NDArray[np.uint8]
    """Once this is set, every long loop ends early, and the tree is thrown away."""


LOW: Final = 0
HIGH: Final = 1
TOTAL: Final = 2
SHARES: Final = 3
BOUND: Final = 4


class Routing(NamedTuple):
    """The rows on their way down the tree."""

    order: Rows
    held: Rows
    side: NDArray[np.int8]
    waiting: Rows
    held_waiting: Rows
    spare: Rows


class Output(NamedTuple):
    nodes: Records
    node_sums: Floats
    splits: Records
    sides: NDArray[np.int8]
    used: NDArray[np.int64]
    """How many nodes, splits and sides are filled."""
