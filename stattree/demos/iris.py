"""One tree against a random forest, on three species of iris."""

from functools import partial

from stattree.analysis.comparison.api import compare
from stattree.analysis.comparison.estimators import model_title
from stattree.analysis.comparison.result import Comparison
from stattree.analysis.diagnostics.ranking import FeatureRanking, rank_features
from stattree.cart.fit import rpart
from stattree.data import datasets
from stattree.demos.story import Story
from stattree.messages import say, sentences
from stattree.report import document as doc
from stattree.report.combined import beneath
from stattree.report.formats import format_p
from stattree.tree.model import Tree

_FORMULA = "Species ~ ."


def run() -> Story:
    flowers = datasets.iris()
    ranking = rank_features(_FORMULA, flowers)
    best = sorted(ranking.table["feature"].head(2))
    result = compare(_FORMULA, flowers, models=["forest"], holdout=0.2, boundary=best)
    return Story(result.table, partial(_tell, ranking, rpart(_FORMULA, flowers), result))


def _tell(ranking: FeatureRanking, tree: Tree, result: Comparison) -> doc.Document:
    source = say(
        "The data is Anderson's {count} irises of three species (Fisher, 1936), each with the "
        "length and width of a sepal and of a petal, in centimetres.",
        count=tree.nodes[0].n,
    )
    blocks: list[doc.Block] = [
        doc.Callout(_answer(result)),
        doc.Paragraph(source),
        doc.Heading(say("The measurements, ranked")),
        *ranking.blocks(),
        doc.Heading(say("One tree")),
        doc.Paragraph(say("rpart's tree for all the flowers can be read in a few lines.")),
        doc.Code(str(tree)),
        doc.Heading(say("The tree against a forest")),
        *beneath(result.blocks()),
        doc.Heading(say("Where each goes wrong")),
    ]
    for name in result.table["model"]:
        summary, counts, *_ = result.confusion_matrix(name).blocks()
        blocks += [doc.Heading(model_title(name).capitalize(), 2), summary, counts]
    return doc.Document(say("Iris: one tree against a random forest"), blocks)


def _answer(result: Comparison) -> str:
    predictions = result.predictions
    tree, forest = (
        (predictions[name] == predictions["actual"]).sum() for name in result.table.model
    )
    counts = say(
        "Of {count} test flowers, one tree names {tree} rightly and a forest {forest}.",
        count=len(predictions),
        tree=tree,
        forest=forest,
    )
    p_value = result.table["p_mcnemar"].iloc[-1]
    verdict = say("The difference is not significant (McNemar's test, {p}).", p=format_p(p_value))
    if p_value <= result.alpha:
        verdict = say("The difference is significant (McNemar's test, {p}).", p=format_p(p_value))
    return sentences([counts, verdict])
