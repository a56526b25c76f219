"""Plain changes that a script made to a column before the fit. A recount confirms each guess."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, permutations
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.filters import GAP_WORD
from stattree.analysis.crosscheck.findings import shown_labels
from stattree.analysis.crosscheck.reading import plain_variables, units_a_day
from stattree.data.collation import sort_levels
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.operators import read_number
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column, columns_of
from stattree.data.identifiers import is_identifier
from stattree.data.labels import MISSING, UNSEEN, match_labels, number_label
from stattree.data.reading_log import reading_log
from stattree.data.vectors import SECONDS_A_DAY, Vector, as_time, to_series, with_levels
from stattree.errors import StattreeError
from stattree.interop.r_printed import UNKNOWN_OUTCOME
from stattree.messages import listed, say, sentences
from stattree.stats.events import matching_levels
from stattree.tree.model import Tree

# A trial costs a few passes over the rows.
_ROWS_TO_TRY, _FEWEST_TRIALS, _MOST_TRIALS = 4_000_000, 12, 150
_MOST_PERMUTED, _MOST_RELABELLED = 4, 200
_CODES_FOR_A_GAP = (-1, -9, -99, -999, -9999, 99, 999, 9999, 99999, 999999, 0)
_NUMBER = re.compile(r"(?<![\d.])-?(?:\d+(?:\.\d+)?(?:e[+-]?\d+)?|Inf)")


@dataclass(frozen=True, eq=False)
class Recoding:
    """A column as R may have had it. With no `note`, it is the data's own."""

    values: Vector | None = None
    note: str = ""
    is_duration: bool = False
    needs_proof: bool = False
    """Whether it makes gaps of values that do not look like gaps."""


class Attempt(Protocol):
    """The model counted on one reading of the data."""

    @property
    def misfit(self) -> tuple[int, ...]:
        """The less the better, all zeros where everything agrees, and 2 first for no rows."""

    @property
    def suspects(self) -> set[str] | None:
        """The columns that are at odds with the model. None if there is no telling."""


_Attempt = TypeVar("_Attempt", bound=Attempt)


