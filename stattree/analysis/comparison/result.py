"""What `compare` returns, and its report."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from stattree.analysis.comparison.encoding import MOST_DUMMIES
from stattree.analysis.comparison.estimators import family_name, model_title
from stattree.analysis.comparison.facts import ComparisonFacts
from stattree.messages import listed, named, say, sentences, worded
from stattree.report import document as doc
from stattree.report.formats import format_number, format_p, with_interval
from stattree.report.pictures import BOUNDARY_SIZE, CURVE_SIZE, plot_bars, rows_size
from stattree.report.result import Result

_MODEL = doc.TableColumn("model", say("Model"))
_MOST_IMPORTANCES = 15
_VERDICTS = {
    "untested": say("reference"),
    "better": say("better"),
    "worse": say("worse"),
    "not significant": say("not significant"),
}


@dataclass(frozen=True, eq=False)
class Comparison(ComparisonFacts, Result):
    """A row a model, the tree first. docs/comparing-models.md lists the columns."""

    def document(self) -> doc.Document:
        return doc.Document(
            say("Models of {outcome}, compared", outcome=self.test.title), self.blocks()
        )

    def blocks(self) -> list[doc.Block]:
        """The comparison, to stand in a larger report."""
        test = self.test
        blocks: list[doc.Block] = [doc.Callout(text, "warning") for text in test.warnings]
        blocks += [doc.Callout(_verdict(self)), doc.Paragraph(_design(self)), _main_table(self)]
        if self.event is not None:
            caption = say(
                "ROC curves for {outcome} on the test rows, with each AUC", outcome=test.title
            )
            blocks.append(doc.Figure(lambda ax: self.plot_roc(ax=ax), caption, size=CURVE_SIZE))
        if test.classes:
            blocks += _classification(self)
        return [*blocks, *_importances(self), *_boundaries(self), *_method(self)]


def _titled(result: ComparisonFacts) -> pd.DataFrame:
    table = result.table
    verdicts = [worded(_VERDICTS[verdict]) for verdict in table["verdict"]]
    return table.assign(model=table["model"].map(model_title), verdict=verdicts)


def _verdict(result: ComparisonFacts) -> str:
    table, is_auc = result.table, "auc" in result.table
    key = "auc" if is_auc else "deviance"
    ordered = table.sort_values(key, ascending=not is_auc, kind="stable")
    tree, better = table.iloc[0], ordered[ordered["verdict"] == "better"]

    def shown(value: float) -> str:
        return format_number(value, "decimal" if is_auc else "number")

    parts = [
        say("The tree's AUC on the test rows is {value}.", value=shown(tree[key]))
        if is_auc
        else say("The tree's deviance on the test rows is {value}.", value=shown(tree[key]))
    ]
    if len(better):
        best = better.iloc[0]
        parts.append(
            say(
                "Significantly better: {models}. The best of them has {value} (adjusted {p}).",
                models=listed(map(model_title, better["model"])),
                value=shown(best[key]),
                p=format_p(best["p_adjusted"]),
            )
        )
    elif len(table) > 1:
        parts.append(say("No other model is significantly better."))
    if is_auc and not (table["conf_low"] > 0.5).any():
        parts.append(say("No model ranks the rows clearly better than chance."))
    if not is_auc and not (table["explained"] > 0).any():
        parts.append(say("No model does better than the overall mean."))
    return sentences(parts)


def _design(result: ComparisonFacts) -> str:
    test, facts = result.test, {"count": len(result.test), "design": result.design}
    if result.n_folds > 1:
        parts = [say("Each of {count:,} rows is tested once, in {design}.", **facts)]
    else:
        split = say(
            "Every model is fitted on the same {training:,} rows and tested on {count:,} others "
            "({design}).",
            training=len(result.plane.task) - len(test),
            **facts,
        )
        parts = [split]
    if test.event is not None:
        facts = {"event": test.title, "count": test.y.sum()}
        parts.append(say("The event is {event}, in {count:,} of the test rows.", **facts))
    if test.cluster is not None and not test.n_held:
        parts.append(say("A cluster's rows stay together."))
    return sentences(parts)


def _main_table(result: ComparisonFacts) -> doc.Table:
    test, level = result.test, 1 - result.alpha
    limits, gaps = ("conf_low", "conf_high"), ("difference_low", "difference_high")
    against = with_interval(say("Against the tree"), level)
    if test.classes:
        caption = say("How well each model ranks the test rows")
        figures = [
            doc.TableColumn("auc", with_interval(say("AUC"), level), "decimal", interval=limits),
            doc.TableColumn("difference", against, "decimal", interval=gaps),
        ]
        notes = [say("The tests are DeLong's, paired with the tree and with Holm's adjustment.")]
        if test.event is None:
            notes.append(say("The AUC is the mean over the classes, each against the others."))
        if result.n_folds > 1:
            notes.append(say("The AUC is the mean over the folds."))
    else:
        family = family_name(test)
        caption = say("Mean {family} deviance on the test rows: lower is better", family=family)
        figures = [
            doc.TableColumn("deviance", say("Deviance"), "number"),
            doc.TableColumn("explained", say("Explained"), "percent", digits=2),
            doc.TableColumn("actual_to_predicted", say("Actual / predicted"), "ratio"),
            doc.TableColumn("difference", against, "number", digits=2, interval=gaps),
        ]
        explained = say(
            "Explained is the share of the overall mean's deviance, {null}. The tests are z-tests "
            "of each row's deviance, paired with the tree and with Holm's adjustment.",
            null=format_number(result.table["null_deviance"].iloc[0]),
        )
        notes = [explained]
    if result.n_folds > 1:
        notes.append(say("Variances are doubled, since the folds share their training rows."))
    if test.cluster is not None:
        notes.append(say("Intervals and paired tests allow for the clusters."))
    verdict = [
        doc.TableColumn("p_adjusted", say("Adjusted p"), "p"),
        doc.TableColumn("verdict", say("Verdict")),
    ]
    columns = [_MODEL, *figures, *verdict]
    return doc.Table(_titled(result), columns, caption, name=say("Models"), note=sentences(notes))


def _classification(result: ComparisonFacts) -> list[doc.Block]:
    table, threshold = _titled(result), result.plane.threshold
    columns = [
        _MODEL,
        doc.TableColumn("accuracy", say("Accuracy"), "percent"),
        doc.TableColumn("no_information_rate", say("No-information rate"), "percent"),
        doc.TableColumn("precision", say("Precision"), "percent"),
        doc.TableColumn("recall", say("Recall"), "percent"),
        doc.TableColumn("false_positive_rate", say("False positive rate"), "percent"),
        doc.TableColumn("kappa", say("Kappa"), "decimal"),
        doc.TableColumn("p_mcnemar_adjusted", say("McNemar p"), "p"),
    ]
    notes = [
        say(
            "The no-information rate is the accuracy of always predicting the largest class. "
            "McNemar's test sets each model's errors against the tree's, with Holm's adjustment."
        )
    ]
    if result.event is None:
        caption = say("Predicting the likeliest class")
        notes.append(
            say("Precision, recall and the false positive rate are means over the classes.")
        )
    else:
        facts = {"event": result.test.title, "threshold": threshold}
        caption = say("Predicting {event} where its probability is above {threshold:g}", **facts)
    if table["precision"].isna().any():
        notes.append(say("Precision is undefined for a class that is never predicted."))
    title = say("Classification")
    blocks: list[doc.Block] = [doc.Heading(title)]
    if (table["p_accuracy"] > result.alpha).all():
        text = say(
            "No model's accuracy is significantly above the {rate} of always predicting the "
            "largest class, so accuracy says nothing here. Judge by the AUC.",
            rate=format_number(table["no_information_rate"].iloc[0], "percent"),
        )
        blocks.append(doc.Callout(text, "warning"))
    return [*blocks, doc.Table(table, columns, caption, name=title, note=sentences(notes))]


def _importances(result: ComparisonFacts) -> list[doc.Block]:
    if result.importances is None:
        return []
    top = result.importances.head(_MOST_IMPORTANCES)
    top = top.assign(feature=top["feature"].map(named))
    labels = top["feature"].tolist()
    text = say("Shuffling no one feature in the test rows costs any AUC.")
    if leaders := listed(top["feature"][top["auc_loss"] > 0].head(3)):
        text = say(
            "Shuffling a feature in the test rows costs most AUC for {names}.", names=leaders
        )
    return [
        doc.Heading(say("What the forest relies on")),
        doc.Paragraph(text),
        doc.Figure(
            lambda ax: plot_bars(
                labels, top["auc_loss"], kind="decimal", xlabel=say("AUC lost"), ax=ax
            ),
            say("The AUC that the forest loses when a feature is shuffled"),
            size=lambda: rows_size(labels),
        ),
        doc.Table(
            top,
            [
                doc.TableColumn("feature", say("Feature")),
                doc.TableColumn("auc_loss", say("AUC lost"), "decimal"),
                doc.TableColumn("impurity", say("Share of the impurity decrease"), "percent"),
            ],
            say("The forest's leading features, with a factor as one"),
            name=say("Importances"),
            note=say(
                "The impurity decrease is scikit-learn's feature_importances_. It is measured on "
                "the training rows, so it favours features with many values, even if they are "
                "noise."
            ),
            brief=False,
        ),
    ]


def _boundaries(result: ComparisonFacts) -> list[doc.Block]:
    if result.features is None:
        return []
    x, y = (named(result.test.frame.predictors[variable].name) for variable in result.features)
    purpose = say(
        "Each model is fitted again to {x} and {y} alone, to show the shapes that it can draw.",
        x=x,
        y=y,
    )
    text = sentences([purpose, say("The points are test rows.") if result.test.classes else ""])
    figures = [
        doc.Figure(
            partial(result.plane.draw, name, model, result.features),
            say("Fitted to {x} and {y}: {model}", x=x, y=y, model=model_title(name)),
            size=BOUNDARY_SIZE,
        )
        for name, model in result.models.items()
    ]
    return [doc.Heading(say("Decision boundaries")), doc.Paragraph(text, brief=False), *figures]


def _method(result: ComparisonFacts) -> list[doc.Block]:
    encoding = say(
        "For scikit-learn's models, numbers are standardised, and a gap takes the median and a "
        "flag. A factor becomes dummies or, past {count} levels, each level's smoothed "
        "mean outcome. All of this is learnt from the training rows alone.",
        count=MOST_DUMMIES,
    )
    caution: str = say(
        "Intervals and tests are about these fits: they leave out how a model would change on "
        "other training rows. No rival is tuned. The seed is {seed}.",
        seed=result.test.seed,
    )
    if result.n_folds > 1:
        caution = sentences([caution, say("The settings above are those of the first fold.")])
    return [
        doc.Heading(say("Method")),
        doc.Facts({model_title(name): text for name, text in result.descriptions.items()}),
        *([doc.Bullets(result.test.notes)] if result.test.notes else []),
        doc.Paragraph(encoding, brief=False),
        doc.Paragraph(caution, brief=False),
    ]
