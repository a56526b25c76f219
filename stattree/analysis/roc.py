"""How well a score ranks the positive class: the ROC curve, a goal on it, and DeLong's test."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.goal import GoalCheck, check_goal
from stattree.data.vectors import from_series
from stattree.errors import DataError
from stattree.messages import named, say, sentences
from stattree.report import document as doc
from stattree.report.formats import (
    format_interval,
    format_level,
    format_number,
    format_p,
    with_interval,
)
from stattree.report.pictures import CURVE_SIZE, Curve, plot_roc
from stattree.report.result import Result
from stattree.stats import arguments
from stattree.stats.events import matching_levels, named_event, resolve_event
from stattree.stats.intervals import Floats, normal_p_value, normal_quantile
from stattree.stats.labels import check_paired, code_labels
from stattree.stats.r_print import data_name
from stattree.stats.roc import Ranking, z_statistic

_MOST_DRAWN = 2000


@dataclass(frozen=True, eq=False)
class Roc(Result):
    """One score's curve. A row is flagged when its score is at or above the threshold."""

    name: str
    positive: Any
    n: int
    events: int
    n_missing: int
    auc: float
    standard_error: float
    conf_level: float
    _ranking: Ranking = field(repr=False)

    @property
    def conf_int(self) -> tuple[float, float]:
        """DeLong's interval for the AUC."""
        width = normal_quantile(self.conf_level) * self.standard_error
        low, high = np.clip([self.auc - width, self.auc + width], 0, 1)
        return float(low), float(high)

    @property
    def event(self) -> Any:
        """The positive class."""
        return self.positive

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @property
    def gini_conf_int(self) -> tuple[float, float]:
        low, high = self.conf_int
        return 2 * low - 1, 2 * high - 1

    @property
    def table(self) -> pd.DataFrame:
        """A row for each threshold, from the one that flags no row to the one that flags all."""
        thresholds, hits, false_alarms = self._ranking.curve()
        with np.errstate(invalid="ignore"):
            precision = hits / (hits + false_alarms)
        return pd.DataFrame(
            {
                "threshold": thresholds,
                "recall": hits / self.events,
                "false_positive_rate": false_alarms / (self.n - self.events),
                "precision": precision,
                "true_positives": hits,
                "false_positives": false_alarms,
            }
        )

    def goal(self, recall: float, false_positive_rate: float) -> GoalCheck:
        """Does some threshold give this recall or more, at this false positive rate or less?"""
        return check_goal(
            self._ranking, self.positive, recall, false_positive_rate, self.conf_level
        )

    def curve(self, label: str | None = None) -> Curve:
        """For `plot_roc`. A long curve is thinned to points too close for the eye to tell apart."""
        table = self.table
        x, y = table["false_positive_rate"].to_numpy(), table["recall"].to_numpy()
        reached = np.searchsorted(x + y, np.linspace(0, 2, _MOST_DRAWN))
        kept = np.union1d(reached, np.maximum(reached - 1, 0))
        name = named(self.name) if label is None else label
        return Curve(f"{name} (AUC {format_number(self.auc, 'decimal')})", x[kept], y[kept])

    def document(self) -> doc.Document:
        return doc.Document(say("ROC curve"), self.blocks())

    def blocks(self) -> list[doc.Block]:
        """The figures and the curve, to stand in a larger report."""
        return _describe(self)


