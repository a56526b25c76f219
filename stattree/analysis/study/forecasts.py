"""What `expected` asks, and whether it is a total."""

from dataclasses import replace
from typing import Any

import numpy as np

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.rows import Rows
from stattree.errors import DataError, StattreeError
from stattree.stats import arguments

# A total grows with the exposure, on a slope of 1 in logarithms, and a rate on a slope of 0.
_HALFWAY = 0.5
_LOG_LIKELIHOOD = 10


def with_comparison(outcome: Outcome, against: Any) -> Outcome:
    """With expected values, segments are judged against them unless `against` says "rest"."""
    if against is not None:
        against = arguments.choice(against, ("expected", "rest"), "against")
    if against == "expected" and not outcome.expected:
        raise StattreeError('against="expected" needs the expected values, as in expected="glm".')
    return (
        replace(outcome, against="expected") if outcome.expected and against != "rest" else outcome
    )


@np.errstate(divide="ignore", invalid="ignore")
def require_totals(rows: Rows) -> None:
    """Refuse expected values that plainly have yet to be multiplied by the exposure."""
    assert rows.base is not None
    assert rows.exposure is not None
    actual, expected = rows.weighted(rows.value), rows.weighted(rows.base)
    as_total, as_rate = actual.sum() / expected.sum(), actual.sum() / (expected @ rows.exposure)
    total_error, rate_error = np.abs(np.log([as_total, as_rate]))
    x, y = (np.log(part) - np.log(part).mean() for part in (rows.exposure, rows.base))
    slope = x @ y / (x @ x) if np.ptp(x) > 1e-9 else np.nan
    margin = 3 * np.std(y - slope * x) / np.sqrt(x @ x)
    if slope - margin > _HALFWAY or not rate_error < np.log(2):
        return
    # How much better the outcome follows expected times exposure, in units of a typical claim.
    gain = actual @ np.log(rows.exposure) + actual.sum() * np.log(as_rate / as_total)
    gain *= np.abs(actual).sum() / (actual @ rows.value)
    is_flat = slope + margin < _HALFWAY and abs(np.log(as_rate / as_total)) > 0.02
    if total_error > max(3 * rate_error, 0.6) or (
        is_flat and (rate_error < total_error or gain > _LOG_LIKELIHOOD)
    ):
        roles = rows.outcome.roles
        raise DataError(
            f"The expected column {roles['expected']!r} looks like a rate, not each row's total: "
            f"actual / expected is {as_total:.3g}, and would be {as_rate:.3g} with it multiplied "
            f"by {roles['exposure']!r}. Give that product as expected. If the column is a total "
            "after all, leave out the exposure."
        )
