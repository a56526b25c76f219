"""A significance table against the data: each figure again, and the verdict after the search."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck import faults
from stattree.analysis.crosscheck.filters import filter_columns
from stattree.analysis.crosscheck.findings import Cause, Findings
from stattree.analysis.crosscheck.rounding import Rounded
from stattree.analysis.crosscheck.saved import CheckOptions
from stattree.analysis.crosscheck.sheet_reading import ClaimedTable
from stattree.analysis.crosscheck.sheet_tests import Variant, best_variant, count_matches, tests_for
from stattree.analysis.crosscheck.sheet_verdicts import search_verdicts_of, searched_columns
from stattree.analysis.segments.api import rule_tests
from stattree.analysis.study.study import open_study
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.operators import numbers
from stattree.data.formulas.syntax import Column, columns_of, r_source
from stattree.data.vectors import with_levels
from stattree.errors import ModelError, StattreeError
from stattree.messages import listed, say, say_count, sentences
from stattree.stats.events import resolve_event

# What a header says that a column holds. Its figures decide, and this only where they cannot.
_HEADERS = {
    "p": r"^p($|[^a-z]|val|adj)|[^a-z]p$|p.?val|^sig|有意確率",
    "share": r"share|of (all|total|book)|構成",
    "estimate": r"rate|mean|average|freq|prop|percent|%|estimate|率|平均",
    "events": r"event|case|claims|deaths|lapses|defaults|発生",
    "exposure": r"expos|years",
    "n": r"^(n|count|rows|size|obs\w*|policies|customers|records|件数)$",
}
_OWN_COLUMNS = ("rule", "differs", "agrees", "p_adjusted", "p_floor", "verdict")
_UNITS = (1, 100, 1000)
_MOST_LISTED, _SHORTLIST = 3, 5


@dataclass(frozen=True, eq=False)
class _Measured:
    """An outcome that the table may be about, summed over the table's segments."""

    name: str
    event: str | None
    exposure: str | None
    y: NDArray[Any]
    base: NDArray[Any] | None
    members: NDArray[np.bool_]

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.y) & (True if self.base is None else self.base > 0))

    @cached_property
    def figures(self) -> dict[str, NDArray[Any]]:
        members = self.members[:, self.known]
        n, events = members.sum(axis=1), members @ self.y[self.known]
        base = n if self.base is None else members @ self.base[self.known]
        with np.errstate(divide="ignore", invalid="ignore"):
            found = {
                "n": n,
                "events": events,
                "estimate": events / base,
                "share": n / self.known.sum(),
            }
        return found | ({} if self.base is None else {"exposure": base})

    def best_role(self, cells: Sequence[Rounded | None]) -> tuple[int, str, int]:
        """How many of a column's figures match, as what, and in what unit."""
        options = [
            (count_matches(cells, values * unit), role, unit)
            for role, values in self.figures.items()
            for unit in (_UNITS if role in ("estimate", "share") else (1,))
        ]
        return max(options, key=lambda option: option[0])

    def variant(self, cells: Sequence[Rounded | None]) -> Variant:
        base = None if self.base is None else self.base[self.known]
        return best_variant(
            tests_for(self.y[self.known], base), list(self.members[:, self.known]), cells
        )


def _header_role(header: str) -> str | None:
    return next(
        (r for r, words in _HEADERS.items() if re.search(words, header.strip().lower())), None
    )


def _candidates(
    table: ClaimedTable, data: pd.DataFrame, response: str | None, event: Any, exposure: str | None
) -> Iterator[_Measured]:
    members = np.array([claim.rows for claim in table.claims])
    asked = {name for claim in table.claims for name in columns_of(claim.rule)}
    vectors = {c.name: c.vector for c in filter_columns(data) if c.name not in asked}
    bases: dict[Any, Any] = {None: None}
    bases |= {
        k: v.values for k, v in vectors.items() if v.kind == "numeric" and np.nanmin(v.values) >= 0
    }
    bases = {exposure: numbers(compute(Column(exposure), data))} if exposure else bases
    for name, vector in (
        {response: compute(Column(response), data)} if response else vectors
    ).items():
        if vector.is_time:
            continue
        is_flag = not vector.has_levels and np.isin(vector.values[~vector.missing], (0, 1)).all()
        outcomes: dict[str | None, NDArray[Any]] = (
            {} if vector.has_levels else {None: vector.values}
        )
        if is_flag or vector.has_levels or (response and event is not None):
            coded = with_levels(vector)
            sizes = np.bincount(coded.values[~coded.missing], minlength=len(coded.levels))
            if len(sizes) > 10 or not sizes.any():
                continue
            first = resolve_event(event if response else None, coded.levels, sizes)
            levels = [first] if event is not None else dict.fromkeys([first, *coded.levels])
            flags = {x: np.array(coded.levels) == x for x in levels}
            outcomes = {x: coded.per_level(flag * 1.0, np.nan) for x, flag in flags.items()}
        for level, y in outcomes.items():
            is_count = np.nanmin(y) >= 0 and not np.nansum(y % 1)
            for base, values in bases.items():
                if base != name and (base is None or is_count or exposure):
                    yield _Measured(name, level, base, y, values, members)


