"""What is known about a set of factor tables, before any of it is worded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.periods.facts import Periods
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.verification import Verification
from stattree.analysis.sources.crossing import Margin
from stattree.analysis.sources.source import Reconciliation
from stattree.analysis.study.options import Options
from stattree.analysis.tables.factors import RatingFactor
from stattree.analysis.tables.term_tests import TermTest
from stattree.stats.multiplicity import p_adjust

_COLUMNS = (
    *("basis", "factor", "level", "first_level", "second_level", "n", "clusters", "exposure"),
    *("premium", "weight", "events", "actual", "expected", "excess", "capped"),
    *("estimate", "conf_low", "conf_high", "index", "main_effects"),
    *("relativity", "relativity_low", "relativity_high", "is_base", "credibility"),
    *("rest_estimate", "ratio", "ratio_low", "ratio_high", "largest_share"),
    *("test", "statistic", "p_classic", "p_adjusted", "significant", "verdict"),
    *("p_consistent", "rests_on", "rule"),
)
_OF_PAIRS = ["first_level", "second_level", "main_effects"]


class JointTests:
    """The tests given the other terms, which take longer than all else and so wait to be asked."""

    def __init__(self, tests: Callable[[], list[TermTest]] | list[TermTest]) -> None:
        self._tests = tests

    def get(self) -> list[TermTest]:
        if callable(self._tests):
            self._tests = self._tests()
        return self._tests

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the answers, and not the cells that they come from."""
        return JointTests, (self.get(),)


@dataclass(frozen=True, eq=False)
class Basis:
    """One outcome's tables. `levels` has them as stated segments, beneath the whole portfolio.

    `tests` has a row for each term, tested alone. `amount` is the column by which rows count.
    """

    name: str
    levels: SegmentFacts
    factors: Sequence[RatingFactor]
    tests: pd.DataFrame
    joint: JointTests
    amount: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TableFacts:
    """`terms` leads from each term's name to its places among a basis's `factors`."""

    bases: tuple[Basis, ...]
    terms: Mapping[str, Margin]
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    verification: Verification | None = field(default=None)

    @property
    def outcome(self) -> Outcome:
        return self.bases[0].levels.outcome

    @property
    def options(self) -> Options:
        return self.bases[0].levels.options

    @property
    def reconciliation(self) -> Reconciliation:
        return self.bases[0].levels.reconciliation

    def _stacked(self, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """Each basis's part in one table, which names the basis if there are several."""
        if len(parts) == 1:
            return parts[0].reset_index(drop=True)
        names = [basis.name for basis in self.bases]
        table = pd.concat(parts, keys=names, names=["basis"]).reset_index("basis")
        return table.reset_index(drop=True)

    def _shown(self, rows: slice) -> pd.DataFrame:
        table = self._stacked([basis.levels.table.iloc[rows] for basis in self.bases])
        if table["first_level"].isna().all():
            table = table.drop(columns=_OF_PAIRS)
        return table[[key for key in _COLUMNS if key in table]]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each level or cell. docs/factor-tables.md has the columns."""
        return self._shown(slice(1, None))

    @property
    def portfolio(self) -> pd.DataFrame:
        """The same figures for all the rows together."""
        return self._shown(slice(1)).dropna(axis=1, how="all").drop(columns=["is_base", "rule"])

    @property
    def findings(self) -> pd.DataFrame:
        """The significant rows of the table."""
        table = self.table
        return table[table["significant"]]

    @property
    def tests(self) -> pd.DataFrame:
        """A row for each term, with its test alone and its test given the other terms."""
        return self._tests.copy()

    @cached_property
    def _tests(self) -> pd.DataFrame:
        tests = self._stacked([basis.tests for basis in self.bases])
        given = pd.DataFrame([vars(test) for basis in self.bases for test in basis.joint.get()])
        family = [tests["p_value"], *(basis.levels.table["p_classic"] for basis in self.bases)]
        adjusted = p_adjust(np.concatenate([given["p_value"], *family]), self.options.adjust)
        return tests.assign(
            statistic_given_others=given["statistic"],
            df_given_others=given["df"],
            p_given_others=given["p_value"],
            p_given_others_adjusted=adjusted[: len(given)],
        )

    @property
    def periods(self) -> Periods | None:
        """With `by`, each level in each period, and the tests of whether it is consistent."""
        tables, tests = [], []
        labels: dict[str, None] = {}
        for basis in self.bases:
            if (periods := basis.levels.periods) is None:
                return None
            names = basis.levels.table[["node", "factor", "level"]].iloc[1:]
            tables.append(names.merge(periods.table, on="node").drop(columns="node"))
            tests.append(names.merge(periods.tests, on="node").drop(columns="node"))
            name, labels = periods.name, labels | dict.fromkeys(periods.labels)
        return Periods(name, tuple(labels), self._stacked(tables), self._stacked(tests))
