"""A stable sort of packed keys: what to sort by in the high bits, whose it is in the low."""

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.compiler import kernel
from stattree.cart.kernels.summing import clear

Keys = NDArray[np.int64]
DIGIT_BITS = 8
_DIGIT = (1 << DIGIT_BITS) - 1
_FEW = 48


@kernel
def sort_keys(keys: Keys, spare: Keys, counts: Keys, owner_bits: int) -> None:
    """Sort keys that are not negative by all but their last `owner_bits` bits."""
    if len(keys) <= _FEW:
        for last in range(1, len(keys)):
            key, position = keys[last], last
            while position > 0 and keys[position - 1] >> owner_bits > key >> owner_bits:
                keys[position] = keys[position - 1]
                position -= 1
            keys[position] = key
        return
    varying = 0
    for key in keys:
        varying |= key ^ keys[0]
    for shift in range(owner_bits, 63, DIGIT_BITS):
        if (varying >> shift) & _DIGIT == 0:
            continue
        clear(counts)
        for position in range(len(keys)):
            spare[position] = keys[position]
            counts[(keys[position] >> shift) & _DIGIT] += 1
        before = 0
        for digit in range(len(counts)):
            counts[digit], before = before, before + counts[digit]
        for key in spare[: len(keys)]:
            digit = (key >> shift) & _DIGIT
            keys[np.uint64(counts[digit])] = key
            counts[digit] += 1
