"""Method "exp": times are stretched until the overall hazard is constant, then fitted as rates."""

import numpy as np

from stattree.cart.kernels.layout import Floats

_MOST_KNOTS = 1000


def rescale_times(time: Floats, died: Floats) -> Floats:
    """Each time's cumulative hazard, which is linear between one death time and the next."""
    deaths = np.unique(time[died == 1])
    spread = deaths[3 * len(deaths) // 4] - deaths[len(deaths) // 4]
    deaths = deaths[np.diff(deaths, prepend=-np.inf) > np.finfo(float).eps * spread]
    if len(deaths) > _MOST_KNOTS:
        # np.quantile rounds otherwise, which can put a death on the other side of its own knot.
        ranks = 1 + (len(deaths) - 1) * (np.arange(_MOST_KNOTS + 1) / _MOST_KNOTS)
        below, above = (deaths[edge(ranks).astype(int) - 1] for edge in (np.floor, np.ceil))
        deaths = (1 - ranks % 1) * below + ranks % 1 * above
    knots = np.concatenate(([0.0], deaths[:-1], [time.max()]))
    widths = np.diff(knots)
    interval = knots.searchsorted(time) - 1
    ending = np.bincount(interval, minlength=len(widths))
    passing = len(time) - ending.cumsum()
    exposure = passing * widths + np.bincount(interval, time - knots[interval], len(widths))
    hazard = np.bincount(interval, died, len(widths)) / exposure
    return np.asarray(np.interp(time, knots, np.append(0.0, (hazard * widths).cumsum())))
