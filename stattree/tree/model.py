"""The one tree type, whether stattree, R or scikit-learn grew it."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_levels import restore_levels
from stattree.data.files.read import as_frame
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Expression
from stattree.errors import StattreeError
from stattree.tree import pruning, routing, tables
from stattree.tree.impurity import impurity_table
from stattree.tree.nodes import Node
from stattree.tree.residuals import residuals
from stattree.tree.settings import Control, Method, Parms

Label = str | int | float | bool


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


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A fitted tree. It is immutable: `prune` and `snip` return new ones."""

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
    cp_rows: pruning.CpRows = ()
    """The rows of `cptable`."""
    n_dropped: int = 0
    weights: str | None = None
    """The weights column, or `<array>`."""
    seed: int | None = None
    call: str = ""
    """The R call that gives this fit."""
    origin: Literal["stattree", "R", "scikit-learn"] = "stattree"
    training: FittedRows | None = None
    inputs: tuple[Predictor, ...] = ()
    """The factors from which caret made its dummy predictors."""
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
    def frame(self) -> pd.DataFrame:
        """R's `frame`, indexed by node number. `yval2` is spread over numbered columns."""
        return tables.frame_table(self.nodes, self.predictors)

    table = frame

    @property
    def splits(self) -> pd.DataFrame:
        """R's `splits`, followed by each split's node and role."""
        return tables.splits_table(self.nodes, self.predictors)

    @property
    def csplit(self) -> NDArray[np.int8]:
        """R's `csplit`: a row a factor split; 1 is left, 3 right and 2 no direction."""
        return tables.csplit_matrix(self.nodes, self.predictors)

    @property
    def cptable(self) -> pd.DataFrame:
        return tables.cp_table(self.cp_rows)

    @property
    def impurity(self) -> pd.DataFrame:
        """Each node's entropy and Gini index, or mean deviance, and what its split gains."""
        return impurity_table(self.nodes, self.n_classes)

    @property
    def variable_importance(self) -> "pd.Series[float]":
        return tables.importance(self._credits(), self.predictors)

    def for_data(self, data: Any) -> "Tree":
        """The tree in the data's column names, where R had rewritten `my col` as `my.col`."""
        from stattree.tree.names import by_position, in_names_of

        if self.origin == "stattree":
            return self
        return (in_names_of if self.origin == "R" else by_position)(self, as_frame(data))

    def read(self, data: Any, **options: Any) -> pd.DataFrame:
        """The data, read with `read_table`'s options, with the levels that an R model expects."""
        frame = as_frame(data, **options)
        if self.origin != "R":
            return frame
        named = self.for_data(frame)
        return restore_levels(frame, data, (*named.inputs, *named.predictors))

    def locate(self, data: Any = None, unseen: Literal["error", "code"] = "error") -> NDArray[Any]:
        """Each row's position in `nodes`. Without data, where the rows went in fitting.

        With `unseen="code"`, a level that fitting never saw is routed as a gap would be.
        """
        if data is None:
            return self._training("Predicting without data").where
        frame = self.read(data)
        named = self.for_data(frame)
        primaries = [node.primary for node in self.nodes if node.primary]
        lenient = {split.variable for split in primaries if split.unseen}

        @cache
        def column(variable: int) -> NDArray[Any]:
            predictor = named.predictors[variable]
            return predictor.encode(frame, unseen="code" if variable in lenient else unseen)

        # Checked up front, so that an error never depends on which rows happen to be scored.
        for split in primaries:
            column(split.variable)
        for variable, predictor in enumerate(named.predictors):
            if predictor.is_factor and predictor.name in frame.columns:
                column(variable)
        for factor in named.inputs:
            if factor.name in frame.columns:
                factor.encode(frame, unseen=unseen)
        place = {node.number: position for position, node in enumerate(self.nodes)}
        where = np.empty(len(frame), np.int32)
        usesurrogate = self.control.usesurrogate
        for node, rows in routing.descend(self.by_number, usesurrogate, column, len(frame)):
            where[rows] = place[node.number]
        return where

    def apply(self, data: Any = None) -> NDArray[Any]:
        """Each row's node number."""
        numbers = [node.number for node in self.nodes]
        kind = np.int64 if max(numbers) < 2**63 else object
        return np.array(numbers, dtype=kind).take(self.locate(data))

    def predict(self, data: Any = None, type: str | None = None) -> Any:
        """R's `predict`: a Series for "vector" and "class", a DataFrame for "prob" and "matrix"."""
        is_class = self.method == "class"
        allowed = ("prob", "class", "vector", "matrix") if is_class else ("vector", "matrix")
        type = type or allowed[0]
        if type not in allowed:
            raise StattreeError(
                f"A tree of method {self.method} predicts {', '.join(allowed)}, not {type!r}."
            )
        frame = None if data is None else self.read(data)
        where = self.locate(frame)
        index = self._training("Predicting").index if frame is None else frame.index
        values = np.array([node.value for node in self.nodes])
        labels: list[Any] = list(self.labels or self.classes)
        if type == "vector":
            return pd.Series(values.take(where), index=index, copy=False)
        if type == "class":
            codes = (values.astype(np.int32) - 1).take(where)
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)), index=index)
        details = np.array([node.details or (node.value,) for node in self.nodes])
        if type == "matrix":
            return pd.DataFrame(details.take(where, axis=0), index=index, copy=False)
        chances = np.zeros((len(self.nodes), len(labels)))
        chances[:, : self.n_classes] = details[:, 1 + self.n_classes : -1]
        return pd.DataFrame(chances.take(where, axis=0), index=index, columns=labels, copy=False)

    def residuals(self, type: str = "usual") -> "pd.Series[float]":
        """R's residuals of the fitted rows: "usual", "pearson" or "deviance"."""
        rows = self._training("Computing residuals")
        if rows.y is None:
            raise StattreeError("Residuals need the outcome, which R left out of this model.")
        values = residuals(self.method, self.nodes, self.parms, rows.where, rows.y, type)
        return pd.Series(values, index=rows.index)

    def prune(self, cp: float | str) -> "Tree":
        """Collapse splits of complexity `cp` or less; or choose cp by "min" or "1se"."""
        limit = pruning.choose_cp(self.cp_rows, cp) if isinstance(cp, str) else float(cp)
        if math.isnan(limit) and not isinstance(cp, str):
            raise StattreeError("cp must be a number, not NaN.")
        weak = [node.number for node in self.nodes if node.primary and node.complexity <= limit]
        if not weak:
            return self
        return replace(self.snip(weak), cp_rows=pruning.shorten(self.cp_rows, limit), credits=())

    def snip(self, nodes: int | Iterable[int]) -> "Tree":
        """Make the given nodes leaves, as R's `snip.rpart` does."""
        kept, moved = pruning.collapse(self.nodes, set(self._numbers(nodes)))
        training = self.training
        if training is not None:
            training = replace(training, where=np.array(moved, np.int32).take(training.where))
        return replace(self, nodes=tuple(kept), training=training, credits=self._credits())

    def path(self, nodes: int | Iterable[int]) -> dict[int, list[str]]:
        """R's `path.rpart`: the printed labels on the way to each node. Their cuts are rounded."""
        from stattree.tree.labels import paths

        return paths(self, self._numbers(nodes))

    def rules(self, data: Any = None) -> dict[int, str]:
        """Each node's exact rule. Given data, the shortest that select the same rows of it."""
        from stattree.tree.rules import exact_rules

        if data is None:
            return exact_rules(self, None)
        frame = self.read(data)
        return exact_rules(self.for_data(frame), frame)

    def to_sql(self, dialect: str, type: str = "node", **options: Any) -> str:
        """An SQL expression for the node number, or for a prediction of the given type."""
        from stattree.tree.sql import to_sql

        return to_sql(self, dialect, type, **options)

    def printcp(self) -> str:
        """The text of R's `printcp`."""
        from stattree.tree.text import printcp_text

        return printcp_text(self)

    def summary(self) -> str:
        """The text of R's `summary`."""
        from stattree.tree.summary import summary_text

        return summary_text(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the tree as JSON, with no rows of the data. `load_tree` reads it."""
        from stattree.tree.storage import save_tree

        return save_tree(self, path)

    def __repr__(self) -> str:
        from stattree.tree.text import print_text

        return print_text(self)

    def _credits(self) -> tuple[float, ...]:
        size, is_relative = len(self.predictors), self.method == "anova"
        return self.credits or tables.credits(self.nodes, size, is_relative)

    def _numbers(self, nodes: int | Iterable[int]) -> list[int]:
        numbers = list(nodes) if isinstance(nodes, Iterable) else [nodes]
        for number in numbers:
            if number not in self.by_number:
                raise StattreeError(f"The tree has no node {number!r}.")
        return [int(number) for number in numbers]

    def _training(self, action: str) -> FittedRows:
        if self.training is None:
            raise StattreeError(f"{action} needs the fitted rows, which this tree does not hold.")
        return self.training
