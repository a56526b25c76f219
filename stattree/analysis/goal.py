"""Whether a score can reach a stated recall within a stated false positive rate."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stattree.messages import say, sentences
from stattree.report import document as doc
from stattree.report.formats import format_level, format_number, with_interval
from stattree.report.result import Result
from stattree.stats import arguments
from stattree.stats.intervals import wilson_interval
from stattree.stats.roc import Ranking
from stattree.tree.conditions import shortest_cut

Limits = tuple[float, float]


@dataclass(frozen=True)
class GoalCheck(Result):
    """The threshold with the most recall within the limit on false positives, and its figures.

    `met` is about these rows. `met_with_margin` says that, at some threshold, the whole of both
    intervals meets the goal. `false_positive_rate_needed` is what the wanted recall would cost.
    """

    positive: Any
    goal_recall: float
    goal_false_positive_rate: float
    met: bool
    met_with_margin: bool
    threshold: float
    recall: float
    recall_conf_int: Limits
    false_positive_rate: float
    false_positive_rate_conf_int: Limits
    false_positive_rate_needed: float
    conf_level: float

    @property
    def table(self) -> pd.DataFrame:
        limits = self.recall_conf_int, self.false_positive_rate_conf_int
        return pd.DataFrame(
            {
                "metric": ["recall", "false_positive_rate"],
                "goal": [self.goal_recall, self.goal_false_positive_rate],
                "estimate": [self.recall, self.false_positive_rate],
                "conf_low": [low for low, _ in limits],
                "conf_high": [high for _, high in limits],
                "threshold": self.threshold,
                "met": self.met,
            }
        )

    def document(self) -> doc.Document:
        return doc.Document(say("Goal check"), self.blocks())

    def blocks(self) -> list[doc.Block]:
        """The verdict and its figures, to stand in a larger report."""
        header = with_interval(say("Achieved"), self.conf_level)
        figures = doc.Table(
            self.table.assign(title=[say("Recall"), say("False positive rate")]),
            [
                doc.TableColumn("title", say("Measure")),
                doc.TableColumn("goal", say("Goal"), "percent"),
                doc.TableColumn("estimate", header, "percent", interval=("conf_low", "conf_high")),
            ],
            self._caption(),
            name=say("Goal"),
            note=say(
                "The intervals are Wilson's. They do not allow for choosing the threshold, or "
                "fitting the score, on these rows."
            ),
        )
        return [doc.Callout(self._verdict()), figures]

    def _caption(self) -> str:
        if self.threshold == math.inf:
            return say("At the best threshold, which flags no row")
        if self.threshold == -math.inf:
            return say("At the best threshold, which flags every row")
        return say(
            "At the best threshold, which flags scores of {score} or more", score=self.threshold
        )

    def _verdict(self) -> str:
        recall, rate, needed = (
            format_number(share, "percent")
            for share in (self.recall, self.false_positive_rate, self.false_positive_rate_needed)
        )
        goal = say(
            "recall of {recall} for {label} at a false positive rate of {rate} or less",
            recall=format_level(self.goal_recall),
            label=self.positive,
            rate=format_level(self.goal_false_positive_rate),
        )
        best = say("The best is {recall} at {rate}.", recall=recall, rate=rate)
        if not self.met:
            cost = say("The wanted recall takes a false positive rate of {rate}.", rate=needed)
            return sentences([say("The goal is not met: {goal}.", goal=goal), best, cost])
        doubt = say("The margin is within sampling error, so other rows may miss it.")
        met = say("The goal is met: {goal}.", goal=goal)
        return sentences([met, best, "" if self.met_with_margin else doubt])


def check_goal(
    ranking: Ranking, positive: Any, recall: float, false_positive_rate: float, conf_level: float
) -> GoalCheck:
    wanted = arguments.probability(recall, "recall", ends=True)
    limit = arguments.probability(false_positive_rate, "false_positive_rate", ends=True)
    thresholds, hits, false_alarms = ranking.curve()
    recalls, rates = hits / hits[-1], false_alarms / false_alarms[-1]
    recall_low, recall_high = wilson_interval(hits, hits[-1], conf_level)
    rate_low, rate_high = wilson_interval(false_alarms, false_alarms[-1], conf_level)
    # Both rates rise along the curve, so the first of equal recalls has the fewest false alarms.
    best = int(np.argmax(recalls[rates <= limit]))
    threshold = float(thresholds[best])
    return GoalCheck(
        positive=positive,
        goal_recall=wanted,
        goal_false_positive_rate=limit,
        met=bool(recalls[best] >= wanted),
        met_with_margin=bool(((recall_low >= wanted) & (rate_high <= limit)).any()),
        threshold=shortest_cut(threshold, *ranking.around(threshold)),
        recall=float(recalls[best]),
        recall_conf_int=(float(recall_low[best]), float(recall_high[best])),
        false_positive_rate=float(rates[best]),
        false_positive_rate_conf_int=(float(rate_low[best]), float(rate_high[best])),
        false_positive_rate_needed=float(rates[np.argmax(recalls >= wanted)]),
        conf_level=conf_level,
    )