def best_reading(
    tree: Tree, table: pd.DataFrame, attempt: Callable[[pd.DataFrame], _Attempt]
) -> tuple[_Attempt, dict[str, str]]:
    """The attempt that fits best, and how each column was recoded for it."""
    if not tree.is_from_r:
        return attempt(table), {}
    needs = _needs(tree, table)
    guesses = {name: _guesses(name, variable, table) for name, variable in needs.items()}
    if tree.training is None:
        # Gaps only widen what a printed tree allows, so they cannot be confirmed.
        guesses = {k: (g for g in each if not g.needs_proof) for k, each in guesses.items()}
    first = {name: next(each, Recoding()) for name, each in guesses.items()}

    def tried(recodings: Mapping[str, Recoding]) -> _Attempt:
        changed = {k: to_series(r.values, table.index) for k, r in recodings.items() if r.values}
        return attempt(table.assign(**changed))

    chosen, best = dict(first), tried(first)
    trials = int(np.clip(_ROWS_TO_TRY // len(table), _FEWEST_TRIALS, _MOST_TRIALS))
    seen: dict[str, list[Recoding]] = {name: [] for name in needs}

    def again(name: str) -> Iterator[Recoding]:
        yield from list(seen[name])
        for guess in guesses[name]:
            seen[name].append(guess)
            yield guess

    is_improving = True
    while is_improving and any(best.misfit):
        is_improving, suspects = False, best.suspects or set()
        # The columns that are at odds with the model, or that needed a guess, are the likeliest.
        for name in sorted(needs, key=lambda n: (n not in suspects, not first[n].note)):
            for guess in islice(again(name), max(trials, 0) if any(best.misfit) else 0):
                # A search for rows that ends in nothing is the dearest part.
                trials -= 5 if best.misfit[0] == 2 else 1
                try:
                    trial = tried({**chosen, name: guess})
                except StattreeError:
                    continue
                if trial.misfit < best.misfit:
                    chosen[name], best, is_improving = guess, trial, True
                if trials <= 0 or not any(best.misfit):
                    break
    doubtful = [
        name
        for name, guess in chosen.items()
        if guess.note and any(best.misfit) and (best.suspects is None or name in best.suspects)
    ]
    for name in doubtful:
        # Where the rows are not found, that says more than a duration's absence does.
        if best.suspects is not None or not chosen[name].is_duration:
            find_column(table, name)
    if any(chosen[name] is not first[name] for name in doubtful):
        chosen |= {name: first[name] for name in doubtful}
        best = tried(chosen)
    return best, {name: guess.note for name, guess in chosen.items() if guess.note}


def _needs(tree: Tree, table: pd.DataFrame) -> dict[str, Predictor]:
    """What the model needs of each column, those inside a computed variable included."""
    plain = plain_variables(tree)
    asked = {split.variable for node in tree.nodes for split in node.splits}
    unasked = {p.name for place, p in enumerate(tree.predictors) if place not in asked}
    inner = {}
    for name in parse_formula(tree.formula or "").columns:
        if name not in plain and name in table and Column(name) != UNKNOWN_OUTCOME:
            users = [p for p in tree.predictors if name in columns_of(p.expression)]
            if not compute(Column(name), table).has_levels or not _can_compute(users, table):
                inner[name] = Predictor(name, Column(name), "numeric")
    # Nothing could confirm a guess at an absent column that no split asks about.
    return inner | {k: v for k, v in plain.items() if k in table or k not in unasked}


def _can_compute(predictors: Sequence[Predictor], table: pd.DataFrame) -> bool:
    try:
        return all(len(p.encode(table, unseen="code")) for p in predictors)
    except StattreeError:
        return False


def _guesses(name: str, variable: Predictor, table: pd.DataFrame) -> Iterator[Recoding]:
    """The likeliest first."""
    if name in table:
        has_decimal_comma = reading_log(table).layout.sep == ";"
        yield from _recodings(name, compute(Column(name), table), variable, has_decimal_comma)
        return
    vectors = {str(other): compute(Column(str(other)), table) for other in table.columns}
    if not variable.is_factor:
        yield from _durations(name, {k: v for k, v in vectors.items() if v.is_time}, variable)
    # `age_band` is likelier to come from `age` than from any other column.
    for other in sorted(vectors, key=lambda other: other.lower() not in name.lower()):
        made = say("The model's {name!r} is the data's {other!r}.", name=name, other=other)
        vector = vectors[other]
        if variable.is_factor or vector.kind == variable.kind:
            for guess in islice(_recodings(other, vector, variable, False), 6):
                values = guess.values or vector
                if not variable.is_factor or UNSEEN not in _codes(values, variable.levels):
                    yield Recoding(values, sentences([made, guess.note]))


def _durations(name: str, times: Mapping[str, Vector], variable: Predictor) -> Iterator[Recoding]:
    for end, start in permutations(times, 2):
        seconds = as_time(times[end], "datetime").values - as_time(times[start], "datetime").values
        days = seconds / SECONDS_A_DAY
        if np.nansum(days) > 0:
            note = say("The model's {name!r} is {end} - {start}.", name=name, end=end, start=start)
            has_times = "datetime" in (times[end].kind, times[start].kind)
            for units in dict.fromkeys([units_a_day(days) if has_times else 1, 1]):
                kind: Any = variable.kind if variable.kind == "date" else "numeric"
                yield Recoding(Vector(kind, days * units), note, is_duration=True)


def _recodings(
    name: str, vector: Vector, variable: Predictor, has_decimal_comma: bool
) -> Iterator[Recoding]:
    if variable.is_factor:
        yield from _as_levels(name, vector, variable.levels)
    elif vector.has_levels and variable.kind in ("numeric", "logical"):
        yield from _as_numbers(name, vector, has_decimal_comma)
    else:
        yield Recoding()
        if vector.kind == "numeric":
            yield from _other_gaps(name, vector.values)


def _codes(vector: Vector, levels: Sequence[str]) -> NDArray[Any]:
    vector = with_levels(vector)
    return vector.per_level(match_labels(vector.levels, levels), MISSING)


def _gaps_note(name: str, labels: Sequence[str]) -> str:
    return say(
        "In {name!r}, R took {labels} for missing.", name=name, labels=shown_labels(name, labels)
    )


def _as_numbers(name: str, vector: Vector, has_decimal_comma: bool) -> Iterator[Recoding]:
    texts = [label.replace(",", ".") if has_decimal_comma else label for label in vector.levels]
    numbers = np.array([read_number(text) for text in texts])
    words = [label for label, x in zip(vector.levels, numbers, strict=True) if np.isnan(x)]
    if len(words) < len(numbers):
        values = Vector("numeric", vector.per_level(numbers, np.nan))
        yield Recoding(values, _gaps_note(name, words) if words else "")
    elif len(words) == 2:
        for first, second in permutations(sort_levels(words)):
            flags = vector.per_level([float(label == second) for label in vector.levels], np.nan)
            yield Recoding(Vector("numeric", flags), _pairs_note(name, {first: "0", second: "1"}))


def _other_gaps(name: str, values: NDArray[Any]) -> Iterator[Recoding]:
    gaps = np.isnan(values)
    if gaps.all():
        return
    known = values[~gaps]
    for code in _CODES_FOR_A_GAP:
        if code in (known.min(), known.max()):
            blanked = Vector("numeric", np.where(values == code, np.nan, values))
            yield Recoding(blanked, _gaps_note(name, [str(code)]), needs_proof=code == 0)
    for value in (np.median(known), known.mean(), 0.0) if gaps.any() else ():
        note = say("The gaps in {name!r} became {value}.", name=name, value=f"{value:.7g}")
        yield Recoding(Vector("numeric", np.where(gaps, value, values)), note)


def _pairs_note(name: str, pairs: Mapping[str, str]) -> str:
    if is_identifier(name, [*pairs, *pairs.values()], math.inf):
        return say("In {name!r}, {count:,} labels were changed.", name=name, count=len(pairs))
    changes = [say("{old!r} became {new!r}", old=old, new=new) for old, new in pairs.items()]
    return say("In {name!r}, {changes}.", name=name, changes=listed(changes))


def _as_levels(name: str, given: Vector, levels: tuple[str, ...]) -> Iterator[Recoding]:
    vector = with_levels(given)
    codes = match_labels(vector.levels, levels)
    present = [vector.levels[code] for code in np.unique(vector.values) if code >= 0]
    present = list(sort_levels(present)) if given.kind == "text" else present
    known = dict(zip(vector.levels, codes.tolist(), strict=True))
    strange = [label for label in present if known[label] == UNSEEN]
    met = {known[label] for label in present}
    absent = [level for code, level in enumerate(levels) if code not in met]
    places = {level: code for code, level in enumerate(levels)}

    def relabelled(pairs: Mapping[str, str | None], gap: str | None = None) -> Vector:
        table = [
            places.get(pairs[label], MISSING) if label in pairs else max(known[label], MISSING)  # type: ignore[arg-type]
            for label in vector.levels
        ]
        return Vector("factor", vector.per_level(table, places.get(gap, MISSING)), levels)  # type: ignore[arg-type]

    # Rows with other labels may simply have been left out.
    if len(strange) < len(present) and not (strange and absent):
        yield Recoding()
    if strange and absent and given.kind == "numeric" and len(present) > len(levels):
        yield from _bands(name, given.values, levels)
    if strange and len(strange) <= min(len(absent), _MOST_RELABELLED):
        for order in _orders(strange, absent):
            pairs = dict(zip(strange, order, strict=False))
            yield Recoding(relabelled(pairs), _pairs_note(name, pairs))
    if len(strange) == len(present):
        return
    if strange and absent:
        yield Recoding()
    if strange and len(absent) == 1:
        facts = {"name": name, "labels": shown_labels(name, strange), "level": absent[0]}
        note = say("In {name!r}, {labels} became {level!r}.", **facts)
        yield Recoding(relabelled(dict.fromkeys(strange, absent[0])), note)
    if 0 < len(strange) <= _MOST_PERMUTED:
        is_odd = not all(map(GAP_WORD.fullmatch, strange))
        yield Recoding(
            relabelled(dict.fromkeys(strange)), _gaps_note(name, strange), needs_proof=is_odd
        )
    if vector.missing.any() and not strange:
        commonest = levels[np.bincount(_codes(vector, levels)[~vector.missing]).argmax()]
        for level in (*absent[:2], commonest):
            note = say("The gaps in {name!r} became {value}.", name=name, value=repr(level))
            yield Recoding(relabelled({}, level), note)


def _orders(labels: Sequence[str], levels: Sequence[str]) -> Iterator[Sequence[str]]:
    """The levels that the labels may have become: by their meaning, in order, or any way round."""
    alike = [found[0] for label in labels if len(found := matching_levels(label, levels)) == 1]
    orders = [tuple(alike)] if len(set(alike)) == len(labels) else []
    if len(labels) == len(levels):
        orders += permutations(levels) if len(levels) <= _MOST_PERMUTED else [tuple(levels)]
    return iter(dict.fromkeys(orders))


def _bands(name: str, values: NDArray[Any], levels: tuple[str, ...]) -> Iterator[Recoding]:
    """R's `cut`, with the breaks that the labels show, or with equal widths or shares."""
    ends = {level: [float(x) for x in _NUMBER.findall(level)] for level in levels}
    known, steps = values[np.isfinite(values)], np.linspace(0, 1, len(levels) + 1)[1:-1]
    options: list[tuple[NDArray[Any], Any]] = []
    order, outside = list(levels), np.isnan(values)
    if all(ends.values()):
        order.sort(key=lambda level: (ends[level][0], level[0] != "<", ends[level][-1]))
        closed_right = np.array([ends[level][-1] for level in order[:-1]]), "left"
        closed_left = np.array([ends[level][0] for level in order[1:]]), "right"
        is_interval = order[0][0] in "([" and len(ends[order[0]]) == len(ends[order[-1]]) == 2
        options = (
            [closed_left, closed_right] if order[0][-1] == ")" else [closed_right, closed_left]
        )
        if is_interval:
            low, high = ends[order[0]][0], ends[order[-1]][-1]
            outside = outside | (values < low if order[0][0] == "[" else values <= low)
            outside |= values > high if order[-1][-1] == "]" else values >= high
    options += [(np.quantile(known, steps), "left"), (known.min() + np.ptp(known) * steps, "left")]
    for place, (breaks, side) in enumerate(options):
        # Labels round the outer ends of computed breaks, so they cannot tell what lies outside.
        gaps = outside if place < len(options) - 2 else np.isnan(values)
        codes = np.where(gaps, MISSING, np.searchsorted(breaks, values, side)).astype(np.int32)
        note = say(
            "{name!r} was cut at {breaks} into the bands {labels}.",
            name=name,
            breaks=listed(number_label(float(f"{x:.7g}")) for x in breaks),
            labels=listed(map(repr, order)),
        )
        yield Recoding(Vector("factor", codes, tuple(order)), note)
