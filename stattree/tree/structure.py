"""The data of a fitted tree, whichever program grew it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Expression
from stattree.tree import tables
from stattree.tree.nodes import Node
from stattree.tree.pruning import CpRows
from stattree.tree.settings import Control, Method, Parms

Label = str | int | float | bool
WEIGHTS_ARRAY: Final = "<array>"
"""Stands for weights that came as numbers, and so have no name."""


@dataclass(frozen=True)
class Provenance:
    """What R's call and file tell about where a fit's rows came from."""

    data: pd.DataFrame | None = None
    """The table that was saved with the model, indexed by R's row names."""
    weights: Expression | None = None
    subset: Expression | None = None
    selects_rows: bool = False
    """Whether the call itself picks rows, by `subset` or as in `data = d[train, ]`."""
    complete_rows: bool = False
    """Whether a row with any gap was dropped, as `na.omit` does."""
    hides_cost: bool = False
    """Whether the call gave costs that the file does not hold."""
    hides_control: bool = False
    """Whether the settings were removed to make the model small."""
    columns: tuple[NDArray[Any], ...] = ()
    """Each predictor's encoded values in the fitted rows, if the file holds them."""
    dropped: "pd.Index[Any] | None" = None
    """The names of the rows that R dropped for their gaps."""
    wrapper: str = ""
    """The R package whose object held the fit, if any."""
    steps: tuple[str, ...] = ()
    """The wrapper's preprocessing steps, which the predictors' expressions repeat."""
    open_factors: tuple[Predictor, ...] = ()
    """The given factors that are no `inputs`, because a step takes their new levels."""
    is_resampled: bool = False
    """Whether the wrapper balanced the classes by leaving rows out or repeating them."""
    invents_rows: bool = False
    """Whether it made rows up, as SMOTE does."""


@dataclass(frozen=True)
class FittedRows:
    """What a fit knows about its own rows. It is never saved."""

    index: "pd.Index[Any]"
    where: NDArray[np.integer[Any]]
    """Each row's position in `Tree.nodes`, as it was routed in fitting."""
    y: NDArray[Any] | None
    """Class codes from 0; amounts less any offset; or columns of (rescaled) time and events.
    R may have left it out."""
    weights: NDArray[np.float64] | None = None
    folds: NDArray[np.integer[Any]] | None = None
    source: Provenance | None = None
    absent: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """For each factor, by its position, the levels that none of these rows has."""


@dataclass(frozen=True, eq=False, repr=False)
class TreeStructure:
    """What is known of a fitted tree. `Tree` adds what can be done with it."""

    method: Method
    predictors: tuple[Predictor, ...]
    """Every predictor that the search could have used."""
    nodes: tuple[Node, ...]
    """Depth first, left first."""
    formula: str | None = None
    """With `.` expanded. None for a tree from scikit-learn."""
    classes: tuple[str, ...] = ()
    """The outcome's levels as R spells them. Trailing ones may have no column in `details`."""
    labels: tuple[Label, ...] = ()
    """The same classes as the data held them, where that was not as text."""
    control: Control = field(default_factory=Control)
    parms: Parms = field(default_factory=Parms)
    cost: tuple[float, ...] | None = None
    cp_rows: CpRows = ()
    """The rows of `cptable`."""
    n_dropped: int = 0
    weights: str | None = None
    """The weights column, or `WEIGHTS_ARRAY`."""
    seed: int | None = None
    call: str = ""
    """The R call that gives this fit."""
    origin: str = "stattree"
    """The program that grew it. Ask `is_rpart` and `is_from_r` what follows from that."""
    training: FittedRows | None = None
    inputs: tuple[Predictor, ...] = ()
    """The factors from which a wrapper such as caret made its dummy predictors."""
    credits: tuple[float, ...] = ()
    """Each predictor's importance as R stored it, or before `snip`, which in R leaves it alone."""

    @cached_property
    def by_number(self) -> dict[int, Node]:
        return {node.number: node for node in self.nodes}

    @property
    def n_classes(self) -> int:
        """How many classes have a count and a probability in each node."""
        return len(self.nodes[0].details) // 2 - 1 if self.method == "class" else 0

    @property
    def is_from_r(self) -> bool:
        """Whether the tree knows columns and levels as R's `read.csv` spells them."""
        return self.origin == "R"

    @property
    def is_rpart(self) -> bool:
        """Whether rpart's search grew it, so that its formula and controls would grow it again."""
        return self.origin in ("stattree", "R")

    @property
    def variable_importance(self) -> "pd.Series[float]":
        """R's `variable.importance`: what each predictor gains as a split or a surrogate."""
        return tables.importance(self._credits(), self.predictors)

    def _credits(self) -> tuple[float, ...]:
        size, is_relative = len(self.predictors), self.method == "anova"
        return self.credits or tables.credits(self.nodes, size, is_relative)


AnyTree = TypeVar("AnyTree", bound=TreeStructure)
