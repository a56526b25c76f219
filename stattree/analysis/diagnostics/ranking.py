"""Features in order of their mutual information with the outcome."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.study.task import Task, read_task
from stattree.cart.folds import DEFAULT_SEED
from stattree.cart.threads import map_in_threads
from stattree.messages import named, say
from stattree.progress import progress
from stattree.report import document as doc
from stattree.report.formats import format_level, format_number
from stattree.report.pictures import plot_bars, rows_size
from stattree.report.result import Result
from stattree.stats.information import (
    Information,
    bands,
    in_clusters,
    rate_information,
    table_information,
)
from stattree.stats.intervals import Floats
from stattree.stats.multiplicity import p_adjust

_FEW_BANDS, _MOST_BANDS = 3, 64
_MOST_OUTCOME_BANDS = 8
_MOST_SHOWN = 25


@dataclass(frozen=True, eq=False)
class FeatureRanking(Result):
    """A row a feature, best first. `score` is `information` less `chance`, and never below 0."""

    table: pd.DataFrame = field()
    outcome: str
    event: str | None
    alpha: float
    notes: tuple[str, ...]

    def document(self) -> doc.Document:
        return doc.Document(
            say("Features ranked for {outcome}", outcome=named(self.outcome)), self.blocks()
        )

    def blocks(self) -> list[doc.Block]:
        """The ranking, to stand in a larger report."""
        table = self.table.assign(feature=self.table["feature"].map(named))
        top = table.head(_MOST_SHOWN)
        labels = top["feature"].tolist()
        ranking = doc.Table(
            table,
            [
                doc.TableColumn("rank", say("Rank"), "id"),
                doc.TableColumn("feature", say("Feature")),
                doc.TableColumn("score", say("Score"), "decimal", digits=4),
                doc.TableColumn("information", say("Information"), "decimal", digits=4),
                doc.TableColumn("chance", say("Chance"), "decimal", digits=4),
                doc.TableColumn("groups", say("Groups"), "count"),
                doc.TableColumn("p_adjusted", say("Adjusted p"), "p"),
            ],
            say("Mutual information with the outcome, in nats"),
            name=say("Features"),
            note=say(
                "Groups are levels, or a number's bands, and gaps are a group. Chance is "
                "what shuffled outcomes exceed {level} of the time, and the score is "
                "the information beyond it. The p-values are approximate, with Holm's adjustment.",
                level=format_level(self.alpha),
            ),
            keys=2,
        )
        picture = doc.Figure(
            lambda ax: plot_bars(
                labels, top["score"], kind="decimal", digits=4, xlabel=say("Score, in nats"), ax=ax
            ),
            say("Each feature's score")
            if len(top) == len(table)
            else say("The {count} best scores", count=len(top)),
            size=lambda: rows_size(labels),
        )
        return [doc.Callout(self._verdict()), ranking, picture, doc.Bullets(self.notes)]

    def _verdict(self) -> str:
        found = self.table[self.table["significant"]]
        outcome = named(self.outcome)
        if found.empty:
            return say(
                "No feature, taken alone, says more about {outcome} than chance would.",
                outcome=outcome,
            )
        return say(
            "{name} says most about {outcome} ({score} nats). Features that say more than chance "
            "would: {found:,} of {count:,}.",
            name=named(found["feature"].iloc[0]),
            outcome=outcome,
            score=format_number(found["score"].iloc[0], "decimal", 4),
            found=len(found),
            count=len(self.table),
        )


def rank_features(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    weights: Any = None,
    cluster: Any = None,
    alpha: float = 0.05,
    seed: int = DEFAULT_SEED,
) -> FeatureRanking:
    """Rank each predictor, a factor as one, by what it alone tells about the outcome.

    The score discounts what chance would give, so many levels are no advantage.

    Parameters
    ----------
    formula, data, event, outcome, exposure, expected, weights, cluster, alpha, seed : as for
        `segment`

    Returns
    -------
    FeatureRanking, whose `table` has a row for each predictor, best first.

    >>> import stattree as st
    >>> st.rank_features("Good.Loan ~ .", st.datasets.german_credit()).table["feature"][0]
    'Status.of.existing.checking.account'
    """
    task = read_task(formula, data, locals())
    predictors, measure = task.frame.predictors, _Measure(task, alpha)
    with progress(say("Ranking features"), len(predictors)) as advance:

        def work(variable: int) -> _Score:
            score = measure(variable)
            advance()
            return score

        found = map_in_threads(work, range(len(predictors)), is_worth_it=len(task) > 20_000)
    table = pd.DataFrame(found)
    table.insert(0, "feature", [predictor.name for predictor in predictors])
    table["p_adjusted"] = p_adjust(table["p_value"].to_numpy())
    table["significant"] = table["p_adjusted"] <= alpha
    table = table.sort_values(["score", "p_value"], ascending=[False, True], ignore_index=True)
    table["rank"] = table.index + 1
    caution = say(
        "Each feature is taken alone: two that say the same both rank high, and one that matters "
        "only together with another may rank low."
    )
    return FeatureRanking(
        table, task.name, task.event, alpha, (*task.warnings, *task.notes, caution)
    )


class _Score(NamedTuple):
    score: float
    information: float
    chance: float
    groups: int
    p_value: float


class _Measure:
    """Scores one predictor at a time."""

    def __init__(self, task: Task, alpha: float) -> None:
        self.task, self.alpha, n = task, alpha, len(task)
        self.n_bands = min(max(round(n ** (1 / 3)), min(n // 15, 10), 2), _MOST_BANDS)
        self.classes = task.y
        if task.kind == "amount":
            self.classes = bands(task.y, min(self.n_bands, _MOST_OUTCOME_BANDS))
        if task.kind == "frequency":
            self.events = task.y * task.weights
            expected = task.weights * task.mean
            self.dispersion = max(((self.events - expected) ** 2).sum() / expected.sum(), 1.0)

    def __call__(self, variable: int) -> _Score:
        """Fine bands show any shape, but drown a weak trend. So a number is also tried coarsely."""
        values = self.task.frame.columns[variable]
        if self.task.frame.predictors[variable].is_factor:
            groupings = [values + 1]
        else:
            groupings = [bands(values, self.n_bands)]
            if groupings[0].max() > 2 * _FEW_BANDS:
                groupings.append(bands(values, _FEW_BANDS))
        scores = []
        for groups in groupings:
            found = self._information(groups)
            chance = found.chance(self.alpha / len(groupings))
            figures = found.estimate, chance, int(np.count_nonzero(np.bincount(groups)))
            p_value = min(found.p_value * len(groupings), 1.0)
            scores.append(_Score(max(found.estimate - chance, 0.0), *figures, p_value))
        return max(scores, key=lambda each: (each.score, -each.p_value))

    def _information(self, groups: NDArray[np.intp]) -> Information:
        task, random = self.task, np.random.default_rng(self.task.seed)
        if task.kind == "frequency":
            events, exposure = np.bincount(groups, self.events), np.bincount(groups, task.weights)
            found = rate_information(events, exposure, len(task), self.dispersion, random)
        else:
            width = int(self.classes.max()) + 1
            cells = np.bincount(groups * width + self.classes, minlength=(groups.max() + 1) * width)
            found = table_information(cells.reshape(-1, width), random)
        if task.cluster is None:
            return found
        sizes = np.bincount(groups, task.weights if task.kind == "frequency" else None)
        return in_clusters(found, self._residuals, groups, sizes, task.cluster)

    @cached_property
    def _residuals(self) -> Floats:
        """Pearson's, with a column for each class."""
        if self.task.kind == "frequency":
            return np.asarray(self.events - self.task.weights * self.task.mean)[:, None]
        is_in = self.classes[:, None] == np.unique(self.classes)
        shares = is_in.mean(axis=0)
        residuals = (is_in - shares) / np.sqrt(shares)
        # The second of two classes says only what the first does.
        return np.asarray(residuals[:, :1] if len(shares) == 2 else residuals)