def _choose(table: ClaimedTable, candidates: list[_Measured], is_named: bool) -> _Measured:
    p_columns = [cells for header, cells in table.figures.items() if _header_role(header) == "p"]
    others = [cells for header, cells in table.figures.items() if _header_role(header) != "p"]

    def by_figures(each: _Measured) -> int:
        roles = (each.best_role(cells) for cells in others)
        return sum(count for count, role, _ in roles if role in ("events", "estimate", "exposure"))

    def by_p_values(each: _Measured) -> int:
        return sum(each.variant(cells).matches for cells in p_columns)

    # A rounded rate can match by chance, so the p-values have their say among the best few.
    scores = {
        each: by_figures(each) for each in sorted(candidates, key=lambda c: c.base is not None)
    }
    best = sorted(filter(scores.get, scores), key=lambda each: -scores[each])[:_SHORTLIST]
    for shortlist in (best, [each for each in scores if each.base is None]):
        totals = [scores[each] + by_p_values(each) for each in shortlist]
        if totals and 2 * max(totals) >= len(table.claims):
            return shortlist[int(np.argmax(totals))]
    if is_named and candidates:
        return candidates[0]
    raise StattreeError(
        "No column of the data gives the table's figures. Name its outcome with response "
        "(--response), and any exposure with exposure (--exposure)."
    )


def check_sheet(
    table: ClaimedTable, data: pd.DataFrame, options: CheckOptions, **roles: Any
) -> Findings:
    """`roles` has `response`, `event` and `exposure`."""
    if options.weights is not None:
        raise ModelError("A significance table is checked without weights.")
    found, claims = Findings(), table.claims
    measured = _choose(table, list(_candidates(table, data, **roles)), bool(roles["response"]))
    keywords = {"response": measured.name, "event": measured.event, "exposure": measured.exposure}
    _note_outcome(found, measured, bool(roles["response"]))
    rules = [r_source(claim.rule) for claim in claims]
    found.tests = rule_tests(dict(enumerate(rules)), data, alpha=options.alpha, **keywords)  # type: ignore[arg-type]
    found.nodes = pd.DataFrame({"rule": [claim.text for claim in claims]})
    wrong: dict[str, list[int]] = {}
    reported = np.full(len(claims), np.nan)
    for header, (values, note) in _recomputed(found, table, measured).items():
        cells = table.figures[header]
        if _header_role(header) == "p" and np.isnan(reported).all():
            reported = np.array([cell.high if cell else np.nan for cell in cells])
        key = f"{header}_given" if header in _OWN_COLUMNS else header
        # The row for the whole portfolio has no test, and so nothing to differ from.
        is_open = np.isnan(values) & measured.members.all(axis=1)
        wrong[key] = [
            k for k, c in enumerate(cells) if c and not (c.holds(values[k]) or is_open[k])
        ]
        found.nodes[key] = [cell.text if cell else "" for cell in cells]
        found.nodes[f"{key}_recomputed"] = values
        total = sum(map(bool, cells))
        ours = say("{count:,} the same", count=total - len(wrong[key]))
        found.add(header, say("{count:,} figures", count=total), ours, not wrong[key], note)
    found.nodes["differs"] = [
        ", ".join(h for h in wrong if k in wrong[h]) for k in range(len(claims))
    ]
    found.nodes["agrees"] = found.nodes["differs"] == ""
    found.blame(_cause(found.nodes, wrong))
    _judge(found, table, data, measured, reported, options)
    return found


