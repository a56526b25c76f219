"""What is measured in each segment, and which columns play which part."""

from dataclasses import dataclass, replace
from typing import Literal

from stattree.analysis.outcomes.baselines import Baseline
from stattree.analysis.outcomes.families import BINOMIAL, FAMILIES, Family
from stattree.data.formulas.syntax import Column, Expression, columns_of, deparse
from stattree.messages import say

Kind = Literal["binary", "frequency", "amount"]
ROLES = ("exposure", "expected", "premium", "weights", "trials", "cluster")


@dataclass(frozen=True)
class Cap:
    """A row counts as the lesser of `uncapped` and `limit`, times any `load` for the excess."""

    limit: float
    uncapped: Expression
    load: float | None = None


@dataclass(frozen=True)
class Outcome:
    """Every estimate is a ratio: the weighted sum of `value` over the weighted sum of `base`.

    `value` is a row's events, count or amount. With `trials` a row stands for that many rows, of
    which `value` are events. `family` names how the variance grows with the mean. An outcome of
    `classes` is read from `response`, and its value is 1 where that is the `event`. A segment is
    judged `against` the rest of the rows, or against 100% of its expected outcome.
    """

    name: str
    kind: Kind
    family: str
    value: Expression
    response: Expression | None = None
    event: str | None = None
    classes: tuple[str, ...] = ()
    exposure: Expression | None = None
    expected: Expression | None = None
    weights: Expression | None = None
    trials: Expression | None = None
    cluster: Expression | None = None
    premium: Expression | None = None
    cap: Cap | None = None
    is_survival: bool = False
    baseline: Baseline | None = None
    """What makes a row's base of its exposure, where events are not in proportion to that."""
    cell_dispersion: float | None = None
    """A count's variance over its mean, where rows are summarised cells that cannot show it."""
    against: Literal["rest", "expected"] = "rest"
    is_cluster_found: bool = False
    """Whether the call named no cluster. It is then an identifier, in which a gap is a cluster
    of its own, or the `paste` of the predictors, which joins a row to its copies."""

    @property
    def relative(self) -> "Outcome":
        """The same, judged against the rest. Noise needs it, being drawn to the observed total."""
        return replace(self, against="rest")

    @property
    def distribution(self) -> Family:
        return FAMILIES[self.family]

    @property
    def base(self) -> Expression | None:
        """What a row's value is measured against. None stands for 1."""
        return self.expected or self.premium or self.exposure

    @property
    def is_timed(self) -> bool:
        """Whether this is a yes/no event over an exposure, which may need a `baseline`."""
        return self.kind == "binary" and self.exposure is not None and self.base == self.exposure

    @property
    def dispersion(self) -> float | None:
        """The dispersion, if it is known beforehand. Clusters show their own."""
        return None if self.cluster else self.cell_dispersion

    @property
    def base_power(self) -> int:
        """A row's variance grows as this power of its base: an amount scales with its forecast."""
        return 2 if self.expected and self.distribution.power != 1 else 1

    @property
    def is_plain_binary(self) -> bool:
        """Whether the rows are independent trials that count alike, as R's prop.test assumes."""
        return self.distribution is BINOMIAL and not (self.weights or self.cluster)

    @property
    def roles(self) -> dict[str, str]:
        """The column in each role that is filled."""
        return {role: deparse(part) for role in ROLES if (part := getattr(self, role))}

    @property
    def columns(self) -> tuple[str, ...]:
        parts = (self.value, *(getattr(self, role) for role in ROLES))
        return tuple({name: None for part in parts if part for name in columns_of(part)})

    @property
    def unclustered(self) -> "Outcome":
        return replace(self, cluster=None, is_cluster_found=False)

    @property
    def role_columns(self) -> dict[str, str]:
        """The columns that fill a role, and so are no part of `.`."""
        roles = (self if isinstance(self.cluster, Column) else self.unclustered).roles
        return {name: role for role in roles for name in columns_of(getattr(self, role))}

    @property
    def measure(self) -> str:
        """What `estimate` is, in words."""
        if self.expected:
            return say("actual / expected")
        if self.premium:
            return say("loss ratio")
        if self.kind == "amount" and self.exposure:
            return say("amount per unit of {exposure}", exposure=deparse(self.exposure))
        return {"amount": say("mean"), "frequency": say("frequency")}.get(self.kind, say("rate"))

    @property
    def test(self) -> str:
        """The name of the test behind `statistic` and `p_classic`."""
        family = self.distribution.title
        if self.is_plain_binary:
            return say("two-proportion z-test")
        if self.dispersion:
            return say("{family} likelihood-ratio test", family=family)
        if self.cluster:
            return say("cluster-robust {family} likelihood-ratio test", family=family)
        return say("robust {family} likelihood-ratio test", family=family)
