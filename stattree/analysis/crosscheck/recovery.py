"""Which rows of a file a model was fitted on. Each guess counts only if the rows recount."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, product
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck.filters import FilterColumn, Mask, filter_columns, rows_with
from stattree.analysis.crosscheck.findings import Places
from stattree.analysis.crosscheck.matching import LIKELY, RowMatcher
from stattree.analysis.crosscheck.rows import computed, source_of
from stattree.analysis.crosscheck.seeds import FAVOURITES, likely_seeds
from stattree.cart.folds import r_folds
from stattree.data.formulas.syntax import r_source
from stattree.data.labels import label_of
from stattree.messages import say
from stattree.tree.names import r_name

# Where the model keeps only totals, a small tree's could match some draw by chance.
_NODES_TO_TELL = 7
_MOST_RECOUNTS, _CELLS_TO_FILTER, _LONGEST_RULE = 12, 60_000_000, 200


@dataclass(frozen=True, eq=False)
class FoundRows:
    """Positions in the data, in the model's order, and how they were found."""

    places: Places
    how: str
    is_found: bool = True
    speaks_for_itself: bool = True
    """False for rows that were picked to resemble the model's, so that only a recount tells."""


def recover(matcher: RowMatcher, seed: int | None, recounts: Callable[[Places], bool]) -> FoundRows:
    """The rows that recount; else rows that are the model's but for some change; else all."""
    search = _RowSearch(matcher, seed)
    stated = list(search.stated())
    likely = [each for each in stated if matcher.likeness(each.places) >= LIKELY]
    # The rows may be in another order, and then only their number speaks for them.
    sized = [
        each for each in (search.subset, search.whole) if each and len(each.places) == matcher.size
    ]
    for each in dict.fromkeys([*likely, *sized]):
        if recounts(each.places):
            return each
    whole = [each for each in sized if each is search.whole]
    likely = [each for each in likely if matcher.is_convincing(each.places)]
    if likely:
        return likely[0]
    if whole and not source_of(matcher.tree).is_resampled and not search.has_repeats:
        return whole[0]
    guesses = (each for each in search.guessed() if matcher.likeness(each.places) >= search.least)
    for each in islice(guesses, _MOST_RECOUNTS):
        if recounts(each.places):
            return each
        if each.speaks_for_itself and matcher.is_convincing(each.places):
            likely.append(each)
    if found := likely or sized:
        return max(found, key=lambda each: matcher.likeness(each.places))
    return replace(search.subset or search.whole, is_found=False)


