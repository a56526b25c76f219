"""The choices that every function with a verdict shares."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from stattree.cart.folds import DEFAULT_SEED, check_seed
from stattree.errors import StattreeError
from stattree.stats import arguments
from stattree.stats.multiplicity import METHODS
from stattree.tree.settings import Control, reject_unknown

MOST_SIMULATIONS = 100_000


@dataclass(frozen=True)
class Options:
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


def merge_controls(
    control: Any, keywords: Mapping[str, Any], function: Callable[..., Any], *others: str
) -> dict[str, Any]:
    """Tree controls from a dict and from keywords. A mistyped or repeated one is refused."""
    if not isinstance(control := control or {}, Mapping):
        raise StattreeError('control must be a dict, such as {"maxdepth": 3}.')
    given = {name: value for name, value in keywords.items() if value is not None}
    known = [*vars(Control()), *others, *(function.__kwdefaults__ or ())]
    reject_unknown({**control, **keywords}, known, f"an option of {function.__name__}")
    if twice := sorted(given.keys() & control.keys()):
        raise StattreeError(f"{twice[0]} is given both in control and as a keyword.")
    return {name: value for name, value in control.items() if value is not None} | given