@dataclass(frozen=True, eq=False)
class RocTest(Result):
    """DeLong's paired test. As in pROC, `conf_int` is two-sided whatever the alternative."""

    a: Roc
    b: Roc
    standard_error: float
    alternative: str

    @property
    def estimate(self) -> tuple[float, float]:
        return self.a.auc, self.b.auc

    @property
    def difference(self) -> float:
        return self.a.auc - self.b.auc

    @property
    def statistic(self) -> float:
        return z_statistic(self.difference, self.standard_error)

    @property
    def p_value(self) -> float:
        return float(normal_p_value(self.statistic, self.alternative))

    @property
    def conf_int(self) -> tuple[float, float]:
        width = normal_quantile(self.a.conf_level) * self.standard_error
        return self.difference - width, self.difference + width

    @property
    def table(self) -> pd.DataFrame:
        row = {
            "estimate": self.difference,
            "estimate_1": self.a.auc,
            "estimate_2": self.b.auc,
            "conf_low": self.conf_int[0],
            "conf_high": self.conf_int[1],
            "statistic": self.statistic,
            "p_value": self.p_value,
            "method": "DeLong's test for two correlated ROC curves",
            "alternative": self.alternative,
        }
        return pd.DataFrame([row])

    def document(self) -> doc.Document:
        return doc.Document(say("DeLong's test for two correlated ROC curves"), self.blocks())

    def blocks(self) -> list[doc.Block]:
        names = {"first": named(self.a.name), "second": named(self.b.name)}
        claims = {
            "two.sided": say("the AUC of {first} differs from that of {second}", **names),
            "less": say("the AUC of {first} is below that of {second}", **names),
            "greater": say("the AUC of {first} is above that of {second}", **names),
        }
        interval = say("{level} CI", level=format_level(self.a.conf_level))
        facts: dict[str, str] = {
            say("Alternative"): claims[self.alternative],
            say("Difference in AUC"): format_number(self.difference, "decimal", 4),
            interval: format_interval(*self.conf_int, "decimal", 4),
            say("Test"): f"Z = {format_number(self.statistic)}, {format_p(self.p_value)}",
        }
        *figures, picture = _describe(self.a, self.b)
        return [*figures, doc.Facts(facts), picture]


def roc(
    actual: Any, score: Any, event: Any = None, *, conf_level: float = 0.95, positive: Any = None
) -> Roc:
    """The ROC curve of a score, and the area under it. Rows with a gap are left out.

    Parameters
    ----------
    actual
        Each row's class.
    score
        Each row's score, or ordered grade, where higher means the event is more likely; or a
        DataFrame of probabilities with a column for each class.
    event
        The positive class. Of two it is by default 1, true or yes, or else the rarer.
    positive
        Another name for `event`, as in caret.
    conf_level
        The level of the intervals.

    Returns
    -------
    Roc
        `auc` and `gini` with DeLong's intervals, and a `table` with a row for each threshold.

    Examples
    --------
    >>> import stattree as st
    >>> st.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc
    0.75
    """
    (curve,) = _curves(actual, named_event(event, positive), conf_level, score=score)
    return curve


def roc_test(
    actual: Any,
    a: Any,
    b: Any,
    event: Any = None,
    *,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    positive: Any = None,
) -> RocTest:
    """DeLong's test that two scores of the same rows have the same AUC.

    Parameters
    ----------
    actual
        Each row's class.
    a, b
        The two scores, as for `roc`. A row needs both.
    event
        The positive class. Of two it is by default 1, true or yes, or else the rarer.
    positive
        Another name for `event`, as in caret.
    alternative
        "two.sided", or that the AUC of `a` is "less" or "greater".
    conf_level
        The level of the intervals.

    Returns
    -------
    RocTest
        The two curves, and the `difference` of their areas with its interval and `p_value`.

    Examples
    --------
    >>> import stattree as st
    >>> st.roc_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).difference
    0.25
    """
    alternative = arguments.choice(alternative, arguments.ALTERNATIVES, "alternative")
    first, second = _curves(actual, named_event(event, positive), conf_level, a=a, b=b)
    gaps = first._ranking.placements().less(second._ranking.placements())
    return RocTest(first, second, gaps.standard_error, alternative)


