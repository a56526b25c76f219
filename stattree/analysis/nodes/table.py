"""Whole node tables: figures from sums, joined to verdicts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.nodes.contrast import Whole, contrast
from stattree.analysis.nodes.figures import (
    as_counts,
    classic_test,
    cumulative_gains,
    describe,
    parents_of,
)
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.sums import Places, Sums
from stattree.cart.folds import DEFAULT_SEED, check_seed
from stattree.errors import StattreeError
from stattree.stats import arguments
from stattree.stats.fisher import TwoByTwo
from stattree.stats.intervals import Floats
from stattree.stats.multiplicity import METHODS, p_adjust

# With fewer expected events than this on either side, the test is exact.
FEW_EVENTS = 10
MOST_SIMULATIONS = 100_000


@dataclass(frozen=True)
class Options:
    """The choices that `segment`, `node_tests` and `rule_tests` share."""

    alpha: float = 0.05
    conf_level: float = 0.95
    correct: bool = False
    adjust: str = "holm"
    seed: int = DEFAULT_SEED
    simulations: int | None = None

    def __post_init__(self) -> None:
        seed = DEFAULT_SEED if self.seed is None else self.seed
        checked = {
            "alpha": arguments.probability(self.alpha, "alpha"),
            "conf_level": arguments.probability(self.conf_level, "conf_level"),
            "adjust": arguments.choice(self.adjust, METHODS, "adjust"),
            "seed": check_seed(seed),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.simulations is not None:
            count = arguments.number(self.simulations, "simulations")
            least = math.ceil(1 / self.alpha) - 1
            if count % 1 or not least <= count <= MOST_SIMULATIONS:
                raise StattreeError(
                    f"simulations must be a whole number from {least:,} to "
                    f"{MOST_SIMULATIONS:,} at this alpha, not {self.simulations!r}."
                )

    @property
    def most_trees(self) -> int:
        """By default, enough regrown trees that 20 or more decide a verdict."""
        return int(self.simulations or max(999, math.ceil(20 / self.alpha) - 1))


@dataclass(frozen=True)
class Verdicts:
    """Each node's adjusted p-values, the least that they can be, and its corrected estimate."""

    p_adjusted: Floats
    p_split: Floats
    p_floor: Floats
    corrected: Floats


def node_table(
    outcome: Outcome, labels: pd.DataFrame, sums: Sums, verdicts: Verdicts, options: Options
) -> pd.DataFrame:
    """The table of a tree whose verdicts allow for its search."""
    columns = describe(outcome, sums, options.conf_level, options.correct)
    columns |= cumulative_gains(labels, sums, columns["estimate"])
    return _assemble(labels, columns, verdicts, options.alpha)


def fixed_table(
    outcome: Outcome, labels: pd.DataFrame, sums: Sums, options: Options
) -> pd.DataFrame:
    """The table of segments that were chosen without these rows, so that plain tests hold."""
    columns = describe(outcome, sums, options.conf_level, options.correct)
    root = np.zeros(len(labels), np.int64)
    p_value, is_exact = _fixed_p_values(outcome, sums, root, "all", options.correct)
    exact_name = "Fisher's exact test" if outcome.is_plain_binary else "exact Poisson test"
    columns |= {"p_classic": p_value, "test": np.where(is_exact, exact_name, columns["test"])}

    parent = parents_of(labels)
    p_split = _fixed_p_values(outcome, sums, parent, "parent", options.correct)[0]
    # Two children that hold all of their parent's rows make one comparison.
    is_pair = (np.bincount(parent[1:], minlength=len(parent)) == 2) & (
        np.bincount(parent[1:], sums["n"][1:], len(parent)) == sums["n"]
    )
    comparison = np.where(is_pair[parent], -parent - 1, np.arange(len(parent)))
    comparison[0] = 0
    _, first, which = np.unique(comparison, return_index=True, return_inverse=True)
    verdicts = Verdicts(
        p_adjusted=p_adjust(p_value, options.adjust),
        p_split=p_adjust(p_split[first], options.adjust)[which],
        p_floor=np.zeros(len(labels)),
        corrected=columns["estimate"],
    )
    return _assemble(labels, columns, verdicts, options.alpha)


