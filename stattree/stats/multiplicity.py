"""R's p.adjust. In NumPy, since the node table needs Holm's method without statsmodels' import."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.errors import DataError, StattreeError
from stattree.stats import arguments

METHODS = ("holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "fdr", "none")


def p_adjust(p: Any, method: str = "holm", n: int | None = None) -> Any:
    """R's `p.adjust`: p-values that allow for the number of tests.

    Parameters
    ----------
    p
        The p-values. Missing ones stay missing, and do not count as tests.
    method
        "holm", "hochberg", "hommel", "bonferroni", "BH" (or "fdr"), "BY" or "none".
    n
        The number of tests, if more were made.

    Returns
    -------
    ndarray or Series
        An array like `p`, or a Series if `p` is one.

    Examples
    --------
    >>> import stattree as st
    >>> st.p_adjust([0.01, None, 0.02, 0.04]).tolist()
    [0.03, nan, 0.04, 0.04]
    """
    method = arguments.choice(method, METHODS, "method")
    values = arguments.numbers(p, "p")
    if ((values < 0) | (values > 1)).any():
        raise DataError("p-values must lie between 0 and 1.")
    flat = values.ravel()
    present = int((~np.isnan(flat)).sum())
    tests = present if n is None else int(arguments.number(n, "n"))
    if tests < present:
        raise StattreeError(f"n is {n}, but there are {present} p-values.")
    if present and method != "none":
        order = np.argsort(flat)[:present]
        flat[order] = np.minimum(_adjust_ascending(flat[order], method, tests), 1)
    if isinstance(p, pd.Series):
        return pd.Series(flat, index=p.index, name=p.name)
    return flat.reshape(values.shape)


def _adjust_ascending(p: NDArray[np.float64], method: str, tests: int) -> NDArray[np.float64]:
    rank = np.arange(1, len(p) + 1)
    if method == "bonferroni":
        return p * tests
    if method == "holm":
        return np.maximum.accumulate(p * (tests - rank + 1))
    if method == "hommel":
        from statsmodels.stats.multitest import multipletests

        padded = np.concatenate([p, np.ones(tests - len(p))])
        return np.asarray(multipletests(padded, method="hommel", is_sorted=True)[1][: len(p)])
    scaled = p * (tests - rank + 1 if method == "hochberg" else tests / rank)
    if method == "BY":
        scaled *= np.sum(1 / np.arange(1, tests + 1))
    return np.minimum.accumulate(scaled[::-1])[::-1]
