"""Two predictions of the same rows, compared: deviance with a paired test, Gini and lift."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stattree.analysis.outcomes.families import BINOMIAL
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.lookahead.bins import quantile_bins
from stattree.stats.intervals import Floats

_LIFT_BINS = 10
_NEARLY_CERTAIN = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class Contest:
    """`gain` is the fall in deviance from the prediction `before` to the one `after`.

    `lift` has the rows in about ten groups, by the second prediction over the first.
    """

    rows: int
    deviance_before: float
    deviance_after: float
    gain: float
    standard_error: float
    gain_low: float
    gain_high: float
    p_value: float
    gini_before: float
    gini_after: float
    lift: pd.DataFrame


def are_chances(rows: Rows) -> bool:
    """Whether the expected values are probabilities of a yes/no outcome."""
    return rows.outcome.kind == "binary" and bool(rows.or_ones(rows.base).max() < 1)


def deviances(rows: Rows, predicted: Floats) -> Floats:
    if are_chances(rows):
        return rows.weighted(BINOMIAL.deviance(rows.value, np.minimum(predicted, _NEARLY_CERTAIN)))
    return rows.weighted(rows.outcome.distribution.deviance(rows.value, predicted))


def paired_error(rows: Rows, gains: Floats, members: NDArray[np.bool_] | slice) -> float:
    """The standard error of a sum of gains, over rows or clusters."""
    own, cases = gains[members], rows.or_ones(rows.repeats)[members]
    centred = own - cases * own.sum() / cases.sum()
    if rows.cluster is None:
        return math.sqrt(centred @ (centred / cases))
    return float(np.linalg.norm(np.bincount(rows.cluster[members], centred)))


def two_sided_p(gain: float, error: float) -> float:
    return float(2 * special.ndtr(-abs(gain) / error)) if error > 0 else 1.0


def contest(rows: Rows, after: Floats, level: float, *, shares_rows: bool = False) -> Contest:
    """`shares_rows` doubles the variance: in folds, each of two rows helps predict the other."""
    before = rows.or_ones(rows.base)
    old, new = deviances(rows, before), deviances(rows, after)
    gain = float(old.sum() - new.sum())
    error = paired_error(rows, old - new, slice(None)) * math.sqrt(1 + shares_rows)
    width = float(special.ndtri((1 + level) / 2)) * error
    return Contest(
        rows.count,
        float(old.sum()),
        float(new.sum()),
        gain,
        error,
        gain - width,
        gain + width,
        two_sided_p(gain, error),
        _gini(rows, before),
        _gini(rows, after),
        _lift(rows, before, after),
    )


def _ranks(values: Floats) -> Places:
    """Values that differ only by rounding share a rank."""
    return np.unique(values.astype(np.float32), return_inverse=True)[1]


@np.errstate(invalid="ignore", divide="ignore")
def _gini(rows: Rows, predicted: Floats) -> float:
    """Twice the area above the Lorenz curve of the outcome against exposure, by predicted rate."""
    exposure = rows.or_ones(rows.exposure)
    rank = _ranks(predicted / exposure)
    sizes, actual = (np.bincount(rank, rows.weighted(x)) for x in (exposure, rows.value))
    return float(1 - 2 * (actual.cumsum() - actual / 2) @ sizes / (actual.sum() * sizes.sum()))


def _lift(rows: Rows, before: Floats, after: Floats) -> pd.DataFrame:
    rank = _ranks(after / before)
    group = quantile_bins(np.bincount(rank, rows.weighted(before)), _LIFT_BINS)[rank]
    totals = {"actual": rows.value, "before": before, "after": after}
    table = pd.DataFrame({name: np.bincount(group, rows.weighted(x)) for name, x in totals.items()})
    residuals = rows.weighted(
        rows.value - before * (table["actual"] / table["before"]).to_numpy()[group]
    )
    errors = [paired_error(rows, residuals, group == each) for each in range(len(table))]
    return table.assign(standard_error=errors)
