"""What `compare` returns, and its report."""

from dataclasses import dataclass
from functools import partial

from stattree.analysis.comparison.encoding import MOST_DUMMIES
from stattree.analysis.comparison.estimators import family_name
from stattree.analysis.comparison.facts import ComparisonFacts
from stattree.report import document as doc
from stattree.report.formats import format_number, format_p
from stattree.report.pictures import BOUNDARY_SIZE, CURVE_SIZE, plot_bars, rows_size
from stattree.report.result import Result

_MODEL = doc.TableColumn("model", "Model")
_MOST_IMPORTANCES = 15


@dataclass(frozen=True, eq=False)
class Comparison(ComparisonFacts, Result):
    """A row a model, the tree first. docs/comparing-models.md lists the columns."""

    def document(self) -> doc.Document:
        return doc.Document(f"Models of {self.test.title}, compared", self.blocks())

    def blocks(self) -> list[doc.Block]:
        """The comparison, to stand in a larger report."""
        test = self.test
        blocks: list[doc.Block] = [doc.Callout(text, "warning") for text in test.warnings]
        blocks += [doc.Callout(_verdict(self)), doc.Paragraph(_design(self)), _main_table(self)]
        if self.event is not None:
            caption = f"ROC curves for {test.title} on the test rows, with each AUC"
            blocks.append(doc.Figure(lambda ax: self.plot_roc(ax=ax), caption, size=CURVE_SIZE))
        if test.classes:
            blocks += _classification(self)
        return [*blocks, *_importances(self), *_boundaries(self), *_method(self)]


def _verdict(result: ComparisonFacts) -> str:
    table, is_auc = result.table, "auc" in result.table
    key, label = ("auc", "AUC") if is_auc else ("deviance", "deviance")
    ordered = table.sort_values(key, ascending=not is_auc, kind="stable")
    tree, better = table.iloc[0], ordered[ordered["verdict"] == "better"]

    def shown(value: float) -> str:
        return format_number(value, "decimal" if is_auc else "number")

    text = f"The tree's {label} on the test rows is {shown(tree[key])}."
    if len(better):
        best = better.iloc[0]
        text += (
            f" Significantly better: {', '.join(better['model'])}. The best of them has "
            f"{shown(best[key])} (adjusted {format_p(best['p_adjusted'])})."
        )
    elif len(table) > 1:
        text += " No other model is significantly better."
    if is_auc and not (table["conf_low"] > 0.5).any():
        text += " No model ranks the rows clearly better than chance."
    if not is_auc and not (table["explained"] > 0).any():
        text += " No model does better than the overall mean."
    return text


def _design(result: ComparisonFacts) -> str:
    test, plane = result.test, result.plane
    if result.n_folds > 1:
        text = f"Each of {len(test):,} rows is tested once, in {result.design}."
    else:
        text = (
            f"Every model is fitted on the same {len(plane.task) - len(test):,} rows and tested on "
            f"{len(test):,} others ({result.design})."
        )
    if test.event is not None:
        text += f" The event is {test.title}, in {test.y.sum():,} of the test rows."
    if test.cluster is not None and not test.n_held:
        text += " A cluster's rows stay together."
    return text


def _main_table(result: ComparisonFacts) -> doc.Table:
    level, test = f"({100 - 100 * result.alpha:g}% CI)", result.test
    limits, gaps = ("conf_low", "conf_high"), ("difference_low", "difference_high")
    if test.classes:
        caption = "How well each model ranks the test rows"
        figures = [
            doc.TableColumn("auc", f"AUC {level}", "decimal", interval=limits),
            doc.TableColumn("difference", f"Against the tree {level}", "decimal", interval=gaps),
        ]
        note = "The tests are DeLong's, paired with the tree and with Holm's adjustment."
        if test.event is None:
            note += " The AUC is the mean over the classes, each against the others."
        if result.n_folds > 1:
            note += " The AUC is the mean over the folds."
    else:
        caption = f"Mean {family_name(test)} deviance on the test rows: lower is better"
        figures = [
            doc.TableColumn("deviance", "Deviance", "number"),
            doc.TableColumn("explained", "Explained", "percent", digits=2),
            doc.TableColumn("actual_to_predicted", "Actual / predicted", "ratio"),
            doc.TableColumn(
                "difference", f"Against the tree {level}", "number", digits=2, interval=gaps
            ),
        ]
        null = format_number(result.table["null_deviance"].iloc[0])
        note = (
            f"Explained is the share of the overall mean's deviance, {null}. The tests are z-tests "
            "of each row's deviance, paired with the tree and with Holm's adjustment."
        )
    if result.n_folds > 1:
        note += " Variances are doubled, since the folds share their training rows."
    if test.cluster is not None:
        note += " Intervals and paired tests allow for the clusters."
    verdict = [
        doc.TableColumn("p_adjusted", "Adjusted p", "p"),
        doc.TableColumn("verdict", "Verdict"),
    ]
    shown = result.table.replace({"verdict": {"untested": "reference"}})
    return doc.Table(shown, [_MODEL, *figures, *verdict], caption, name="Models", note=note)


