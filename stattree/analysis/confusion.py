"""The confusion matrix with caret's figures, as a result that prints and saves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stattree.errors import DataError, StattreeError
from stattree.messages import say, sentences, worded
from stattree.report import document as doc
from stattree.report.formats import format_number, format_p, with_interval
from stattree.report.pictures import confusion_size, plot_confusion
from stattree.report.result import Result
from stattree.stats import arguments, confusion
from stattree.stats.events import named_event, resolve_event
from stattree.stats.intervals import Floats, binomial_interval
from stattree.stats.labels import check_paired, code_together, count_pairs
from stattree.stats.tables import mcnemar_test

_TITLES = {
    "accuracy": say("Accuracy"),
    "no_information_rate": say("No-information rate"),
    "kappa": say("Kappa"),
    "precision": say("Precision"),
    "recall": say("Recall (sensitivity)"),
    "false_positive_rate": say("False positive rate"),
    "specificity": say("Specificity"),
    "positive_predictive_value": say("Positive predictive value"),
    "negative_predictive_value": say("Negative predictive value"),
    "f1": say("F1"),
    "balanced_accuracy": say("Balanced accuracy"),
    "prevalence": say("Prevalence"),
    "detection_rate": say("Detection rate"),
    "detection_prevalence": say("Detection prevalence"),
}


class _ClassFigure:
    """The positive class's figure or, where no class is the positive one, a Series of all."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, matrix: ConfusionMatrix | None, owner: type) -> Any:
        if matrix is None:
            return self
        figures = matrix.by_class[self.name]
        if matrix.positive is None:
            return figures
        return figures.tolist()[matrix.labels.index(matrix.positive)]


