"""Residuals of the fitted rows, as R defines them for each method."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.errors import StattreeError
from stattree.tree.nodes import Node
from stattree.tree.settings import Method, Parms


def poisson_deviance(events: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        surprise = np.where(events > 0, events * np.log(events / expected), 0.0)
    return np.asarray(2 * (surprise - events + expected))


def residuals(
    method: Method,
    nodes: Sequence[Node],
    parms: Parms,
    where: NDArray[Any],
    y: NDArray[Any],
    kind: str,
) -> NDArray[Any]:
    if kind not in ("usual", "pearson", "deviance"):
        raise StattreeError(f'Residuals are "usual", "pearson" or "deviance", not {kind!r}.')
    fitted = np.array([node.value for node in nodes])[where]
    if method == "anova":
        return np.asarray(y - fitted)
    with np.errstate(divide="ignore", invalid="ignore"):
        if method == "class":
            details = np.array([node.details for node in nodes])
            n_classes = details.shape[1] // 2 - 1
            if kind == "usual":
                loss = np.array(parms.loss) if parms.loss else 1 - np.eye(n_classes)
                return np.asarray(loss[y, fitted.astype(int) - 1])
            chance = details[where, 1 + n_classes + y]
            return np.asarray((1 - chance) / chance if kind == "pearson" else -2 * np.log(chance))
        events, expected = y[:, 1], fitted * y[:, 0]
        if kind == "deviance":
            size = np.sqrt(np.maximum(poisson_deviance(events, expected), 0))
            return np.asarray(np.sign(events - expected) * size)
        scale = np.sqrt(np.where(expected > 0, expected, 1)) if kind == "pearson" else 1
        return np.asarray((events - expected) / scale)