def holdout_table(
    outcome: Outcome, labels: pd.DataFrame, sums: Sums, training: Sums, options: Options
) -> pd.DataFrame:
    """The table of a tree on rows that it has not seen, with the training figures beside it."""
    return beside_training(fixed_table(outcome, labels, sums, options), sums, training)


@np.errstate(divide="ignore", invalid="ignore")
def beside_training(table: pd.DataFrame, sums: Sums, training: Sums) -> pd.DataFrame:
    """Add the training figures, and rank the leaves by them, as a user of the tree would."""
    estimate = training["actual"] / training["base"]
    return table.assign(
        **cumulative_gains(table, sums, estimate),
        train_n=as_counts(training["n"]),
        train_events=as_counts(training["events"]),
        train_estimate=estimate,
    )


def _assemble(
    labels: pd.DataFrame, columns: dict[str, Any], verdicts: Verdicts, alpha: float
) -> pd.DataFrame:
    significant = verdicts.p_adjusted <= alpha
    direction = np.where(columns["difference"] > 0, "higher", "lower")
    otherwise = np.where(np.isnan(verdicts.p_adjusted), "untested", "not significant")
    tests = {name: columns.pop(name) for name in ("test", "statistic", "p_classic")}
    first: dict[str, Any] = {name: labels[name].array for name in labels.columns}
    return pd.DataFrame(
        {
            **first,
            **columns,
            "estimate_corrected": verdicts.corrected,
            **tests,
            "p_adjusted": verdicts.p_adjusted,
            "p_split": verdicts.p_split,
            "p_floor": verdicts.p_floor,
            "significant": significant,
            "verdict": np.where(significant, direction, otherwise),
        }
    )


@np.errstate(divide="ignore", invalid="ignore")
def _fixed_p_values(
    outcome: Outcome, sums: Sums, whole: Places, name: Whole, correct: bool
) -> tuple[Floats, Any]:
    """Each node's p-value against the rest of `whole`, and whether an exact test gave it."""
    against = contrast(outcome, sums, whole, name)
    rest, p_value = against.rest, classic_test(outcome, sums, against, correct)[1]
    total = sums["actual"][whole]
    share = sums["base"] / sums["base"][whole]
    is_tested = (sums["n"] > 0) & (rest["n"] > 0)
    is_exact = np.zeros(len(whole), bool)
    if outcome.is_plain_binary:
        rarer = np.minimum(total, sums["n"][whole] - total)
        is_exact = is_tested & (rarer * np.minimum(share, 1 - share) < FEW_EVENTS)
        for place in np.flatnonzero(is_exact):
            cells = [(s["actual"][place], (s["n"] - s["actual"])[place]) for s in (sums, rest)]
            p_value[place] = TwoByTwo(np.rint(cells).astype(np.int64)).p_value(1, "two.sided")
    elif outcome.kind != "amount":
        # Given the total, a node's count is binomial. That ignores overdispersion, so the
        # larger p-value stands. Weighted events count as the plain ones that would be as precise.
        count, others = sums["actual"], rest["actual"]
        if outcome.family == "binomial":
            is_common = total > sums["base"][whole] / 2
            count = np.where(is_common, sums["base"] - count, count)
            others = np.where(is_common, rest["base"] - others, others)
        if outcome.weights:
            scale = against.variance / (1 / sums["base"] + 1 / rest["base"])
            count, others = count / scale, others / scale
        fewer = np.where(others > 0, special.betainc(others, count + 1, 1 - share), 1.0)
        more = np.where(count > 0, special.betainc(count, others + 1, share), 1.0)
        exact = np.minimum(2 * np.minimum(fewer, more), 1)
        is_few = (count + others) * np.minimum(share, 1 - share) < FEW_EVENTS
        is_exact = is_tested & is_few & (exact >= p_value)
        p_value = np.where(is_exact, exact, p_value)
    return p_value, is_exact
