"""The seed that drew a model's rows. `prune` and tibbles forget the rows, but keep their order."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.findings import Places
from stattree.analysis.crosscheck.matching import RowMatcher
from stattree.cart.folds import seeding_steps

FAVOURITES = (123, 42, 1, 1234, 0, *range(2, 13), 100, 101, 111, 222, 321, 456, 999, 12345, 123456)
FAVOURITES += tuple(range(2015, 2031))
_SMALL_SEEDS = 200_000
# The Mersenne Twister's first 227 numbers each follow from three of its starting words.
_WORDS, _OFFSET = 226, 397
_MOST_MISSES, _MOST_SEEDS = 2, 3


def _tried() -> NDArray[np.uint32]:
    """Small numbers, runs of digits and dates."""
    days = pd.date_range("2005-01-01", "2035-12-31")
    runs = [int(digits[:size]) for digits in ("123456789", "987654321") for size in range(6, 10)]
    dates = days.year * 10_000 + days.month * 100 + days.day
    return np.concatenate([np.arange(_SMALL_SEEDS), runs, dates]).astype(np.uint32)


def _random_bits(seeds: NDArray[np.uint32], place: int) -> NDArray[Any]:
    """The top 16 bits of each seed's number at `place` (Matsumoto and Nishimura, 1998)."""
    factors, shifts = seeding_steps()
    first, second, far = (
        factors[k] * seeds + shifts[k] for k in (place, place + 1, place + _OFFSET)
    )
    y = (first & 0x80000000) | (second & 0x7FFFFFFF)
    y = far ^ (y >> 1) ^ ((y & 1) * np.uint32(0x9908B0DF))
    y ^= y >> 11
    y ^= (y << 7) & 0x9D2C5680
    y ^= (y << 15) & 0xEFC60000
    return np.asarray((y ^ (y >> 18)) >> 16, np.int64)


def likely_seeds(matcher: RowMatcher, table: Places) -> list[int]:
    """Seeds whose first draws from `table` have the nodes, or the outcomes, of the first rows."""
    seeds, bits = _tried(), int(np.ceil(np.log2(len(table))))
    drawn, misses = (
        np.zeros(len(seeds), np.intp),
        np.zeros((len(matcher.records), len(seeds)), np.int8),
    )
    words = bits // 16 + 1
    for start in range(0, min(_WORDS, matcher.size) - words, words):
        number = sum(_random_bits(seeds, start + k) << 16 * (words - 1 - k) for k in range(words))
        number &= (1 << bits) - 1
        rows = table[np.minimum(number, len(table) - 1)]
        counts = (number < len(table) - drawn) & matcher.is_usable[rows]
        for place, (ours, own) in enumerate(matcher.records):
            misses[place] += counts & (ours[rows] != own[drawn]) & (misses[place] < 99)
        # R moves its last row to the place of each that it draws, which costs the right seed a few.
        is_left = misses.min(axis=0) <= _MOST_MISSES + drawn**2 // len(table)
        seeds, drawn, misses = seeds[is_left], (drawn + counts)[is_left], misses[:, is_left]
        if len(seeds) <= 1:
            break
    return [int(seed) for seed in seeds[np.argsort(misses.sum(axis=0))[:_MOST_SEEDS]]]
