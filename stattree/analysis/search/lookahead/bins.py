"""The engine's codes in fine bins for single splits, and in coarse bins for pairs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.sums import Places
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.predictors import Predictor
from stattree.stats.intervals import Floats

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_FINE_BINS, _COARSE_BINS = 128, 16
# Every division of this many levels is tried. A factor with more is tested as a whole.
FEW_LEVELS = 8
_MOST_PAIRED_SIDES, _LEAST_PAIRED_SHARE = 40, 0.03


class Axes(NamedTuple):
    """Ways to divide each predictor's bins: fine ones first, and then coarse ones.

    A side is a set of bins: an `earlier` side of its axis (or -1 for none) and one `bin` more.
    """

    n_bins: Integers
    first_side: Integers
    earlier: Integers
    bin: Integers
    first_bin: Integers
    """Where each predictor's fine bins start in `coarse`."""
    coarse: NDArray[np.uint8]
    """The coarse bin of each fine one."""


@dataclass(frozen=True, eq=False)
class Bins:
    """`fine` is by predictor, then row. A factor's bin 0 holds its missing values.

    A missing number shares the bin of the median, so that it follows most of the rows.
    """

    fine: NDArray[np.uint16]
    axes: Axes
    is_unordered: Mask

    @classmethod
    def of(
        cls,
        predictors: Sequence[Predictor],
        codes: Sequence[NDArray[np.int32]],
        counts: Floats | None,
    ) -> "Bins":
        is_unordered = np.array([predictor.kind == "factor" for predictor in predictors])
        fine = np.empty((len(codes), len(codes[0])), np.uint16)

        def one(variable: int) -> tuple[Places, list[tuple[int, int]], list[tuple[int, int]]]:
            shifted = codes[variable] + 1
            if is_unordered[variable]:
                fine[variable] = shifted
                return _factor_axes(np.bincount(shifted, counts))
            sizes = np.bincount(shifted, counts, 2)
            bins = quantile_bins(sizes[1:], _FINE_BINS)
            bins = np.append(bins[sizes[1:].cumsum().searchsorted(sizes[1:].sum() / 2)], bins)
            bins.astype(np.uint16).take(shifted, out=fine[variable], mode="clip")
            coarse = quantile_bins(np.bincount(bins, sizes), _COARSE_BINS)
            return coarse, _prefixes(len(coarse)), _prefixes(coarse.max() + 1)

        found = map_in_threads(one, range(len(codes)), is_worth_it=fine.size > 200_000)
        coarse, fine_sides, coarse_sides = zip(*found, strict=True)
        sides = (*fine_sides, *coarse_sides)
        earlier, bin = np.array([*itertools.chain(*sides)], np.int64).reshape(-1, 2).T.copy()
        n_bins = np.array([*map(len, coarse), *(each.max() + 1 for each in coarse)], np.int64)
        first_side = np.cumsum([0, *map(len, sides)], dtype=np.int64)
        first_bin = np.cumsum([0, *map(len, coarse)], dtype=np.int64)
        lookup = np.concatenate(coarse).astype(np.uint8)
        return cls(fine, Axes(n_bins, first_side, earlier, bin, first_bin, lookup), is_unordered)

    def __len__(self) -> int:
        return len(self.fine)

    def n_sides(self, axis: int) -> int:
        return int(self.axes.first_side[axis + 1] - self.axes.first_side[axis])

    def coarse(self, variable: int) -> NDArray[np.uint8]:
        return self.axes.coarse[self.axes.first_bin[variable] : self.axes.first_bin[variable + 1]]

    def members(self, axis: int, side: int) -> Mask:
        """Which of a predictor's fine bins a side holds."""
        axes, inside = self.axes, np.zeros(self.axes.n_bins[axis], bool)
        while side >= 0:
            inside[axes.bin[axes.first_side[axis] + side]] = True
            side = axes.earlier[axes.first_side[axis] + side]
        return inside if axis < len(self) else inside[self.coarse(axis - len(self))]


def quantile_bins(sizes: NDArray[Any], most: int) -> Places:
    """Consecutive values in bins of about equal size. A few values each have their own."""
    is_present = sizes > 0
    if np.count_nonzero(is_present) <= most:
        return np.asarray(np.maximum(is_present.cumsum() - 1, 0))
    bins = ((sizes.cumsum() - sizes / 2) * (most / sizes.sum())).astype(np.intp)
    is_used = np.bincount(bins, is_present, most + 1) > 0
    return np.asarray(np.maximum(is_used.cumsum() - 1, 0)[bins])


def _prefixes(count: int) -> list[tuple[int, int]]:
    return [(bin - 1, bin) for bin in range(count - 1)]


def _factor_axes(
    sizes: NDArray[Any],
) -> tuple[Places, list[tuple[int, int]], list[tuple[int, int]]]:
    """In pairs, the largest levels have their own bins and the others share one."""
    present = np.flatnonzero(sizes)
    largest = present[np.argsort(-sizes[present], kind="stable")]
    largest = largest[sizes[largest] >= sizes.sum() * _LEAST_PAIRED_SHARE]
    coarse = np.full(len(sizes), len(largest) - (len(largest) == len(present)))
    coarse[largest] = np.arange(len(largest))
    most = 2 ** (FEW_LEVELS - 1) if len(present) <= FEW_LEVELS else 0
    return (
        coarse,
        _subsets(present.tolist(), most),
        _subsets([*range(coarse.max() + 1)], _MOST_PAIRED_SIDES),
    )


def _subsets(bins: list[int], most: int) -> list[tuple[int, int]]:
    """One side of each division: single bins, then twos and so on, up to `most` sides."""
    places: dict[tuple[int, ...], int] = {(): -1}
    sides: list[tuple[int, int]] = []
    for size in range(1, len(bins) // 2 + 1):
        if (
            size > 1
            and len(sides) + math.comb(len(bins), size) // (1 + (2 * size == len(bins))) > most
        ):
            break
        subsets = list(itertools.combinations(bins, size))
        if 2 * size == len(bins):
            subsets = subsets[: len(subsets) // 2]
        for subset in subsets:
            places[subset] = len(sides)
            sides.append((places[subset[:-1]], subset[-1]))
    return sides
