"""The factors of a set of tables, and their counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.sums import Places, Sums
from stattree.analysis.sources.crossing import Banding, CellSums, CrossPlan, Margin
from stattree.analysis.sources.partitions import (
    MAX_GROUPS,
    MISSING_LEVEL,
    Group,
    Grouping,
    display_order,
)
from stattree.analysis.sources.source import Counted, RowSource
from stattree.analysis.tables.bands import USUAL_BANDS, band_dates, band_number
from stattree.data.formulas.evaluation import compute, match_name
from stattree.data.formulas.syntax import Call, Column, Expression, deparse
from stattree.data.identifiers import is_identifier
from stattree.errors import DataError, StattreeError


@dataclass(frozen=True)
class RatingFactor:
    """A variable and how its rows are grouped. `is_ordered` levels lie along a scale."""

    name: str
    grouping: Grouping
    is_ordered: bool
    levels: tuple[Group, ...] = ()
    """The levels that occur, in their own order, once they have been counted."""


def rating_factors(
    variables: Sequence[Expression], frame: pd.DataFrame, source: RowSource, bands: Any = None
) -> list[RatingFactor]:
    """Numbers and dates fall into bands. `bands` is as for `factor_tables`."""
    factors, scales = [], {}
    for at, variable in enumerate(variables):
        kind = compute(variable, frame.head(999)).kind
        match variable:
            case Call("factor" | "as.factor" | "as.character", (Column() as column,)):
                variable = column
        is_cut = isinstance(variable, Call) and variable.function == "cut"
        factors.append(
            RatingFactor(deparse(variable), Grouping(variable), is_cut or kind == "ordered")
        )
        if kind in ("numeric", "date", "datetime"):
            scales[at] = variable if kind == "numeric" else Call("as.Date", (variable,))
    if len({factor.name for factor in factors}) < len(factors):
        raise StattreeError("A column is in the formula both as a number and as a factor.")
    names = [factors[at].name for at in scales]
    asked = dict.fromkeys(names, USUAL_BANDS if bands is None else bands)
    if isinstance(bands, Mapping):
        given = {match_name(str(name), names): value for name, value in bands.items()}
        if unknown := given.keys() - set(names):
            raise StattreeError(f"bands names {min(unknown)!r}, which is no number in the formula.")
        asked = dict.fromkeys(names, USUAL_BANDS) | given
    elif np.ndim(bands) and len(names) != 1:
        raise StattreeError('Say whose edges these are, as in bands={"age": [25, 40, 65]}.')
    spreads = source.distributions(list(scales.values())) if scales else []
    for (at, scale), spread, name in zip(scales.items(), spreads, names, strict=True):
        band = band_number if scale == variables[at] else band_dates
        factors[at] = RatingFactor(name, band(scale, spread, asked[name]), is_ordered=True)
    return factors


@dataclass(frozen=True, eq=False)
class Tabulation:
    """For each term, its `cells` in order, and the same sums `counted` beneath a root.

    Codes are places among each factor's `levels`, and a term is places among `factors`.
    """

    factors: Sequence[RatingFactor]
    cells: Mapping[Margin, CellSums]
    counted: Mapping[Margin, Counted]
    joint: CellSums | None


def tabulate(
    source: RowSource, factors: Sequence[RatingFactor], terms: Sequence[Margin], by: Grouping | None
) -> Tabulation:
    """Count every term, in all and in each period, in one pass."""
    singles = [(at,) for at in range(len(factors))]
    margins = list(dict.fromkeys([(), *singles, *(tuple(sorted(term)) for term in terms)]))
    groupings, period = [factor.grouping for factor in factors], None
    if by:
        period = len(groupings)
        groupings.append(by)
        margins += [(*margin, period) for margin in margins]
    crossing = source.cross(CrossPlan(groupings, margins, period, tuple(range(len(factors)))))

    shown, ranks = [], []
    for at, factor in enumerate(factors):
        groups, present = crossing.groups[at], crossing.margins[(at,)].codes[0]
        if not isinstance(factor.grouping, Banding):
            present = present[display_order([groups[code] for code in present])]
        labels = [label for code in present if (label := groups[code].label) is not None]
        if not factor.is_ordered and is_identifier(factor.name, labels, math.inf):
            raise DataError(
                f"{factor.name!r} names people or policies, and a table would list them. Leave it "
                "out of the formula, or give it as the cluster."
            )
        levels = [groups[code] for code in present]
        if MISSING_LEVEL in labels and len(labels) < len(levels):  # It must not pass for the gaps.
            twin = labels.index(MISSING_LEVEL)
            levels[twin] = replace(levels[twin], label=f'"{MISSING_LEVEL}"')
        shown.append(replace(factor, levels=tuple(levels)))
        ranks.append(np.zeros(len(groups), np.int64))
        ranks[-1][present] = np.arange(len(present))

    def arranged(term: Margin, within: Margin = ()) -> tuple[CellSums, Places]:
        """A margin's cells in the term's order, and a key for each that rises with that order."""
        margin = tuple(sorted(term))
        found = crossing.margins[margin + within]
        codes = [ranks[at][found.codes[margin.index(at)]] for at in term]
        keys = np.ravel_multi_index(codes, [len(ranks[at]) for at in term])
        order = np.argsort(keys, kind="stable")
        codes += found.codes[len(term) :]
        return CellSums([own[order] for own in codes], _take(found.sums, order)), keys[order]

    cells, counted = {}, {}
    for term in terms:
        cells[term], keys = arranged(term)
        if len(keys) > MAX_GROUPS:
            name = ":".join(factors[at].name for at in term)
            raise DataError(f"{name} has {len(keys):,} cells, and the limit is {MAX_GROUPS:,}.")
        parts = {}
        if period is not None:
            roots, (split, own_keys) = crossing.margins[(period,)], arranged(term, (period,))
            for place, code in enumerate(roots.codes[0]):
                own = np.flatnonzero(split.codes[-1] == code)
                sums = {key: np.zeros(len(keys)) for key in split.sums}
                for key, values in sums.items():
                    values[keys.searchsorted(own_keys[own])] = split.sums[key][own]
                parts[crossing.groups[period][code]] = _beneath(_take(roots.sums, [place]), sums)
        counted[term] = Counted(_beneath(crossing.margins[()].sums, cells[term].sums), by=parts)
    joint = crossing.joint
    if joint:
        pairs = zip(ranks, joint.codes, strict=True)
        joint = CellSums(
            [rank.astype(codes.dtype).take(codes) for rank, codes in pairs], joint.sums
        )
    return Tabulation(shown, cells, counted, joint)


def _take(sums: Sums, places: Any) -> Sums:
    return {key: values[places] for key, values in sums.items()}


def _beneath(root: Sums, sums: Sums) -> Sums:
    return {key: np.append(root[key], values) for key, values in sums.items()}
