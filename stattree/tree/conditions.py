"""What a path through a tree asks of one predictor, and the words for it."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from stattree.data.collation import natural_order, sort_levels
from stattree.data.formulas.predictors import MISSING, Predictor
from stattree.data.formulas.rule_parser import quote_level, quote_variable
from stattree.data.formulas.syntax import Call, Column
from stattree.data.identifiers import is_identifier
from stattree.data.vectors import SECONDS_A_DAY
from stattree.stats.r_print import r_format

CodeSet = frozenset[int]
"""Level codes, with MISSING for a gap. For a number, IN_RANGE stands for all that is no gap."""
IN_RANGE: Final = 0
_EPOCH: Final = datetime.datetime(1970, 1, 1)
_MICROSECONDS: Final = (86_400_000_000, 3_600_000_000, 60_000_000, *(10**k for k in (6, 3, 0)))


@dataclass(frozen=True)
class Bound:
    value: float
    text: str


class Wording:
    """Spells the name, the levels and the cuts of one predictor."""

    def __init__(self, predictor: Predictor, rows: float) -> None:
        self.predictor = predictor
        self.is_identifier = is_identifier(predictor.name, predictor.levels, rows)
        self.name = quote_variable(predictor.expression)
        self.codes: CodeSet = frozenset(range(MISSING, max(len(predictor.levels), 1)))

    @cached_property
    def levels(self) -> list[str]:
        return [quote_level(level) for level in self.predictor.levels]

    @cached_property
    def ranks(self) -> list[int]:
        """Each level's place in a set. An alphabetical order gives way to the natural one."""
        levels = list(self.predictor.levels)
        is_chosen = self.predictor.kind == "ordered" or levels != sort_levels(levels)
        order = levels if is_chosen else natural_order(levels)
        places = {level: place for place, level in enumerate(order)}
        return [places[level] for level in levels]

    def bound(self, cut: float, under: float, over: float) -> Bound:
        """A cut as `shortest_cut` chooses it, or the roundest date or time in the same range."""
        kind = self.predictor.kind
        if kind in ("date", "datetime") and math.isfinite(cut):
            return _moment(cut, under, over, SECONDS_A_DAY if kind == "date" else 1)
        value = shortest_cut(cut, under, over) + 0.0
        return Bound(value, r_format(value, "").removesuffix(".0"))


def shortest_cut(cut: float, under: float, over: float) -> float:
    """The shortest number that is above `under` and not above `over`, and nearest to `cut`."""
    if cut == 0 or math.isinf(cut):
        return cut
    magnitude = math.floor(math.log10(abs(cut)))
    for places in range(-min(max(magnitude, 0), 307), min(16 - magnitude, 300)):
        nearest = round(cut, places)
        other = round(nearest + math.copysign(10.0**-places, cut - nearest), places)
        for candidate in (nearest, other):
            if under < candidate <= over:
                return candidate
    return cut


def _moment(cut: float, under: float, over: float, seconds: int) -> Bound:
    """The roundest time in range: a day, an hour, a minute and so on."""
    candidates = (
        rounding(cut * seconds * 1e6 / step) * step
        for step in _MICROSECONDS
        for rounding in (round, math.ceil, math.floor)
    )
    fitting = (ticks for ticks in candidates if under < ticks / 10**6 / seconds <= over)
    ticks = next(fitting, math.ceil(cut * seconds * 1e6))
    text = str(_EPOCH + datetime.timedelta(microseconds=ticks))
    return Bound(ticks / 10**6 / seconds, text.removesuffix(":00").removesuffix(" 00:00"))


def any_of(parts: Sequence[str]) -> str:
    return f"({' or '.join(parts)})" if len(parts) > 1 else parts[0] if parts else "false"


def all_of(parts: Sequence[str]) -> str:
    return f"({' and '.join(parts)})" if len(parts) > 1 else parts[0]


@dataclass(frozen=True)
class Condition:
    """The values of one predictor that lead to a node."""

    wording: Wording
    cases: Mapping[tuple[str, ...], CodeSet] = field(default_factory=dict)
    """Codes, under the further conditions that surrogates set them. Most have none."""
    low: Bound | None = None
    high: Bound | None = None
    is_flag: bool = False
    """Whether the values are only true and false."""

    @cached_property
    def codes(self) -> CodeSet:
        return frozenset().union(*self.cases.values())

    def __and__(self, other: "Condition") -> "Condition":
        low = max(filter(None, (self.low, other.low)), key=lambda b: b.value, default=None)
        high = min(filter(None, (self.high, other.high)), key=lambda b: b.value, default=None)
        empty = {IN_RANGE} if low and high and low.value >= high.value else set()
        cases: dict[tuple[str, ...], CodeSet] = {}
        for first, mine in self.cases.items():
            for second, theirs in other.cases.items():
                if shared := (mine & theirs) - empty:
                    needs = tuple(dict.fromkeys(first + second))
                    cases[needs] = shared.union(cases.get(needs, ()))
        return Condition(self.wording, cases, low, high, self.is_flag and other.is_flag)

    @cached_property
    def text(self) -> str:
        """The condition in full, as `select` reads it."""
        return any_of(self.alternatives)

    @property
    def alternatives(self) -> list[str]:
        parts = []
        for needs, codes in sorted(self.cases.items(), key=lambda case: len(case[0])):
            tests = [self._values(codes)] if codes - {MISSING} else []
            tests += [f"{self.wording.name} is missing"] if MISSING in codes else []
            parts += [all_of([any_of(tests), *needs])] if needs else tests
        return parts

    def _values(self, codes: CodeSet) -> str:
        name, low, high = self.wording.name, self.low, self.high
        if self.wording.predictor.is_factor:
            levels = self.wording.levels
            shown = sorted(codes - {MISSING}, key=self.wording.ranks.__getitem__)
            labels = [levels[code] for code in shown]
            if len(labels) == 1:
                return f"{name} = {labels[0]}"
            return f"{name} in {{{', '.join(labels)}}}"
        if low and high:
            return f"{low.text} ≤ {name} < {high.text}"
        if not (bound := low or high):
            return f"{name} is not missing"
        if self.is_flag and 0 < bound.value <= 1:
            match self.wording.predictor.expression:
                case Call("is.na", (Column() as column,)):
                    return f"{quote_variable(column)} is {'' if low else 'not '}missing"
            return f"{name} = {'true' if low else 'false'}"
        return f"{name} {'≥' if low else '<'} {bound.text}"