def _curves(actual: Any, positive: Any, conf_level: float, **scores: Any) -> list[Roc]:
    conf_level = arguments.probability(conf_level, "conf_level")
    codes, levels = code_labels(actual, "actual")
    sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
    if positive is None and (classes := np.count_nonzero(sizes)) > 2:
        raise DataError(
            f"actual has {classes} classes. Name one with event=, to set it against the others."
        )
    positive = resolve_event(positive, levels, sizes)
    columns = {name: _column(score, positive, name) for name, score in scores.items()}
    values = [_finite(column, name) for name, column in columns.items()]
    check_paired(actual=actual, **columns)
    complete = (codes >= 0) & ~np.isnan(values).any(axis=0)
    is_positive = codes[complete] == levels.index(positive)
    n, events = len(is_positive), int(is_positive.sum())
    if events in (0, n):
        raise DataError(
            f"An ROC curve needs both classes, but {events:,} of the {n:,} complete rows "
            f"are {positive!r}."
        )
    names = [
        data_name(score, name) if isinstance(score, pd.Series) else name
        for name, score in scores.items()
    ]
    rankings = [Ranking(is_positive, score[complete]) for score in values]
    return [
        Roc(
            name=name,
            positive=positive,
            n=n,
            events=events,
            n_missing=len(codes) - n,
            auc=ranking.auc,
            standard_error=ranking.placements().standard_error,
            conf_level=conf_level,
            _ranking=ranking,
        )
        for name, ranking in zip(
            names if len(set(names)) == len(names) else scores, rankings, strict=True
        )
    ]


def _column(score: Any, positive: Any, name: str) -> Any:
    """The positive class's column, where `score` has one for each class."""
    if np.ndim(score) != 2 or np.shape(score)[1] == 1:
        return score
    found = matching_levels(positive, score.columns) if isinstance(score, pd.DataFrame) else []
    if len(found) != 1:
        raise DataError(f"{name} has several columns. Pass the one for the class {positive!r}.")
    return score[found[0]]


def _finite(score: Any, name: str) -> Floats:
    if hasattr(score, "dtype") and np.ndim(score) == 1:
        typed = from_series(pd.Series(score))
        if typed.kind == "ordered":  # A grade ranks the rows as its position does, from 1.
            score = np.where(typed.missing, np.nan, typed.values + 1)
        elif not typed.has_levels:
            score = typed.values
    values = arguments.vector(score, name)
    if np.isinf(values).any():
        raise DataError(f"{name} holds an infinite value, which no threshold can lie beyond.")
    return values


def _describe(*curves: Roc) -> list[doc.Block]:
    first = curves[0]
    summary = [
        say(
            "The positive class is {label}: {events:,} of {n:,} rows.",
            label=first.positive,
            events=first.events,
            n=first.n,
        )
    ]
    if first.n_missing:
        summary.append(say("Rows left out for a missing value: {count:,}.", count=first.n_missing))
    backwards = [
        doc.Callout(
            say(
                "{name} runs backwards: higher values go with rows that are not {label}. Check "
                "that it is the score of this class, or pass event=.",
                name=named(curve.name),
                label=curve.positive,
            ),
            "warning",
        )
        for curve in curves
        if curve.conf_int[1] < 0.5
    ]
    auc, gini = (with_interval(name, first.conf_level) for name in (say("AUC"), say("Gini")))
    figures = doc.Table(
        pd.DataFrame(
            [(named(c.name), c.auc, *c.conf_int, c.gini, *c.gini_conf_int) for c in curves],
            columns=["score", "auc", "conf_low", "conf_high", "gini", "gini_low", "gini_high"],
        ),
        [
            doc.TableColumn("score", say("Score")),
            doc.TableColumn("auc", auc, "decimal", digits=4, interval=("conf_low", "conf_high")),
            doc.TableColumn("gini", gini, "decimal", digits=4, interval=("gini_low", "gini_high")),
        ],
        say("Area under the ROC curve, with DeLong's interval"),
        name=say("AUC"),
    )
    picture = doc.Figure(
        lambda ax: plot_roc([curve.curve() for curve in curves], ax=ax),
        say("ROC curve for {label}", label=first.positive),
        size=CURVE_SIZE,
    )
    return [doc.Paragraph(sentences(summary)), *backwards, figures, picture]
