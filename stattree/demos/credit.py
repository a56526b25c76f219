"""The credit tree of Zumel and Mount: R's numbers, a goal that it misses, and its node tests."""

from dataclasses import dataclass, replace

import pandas as pd

from stattree.analysis.confusion import ConfusionMatrix, confusion_matrix
from stattree.analysis.roc import Roc, roc
from stattree.analysis.segments.api import node_tests
from stattree.analysis.segments.result import Segments
from stattree.cart.fit import rpart
from stattree.data import datasets
from stattree.messages import say
from stattree.report import document as doc
from stattree.report.formats import format_number
from stattree.report.result import Result

FORMULA = (
    "Good.Loan ~ Duration.in.month + Installment.rate.in.percentage.of.disposable.income"
    " + Credit.amount + Other.installment.plans"
)
_TITLE = say("German credit: which loans go bad")
_EVENT = "BadLoan"
_SOURCE = say(
    "The data is Hans Hofmann's Statlog German credit data, from the UCI Machine Learning "
    "Repository (CC BY 4.0). The model is that of Zumel and Mount, Practical Data Science with R: "
    "four predictors, and a depth of at most 4."
)


@dataclass(frozen=True, eq=False)
class CreditExample(Result):
    segments: Segments
    matrix: ConfusionMatrix
    curve: Roc

    @property
    def table(self) -> pd.DataFrame:
        return self.segments.table

    def document(self) -> doc.Document:
        """The segment report, with the model, its confusion matrix and the goal added."""
        report = self.segments.document()
        blocks = list(report.blocks)
        place = blocks.index(doc.Heading(say("Data")))
        blocks[place:place] = [*self._model(), *self.matrix.blocks(), *self._goal()]
        return replace(report, title=_TITLE, blocks=blocks)

    def r_script(self) -> str:
        return self.segments.r_script()

    def terminal_document(self, width: int) -> doc.Document:
        nodes = self.segments.terminal_document(width).blocks
        blocks = [*self._model(), *self.matrix.blocks(), *self._goal()]
        return doc.Document(
            _TITLE, [*blocks, doc.Heading(say("Each node against the rest")), *nodes]
        )

    def _model(self) -> list[doc.Block]:
        matrix = self.matrix
        figures = say(
            "On the loans that grew it, the tree has accuracy {accuracy:.7g}, precision "
            "{precision:.7g}, recall {recall:.7g} and false positive rate {rate:.7g}, with "
            "{label} as the positive class.",
            accuracy=matrix.accuracy,
            precision=matrix.precision,
            recall=matrix.recall,
            rate=matrix.false_positive_rate,
            label=matrix.positive,
        )
        printed = doc.Code(str(self.segments.tree))
        return [
            doc.Heading(say("The model")),
            doc.Paragraph(_SOURCE),
            printed,
            doc.Paragraph(figures),
        ]

    def _goal(self) -> list[doc.Block]:
        auc = format_number(self.curve.auc, "decimal", 4)
        question = say(
            "Could a lender catch 90% of the bad loans while turning down at most 25% of the good "
            "ones? As a score, the tree's probability of {label} has an AUC of {auc}.",
            label=_EVENT,
            auc=auc,
        )
        goal = self.curve.goal(recall=0.9, false_positive_rate=0.25)
        pictures = [block for block in self.curve.blocks() if isinstance(block, doc.Figure)]
        heading = doc.Heading(say("The lender's goal (in-sample)"))
        return [heading, doc.Paragraph(question), *goal.blocks(), *pictures]


def run() -> CreditExample:
    loans = datasets.german_credit()
    tree, actual = rpart(FORMULA, loans, method="class", maxdepth=4), loans["Good.Loan"]
    return CreditExample(
        node_tests(tree, loans, event=_EVENT),
        confusion_matrix(actual, tree.predict(loans, type="class"), event=_EVENT),
        roc(actual, tree.predict(loans, type="prob")[_EVENT].rename("Tree"), event=_EVENT),
    )
