"""Coding the predictors once, for every fold and refit."""

from collections.abc import Callable, Sequence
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
_BLOCK_CELLS = 1 << 18
_ROWS_WORTH_THREADS = 15_000
# Long columns are worked through in pieces, which need little memory and stay in the cache.
_PIECE = 1 << 16


class _Coding(NamedTuple):
    only_code: Codes
    shift: int = 0


def code_predictors(predictors: Sequence[Predictor], columns: Sequence[NDArray[Any]]) -> Design:
    return code_columns(predictors, columns.__getitem__, len(columns[0]))


def code_columns(
    predictors: Sequence[Predictor], column: Callable[[int], NDArray[Any]], n_rows: int
) -> Design:
    """`column` is asked once for each predictor's values, by its position."""
    n_columns = len(predictors)
    codes = np.empty((n_columns, n_rows), np.int32)
    # A wide table gets fewer bins, so that a node's sums stay in the processor's cache.
    rows_per_bin = max(_ROWS_PER_BIN, n_columns // 2)
    n_bins = min(max(n_rows // rows_per_bin, _FEWEST_BINS), _MOST_BINS)
    variables = np.zeros(n_columns, VARIABLE)
    variables["is_unordered"] = [predictor.kind == "factor" for predictor in predictors]
    # Room for as many values as there could be. Pages that stay empty cost nothing.
    room = np.array([len(each.levels) if each.is_factor else n_rows for each in predictors])
    variables["first_value"] = starts = room.cumsum() - room
    values = np.empty(room.sum())

    def code(index: int) -> _Coding:
        own_values = values[starts[index] :][: room[index]]
        if not predictors[index].is_factor:
            return _code_numbers(column(index), codes[index], own_values, n_bins)
        codes[index] = column(index)
        return _bin_a_value(np.arange(1.0, room[index] + 1), own_values)

    is_large = n_rows > _ROWS_WORTH_THREADS
    codings = map_in_threads(code, range(n_columns), is_worth_it=is_large)
    variables["n_bins"] = [len(coding.only_code) for coding in codings]
    variables["first_bin"][1:] = variables["n_bins"][:-1].cumsum()
    variables["shift"] = [coding.shift for coding in codings]
    only_code = np.concatenate([coding.only_code for coding in codings])

    bins = np.empty((n_rows, n_columns), np.uint16)
    shifts = variables["shift"].astype(np.int32)[:, None]
    step = max(_BLOCK_CELLS // n_columns, 32)

    def transpose(start: int) -> None:
        block = (codes[:, start : start + step] >> shifts).astype(np.uint16)
        block += 1
        bins[start : start + step] = block.T

    map_in_threads(transpose, range(0, n_rows, step), is_worth_it=is_large)
    return Design(
        codes, bins, variables, variables["first_bin"].astype(np.uint32), only_code, values
    )


def _pieces(length: int) -> list[slice]:
    return [slice(start, start + _PIECE) for start in range(0, length, _PIECE)]


def _bin_a_value(distinct: Floats, values: Floats) -> _Coding:
    values[: len(distinct)] = distinct
    return _Coding(np.arange(-1, len(distinct), dtype=np.int32))


def _code_numbers(numbers: Floats, codes: Codes, values: Floats, n_bins: int) -> _Coding:
    """Fill `codes`, and as much of `values` as they refer to."""
    is_finite = np.isfinite(numbers)
    if is_finite.all():
        return _code_finite(numbers, codes, values, n_bins)
    codes[:] = -1
    if not is_finite.any():
        return _bin_a_value(np.empty(0), values)
    finite = numbers[is_finite]
    finite_codes = np.empty(len(finite), np.int32)
    coding = _code_finite(finite, finite_codes, values[: len(finite)], n_bins)
    codes[is_finite] = finite_codes
    return coding


def _code_finite(numbers: Floats, codes: Codes, values: Floats, n_bins: int) -> _Coding:
    lowest, highest, pieces = float(numbers.min()), float(numbers.max()), _pieces(len(numbers))
    is_narrow = highest - lowest < 2 * n_bins
    if is_narrow and all((numbers[each] == np.rint(numbers[each])).all() for each in pieces):
        np.subtract(numbers, lowest, out=codes, casting="unsafe")
        is_present = np.zeros(int(highest - lowest) + 1, bool)
        for each in pieces:
            is_present[codes[each]] = True
            if is_present.all():
                break
        else:
            ranks = is_present.cumsum(dtype=np.int32) - 1
            for each in pieces:
                codes[each] = ranks.take(codes[each])
        return _bin_a_value(np.flatnonzero(is_present).astype(np.float64) + lowest, values)

    order = _sort(numbers, values)
    is_edge = np.concatenate(([True], values[1:] != values[:-1], [True]))
    edges = np.flatnonzero(is_edge).astype(np.int32)
    starts, lengths = edges[:-1], np.diff(edges)
    if len(starts) <= 2 * n_bins:
        codes[order] = np.arange(len(starts), dtype=np.int32).repeat(lengths)
        return _bin_a_value(values.take(starts), values)

    # A value's code is the middle of its run in sorted order. So bins of equal width hold about
    # as many rows each, and a very common value has a bin to itself.
    middles = starts + lengths // 2
    codes[order] = middles.repeat(lengths)
    shift = ((len(numbers) - 1) // n_bins).bit_length()
    firsts = middles.searchsorted(
        np.arange(((len(numbers) - 1) >> shift) + 2, dtype=np.int32) << shift
    )
    only_code = np.where(np.diff(firsts) == 1, middles.take(firsts[:-1], mode="clip"), -1)
    return _Coding(np.concatenate(([-1], only_code), dtype=np.int32), shift)


def _sort(numbers: Floats, ordered: Floats) -> NDArray[np.int64]:
    """Put the sorted numbers in `ordered`, and return their positions.

    NumPy sorts four times as fast as it finds an order. So each number gives up its last bits to
    its position, and the few that are then out of order are put right.
    """
    numbers = np.asarray(numbers, np.float64)
    mask = (1 << len(numbers).bit_length()) - 1
    order = numbers.view(np.int64) & ~mask
    order |= np.arange(len(numbers), dtype=np.uint32)
    order.view(np.float64).sort()
    order &= mask
    numbers.take(order, out=ordered, mode="clip")
    if (ordered[1:] < ordered[:-1]).any():
        again = ordered.argsort(kind="stable")
        order, ordered[:] = order.take(again), ordered.take(again)
    return order
