"""Why a column of numbers or dates cannot be read without a decision. "" means that it can."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from stattree.data.files.cells import Cells, Mask
from stattree.data.files.numbers import CODE, DASH
from stattree.data.files.options import option


def _as_levels(name: str) -> str:
    return f"read the column as levels with {option('factors', [name])}"


def strays(name: str, cells: Cells, is_stray: Mask, kind: str) -> str:
    if not is_stray.any():
        return ""
    words = [word.strip()[:60] for word in cells.distinct.filter(is_stray)[:3].to_pylist()]
    is_dash = kind == "numbers" and cells.matching(DASH)[is_stray].all()
    as_zeros = f"as 0 with {option('numbers', [name])}, " if is_dash else ""
    return (
        f"should hold {kind}, but {cells.first(is_stray)}. Correct the file, treat such cells as "
        f"gaps with {option('missing', words)}, {as_zeros}or {_as_levels(name)}."
    )


def vague_centuries(name: str, cells: Cells, values: NDArray[np.float64]) -> str:
    if not (is_vague := np.isinf(values)).any():
        return ""
    return (
        f"has years that could be in either century: {cells.first(is_vague)}. "
        f"Save the dates with four-digit years, or {_as_levels(name)}."
    )


def codes_among_numbers(name: str, cells: Cells) -> str:
    if not (is_code := cells.matching(CODE)).any():
        return ""
    return (
        f"holds numbers, but also codes: {cells.first(is_code)}. "
        f"Read all as numbers with {option('numbers', [name])}, or {_as_levels(name)}."
    )


def mixed_units(
    name: str, cells: Cells, values: NDArray[np.float64], units: NDArray[np.object_]
) -> str:
    is_amount = ~np.isnan(values) & (values != 0)
    found = set(units[is_amount])
    # A currency sign typed on only some cells changes nothing, but a percent sign does.
    if len(found if "%" in found else found - {""}) < 2:
        return ""
    usual = max(sorted(found), key=lambda unit: cells.share(is_amount & (units == unit)))
    return (
        f"mixes units: {cells.first(is_amount & (units != usual))}, unlike the others. "
        f"Write the column in one unit, or {_as_levels(name)}."
    )


def two_readings(cells: Cells, differs: Mask, conventions: Collection[str]) -> str:
    if not differs.any():
        return ""
    start = f"can be read in two ways: {cells.first(differs)}"
    if "." in conventions:
        return (
            f"{start}, where the mark could be for decimals or for thousands. Name the decimal "
            f"mark with {option('decimal', '.')} or {option('decimal', ',')}."
        )
    other = "month" if "mdy" in conventions else "year"
    return (
        f"{start}, which does not show the order of its parts. Give {option('dayfirst', True)} "
        f"if the day comes first, or {option('dayfirst', False)} if the {other} does."
    )
