"""R's power.prop.test."""

import dataclasses
import math
from dataclasses import dataclass

import pandas as pd
from scipy import special

from stattree.errors import StattreeError
from stattree.stats import arguments
from stattree.stats.r_print import format_number
from stattree.stats.result import RPrintedResult


@dataclass(frozen=True, repr=False)
class PowerCalculation(RPrintedResult):
    """`n` is the size of each group."""

    n: float
    p1: float
    p2: float
    sig_level: float
    power: float
    alternative: str

    @property
    def difference(self) -> float:
        """With `p2` solved for, the smallest rise over `p1` that can be detected."""
        return self.p2 - self.p1

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([{**dataclasses.asdict(self), "difference": self.difference}])

    def __str__(self) -> str:
        rows = [
            f"{name.replace('_', '.'):>15} = "
            + (value if isinstance(value, str) else format_number(value))
            for name, value in dataclasses.asdict(self).items()
        ]
        title = "     Two-sample comparison of proportions power calculation "
        return "\n".join(["", title, "", *rows, "", "NOTE: n is number in *each* group", ""])


def power_prop_test(
    n: float | None = None,
    p1: float | None = None,
    p2: float | None = None,
    sig_level: float | None = 0.05,
    power: float | None = None,
    alternative: str = "two.sided",
    strict: bool = False,
) -> PowerCalculation:
    """R's `power.prop.test`: solve for the one of the first five figures that is None.

    Parameters
    ----------
    n
        The size of each of the two groups.
    p1, p2
        The groups' rates. `p2` is sought above `p1`, and `p1` below `p2`.
    sig_level
        The test's level.
    power
        The chance of a significant result.
    alternative
        "two.sided" or "one.sided".
    strict
        Whether a significant result in the wrong direction also counts as power.

    Returns
    -------
    PowerCalculation
        All five figures.

    Examples
    --------
    >>> import stattree as st
    >>> round(st.power_prop_test(p1=0.5, p2=0.75, power=0.9).n, 1)
    76.7
    """
    alternative = arguments.choice(alternative, ("two.sided", "one.sided"), "alternative")
    given = {"n": n, "p1": p1, "p2": p2, "sig_level": sig_level, "power": power}
    known = {
        name: arguments.number(value, name)
        if name == "n"
        else arguments.probability(value, name, ends=name in ("p1", "p2"))
        for name, value in given.items()
        if value is not None
    }
    if len(known) != len(given) - 1:
        raise StattreeError("Leave exactly one of n, p1, p2, sig_level and power as None.")
    if known.get("n", 1) <= 0:
        raise StattreeError(f"n must be above 0, not {n}.")
    (unknown,) = given.keys() - known.keys()
    sides = 2 if alternative == "two.sided" else 1
    if unknown == "power":
        solution = _power(sides, strict, **known)
    else:
        solution = _solve(unknown, known, sides, strict)
    return PowerCalculation(**known, **{unknown: solution}, alternative=alternative)


def _power(sides: int, strict: bool, n: float, p1: float, p2: float, sig_level: float) -> float:
    pooled = (p1 + p2) / 2
    critical = -special.ndtri(sig_level / sides) * math.sqrt(2 * pooled * (1 - pooled))
    shift = math.sqrt(n) * abs(p1 - p2)
    spread = math.sqrt(p1 * (1 - p1) + p2 * (1 - p2))
    if spread == 0:
        return float(shift > critical)
    wrong_way = special.ndtr((-shift - critical) / spread) if strict and sides == 2 else 0
    return float(special.ndtr((shift - critical) / spread) + wrong_way)


def _solve(unknown: str, known: dict[str, float], sides: int, strict: bool) -> float:
    from scipy.optimize import brentq

    others = {name: value for name, value in known.items() if name != "power"}

    def shortfall(value: float) -> float:
        return _power(sides, strict, **others, **{unknown: value}) - known["power"]

    low, high = {
        "n": (0.0, 1e18),
        "p1": (0.0, known.get("p2", 1.0)),
        "p2": (known.get("p1", 0.0), 1.0),
        "sig_level": (1e-300, 1 - 1e-15),
    }[unknown]
    if shortfall(low) * shortfall(high) > 0:
        settings = ", ".join(f"{name}={value:g}" for name, value in others.items())
        raise StattreeError(f"No {unknown} gives a power of {known['power']:g} with {settings}.")
    return float(brentq(shortfall, low, high, xtol=1e-300, maxiter=2000))
