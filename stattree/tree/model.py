"""The one tree type, whether stattree, R or another program grew it."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.read import as_frame
from stattree.errors import StattreeError
from stattree.report.labels import Labels
from stattree.report.result import check_outputs
from stattree.stats.r_print import ConsoleText
from stattree.tree import names, pruning, scoring, tables
from stattree.tree.impurity import impurity_table
from stattree.tree.labels import paths
from stattree.tree.residuals import residuals
from stattree.tree.rules import exact_rules
from stattree.tree.storage import read_tree, save_tree
from stattree.tree.structure import FittedRows, Label, Provenance, TreeStructure
from stattree.tree.summary import summary_text
from stattree.tree.text import print_text, printcp_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["FittedRows", "Label", "Provenance", "Tree", "load_tree"]


@dataclass(frozen=True, eq=False, repr=False)
class Tree(TreeStructure):
    """A fitted tree. It prints as in R, and is immutable: `prune` and `snip` return new ones.

    `rpart`, `read_rpart`, `from_sklearn` and `load_tree` give one.

    Examples
    --------
    >>> import stattree as st
    >>> iris = st.datasets.iris()
    >>> tree = st.rpart("Species ~ .", iris)
    >>> tree.rules(iris)[2]
    'Petal.Length < 2'
    >>> tree.predict(iris.head(2), "class").tolist()
    ['setosa', 'setosa']
    >>> tree.prune(0.45).frame["n"].to_dict()
    {1: 150, 2: 50, 3: 100}
    """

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
        """R's `cptable`: the error of the tree at each size."""
        return tables.cp_table(self.cp_rows)

    @property
    def impurity(self) -> pd.DataFrame:
        """Each node's entropy and Gini index, or mean deviance, and what its split gains."""
        return impurity_table(self.nodes, self.n_classes)

    def for_data(self, data: Any) -> "Tree":
        """The tree in the column names of `data`, where R had rewritten `my col` as `my.col`."""
        return (
            self if self.is_rpart and not self.is_from_r else names.for_data(self, as_frame(data))
        )

    def read(self, data: Any, **options: Any) -> pd.DataFrame:
        """`data`, read with `read_table`'s `options`, with the levels that an R model expects."""
        return scoring.read_for(self, data, **options)

    def locate(self, data: Any = None, unseen: str = "error") -> NDArray[Any]:
        """Each row's position in `nodes`. `data` and `unseen` are as in `predict`."""
        if data is None:
            return self._training("Predicting without data").where
        return scoring.locate(self, data, unseen)

    def apply(self, data: Any = None, *, unseen: Literal["error", "gap"] = "error") -> NDArray[Any]:
        """Each row's node number. `data` and `unseen` are as in `predict`."""
        numbers = [node.number for node in self.nodes]
        kind = np.int64 if max(numbers) < 2**63 else object
        return np.array(numbers, dtype=kind).take(self.locate(data, unseen))

    def predict(
        self,
        data: Any = None,
        type: str | None = None,
        *,
        unseen: Literal["error", "gap"] = "error",
    ) -> Any:
        """R's `predict`.

        Parameters
        ----------
        data
            A table or a file's path. By default, the rows as they were routed in fitting.
        type
            "vector" or "matrix"; for classes also "prob", their default, and "class".
        unseen
            "gap" routes a level that the fit never saw as a missing value. "error" refuses it.

        Returns
        -------
        A Series for "vector" and "class", and a DataFrame for "prob" and "matrix".
        """
        is_class = self.method == "class"
        allowed = ("prob", "class", "vector", "matrix") if is_class else ("vector", "matrix")
        type = type or allowed[0]
        if type not in allowed:
            raise StattreeError(
                f"A tree of method {self.method} predicts {', '.join(allowed)}, not {type!r}."
            )
        frame = None if data is None else self.read(data)
        where = self.locate(frame, unseen)
        index = self._training("Predicting").index if frame is None else frame.index
        values = np.array([node.value for node in self.nodes])
        labels: list[Any] = list(self.labels or self.classes)
        if type == "vector":
            return pd.Series(values.take(where), index=index, copy=False)
        if type == "class":
            codes = (values.astype(np.int32) - 1).take(where)
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)), index=index)
        if type == "matrix":
            details = np.array([node.details or (node.value,) for node in self.nodes])
            return pd.DataFrame(details.take(where, axis=0), index=index, copy=False)
        chances = np.zeros((len(self.nodes), len(labels)))
        chances[:, : self.n_classes] = [node.probabilities for node in self.nodes]
        return pd.DataFrame(chances.take(where, axis=0), index=index, columns=labels, copy=False)

    def residuals(self, type: str = "usual") -> "pd.Series[float]":
        """R's residuals of the fitted rows, of `type` "usual", "pearson" or "deviance"."""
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
        """Make leaves of the `nodes` with these numbers, as R's `snip.rpart` does."""
        kept, moved = pruning.collapse(self.nodes, set(self._numbers(nodes)))
        training = self.training
        if training is not None:
            training = replace(training, where=np.array(moved, np.int32).take(training.where))
        return replace(self, nodes=tuple(kept), training=training, credits=self._credits())

    def path(self, nodes: int | Iterable[int]) -> dict[int, list[str]]:
        """R's `path.rpart`: the printed labels on the way to the `nodes`, with rounded cuts."""
        return paths(self, self._numbers(nodes))

    def rules(self, data: Any = None) -> dict[int, str]:
        """Each node's exact rule. Given `data`, the shortest that select the same rows of it."""
        return exact_rules(*self._with_frame(data))

    def to_sql(
        self,
        dialect: str,
        type: Literal["node", "vector", "class", "prob"] = "node",
        *,
        event: Any = None,
        unseen: Literal["null", "gap"] = "null",
    ) -> str:
        """One SQL expression that sends each row where `apply` does.

        Parameters
        ----------
        dialect
            "duckdb", "spark", "postgres" or "sqlite".
        type
            "node" for the node's number, or a prediction: "vector", "class" or "prob".
        event
            The class whose probability "prob" gives: by default 1, true or yes, else the rarer.
        unseen
            A level that the fit never saw gives NULL or, with "gap", is routed as a missing value.

        Returns
        -------
        The expression's text, for a SELECT on a table with the tree's columns.
        """
        from stattree.tree.sql import to_sql

        return to_sql(self, dialect, type, event=event, unseen=unseen)

    def printcp(self) -> str:
        """The text of R's `printcp`."""
        return ConsoleText(printcp_text(self))

    def summary(self) -> str:
        """The text of R's `summary`."""
        return ConsoleText(summary_text(self))

    def plot(self, data: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each node's condition, size and prediction.

        Parameters
        ----------
        data
            The fitted rows, to show the shortest cuts that divide them in the same way.
        ax
            The matplotlib axes to draw on. By default, those of a new figure.

        Returns
        -------
        The axes.
        """
        from stattree.report.pictures import plot_tree
        from stattree.tree.display import picture_nodes

        return plot_tree(picture_nodes(*self._with_frame(data)), ax=ax)

    def save(
        self,
        path: str | os.PathLike[str],
        *more: str | os.PathLike[str],
        title: str | None = None,
        author: str | None = None,
        purpose: str | None = None,
        language: str = "en",
        labels: Labels | None = None,
        appendix: bool = False,
        template: str | os.PathLike[str] | None = None,
    ) -> Path:
        """Write the tree, with no rows of the data.

        Parameters
        ----------
        path, *more
            A .json file holds the tree itself, which `load_tree` reads. A .csv file holds `frame`.
            .html, .xlsx, .docx, .pdf, .tex and .md give a report with the picture and the rules.
        title, author, purpose, language, labels, appendix, template
            For a report, as in a result's `save`.

        Returns
        -------
        The first path.
        """
        targets = check_outputs(path, *more)
        if reports := [target for target in targets if target.suffix.lower() != ".json"]:
            from stattree.tree.display import TreeReport

            TreeReport(self).save(
                *reports,
                title=title,
                author=author,
                purpose=purpose,
                language=language,
                labels=labels,
                appendix=appendix,
                template=template,
            )
        for target in targets:
            if target not in reports:
                save_tree(self, target)
        return targets[0]

    def __repr__(self) -> str:
        return print_text(self)

    def _with_frame(self, data: Any) -> tuple["Tree", pd.DataFrame | None]:
        if data is None:
            return self, None
        frame = self.read(data)
        return self.for_data(frame), frame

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


def load_tree(path: str | os.PathLike[str]) -> Tree:
    """Read a tree that `Tree.save` wrote as JSON.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    Tree
        The same tree, without its fitted rows: `predict` needs data.

    Examples
    --------
    >>> import stattree as st
    >>> path = st.rpart("Species ~ .", st.datasets.iris()).save("tree.json")
    >>> st.load_tree(path).frame["n"].tolist()
    [150, 50, 100, 54, 46]
    """
    return read_tree(path, Tree)
