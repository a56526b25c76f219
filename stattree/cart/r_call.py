"""The R call that a fit stands for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stattree.data.formulas.syntax import Column, r_source
from stattree.data.labels import number_label
from stattree.tree.settings import Parms
from stattree.tree.structure import WEIGHTS_ARRAY


def _vector(numbers: Iterable[float]) -> str:
    return f"c({', '.join(map(number_label, numbers))})"


def _parms(parms: Parms) -> str:
    default, entries = Parms(), []
    if parms.split != default.split:
        entries.append(f'split = "{parms.split}"')
    if parms.prior is not None:
        entries.append(f"prior = {_vector(parms.prior)}")
    if parms.loss is not None:
        cells = _vector(cell for row in parms.loss for cell in row)
        entries.append(f"loss = matrix({cells}, {len(parms.loss)}, byrow = TRUE)")
    if parms.method != default.method:
        entries.append(f'method = "{parms.method}"')
    if parms.shrink != (parms.method == default.method):
        entries.append(f"shrink = {number_label(parms.shrink)}")
    return f"list({', '.join(entries)})" if entries else ""


def r_call(
    formula: str,
    weights: str | None,
    method: str | None,
    parms: Parms,
    cost: Sequence[float] | None,
    controls: Mapping[str, Any],
) -> str:
    """One line, with the arguments in the order that R records them."""
    arguments = {
        "formula": formula,
        "data": "data",
        "weights": weights
        and ("weights" if weights == WEIGHTS_ARRAY else r_source(Column(weights))),
        "method": method and f'"{method}"',
        "parms": _parms(parms),
        "cost": cost and _vector(cost),
        **{k: v if isinstance(v, str) else number_label(v) for k, v in controls.items()},
    }
    return f"rpart({', '.join(f'{name} = {text}' for name, text in arguments.items() if text)})"