@dataclass(frozen=True)
class ConfusionMatrix(Result):
    """`cells[i][j]` counts the rows of class `labels[i]` that were predicted as `labels[j]`."""

    cells: tuple[tuple[int, ...], ...]
    labels: tuple[Any, ...]
    positive: Any
    conf_level: float = 0.95
    stated_prevalence: tuple[float, ...] | None = None
    n_missing: int = 0

    true_positives = _ClassFigure()
    false_negatives = _ClassFigure()
    false_positives = _ClassFigure()
    true_negatives = _ClassFigure()
    precision = _ClassFigure()
    recall = _ClassFigure()
    false_positive_rate = _ClassFigure()
    specificity = _ClassFigure()
    positive_predictive_value = _ClassFigure()
    negative_predictive_value = _ClassFigure()
    f1 = _ClassFigure()
    balanced_accuracy = _ClassFigure()
    prevalence = _ClassFigure()
    detection_rate = _ClassFigure()
    detection_prevalence = _ClassFigure()
    sensitivity = property(lambda self: self.recall)

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        labels: Sequence[Any] | None = None,
        event: Any = None,
        *,
        prevalence: Any = None,
        conf_level: float = 0.95,
        n_missing: int = 0,
        positive: Any = None,
    ) -> ConfusionMatrix:
        """From a square table with the truth in rows, or a labelled one such as `pd.crosstab`'s.

        caret's own table has the truth in columns: transpose it first.
        """
        table = arguments.counts(counts, "counts")
        if isinstance(counts, pd.DataFrame) and labels is None:
            rows, columns, labels = code_together(rows=counts.index, columns=counts.columns)
            table, cells = np.zeros((len(labels), len(labels))), table
            np.add.at(table, np.ix_(rows, columns), cells)
        labels = pd.Index(range(len(table)) if labels is None else labels).tolist()
        if table.shape != (len(labels), len(labels)) or len(set(labels)) < len(labels):
            raise DataError(
                f"counts must be square, with one distinct label a row, but has shape "
                f"{table.shape} and {len(set(labels))} distinct labels."
            )
        if not table.any():
            raise DataError("No row has both an actual and a predicted class.")
        if len(labels) < 2:
            raise DataError(
                f"Every actual and predicted value is {labels[0]!r}. "
                "To name the other classes, pass a pandas Categorical that lists them."
            )
        positive = named_event(event, positive)
        if positive is not None or len(labels) == 2:
            positive = resolve_event(positive, labels, table.sum(axis=1))
        return cls(
            tuple(map(tuple, table.astype(np.int64).tolist())),
            tuple(labels),
            positive,
            arguments.probability(conf_level, "conf_level"),
            None if prevalence is None else _prevalence_by_class(prevalence, labels, positive),
            n_missing,
        )

    @property
    def event(self) -> Any:
        """The positive class."""
        return self.positive

    @property
    def _array(self) -> Floats:
        return np.array(self.cells, dtype=float)

    @property
    def counts(self) -> pd.DataFrame:
        rows, columns = (pd.Index(self.labels, name=name) for name in ("actual", "predicted"))
        return pd.DataFrame(np.array(self.cells), rows, columns)

    @property
    def n(self) -> int:
        return sum(map(sum, self.cells))

    @property
    def accuracy(self) -> float:
        return float(np.trace(self._array) / self.n)

    @property
    def accuracy_conf_int(self) -> tuple[float, float]:
        low, high = binomial_interval(np.trace(self._array), self.n, self.conf_level)
        return float(low), float(high)

    @property
    def no_information_rate(self) -> float:
        return max(map(sum, self.cells)) / self.n

    @property
    def accuracy_p_value(self) -> float:
        return confusion.accuracy_p_value(self._array)

    @property
    def kappa(self) -> float:
        return confusion.kappa(self._array)

    @property
    def mcnemar_p_value(self) -> float:
        return mcnemar_test(self._array).p_value

    @property
    def by_class(self) -> pd.DataFrame:
        """A row for each class, taken as the positive one against all the others."""
        counts, stated = self._array, self.stated_prevalence
        tallies = {name: n.astype(np.int64) for name, n in confusion.class_counts(counts).items()}
        figures = confusion.class_figures(counts, None if stated is None else np.array(stated))
        ordered = {name: figures[name] for name in _TITLES if name in figures}
        return pd.DataFrame({**tallies, **ordered}, pd.Index(self.labels, name="class"))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each figure: those of the whole matrix, then those of a class."""
        none = (math.nan, math.nan)
        rows: list[tuple[Any, ...]] = [
            ("accuracy", None, self.accuracy, *self.accuracy_conf_int, self.accuracy_p_value),
            ("no_information_rate", None, self.no_information_rate, *none, math.nan),
            ("kappa", None, self.kappa, *none, math.nan),
            ("mcnemar", None, math.nan, *none, self.mcnemar_p_value),
        ]
        limits = {
            name: np.where(whole > 0, binomial_interval(part, whole, self.conf_level), np.nan)
            for name, (part, whole) in confusion.class_shares(self._array).items()
        }
        for i, (label, figures) in enumerate(self.by_class.iterrows()):
            if len(self.labels) > 2 or label == self.positive:
                for name, value in zip(map(str, figures.index), figures, strict=True):
                    low, high = limits[name][:, i] if name in limits else none
                    rows.append((name, str(label), value, low, high, math.nan))
        columns = ["metric", "class", "estimate", "conf_low", "conf_high", "p_value"]
        return pd.DataFrame(rows, columns=columns)

    def document(self) -> doc.Document:
        return doc.Document(say("Confusion matrix"), self.blocks())

    def blocks(self) -> list[doc.Block]:
        """The matrix and its figures, to stand in a larger report."""
        blocks: list[doc.Block] = [doc.Paragraph(self._summary()), self._matrix(), self._figures()]
        if self.positive is None:
            blocks.append(self._classes())
        picture = doc.Figure(
            lambda ax: plot_confusion(self.cells, self.labels, ax=ax),
            say("Actual against predicted class"),
            size=confusion_size(len(self.labels)),
        )
        return [*blocks, picture]

    def _summary(self) -> str:
        p = self.accuracy_p_value
        facts = {
            "n": self.n,
            "accuracy": format_number(self.accuracy, "percent"),
            "rate": format_number(self.no_information_rate, "percent"),
            "p": format_p(p),
        }
        if self.accuracy < self.no_information_rate:
            text = say(
                "Accuracy on {n:,} rows is {accuracy}, below the {rate} of always predicting the "
                "largest class ({p}).",
                **facts,
            )
        elif p < 1 - self.conf_level:
            text = say(
                "Accuracy on {n:,} rows is {accuracy}, above the {rate} of always predicting the "
                "largest class ({p}).",
                **facts,
            )
        else:
            text = say(
                "Accuracy on {n:,} rows is {accuracy}, not significantly above the {rate} of "
                "always predicting the largest class ({p}).",
                **facts,
            )
        parts = [text]
        if self.positive is not None:
            parts.append(say("The positive class is {label}.", label=self.positive))
        if self.n_missing:
            parts.append(say("Rows left out for a missing value: {count:,}.", count=self.n_missing))
        return sentences(parts)

    def _matrix(self) -> doc.Table:
        # Keys are positions, since a class may have any name, "actual" included.
        data = pd.DataFrame(np.array(self.cells)).rename(columns=str)
        columns = [
            doc.TableColumn(str(i), say("Predicted {label}", label=label), "count")
            for i, label in enumerate(self.labels)
        ]
        return doc.Table(
            data.assign(actual=list(map(str, self.labels)), total=data.sum(axis=1)),
            [
                doc.TableColumn("actual", say("Actual")),
                *columns,
                doc.TableColumn("total", say("Total"), "count"),
            ],
            say("Counts, with the actual class in rows"),
            name=say("Confusion matrix"),
        )

    def _figures(self) -> doc.Table:
        table = self.table
        own = table["class"].isna()
        if self.positive is not None:
            own |= table["class"] == str(self.positive)
        titles = pd.DataFrame({"metric": list(_TITLES), "title": map(worded, _TITLES.values())})
        header = with_interval(say("Value"), self.conf_level)
        notes = [say("Intervals are Clopper and Pearson's.")]
        if table["estimate"][table["metric"] != "mcnemar"].isna().any():
            notes.append(say("A dash marks a figure that is undefined for these counts."))
        if not math.isnan(p := self.mcnemar_p_value):
            test = say("McNemar's test that errors go each way equally often: {p}.", p=format_p(p))
            notes.insert(0, test)
        if self.stated_prevalence:
            notes.append(say("The predictive values are at the stated prevalence."))
        caption = say("Figures, with {label} as positive", label=self.positive)
        value = doc.TableColumn(
            "estimate", header, "decimal", digits=4, interval=("conf_low", "conf_high")
        )
        return doc.Table(
            titles.merge(table[own]),
            [doc.TableColumn("title", say("Measure")), value],
            say("Overall figures") if self.positive is None else caption,
            name=say("Confusion figures"),
            note=sentences(notes),
        )

    def _classes(self) -> doc.Table:
        figures = self.by_class
        columns = [
            doc.TableColumn(name, title, "decimal")
            for name, title in _TITLES.items()
            if name in figures
        ]
        return doc.Table(
            figures.assign(label=list(map(str, self.labels))),
            [doc.TableColumn("label", say("Class")), *columns],
            say("Each class against the others"),
            name=say("Figures by class"),
        )


def confusion_matrix(
    actual: Any,
    predicted: Any,
    event: Any = None,
    *,
    prevalence: Any = None,
    conf_level: float = 0.95,
    positive: Any = None,
) -> ConfusionMatrix:
    """Count predicted against actual classes. Rows with a gap are left out.

    Parameters
    ----------
    actual, predicted
        Each row's true class, and the one that was predicted.
    event
        The positive class. Of two it is by default 1, true or yes, or else the rarer.
    positive
        Another name for `event`, as in caret.
    prevalence
        The event's share in the population, if the sample's is not. For more than two classes, a
        dict by class.
    conf_level
        The level of the intervals.

    Returns
    -------
    ConfusionMatrix
        The `counts`, and every figure of caret's confusionMatrix.

    Examples
    --------
    >>> import stattree as st
    >>> st.confusion_matrix(["a", "a", "b", "b"], ["a", "b", "b", "b"], event="a").recall
    0.5
    """
    truth, guess, labels = code_together(actual=actual, predicted=predicted)
    check_paired(actual=actual, predicted=predicted)
    counts = count_pairs(truth, guess, (len(labels), len(labels)))
    return ConfusionMatrix.from_counts(
        counts,
        labels,
        named_event(event, positive),
        prevalence=prevalence,
        conf_level=conf_level,
        n_missing=len(truth) - int(counts.sum()),
    )


def _prevalence_by_class(given: Any, labels: list[Any], positive: Any) -> tuple[float, ...]:
    if not isinstance(given, dict | pd.Series):
        if len(labels) > 2:
            raise StattreeError("With more than two classes, give prevalence as a dict by class.")
        share = arguments.probability(given, "prevalence")
        return tuple(share if label == positive else 1 - share for label in labels)
    shares = {
        resolve_event(key, labels, (), "prevalence"): arguments.probability(share, "prevalence")
        for key, share in given.items()
    }
    if len(shares) < len(labels):
        raise StattreeError(f"prevalence must give a share for each of the {len(labels)} classes.")
    return tuple(shares[label] for label in labels)