def _recomputed(
    found: Findings, table: ClaimedTable, measured: _Measured
) -> dict[str, tuple[NDArray[Any], str]]:
    """What each column should hold, with a note. One that matches nothing goes by its header."""
    matched: dict[str, tuple[NDArray[Any], str]] = {}
    doubtful: dict[str, tuple[NDArray[Any], str]] = {}
    filled = set()
    for header, cells in table.figures.items():
        count, role, unit = measured.best_role(cells)
        values, note, stated = measured.figures[role] * unit, "", _header_role(header)
        if stated == "p":
            variant = measured.variant(cells)
            count, role, values = variant.matches, "p", variant.p_values
            note = _name_test(found, variant, cells)
        if 2 * count >= sum(map(bool, cells)):
            matched[header] = values, note
            filled.add(role)
        elif stated in (role, *measured.figures):
            doubtful[header] = values if stated == role else measured.figures[stated], note
    # Beside the segment's own rate, a second column of rates is something else, such as a limit.
    matched |= {h: each for h, each in doubtful.items() if _header_role(h) not in filled}
    if others := [header for header in table.figures if header not in matched]:
        text = say_count(
            "The column {names} was not recognised, and so not checked.",
            "The columns {names} were not recognised, and so not checked.",
            len(others),
            names=listed(others, 20),
        )
        found.notes.append(text)
    if not matched:
        raise ModelError(
            "The table has no column of counts, rates or p-values that can be checked."
        )
    return {header: matched[header] for header in table.figures if header in matched}


def _note_outcome(found: Findings, measured: _Measured, is_named: bool) -> None:
    name = measured.name if measured.event is None else f"{measured.name} = {measured.event}"
    if measured.exposure:
        name = say("{outcome} per unit of {exposure}", outcome=name, exposure=measured.exposure)
    note = "" if is_named else say("It was found from the figures.")
    found.add(say("Outcome"), measured.name if is_named else "", name, True, note)


def _name_test(found: Findings, variant: Variant, cells: Sequence[Rounded | None]) -> str:
    if 2 * variant.matches < sum(map(bool, cells)):
        return say("No usual test gives these. The nearest is {test}.", test=variant.name)
    found.test = found.test or variant.name
    twin = say("At these digits, another test would give them too.") if variant.has_twin else ""
    return sentences([say("The test is {test}.", test=variant.name), twin])


def _cause(nodes: pd.DataFrame, wrong: dict[str, list[int]]) -> Cause | None:
    cells = sorted((place, header) for header, places in wrong.items() for place in places)
    texts = [
        say(
            "For {rule}, {column} is given as {given} and comes to {value:.6g}.",
            rule=nodes["rule"][place],
            column=header,
            given=nodes[header][place],
            value=nodes[f"{header}_recomputed"][place],
        )
        for place, header in cells[:_MOST_LISTED]
    ]
    lead = say_count("{count:,} figure differs.", "{count:,} figures differ.", len(cells))
    return Cause("wrong figure", sentences([lead, *texts])) if cells else None


def _judge(
    found: Findings,
    table: ClaimedTable,
    data: pd.DataFrame,
    measured: _Measured,
    reported: NDArray[Any],
    options: CheckOptions,
) -> None:
    assert found.tests is not None
    outcome, rules = found.tests.outcome, [claim.rule for claim in table.claims]
    keywords = {"response": measured.name, "event": measured.event, "exposure": measured.exposure}
    predictors = searched_columns(rules, data, outcome.columns)
    used = [p for p in predictors if any(p.name in columns_of(rule) for rule in rules)]
    with open_study([p.expression for p in predictors], data, keywords, searches=False) as study:
        faults.screen(found, used, tuple(predictors), study.training.sample(), data)
    method = "class" if outcome.kind == "binary" or measured.event else "anova"
    verdicts = search_verdicts_of(
        rules, predictors, data, Column(measured.name), method, keywords | options.testing
    )
    found.nodes[verdicts.columns] = verdicts
    if np.isnan(reported).all():
        reported = found.tests.table["p_classic"].to_numpy()[1:]
    is_claimed, holds = reported <= options.alpha, verdicts["p_adjusted"] <= options.alpha
    text = say(
        "Once a search of the data's {columns:,} usable columns is allowed for, significance "
        "remains in {count:,} of the {claimed:,} segments with a p-value below {percent:g}%.",
        claimed=int(is_claimed.sum()),
        percent=100 * options.alpha,
        count=int((is_claimed & holds).sum()),
        columns=len(predictors),
    )
    is_empty = is_claimed.any() and not holds.any()
    found.judge("search", text if is_empty else None)
    if is_claimed.any() and not is_empty:
        lost = found.nodes["rule"][is_claimed & ~holds]
        rest = say("It is lost in {rules}.", rules=listed(lost, 4)) if len(lost) else ""
        found.notes.append(sentences([text, rest]))
