"""What a cross-check finds: its checks, the causes of any mismatch, and faults in the analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.segments.result import Segments
from stattree.data.identifiers import is_identifier
from stattree.messages import listed, say, say_count
from stattree.tree.labels import PRINT_DIGITS, node_label
from stattree.tree.model import Tree
from stattree.tree.privacy import identifiers

Places = NDArray[np.intp]
CauseName = Literal[
    "other rows",
    "rows not recorded",
    "changed outcome",
    "changed column",
    "level order",
    "weights",
    "edited model",
    "wrong figure",
    "other folds",
    "unknown",
    "recoded",
    "later pruning",
    "harmless tie",
    "rounding in R",
]
FaultName = Literal[
    "identifier", "leak", "copied rows", "no better than the root", "transposed loss", "search"
]


@dataclass(frozen=True)
class Check:
    """`agrees` is None for what could not be checked."""

    check: str
    model: str
    recomputed: str
    agrees: bool | None
    note: str = ""


@dataclass(frozen=True)
class Cause:
    name: CauseName
    explanation: str


@dataclass
class Findings:
    checks: list[Check] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    """Of a mismatch, the likeliest first."""
    excuses: list[Cause] = field(default_factory=list)
    """For differences that are harmless."""
    faults: dict[FaultName, str] = field(default_factory=dict)
    judged: list[FaultName] = field(default_factory=list)
    """The faults that were looked for."""
    notes: list[str] = field(default_factory=list)
    first_node: int | None = None
    nodes: pd.DataFrame = field(default_factory=pd.DataFrame)
    rows: Places | None = None
    rows_used: str = ""
    left_out_is_random: bool | None = None
    tree: Tree | None = None
    refit: Tree | None = None
    tests: Segments | None = None
    holdout: Segments | None = None
    test: str | None = None

    def add(self, check: str, model: str, ours: str, agrees: bool | None, note: str = "") -> None:
        self.checks.append(Check(check, model, ours, agrees, note))

    def blame(self, cause: Cause | None) -> None:
        self.causes += [cause] if cause else []

    def judge(self, name: FaultName, fault: str | None) -> None:
        self.judged.append(name)
        if fault:
            self.faults[name] = fault

    @property
    def agrees(self) -> bool:
        return not self.causes and all(check.agrees is not False for check in self.checks)


def some_rows(flagged: NDArray[Any], positions: Places) -> str:
    """How many rows are flagged, and the first of them, counted from 1 in the data."""
    return say_count(
        "{count:,} row (row {first:,})",
        "{count:,} rows (the first is row {first:,})",
        int(flagged.sum()),
        first=int(positions[flagged].min()) + 1,
    )


def shown_labels(name: str, labels: Sequence[str], levels: Sequence[str] = ()) -> str:
    """Some of a column's labels, unless they and its other `levels` are people's or policies'."""
    known = [*labels, *levels]
    if is_identifier(name, known, len(known)):
        return say_count("{count:,} value", "{count:,} values", len(labels))
    return listed(map(repr, labels), 6)


def shown_split(tree: Tree, number: int, digits: int = PRINT_DIGITS) -> str:
    """A node's split as R prints it, unless that would list an identifier's values."""
    split = tree.by_number[number].primary
    if split is not None and split.variable in identifiers(tree):
        return say("a split on {name}", name=tree.predictors[split.variable].name)
    return node_label(tree, 2 * number, digits)


def row_count(count: int) -> str:
    return say_count("{count:,} row", "{count:,} rows", count)
