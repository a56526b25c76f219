"""From the studies of some outcomes to their tables, with one adjustment over them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.periods.consistency import with_periods
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.table import plain_adjustment
from stattree.analysis.sources.crossing import Margin
from stattree.analysis.sources.source import Counted
from stattree.analysis.study.study import Study
from stattree.analysis.tables import term_tests
from stattree.analysis.tables.factors import RatingFactor, Tabulation, tabulate
from stattree.analysis.tables.facts import Basis, JointTests
from stattree.analysis.tables.glm import MOST_LEVELS
from stattree.analysis.tables.levels import level_table, term_name
from stattree.analysis.tables.result import FactorTables
from stattree.messages import listed, named, say
from stattree.stats.multiplicity import p_adjust

_EVENTS_IN_VOID = 100


@dataclass(frozen=True, eq=False)
class Experience:
    """One outcome, counted. `amount` is the column by which its rows count, if not alike."""

    name: str
    study: Study
    amount: str | None = None


def build_tables(
    experiences: Sequence[Experience],
    factors: Sequence[RatingFactor],
    terms: Sequence[Margin],
    base_levels: Mapping[str, Any],
) -> FactorTables:
    options, notes = experiences[0].study.options, []
    drafts, tables, tests = [], [], []
    for experience in experiences:
        study = experience.study
        found = tabulate(study.training, factors, terms, study.by)
        counted = Counted.stacked(list(found.counted.values()))
        clusters = counted.sums.get("clusters", counted.sums["n"])[0]
        alone = {t: term_tests.alone(study.outcome, found.cells[t], clusters) for t in terms}
        fitted = {term: fit for term, (_, fit) in alone.items()}
        results = [test for test, _ in alone.values()]
        tables.append(level_table(study.outcome, found, counted.sums, fitted, base_levels, options))
        tests.append(_test_table(study, found, results))
        joint, why_not = _joint_tests(study, found, results, clusters)
        drafts.append((found.factors, counted, joint))
        notes += [*study.remarks, *why_not]

    family = [*(table["p_classic"] for table in tables), *(test["p_value"] for test in tests)]
    ends = np.cumsum([len(part) for part in family])
    adjusted = np.split(p_adjust(np.concatenate(family), options.adjust), ends[:-1])
    bases = []
    for at, (experience, (shown, counted, joint)) in enumerate(
        zip(experiences, drafts, strict=True)
    ):
        study, periods = experience.study, None
        excess = tables[at]["difference"]
        if study.outcome.against == "expected":
            excess = tables[at]["estimate"] - 1
        table = _judged(
            tables[at], adjusted[at], options.alpha, np.where(excess > 0, "higher", "lower")
        )
        if study.by:
            table, periods = with_periods(table, study.outcome, study.by, counted, options)
        account = replace(study.training.reconcile(study.columns), excluded=dict(study.excluded))
        levels = SegmentFacts(
            table,
            None,
            study.outcome,
            options,
            plain_adjustment(options),
            account,
            "rule_tests",
            periods=periods,
        )
        judged = _judged(tests[at], adjusted[len(tables) + at], options.alpha, "differs")
        bases.append(Basis(experience.name, levels, shown, judged, joint, experience.amount))
    names = {term_name(factors, term): term for term in terms}
    return FactorTables(tuple(bases), names, _void_warnings(bases), tuple(dict.fromkeys(notes)))


def _judged(table: pd.DataFrame, p_adjusted: Any, alpha: float, finding: Any) -> pd.DataFrame:
    otherwise = np.where(np.isnan(p_adjusted), "untested", "not significant")
    verdict = np.where(p_adjusted <= alpha, finding, otherwise)
    return table.assign(p_adjusted=p_adjusted, significant=p_adjusted <= alpha, verdict=verdict)


def _test_table(study: Study, found: Tabulation, tests: list[term_tests.TermTest]) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, tests))
    table.insert(0, "factor", [term_name(found.factors, term) for term in found.cells])
    table.insert(1, "levels", [len(cells.sums["n"]) for cells in found.cells.values()])
    if study.outcome.kind != "amount" and not study.outcome.weights:
        table.insert(4, "p_classic", special.chdtrc(table["df"], table["statistic"]))
    return table


def _joint_tests(
    study: Study, found: Tabulation, alone: list[term_tests.TermTest], clusters: float
) -> tuple[JointTests, list[str]]:
    """The tests given the other terms, or why there are none."""
    terms, cells = list(found.cells), list(found.cells.values())
    if len(terms) == 1:
        return JointTests(alone), []
    levels = sum(len(factor.levels) for factor in found.factors)
    levels += sum(len(own.sums["n"]) for own in cells if len(own.codes) > 1)
    if found.joint and levels <= MOST_LEVELS:
        fit = partial(term_tests.given_others, study.outcome, found.joint, terms, cells, clusters)
        return JointTests(fit), []
    note = say(
        "The factors have too many levels or combinations for one model of them all, so no term "
        "was tested given the others."
    )
    return JointTests([term_tests.TermTest()] * len(terms)), [note]


def _void_warnings(bases: Sequence[Basis]) -> tuple[str, ...]:
    """A level with many rows and no event is the mark of a column that follows the outcome."""
    names: dict[str, None] = {}
    for basis in bases:
        table = basis.levels.table
        due = table["expected"] / table["expected"].iloc[0] * table["events"].iloc[0]
        is_void = (table["events"] == 0) & (due >= _EVENTS_IN_VOID) & table["first_level"].isna()
        names |= dict.fromkeys(table["factor"][is_void])
    if not names:
        return ()
    warning = say(
        "A level of {names} has many rows without a single event. Check that its values are "
        "known beforehand, and are not recorded when the outcome is.",
        names=listed(map(named, names)),
    )
    return (warning,)
