"""Ties between splits, settled as R settles them.

R gives a tie to whichever score rounds higher. So where splits tie, their variables are searched
again with every sum added up row by row, in the order that gives R's rounding.
"""

from stattree.cart.kernels.compiler import int64, kernel
from stattree.cart.kernels.cuts import ROW_BITS, ROW_MASK
from stattree.cart.kernels.layout import ANOVA, TOTAL, Design, Rows, Scratch
from stattree.cart.kernels.sorting import sort_keys
from stattree.cart.kernels.summing import Summand, add_row, clear, terms_of, weight_of

# Among more rows than this, R's rounding all but always hangs on their order. The first then wins.
MOST_ROWS = 20_000


@kernel
def sort_as_r(index: int, design: Design, scratch: Scratch, rows: Rows) -> None:
    """Put the rows in `scratch.keys`: by value for a number, in the data's order for a factor."""
    is_ordered, keys = 1 - design.variables[index].is_unordered, scratch.keys[: len(rows)]
    for position, row in enumerate(rows):
        keys[position] = max(int64(design.codes[index, row]), 0) * is_ordered << ROW_BITS | row
    sort_keys(keys, scratch.spare_keys, scratch.digit_counts, int64(0))


@kernel
def sum_as_r(
    index: int, summand: Summand, design: Design, scratch: Scratch, rows: Rows
) -> tuple[Summand, int]:
    """Redo one variable's total and, in the spare histogram, its bins. Its rows become the keys."""
    variable, codes = design.variables[index], design.codes[index]
    sort_as_r(index, design, scratch, rows)
    keys, n_keys = scratch.keys[: len(rows)], 0
    for key in keys:
        keys[n_keys] = key
        n_keys += codes[key & ROW_MASK] >= 0 and weight_of(summand.rows, key & ROW_MASK) > 0
    for position in range(1, n_keys * (1 - variable.is_unordered)):
        row, before = keys[position] & ROW_MASK, keys[position - 1] & ROW_MASK
        if codes[row] == codes[before] and terms_of(summand, row) != terms_of(summand, before):
            scratch.found[index].has_equal_values = True
    total, width, first = scratch.sums[TOTAL], summand.width, variable.first_bin
    centre = 0.0
    for step in range(1 + (summand.criterion == ANOVA)):
        summand = Summand(
            summand.criterion, width, summand.masses, summand.rows, summand.side, centre
        )
        clear(total)
        clear(scratch.spare_histogram[first * width : (first + variable.n_bins) * width])
        for key in keys[:n_keys]:
            row = key & ROW_MASK
            terms, at = terms_of(summand, row), (first + design.bins[row, index]) * width
            add_row(total, int64(0), summand, row, terms, 1.0)
            add_row(scratch.spare_histogram, at, summand, row, terms, 1.0)
        centre = total[2] / total[1]
        if step == 1:
            total[2] = 0.0  # Distances from the mean sum to nothing, and R takes that as exact.
    for bin_ in range(first, first + variable.n_bins):
        scratch.is_open[bin_] = 1
    return summand, 0 if variable.is_unordered else n_keys
