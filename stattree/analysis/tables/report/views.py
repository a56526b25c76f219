"""One basis's tables in the reader's words. Make a view while a document is built."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from stattree.analysis.sources.crossing import Margin
from stattree.analysis.tables.factors import RatingFactor
from stattree.analysis.tables.facts import Basis, TableFacts
from stattree.analysis.wording import Scale
from stattree.messages import level_of, named, say, worded

# A word that says what happened, as "no", "2" and "false" do not.
_CAUSE = re.compile(r"(?i)(?!true$|false$|none$|other$)[^\W\d].{3,}")


def views_of(result: TableFacts) -> list["BasisView"]:
    tests, count = result.tests, len(result.terms)
    return [
        BasisView(basis, result.terms, tests.iloc[at * count :][:count], result.bases)
        for at, basis in enumerate(result.bases)
    ]


def level_titles(factor: RatingFactor) -> list[str]:
    return [worded(level_of(factor.name, level.title)) for level in factor.levels]


@dataclass(frozen=True)
class _FineScale(Scale):
    """Neighbouring levels are close, so a small percentage has three significant digits too.

    A `cause`, such as surrender, is known by its own name.
    """

    cause: str | None = None

    @property
    def subject(self) -> str:
        return level_of(self.outcome.name, self.cause) if self.cause else super().subject

    @cached_property
    def digits(self) -> int | None:
        digits = Scale(self.outcome, self.typical).digits
        is_small = self.kind == "percent" and abs(self.typical) < 0.1
        return digits and digits + is_small


@dataclass(frozen=True, eq=False)
class BasisView:
    basis: Basis
    terms: Mapping[str, Margin]
    tests: pd.DataFrame
    bases: tuple[Basis, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.basis.levels.table

    @cached_property
    def root(self) -> Any:
        return self.table.iloc[0]

    @cached_property
    def scale(self) -> Scale:
        levels = self.basis.levels
        outcome = levels.outcome
        is_one_column = all(each.levels.outcome.name == outcome.name for each in self.bases)
        is_named = outcome.event and _CAUSE.fullmatch(outcome.event)
        cause = outcome.event if is_named and is_one_column else None
        typical = float(self.root["estimate"])
        return _FineScale(levels.outcome, typical, levels.options.conf_level, cause)

    @property
    def is_absolute(self) -> bool:
        """Whether levels are judged against 100% of their expected outcome."""
        return self.scale.outcome.against == "expected"

    @property
    def reference(self) -> float:
        return 1.0 if self.is_absolute else float(self.root["estimate"])

    def _by_count_or_amount(self, text: str) -> str:
        if self.basis.amount:
            return say("{figure} by amount", figure=text)
        has_amounts = any(basis.amount for basis in self.bases)
        return say("{figure} by count", figure=text) if has_amounts else text

    @property
    def measure(self) -> str:
        return self._by_count_or_amount(self.scale.measure)

    @property
    def title(self) -> str:
        """A short name that tells this basis from the others."""
        return self._by_count_or_amount(self.scale.subject)

    @property
    def size(self) -> tuple[str, str]:
        """The column of the bars, and its name."""
        outcome = self.scale.outcome
        if outcome.premium:
            return "premium", say("Premium")
        if outcome.exposure:
            return "exposure", say("Exposure")
        if outcome.expected:
            return "expected", say("Expected")
        return ("weight", say("Weight")) if outcome.weights else ("n", self.scale.size_column.title)

    def factors(self, term: str) -> list[RatingFactor]:
        return [self.basis.factors[at] for at in self.terms[term]]

    def name(self, term: str) -> str:
        first, *others = (named(factor.name) for factor in self.factors(term))
        return say("{first} × {second}", first=first, second=others[0]) if others else first

    def test(self, term: str) -> Any:
        return self.tests[self.tests["factor"] == term].iloc[0]

    def rows(self, term: str) -> pd.DataFrame:
        """A term's rows, with `first` and any `second` level in words, and both as `title`."""
        rows, factors = self.table[self.table["factor"] == term], self.factors(term)
        keys = (
            {"first": "first_level", "second": "second_level"}
            if factors[1:]
            else {"first": "level"}
        )
        for factor, (name, key) in zip(factors, keys.items(), strict=True):
            stored = (str(level.title) for level in factor.levels)
            words = dict(zip(stored, level_titles(factor), strict=True))
            rows = rows.assign(**{name: [words.get(level, level) for level in rows[key]]})
        if not factors[1:]:
            return rows.assign(title=rows["first"])
        pairs = zip(rows["first"], rows["second"], strict=True)
        return rows.assign(title=[say("{first} × {second}", first=a, second=b) for a, b in pairs])
