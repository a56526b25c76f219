"""How large an effect a null result could have shown."""

import math
from statistics import NormalDist

import numpy as np

from stattree.analysis.segments.report.terms import Terms
from stattree.messages import say
from stattree.report.formats import format_level

POWER = 0.8
_SHARES = (0.25, 0.05)
_normal_quantile = NormalDist().inv_cdf


def detectable(terms: Terms, share: float) -> float:
    """The least estimate at which a segment with this share of the book has `POWER` to be found.

    This is the usual formula for a two-sample test, at the search's critical value, and with the
    variance taken midway to the alternative. It is NaN where no estimate would do.
    """
    result, root = terms.result, terms.root
    options, family = result.options, result.outcome.distribution
    critical = result.adjustment.critical
    if not terms.is_searched:
        tests = 1 if options.adjust == "none" else max(len(terms.nodes) - 1, 1)
        critical = -_normal_quantile(options.alpha / 2 / tests)
    error = (root.conf_high - root.conf_low) / 2 / _normal_quantile((1 + options.conf_level) / 2)
    shift = (critical + _normal_quantile(POWER)) * error / math.sqrt(share * (1 - share))
    mean = level = np.asarray(root.estimate, float)
    with np.errstate(all="ignore"):
        for _ in range(50):
            level = mean + shift * np.sqrt(
                family.variance((mean + level) / 2) / family.variance(mean)
            )
        is_possible = family.variance(level) > 0 and level - mean < 50 * shift
    return float(level) if is_possible else math.nan


def what_could_show(terms: Terms) -> str:
    large, small = (detectable(terms, share) for share in _SHARES)
    if not math.isfinite(large):
        return say("A small or weak segment can go unseen in data of this size.")
    scale = terms.scale
    # "Per 1,000" is said once.
    shown = scale.number if scale.kind == "per_mille" else scale.quantity
    facts = {
        "power": format_level(POWER),
        "large": format_level(_SHARES[0]),
        "small": format_level(_SHARES[1]),
        "first": shown(large),
        "second": shown(small),
        "whole": scale.quantity(terms.root.estimate),
    }
    if not math.isfinite(small):
        return say(
            "Against {whole} elsewhere, the data had about an {power} chance of showing a segment "
            "of {large} of the portfolio at {first}. A smaller or weaker one could go unseen.",
            **facts,
        )
    return say(
        "Against {whole} elsewhere, the data had about an {power} chance of showing a segment of "
        "{large} of the portfolio at {first}, or one of {small} at {second}. A smaller or weaker "
        "one could go unseen.",
        **facts,
    )
