"""The classic tests that a report may have used, to tell which one its p-values come from."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.crosscheck.rounding import Rounded
from stattree.errors import StattreeError
from stattree.messages import say
from stattree.stats.means import t_test
from stattree.stats.multiplicity import p_adjust
from stattree.stats.proportions import binom_test, prop_test
from stattree.stats.rates import poisson_test
from stattree.stats.tables import fisher_test

Mask = NDArray[np.bool_]
Test = Callable[[Mask, str], float]
"""The p-value for the rows of a segment, and R's `alternative`."""


@dataclass(frozen=True)
class Variant:
    name: str
    p_values: NDArray[Any]
    matches: int
    has_twin: bool = False
    """Whether another variant matches as well."""


def tests_for(y: NDArray[Any], exposure: NDArray[Any] | None) -> dict[str, Test]:
    """The commonest first."""
    if exposure is not None:
        return _rate_tests(y, exposure)
    return _proportion_tests(y) if np.isin(y, (0, 1)).all() else _mean_tests(y)


def _proportion_tests(y: NDArray[Any]) -> dict[str, Test]:
    events, size = y.sum(), len(y)

    def two(against_all: bool, correct: bool) -> Test:
        def test(rows: Mask, side: str) -> float:
            x, n = y[rows].sum(), rows.sum()
            other = (events, size) if against_all else (events - x, size - n)
            return prop_test([x, other[0]], [n, other[1]], None, side, correct=correct).p_value

        return test

    def one(correct: bool) -> Test:
        return lambda rows, side: (
            prop_test(y[rows].sum(), rows.sum(), events / size, side, correct=correct).p_value
        )

    def fisher(rows: Mask, side: str) -> float:
        table = [[y[part].sum(), part.sum() - y[part].sum()] for part in (rows, ~rows)]
        return fisher_test(table, alternative=side).p_value

    def binomial(rows: Mask, side: str) -> float:
        return binom_test(y[rows].sum(), rows.sum(), events / size, side).p_value

    return {
        say("prop.test against the rest, with Yates' correction"): two(False, True),
        say("prop.test against the rest, without Yates' correction"): two(False, False),
        say("fisher.test against the rest"): fisher,
        say("binom.test against the overall rate"): binomial,
        say("prop.test against the overall rate, with Yates' correction"): one(True),
        say("prop.test against the overall rate, without Yates' correction"): one(False),
        say("prop.test against all rows, its own included, with Yates' correction"): two(
            True, True
        ),
        say("prop.test against all rows, its own included, without Yates' correction"): two(
            True, False
        ),
    }


def _mean_tests(y: NDArray[Any]) -> dict[str, Test]:
    def ranks(rows: Mask, side: str) -> float:
        from scipy.stats import mannwhitneyu

        return float(
            mannwhitneyu(y[rows], y[~rows], True, side.replace(".", "-"), method="asymptotic")[1]
        )

    return {
        say("Welch's t.test against the rest"): lambda rows, side: (
            t_test(y[rows], y[~rows], side).p_value
        ),
        say("t.test against the rest, with equal variances"): lambda rows, side: (
            t_test(y[rows], y[~rows], side, var_equal=True).p_value
        ),
        say("t.test against the overall mean"): lambda rows, side: (
            t_test(y[rows], None, side, y.mean()).p_value
        ),
        say("Welch's t.test against all rows, its own included"): lambda rows, side: (
            t_test(y[rows], y, side).p_value
        ),
        say("wilcox.test against the rest"): ranks,
    }


def _rate_tests(y: NDArray[Any], exposure: NDArray[Any]) -> dict[str, Test]:
    def two(rows: Mask, side: str) -> float:
        events, times = ([x[rows].sum(), x[~rows].sum()] for x in (y, exposure))
        return poisson_test(events, times, 1, side).p_value

    def one(rows: Mask, side: str) -> float:
        return poisson_test(
            y[rows].sum(), exposure[rows].sum(), y.sum() / exposure.sum(), side
        ).p_value

    return {
        say("poisson.test against the rest"): two,
        say("poisson.test against the overall rate"): one,
    }


def _variants(
    tests: dict[str, Test], segments: Sequence[Mask]
) -> Iterator[tuple[str, NDArray[Any]]]:
    def p_values(test: Test, side: str) -> NDArray[Any]:
        found = np.full(len(segments), math.nan)
        for place, rows in enumerate(segments):
            try:
                found[place] = test(rows, side) if rows.any() and not rows.all() else math.nan
            except StattreeError:
                continue
        return found

    plain = {name: p_values(test, "two.sided") for name, test in tests.items()}
    yield from plain.items()
    methods = {"bonferroni": "Bonferroni", "holm": "Holm", "BH": "Benjamini-Hochberg"}
    for method, author in methods.items():
        for name, values in plain.items():
            adjusted = say("{test}, adjusted by {author}'s method", test=name, author=author)
            yield adjusted, np.asarray(p_adjust(values, method))
    for name, test in tests.items():
        higher, lower = p_values(test, "greater"), p_values(test, "less")
        yield say("{test}, one-sided towards the difference", test=name), np.fmin(higher, lower)
        yield say("{test}, one-sided for a higher value", test=name), higher
        yield say("{test}, one-sided for a lower value", test=name), lower


def count_matches(figures: Sequence[Rounded | None], values: NDArray[Any]) -> int:
    return sum(f.holds(value) for f, value in zip(figures, values.tolist(), strict=True) if f)


def best_variant(
    tests: dict[str, Test], segments: Sequence[Mask], figures: Sequence[Rounded | None]
) -> Variant:
    """The commonest of the variants that give most of the reported p-values."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # R's advice on small counts is for the report's author.
        found = [
            Variant(name, p, count_matches(figures, p)) for name, p in _variants(tests, segments)
        ]
    best = max(found, key=lambda variant: variant.matches)
    has_twin = sum(variant.matches == best.matches for variant in found) > 1
    return Variant(best.name, best.p_values, best.matches, has_twin)
