"""One tree against a random forest, on three species of iris."""

from dataclasses import replace

from stattree.analysis.comparison.api import compare
from stattree.analysis.diagnostics.ranking import rank_features
from stattree.cart.fit import rpart
from stattree.data import datasets
from stattree.demos.story import Story
from stattree.report import document as doc
from stattree.report.formats import format_p

_FORMULA = "Species ~ ."


def run() -> Story:
    flowers = datasets.iris()
    ranking = rank_features(_FORMULA, flowers)
    best = sorted(ranking.table["feature"].head(2))
    result = compare(_FORMULA, flowers, models=["forest"], holdout=0.2, boundary=best)
    predictions = result.predictions
    tree, forest = (
        (predictions[name] == predictions["actual"]).sum() for name in result.table.model
    )
    p_value = result.table["p_mcnemar"].iloc[-1]
    judgement = "significant" if p_value <= result.alpha else "not significant"
    blocks: list[doc.Block] = [
        doc.Callout(
            f"Of {len(predictions)} test flowers, one tree names {tree} rightly and a forest "
            f"{forest}. The difference is {judgement} (McNemar's test, {format_p(p_value)})."
        ),
        doc.Paragraph(
            f"The data is Anderson's {len(flowers)} irises of three species (Fisher, 1936), each "
            "with the length and width of a sepal and of a petal, in centimetres."
        ),
        doc.Heading("The measurements, ranked"),
        *ranking.blocks(),
        doc.Heading("One tree"),
        doc.Paragraph("rpart's tree for all the flowers can be read in a few lines."),
        doc.Code(str(rpart(_FORMULA, flowers))),
        doc.Heading("The tree against a forest"),
        *(_beneath(block) for block in result.blocks()),
        doc.Heading("Where each goes wrong"),
    ]
    for name in result.table["model"]:
        summary, counts, *_ = result.confusion_matrix(name).blocks()
        blocks += [doc.Heading(name.capitalize(), 2), summary, counts]
    return Story(result.table, doc.Document("Iris: one tree against a random forest", blocks))


def _beneath(block: doc.Block) -> doc.Block:
    return replace(block, level=2) if isinstance(block, doc.Heading) else block
