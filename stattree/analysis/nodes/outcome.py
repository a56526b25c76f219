"""What is measured in each segment, and which columns play which part."""

from dataclasses import dataclass
from typing import Literal

from stattree.data.formulas.syntax import Expression, columns_of, deparse

Kind = Literal["binary", "frequency", "amount"]
Family = Literal["binomial", "poisson", "gamma", "normal"]
ROLES = ("exposure", "expected", "weights", "trials", "cluster")


@dataclass(frozen=True)
class Outcome:
    """Every estimate is a ratio: the weighted sum of `value` over the weighted sum of `base`.

    `value` is a row's events, count or amount. With `trials` a row stands for that many rows, of
    which `value` are events. `family` says how the variance grows with the mean. An outcome of
    `classes` is read from `response`, and its value is 1 where that is the `event`.
    """

    name: str
    kind: Kind
    family: Family
    value: Expression
    response: Expression | None = None
    event: str | None = None
    classes: tuple[str, ...] = ()
    exposure: Expression | None = None
    expected: Expression | None = None
    weights: Expression | None = None
    trials: Expression | None = None
    cluster: Expression | None = None

    @property
    def base(self) -> Expression | None:
        """What a row's value is measured against. None stands for 1."""
        return self.expected or self.exposure

    @property
    def base_power(self) -> int:
        """A row's variance grows as this power of its base: an amount scales with its forecast."""
        return 2 if self.expected and self.family in ("gamma", "normal") else 1

    @property
    def is_plain_binary(self) -> bool:
        """Whether the rows are independent trials that count alike, as R's prop.test assumes."""
        return self.family == "binomial" and not (self.weights or self.cluster)

    @property
    def roles(self) -> dict[str, str]:
        """The column in each role that is filled."""
        return {role: deparse(part) for role in ROLES if (part := getattr(self, role))}

    @property
    def columns(self) -> tuple[str, ...]:
        parts = (self.value, *(getattr(self, role) for role in ROLES))
        return tuple({name: None for part in parts if part for name in columns_of(part)})

    @property
    def measure(self) -> str:
        """What `estimate` is, in words."""
        if self.expected:
            return "actual / expected"
        if self.kind == "amount":
            return f"amount per unit of {deparse(self.exposure)}" if self.exposure else "mean"
        return "frequency" if self.kind == "frequency" else "rate"

    @property
    def test(self) -> str:
        """The name of the test behind `statistic` and `p_classic`."""
        if self.is_plain_binary:
            return "two-proportion z-test"
        model = self.family.replace("poisson", "Poisson")
        variance = "cluster-robust" if self.cluster else "robust"
        return f"{variance} {model} likelihood-ratio test"
