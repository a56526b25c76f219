"""Sampling without replacement, by R's rejection method."""

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.compiler import entry, int64


@entry
def draw(
    pool: NDArray[np.int32], drawn: NDArray[np.int32], left: int, words: NDArray[np.uint64]
) -> tuple[int, int]:
    """Draw from the first `left` items of `pool`. Returns how many are left, and the words used."""
    used, bits = 0, 31
    while left > 0:
        while bits > 0 and 1 << (bits - 1) >= left:
            bits -= 1
        needed = bits // 16 + 1
        if used + needed > len(words):
            break
        index = 0
        for word in words[used : used + needed]:
            index = index << 16 | int64(word) >> 16
        used += needed
        index &= (1 << bits) - 1
        if index < left:
            drawn[len(drawn) - left] = pool[index]
            left -= 1
            pool[index] = pool[left]
    return left, used
