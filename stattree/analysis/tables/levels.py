"""The rows of one outcome's tables: the segment table of every level, with its relativity."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Sums
from stattree.analysis.segments.table import fixed_table
from stattree.analysis.sources.crossing import Banding, Margin
from stattree.analysis.study.options import Options
from stattree.analysis.tables.factors import RatingFactor, Tabulation
from stattree.data.labels import label_of, match_labels
from stattree.errors import StattreeError
from stattree.stats.intervals import Floats
from stattree.tree.rules import ROOT_RULE


def term_name(factors: Sequence[RatingFactor], term: Margin) -> str:
    return ":".join(factors[at].name for at in term)


def level_table(
    outcome: Outcome,
    found: Tabulation,
    sums: Sums,
    fitted: Mapping[Margin, Floats],
    bases: Mapping[str, Any],
    options: Options,
) -> pd.DataFrame:
    """The root, and then each term's levels. `fitted` is what a pair's factors give apart."""
    rows: list[tuple[Any, ...]] = [(None, None, None, None, ROOT_RULE)]
    for term, cells in found.cells.items():
        name = term_name(found.factors, term)
        for codes in zip(*(own.tolist() for own in cells.codes), strict=True):
            groups = [found.factors[at].levels[code] for at, code in zip(term, codes, strict=True)]
            titles = [str(group.title) for group in groups]
            rule = " and ".join(group.rule for group in groups)
            rows.append((name, ":".join(titles), *(titles if titles[1:] else (None, None)), rule))
    columns = ["factor", "level", "first_level", "second_level", "rule"]
    labels = pd.DataFrame(rows, columns=columns, dtype="str")
    labels = labels.assign(
        node=labels.index + 1, depth=np.sign(labels.index), leaf=labels.index > 0
    )
    table = fixed_table(outcome, labels, sums, options)

    reference, apart, start = np.zeros(len(table), np.int64), np.full(len(table), np.nan), 1
    for term, cells in found.cells.items():
        own = slice(start, start := start + len(cells.sums["n"]))
        reference[own] = own.start + _base_cell(found, term, bases)
        apart[own] = fitted[term] if len(term) > 1 else np.nan
    expected = sums["base"] * (1 if outcome.expected else table["estimate"].iloc[0])
    return table.assign(
        exposure=table.get("exposure", table["n"]),
        actual=sums["actual"],
        expected=expected,
        is_base=reference == table.index,
        **_relativities(table, reference),
        main_effects=apart,
    )


def _base_cell(found: Tabulation, term: Margin, bases: Mapping[str, Any]) -> int:
    """The largest cell that has any outcome, among those of the levels that were asked for."""
    cells = found.cells[term]
    is_asked = np.ones(len(cells.sums["n"]), bool)
    is_known = is_asked.copy()
    for at, codes in zip(term, cells.codes, strict=True):
        factor = found.factors[at]
        is_known &= np.array([group.label is not None for group in factor.levels])[codes]
        if factor.name in bases:
            is_asked &= codes == _place_of(factor, bases[factor.name])
    # Rounding keeps the order of an engine's additions from breaking a tie.
    size = np.round(cells.sums["base"] / cells.sums["base"].sum(), 10)
    return int(np.lexsort((-size, ~is_known, cells.sums["actual"] == 0, ~is_asked))[0])


def _place_of(factor: RatingFactor, level: Any) -> int:
    """A level by its name, in which a hyphen may stand for a dash, or a band by a number in it."""
    name, grouping = label_of(level), factor.grouping
    if isinstance(grouping, Banding) and not np.isnan(x := pd.to_numeric(name, errors="coerce")):
        name = name if name in grouping.titles else grouping.titles[bisect_right(grouping.edges, x)]
    titles = [group.title.replace("–", "-") for group in factor.levels]
    if (place := int(match_labels([name.replace("–", "-")], titles)[0])) >= 0:
        return place
    known = ", ".join(titles[:15])
    raise StattreeError(f"{factor.name} has no level {level!r} to be the base. It has {known}.")


@np.errstate(all="ignore")
def _relativities(table: pd.DataFrame, reference: Any) -> dict[str, Floats]:
    """The limits join those of the two estimates on a log scale (Zou and Donner, 2008)."""
    mean, low, high = (table[key].to_numpy() for key in ("estimate", "conf_low", "conf_high"))
    ratio = np.where((mean >= 0) & (mean[reference] > 0), mean / mean[reference], np.nan)
    below, above = np.log(mean / np.maximum(low, 0)), np.log(high / mean)
    lowest = np.where(ratio == 0, 0, ratio / np.exp(np.hypot(below, above[reference])))
    highest = ratio * np.exp(np.hypot(above, below[reference]))
    highest = np.where(ratio == 0, high / mean[reference], highest)
    is_base = reference == np.arange(len(reference))
    return {
        "relativity": ratio,
        "relativity_low": np.where(is_base, np.nan, lowest),
        "relativity_high": np.where(is_base, np.nan, highest),
    }