def _classification(result: ComparisonFacts) -> list[doc.Block]:
    table, threshold = result.table, result.plane.threshold
    columns = [
        _MODEL,
        doc.TableColumn("accuracy", "Accuracy", "percent"),
        doc.TableColumn("no_information_rate", "No-information rate", "percent"),
        doc.TableColumn("precision", "Precision", "percent"),
        doc.TableColumn("recall", "Recall", "percent"),
        doc.TableColumn("false_positive_rate", "False positive rate", "percent"),
        doc.TableColumn("kappa", "Kappa", "decimal"),
        doc.TableColumn("p_mcnemar_adjusted", "McNemar p", "p"),
    ]
    note = (
        "The no-information rate is the accuracy of always predicting the largest class. "
        "McNemar's test sets each model's errors against the tree's, with Holm's adjustment."
    )
    if result.event is None:
        caption = "Predicting the likeliest class"
        note += " Precision, recall and the false positive rate are means over the classes."
    else:
        caption = f"Predicting {result.test.title} where its probability is above {threshold:g}"
    if table["precision"].isna().any():
        note += " Precision is undefined for a class that is never predicted."
    blocks: list[doc.Block] = [doc.Heading("Classification")]
    if (table["p_accuracy"] > result.alpha).all():
        rate = format_number(table["no_information_rate"].iloc[0], "percent")
        text = (
            f"No model's accuracy is significantly above the {rate} of always predicting the "
            "largest class, so accuracy says nothing here. Judge by the AUC."
        )
        blocks.append(doc.Callout(text, "warning"))
    return [*blocks, doc.Table(table, columns, caption, name="Classification", note=note)]


def _importances(result: ComparisonFacts) -> list[doc.Block]:
    if result.importances is None:
        return []
    top = result.importances.head(_MOST_IMPORTANCES)
    labels = top["feature"].tolist()
    leaders = ", ".join(top["feature"][top["auc_loss"] > 0].head(3)) or "no feature"
    return [
        doc.Heading("What the forest relies on"),
        doc.Paragraph(f"Shuffling a feature in the test rows costs most AUC for {leaders}."),
        doc.Figure(
            lambda ax: plot_bars(labels, top["auc_loss"], kind="decimal", xlabel="AUC lost", ax=ax),
            "The AUC that the forest loses when a feature is shuffled",
            size=lambda: rows_size(labels),
        ),
        doc.Table(
            top,
            [
                doc.TableColumn("feature", "Feature"),
                doc.TableColumn("auc_loss", "AUC lost", "decimal"),
                doc.TableColumn("impurity", "Share of the impurity decrease", "percent"),
            ],
            "The forest's leading features, with a factor as one",
            name="Importances",
            note="The impurity decrease is scikit-learn's feature_importances_. It is measured on "
            "the training rows, so it favours features with many values, even if they are noise.",
            brief=False,
        ),
    ]


def _boundaries(result: ComparisonFacts) -> list[doc.Block]:
    if result.features is None:
        return []
    x, y = (result.test.frame.predictors[variable].name for variable in result.features)
    text = f"Each model is fitted again to {x} and {y} alone, to show the shapes that it can draw."
    text += " The points are test rows." * bool(result.test.classes)
    figures = [
        doc.Figure(
            partial(result.plane.draw, name, model, result.features),
            f"Fitted to {x} and {y}: {name}",
            size=BOUNDARY_SIZE,
        )
        for name, model in result.models.items()
    ]
    return [doc.Heading("Decision boundaries"), doc.Paragraph(text, brief=False), *figures]


def _method(result: ComparisonFacts) -> list[doc.Block]:
    encoding = (
        "For scikit-learn's models, numbers are standardised, and a gap takes the median and a "
        f"flag. A factor becomes dummies or, past {MOST_DUMMIES} levels, each level's smoothed "
        "mean outcome. All of this is learnt from the training rows alone."
    )
    caution = (
        "Intervals and tests are about these fits: they leave out how a model would change on "
        f"other training rows. No rival is tuned. The seed is {result.test.seed}."
    )
    if result.n_folds > 1:
        caution += " The settings above are those of the first fold."
    return [
        doc.Heading("Method"),
        doc.Facts(result.descriptions),
        *([doc.Bullets(result.test.notes)] if result.test.notes else []),
        doc.Paragraph(encoding, brief=False),
        doc.Paragraph(caution, brief=False),
    ]
