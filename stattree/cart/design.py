"""Coding the predictors once, for every fold and refit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.layout import VARIABLE, Design, Floats
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.predictors import Predictor

Codes = NDArray[np.int32]

# Bins only steer the search, and never move a cut. These sizes balance the two scans.
_ROWS_PER_BIN = 32
_FEWEST_BINS, _MOST_BINS = 16, 512
_BLOCK_CELLS = 1 << 16


class _Coding(NamedTuple):
    values: Floats
    only_code: Codes
    shift: int = 0


def code_predictors(predictors: Sequence[Predictor], columns: Sequence[NDArray[Any]]) -> Design:
    n_rows = len(columns[0])
    codes = np.empty((len(columns), n_rows), np.int32)
    # A wide table gets fewer bins, so that a node's sums stay in the processor's cache.
    rows_per_bin = max(_ROWS_PER_BIN, len(columns) // 2)
    n_bins = min(max(n_rows // rows_per_bin, _FEWEST_BINS), _MOST_BINS)
    variables = np.zeros(len(columns), VARIABLE)
    variables["is_unordered"] = [predictor.kind == "factor" for predictor in predictors]
    # Room for as many values as there could be. Pages that stay empty cost nothing.
    room = np.array([len(each.levels) if each.is_factor else n_rows for each in predictors])
    variables["first_value"] = starts = room.cumsum() - room
    values = np.empty(room.sum())

    def code(index: int) -> tuple[Codes, int]:
        if predictors[index].is_factor:
            codes[index] = columns[index]
            coding = _bin_a_value(np.arange(1.0, room[index] + 1))
        else:
            coding = _code_numbers(columns[index], codes[index], n_bins)
        values[starts[index] :][: len(coding.values)] = coding.values
        return coding.only_code, coding.shift

    codings = map_in_threads(code, range(len(columns)), is_worth_it=n_rows > 20_000)
    variables["n_bins"] = [len(only_code) for only_code, _ in codings]
    variables["first_bin"][1:] = variables["n_bins"][:-1].cumsum()
    variables["shift"] = [shift for _, shift in codings]
    only_code = np.concatenate([only_code for only_code, _ in codings])

    bins = np.empty((n_rows, len(columns)), np.uint16)
    shifts = variables["shift"].astype(np.int32)[:, None]
    step = max(_BLOCK_CELLS // len(columns), 32)
    for start in range(0, n_rows, step):
        bins[start : start + step] = ((codes[:, start : start + step] >> shifts) + 1).T
    return Design(
        codes, bins, variables, variables["first_bin"].astype(np.uint32), only_code, values
    )


def _bin_a_value(values: Floats) -> _Coding:
    return _Coding(values, np.arange(-1, len(values), dtype=np.int32))


def _code_numbers(numbers: Floats, codes: Codes, n_bins: int) -> _Coding:
    is_finite = np.isfinite(numbers)
    if is_finite.all():
        return _code_finite(numbers, codes, n_bins)
    codes[:] = -1
    if not is_finite.any():
        return _bin_a_value(np.empty(0))
    finite_codes = codes[is_finite]
    coding = _code_finite(numbers[is_finite], finite_codes, n_bins)
    codes[is_finite] = finite_codes
    return coding


def _code_finite(numbers: Floats, codes: Codes, n_bins: int) -> _Coding:
    lowest, highest = float(numbers.min()), float(numbers.max())
    if highest - lowest < 2 * n_bins and (numbers == np.rint(numbers)).all():
        steps = (numbers - lowest).astype(np.intp)
        is_present = np.bincount(steps) > 0
        (is_present.cumsum(dtype=np.int32) - 1).take(steps, out=codes, mode="clip")
        return _bin_a_value(np.flatnonzero(is_present).astype(np.float64) + lowest)

    order, ordered = _sort(numbers)
    is_edge = np.concatenate(([True], ordered[1:] != ordered[:-1], [True]))
    edges = np.flatnonzero(is_edge).astype(np.int32)
    starts, lengths = edges[:-1], np.diff(edges)
    if len(starts) <= 2 * n_bins:
        codes[order] = np.arange(len(starts), dtype=np.int32).repeat(lengths)
        return _bin_a_value(ordered.take(starts))

    # A value's code is the middle of its run in sorted order. So bins of equal width hold about
    # as many rows each, and a very common value has a bin to itself.
    middles = starts + lengths // 2
    codes[order] = middles.repeat(lengths)
    shift = ((len(numbers) - 1) // n_bins).bit_length()
    firsts = middles.searchsorted(
        np.arange(((len(numbers) - 1) >> shift) + 2, dtype=np.int32) << shift
    )
    only_code = np.where(np.diff(firsts) == 1, middles.take(firsts[:-1], mode="clip"), -1)
    return _Coding(ordered, np.concatenate(([-1], only_code), dtype=np.int32), shift)


def _sort(numbers: Floats) -> tuple[NDArray[np.int64], Floats]:
    """`argsort`, and the sorted numbers. NumPy sorts four times as fast as it finds an order.

    So each number gives up its last bits to its position, and the few that then tie are put right.
    """
    mask = (1 << len(numbers).bit_length()) - 1
    order = numbers.view(np.int64) & ~mask
    order |= np.arange(len(numbers), dtype=np.uint32)
    order.view(np.float64).sort()
    order &= mask
    ordered = numbers.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        again = ordered.argsort(kind="stable")
        return order.take(again), ordered.take(again)
    return order, ordered
