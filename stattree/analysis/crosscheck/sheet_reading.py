"""A significance table as people lay one out: a column of rules, and columns of figures."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.rounding import Rounded, read_figures
from stattree.data.formulas.expressions import parse_rule, select
from stattree.data.formulas.rule_parser import quote_level, quote_name
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of, r_source
from stattree.data.labels import label_of
from stattree.data.reading_log import reading_log
from stattree.errors import ModelError, StattreeError
from stattree.interop.r_printed import split_levels
from stattree.tree.names import match_names, renamed

_EVERYONE = ("root", "all", "all rows", "total", "overall", "portfolio")
_JOINS = re.compile(r"\s*[&;\n]\s*|\s+(?:and|AND)\s+|,\s+(?=[\w.]+\s?[<>=])")
_LEVELS = re.compile(r"([^<>=!]+)=([^=\"']+)")


@dataclass(frozen=True)
class Claim:
    """One row: its rule as written and as read, and the rows of the data that meet it."""

    text: str
    rule: Expression
    rows: NDArray[np.bool_]


@dataclass(frozen=True)
class ClaimedTable:
    claims: list[Claim]
    figures: dict[str, list[Rounded | None]]
    """Each other column that holds figures, by its header."""


def read_claims(read: Callable[..., pd.DataFrame], name: str, data: pd.DataFrame) -> ClaimedTable:
    first = read()
    table = read(exact_levels=[str(column) for column in first.columns])
    cells = {
        str(header): ["" if pd.isna(cell) else label_of(cell) for cell in column.tolist()]
        for header, column in table.items()
    }
    # A data file given in the model's place must not be parsed to its last row.
    scores = {h: sum(_is_rule(cell, data) for cell in column[:20]) for h, column in cells.items()}
    header = max(scores, key=scores.__getitem__)
    if not scores[header]:
        raise ModelError(
            f"{name} is no R model and no printed tree, and no column of it holds rules, such as "
            "age < 25 & region = north, on the data's columns. The model comes first, and then "
            "the data."
        )
    filled = [place for place, cell in enumerate(cells[header]) if cell.strip()]
    claims = []
    for text in (cells[header][place] for place in filled):
        try:
            claims.append(_claim(text, data))
        except StattreeError as error:
            raise ModelError(f"In {name}, the rule {text!r} cannot be used. {error}") from error
    has_comma = reading_log(table).layout.sep == ";"
    figures = {}
    for other, column in cells.items():
        kept = [column[place] for place in filled]
        found = read_figures(kept, has_comma and any("," in cell for cell in kept))
        if other != header and any(found):
            figures[other] = found
    return ClaimedTable(claims, figures)


def _is_rule(text: str, data: pd.DataFrame) -> bool:
    try:
        return isinstance(rule := _claim(text, data.head(1)).rule, Call) and bool(columns_of(rule))
    except StattreeError:
        return False


def _claim(text: str, data: pd.DataFrame) -> Claim:
    """In stattree's words or R's, or as R prints the path to a node."""

    def claim(rule: Expression) -> Claim:
        rule = renamed(rule, match_names(columns_of(rule), data))
        return Claim(text, rule, select(rule, data))

    parts = [part.strip() for part in _JOINS.split(text.strip())]
    if not (parts := [part for part in parts if part.lower() not in _EVERYONE]):
        return claim(Call("TRUE"))
    try:
        return claim(parse_rule(text))
    except StattreeError:
        rules = [parse_rule(_plain(part, data)) for part in parts]
        return claim(reduce(lambda left, right: Call("&", (left, right)), rules))


def _plain(label: str, data: pd.DataFrame) -> str:
    """One of R's labels, such as `car age< 8.5` or `zone=coast,hill`, as a rule."""
    if found := _LEVELS.fullmatch(label):
        levels = ", ".join(quote_level(level.strip()) for level in split_levels(found[2]))
        return f"{quote_name(found[1].strip().strip('`'))} in {{{levels}}}"
    name, sign, cut = re.split(r"\s*([<>]=?)", f"{label}<", maxsplit=1)
    if name not in data:
        return label
    if data[name].dtype.kind == "M" and re.fullmatch(r" ?[\d.]+<", cut):
        return f"{r_source(Column(name))} {sign} as.Date({cut[:-1]})"
    return f"{r_source(Column(name))} {sign}{cut[:-1]}"