class _RowSearch:
    def __init__(self, matcher: RowMatcher, seed: int | None) -> None:
        self.matcher, self.seed, self.tree, self.data = matcher, seed, matcher.tree, matcher.data
        self.source, self.size = source_of(self.tree), matcher.size
        self.whole = self._rows(np.ones(len(self.data), bool), say("all the rows"))
        self.least = LIKELY if matcher.records else 0.75
        training = self.tree.training
        self.names = training.index if training else pd.Index([])
        self.has_repeats = not self.names.is_unique and self.tree.is_from_r

    def _rows(self, chosen: Mask, how: str) -> FoundRows:
        return FoundRows(self.matcher.usable(np.flatnonzero(chosen)), how)

    @cached_property
    def subset(self) -> FoundRows | None:
        chosen = computed(self.source.subset, self.data)
        if chosen is None or self.source.subset is None or not (chosen == 1).any():
            return None
        rule = r_source(self.source.subset)
        how = say("the rows with {rule}, as the model records", rule=rule)
        if len(rule) > _LONGEST_RULE:
            how = say("the rows that the recipe keeps")
        return self._rows(chosen == 1, how)

    @cached_property
    def _columns(self) -> list[FilterColumn]:
        return filter_columns(self.data)

    @cached_property
    def _bases(self) -> list[tuple[Mask, str]]:
        """The tables that are commonly left when a file has been cleaned."""
        has_word = np.logical_or.reduce([column.may_be_gaps for column in self._columns])
        bases = [
            (self.data.notna().all(axis=1).to_numpy(), say("the rows with no gap in any column")),
            (self.matcher.is_complete, say("the rows with no gap in the model's columns")),
            (~has_word, say("the rows with no gap, and no mark for one, in any column")),
        ]
        distinct: dict[bytes, tuple[Mask, str]] = {}
        for mask, how in bases:
            distinct.setdefault(mask.tobytes(), (mask, how))
        return [(mask, how) for mask, how in distinct.values() if mask.any() and not mask.all()]

    def stated(self) -> Iterator[FoundRows]:
        """What the model itself records."""
        yield from filter(None, [self.subset, self.whole])
        if (named := self._named(self.names)) is not None:
            yield FoundRows(named, say("the rows that the model names"))
        for mask, how in self._bases:
            yield self._rows(mask, how)

    def _named(self, names: "pd.Index[Any]") -> Places | None:
        """Where R's row names point: to positions, to the table's index, or to a column."""
        if not len(names):
            return None
        keys: list[pd.Index[Any]] = [self.data.index]
        if self.tree.is_from_r and names.dtype.kind == "i" and self.data is not self.source.data:
            keys.insert(0, pd.RangeIndex(1, len(self.data) + 1))
        columns = (pd.Index(c) for _, c in self.data.items() if c.dtype.kind != "f" and c.is_unique)
        found = []
        for key in chain(keys, columns if self.tree.is_from_r else ()):
            if names.dtype.kind != "i" and self.tree.is_from_r:
                spell = r_name if self.source.wrapper == "caret" else str
                key = pd.Index([spell(label_of(value)) for value in key])
            if key.is_unique and (places := key.get_indexer(names)).min() >= 0:
                found.append(places.astype(np.intp))
                if self.matcher.likeness(found[-1]) >= LIKELY:
                    return found[-1]
        return found[0] if found else None

    def guessed(self) -> Iterator[FoundRows]:
        given = self.source.data
        preferred = None if given is None else self._named(given.index)
        by_values = self.matcher.by_values(preferred)
        if by_values is not None and self.source.columns:
            yield FoundRows(by_values, say("the rows whose values the model stores"))
        if len(self.whole.places) <= self.size:
            return
        yield from self._filtered()
        yield from self._drawn()
        yield from self._named_after_filter()
        if by_values is not None:
            how = say("the rows whose outcomes the model stores")
            yield FoundRows(by_values, how, speaks_for_itself=False)
        if self.matcher.records:
            yield from self._filtered_twice()

    def _filtered(self) -> Iterator[FoundRows]:
        places, size = self.whole.places, self.size
        yield FoundRows(places[:size], say("the first {count:,} rows", count=size))
        yield FoundRows(places[-size:], say("the last {count:,} rows", count=size))
        for column in self._columns:
            for mask, rule in column.of_size(self.matcher.is_usable, size):
                yield self._rows(mask, rows_with(rule))
        yield self._rows(~self.data.duplicated().to_numpy(), say("the distinct rows"))

    def _coarse(self) -> Iterator[tuple[Mask, str]]:
        filters = ((mask, rule) for column in self._columns for mask, rule in column.coarse())
        return islice(filters, _CELLS_TO_FILTER // len(self.data) // len(self._columns) + 5)

    def _filtered_twice(self) -> Iterator[FoundRows]:
        for base, how in self._bases:
            for column in self._columns:
                for mask, rule in column.of_size(base & self.matcher.is_usable, self.size):
                    yield self._rows(base & mask, say("{rows} and {rule}", rows=how, rule=rule))
        for base, first in self._coarse():
            if (base := base & self.matcher.is_usable).sum() > self.size:
                for column in self._columns:
                    for mask, rule in column.of_size(base, self.size):
                        yield self._rows(base & mask, rows_with(first, rule))

    def _drawn(self) -> Iterator[FoundRows]:
        matcher, size = self.matcher, self.size + self.tree.n_dropped
        is_telling = bool(matcher.records) or len(self.tree.nodes) >= _NODES_TO_TELL
        tables = [np.arange(len(self.data)), *(np.flatnonzero(mask) for mask, _ in self._bases)]
        tables = list({len(table): table for table in tables if len(table) > size}.values())
        draws = chain(
            product([] if self.seed is None else [self.seed], tables),
            ((s, t) for t in (tables if matcher.records else ()) for s in likely_seeds(matcher, t)),
            product(FAVOURITES if is_telling else (), tables),
        )
        for seed, table in draws:
            how = say("the rows that sample() draws after set.seed({seed})", seed=seed)
            order = table[r_folds(len(table), len(table), seed) - 1]  # R's sample(n)
            for drawn in (order[:size], np.sort(order[:size]), np.sort(order[-size:])):
                # Gaps leave a printed tree so much room that some draw among many would fit it.
                places = matcher.usable(drawn)
                if seed == self.seed or matcher.is_convincing(places):
                    yield FoundRows(places, how)

    def _named_after_filter(self) -> Iterator[FoundRows]:
        """dplyr numbers the rows afresh, and a later split keeps those numbers."""
        if self.names.dtype.kind != "i" or not self.tree.is_from_r:
            return
        filters = ((mask, rows_with(rule)) for mask, rule in self._coarse())
        for mask, how in chain(self._bases, filters):
            if self.names.min() >= 1 and self.names.max() <= len(table := np.flatnonzero(mask)):
                how = say("the rows that the model names among {rows}", rows=how)
                yield FoundRows(table[self.names.to_numpy() - 1], how)
