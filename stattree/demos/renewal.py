"""Who does not renew? A published study's steps, on a synthetic book with the same totals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from stattree.analysis.confusion import confusion_matrix
from stattree.analysis.diagnostics.stability import stability
from stattree.analysis.diagnostics.stability_result import Stability
from stattree.analysis.roc import roc
from stattree.analysis.segments.api import node_tests, segment
from stattree.analysis.segments.report.pictures import forest_figure
from stattree.analysis.segments.report.selection import Selection
from stattree.analysis.segments.report.tables import main_table
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.segments.result import Segments
from stattree.data import datasets
from stattree.demos.story import Story
from stattree.interop.sklearn_trees import from_sklearn
from stattree.messages import named, say, say_count, worded
from stattree.report import document as doc
from stattree.report.formats import format_number
from stattree.report.pictures import TreeNode, plot_tree, tree_size
from stattree.tree.impurity import impurity_table
from stattree.tree.rules import edge_labels
from stattree.tree.short_rules import ALL_ROWS, in_prose

_OUTCOME = "non_renewal"
_SPLITS = range(8)
_LARGER_LEAF = 200
_ACCURACY = (
    doc.TableColumn("accuracy", say("Test accuracy"), "percent"),
    doc.TableColumn("no_information_rate", say("No-information rate"), "percent"),
)


class _Fit:
    """scikit-learn's entropy tree on 80% of the book, and its figures on the other 20%."""

    def __init__(self, book: pd.DataFrame, split: int = 0, **settings: int) -> None:
        from sklearn.compose import make_column_transformer
        from sklearn.model_selection import train_test_split
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder
        from sklearn.tree import DecisionTreeClassifier

        self.train, self.test = train_test_split(book, test_size=0.2, random_state=split)
        factors = list(book.select_dtypes("category"))
        self.model = make_pipeline(
            make_column_transformer((OneHotEncoder(), factors), remainder="passthrough"),
            DecisionTreeClassifier(criterion="entropy", random_state=0, **settings),
        )
        self.model.fit(self.train.drop(columns=_OUTCOME), self.train[_OUTCOME])

        self.tree = from_sklearn(self.model)
        self.labels = edge_labels(self.tree, self.train)
        self.figures = self._figures()

    def _figures(self) -> dict[str, Any]:
        actual = self.test[_OUTCOME]
        matrix = confusion_matrix(actual, self.model.predict(self.test))
        return {
            "leaves": self.model[-1].get_n_leaves(),
            "training": self.model.score(self.train, self.train[_OUTCOME]),
            "accuracy": matrix.accuracy,
            "no_information_rate": matrix.no_information_rate,
            "recall": matrix.recall,
            "auc": roc(actual, self.model.predict_proba(self.test)[:, 1]).auc,
        }

    def splits(self) -> dict[str, Any]:
        tree, labels = self.tree, {number: worded(text) for number, text in self.labels.items()}
        later = [labels[2 * node.number] for node in tree.nodes[1:] if node.primary]
        smallest = min(node.n for node in tree.nodes)
        return {"root": labels[2], "later": "; ".join(later), "smallest": smallest}


@dataclass(frozen=True)
class _Steps:
    """Everything that the story tells of."""

    book: pd.DataFrame
    unpruned: _Fit
    nine: _Fit
    five: _Fit
    others: list[_Fit]
    larger: list[_Fit]
    tested: Segments
    found: Segments
    stable: Stability


def run() -> Story:
    book = datasets.renewal()
    nine, found = _Fit(book, max_leaf_nodes=9), segment(f"{_OUTCOME} ~ .", book)
    others, larger = (
        [_Fit(book, split, max_leaf_nodes=5, min_samples_leaf=least) for split in _SPLITS]
        for least in (1, _LARGER_LEAF)
    )
    tested = node_tests(nine.tree, nine.train, response=_OUTCOME)
    steps = _Steps(
        book, _Fit(book), nine, others[0], others, larger, tested, found, stability(found)
    )
    return Story(found.table, partial(_tell, steps))


def _tell(steps: _Steps) -> doc.Document:
    fits = {
        say("Unpruned"): steps.unpruned,
        say_count("{count:,} leaf", "{count:,} leaves", 9): steps.nine,
        say_count("{count:,} leaf", "{count:,} leaves", 5): steps.five,
    }
    sizes = pd.DataFrame({"tree": name, **fit.figures} for name, fit in fits.items())
    larger = say("The same, with at least {count} policies in a leaf", count=_LARGER_LEAF)
    selection = Selection(Terms(steps.found))
    blocks = [
        *_opening(steps.book, sizes, steps.found),
        doc.Heading(say("1. An entropy tree, unpruned and pruned")),
        *_sizes(sizes),
        _picture(steps.five),
        doc.Heading(say("2. Other random splits")),
        *_other_splits(steps.others, say("Five leaves on other 80/20 splits"), say("Other splits")),
        doc.Heading(say("3. A larger minimum leaf")),
        *_other_splits(steps.larger, larger, say("Larger leaves")),
        doc.Heading(say("4. Which nodes are real?")),
        *_tested(steps.tested),
        doc.Heading(say("5. The segments that hold up")),
        doc.Paragraph(say("segment() uses all the policies, and keeps the splits that hold up.")),
        main_table(selection),
        *forest_figure(selection),
        doc.Heading(say("6. Would they come back?")),
        *steps.stable.blocks(),
    ]
    return doc.Document(say("Who does not renew? A synthetic motor book"), blocks)


def _percent(share: float) -> str:
    return format_number(share, "percent")


def _opening(book: pd.DataFrame, sizes: pd.DataFrame, found: Segments) -> list[doc.Block]:
    pruned = sizes.iloc[-1]
    highest = found.findings.sort_values("estimate").iloc[-1]
    answer = say(
        "A pruned tree is {accuracy} accurate, but saying that everyone renews is {rate} accurate. "
        "The tree's worth is in its segments: where {rule}, {estimate} of the policies do not "
        "renew, against {rest} of the rest.",
        accuracy=_percent(pruned["accuracy"]),
        rate=_percent(pruned["no_information_rate"]),
        rule=in_prose(found.short_rules[highest["node"]]),
        estimate=_percent(highest["estimate"]),
        rest=_percent(highest["rest_estimate"]),
    )
    source = say(
        "The data is synthetic, with the totals of a published Japanese study: {count:,} motor "
        "policies, of which {events:,} were not renewed ({name} = 1, the event). Only the discount "
        "grade and the vehicle cover, in yen, were given an effect, so any other split is noise. "
        "Cover comes in steps of 50,000 yen, so every cut near 1,325,000 picks the same policies. "
        "Steps 1 to 3 follow the study.",
        count=len(book),
        events=book[_OUTCOME].sum(),
        name=named(_OUTCOME),
    )
    return [doc.Callout(answer), doc.Paragraph(source)]


def _sizes(sizes: pd.DataFrame) -> list[doc.Block]:
    whole, pruned = sizes.iloc[0], sizes.iloc[-1]
    text = say(
        "Unpruned, scikit-learn's tree learns its rows by heart, with {many:,} leaves, and gets "
        "{before} of the test rows right. With {few} leaves that rises to {after}. But that tree "
        "picks out {recall} of the non-renewals: accuracy has only climbed back to the "
        "no-information rate.",
        many=whole["leaves"],
        before=_percent(whole["accuracy"]),
        few=pruned["leaves"],
        after=_percent(pruned["accuracy"]),
        recall=_percent(pruned["recall"]),
    )
    columns = [
        doc.TableColumn("tree", say("Tree")),
        doc.TableColumn("leaves", say("Leaves"), "count"),
        doc.TableColumn("training", say("Training accuracy"), "percent"),
        *_ACCURACY,
        doc.TableColumn("recall", say("Recall"), "percent"),
        doc.TableColumn("auc", say("AUC"), "decimal"),
    ]
    return [
        doc.Paragraph(text),
        doc.Table(sizes, columns, say("On an 80/20 split"), name=say("Pruning")),
    ]


def _picture(fit: _Fit) -> doc.Figure:
    tree, labels = fit.tree, fit.labels
    figures = impurity_table(tree.nodes, tree.n_classes)
    nodes = []
    for node, entropy, gain in zip(
        tree.nodes, figures["entropy"], figures["entropy_gain"], strict=True
    ):
        lines = [
            say("{count:,} policies", count=node.n),
            say("{share} do not renew", share=_percent(node.details[2] / node.weight)),
            say("entropy {value:.3f}", value=entropy),
        ]
        lines += [] if node.is_leaf else [say("gain {value}", value=f"{gain:.4f}")]
        nodes.append(
            TreeNode(node.number, node.number // 2, labels.get(node.number, ALL_ROWS), lines)
        )
    return doc.Figure(
        lambda ax: plot_tree(nodes, ax=ax),
        say("The tree of five leaves on its training rows, with entropy in bits"),
        size=lambda: tree_size(nodes),
    )


def _other_splits(fits: list[_Fit], caption: str, name: str) -> list[doc.Block]:
    table = pd.DataFrame({**fit.splits(), **fit.figures} for fit in fits).assign(seed=_SPLITS)
    roots = table["root"].value_counts()
    lowest, highest = (_percent(table["accuracy"].agg(end)) for end in ("min", "max"))
    text = say(
        "The first split is {rule} in {same} of {count} trees, while the later splits come in "
        "{versions} versions. The smallest leaf of all holds {smallest:,} of the policies. "
        "Accuracy runs from {lowest} to {highest}, and is above the no-information rate in "
        "{above} of the splits.",
        rule=roots.index[0],
        same=roots.iloc[0],
        count=len(table),
        versions=table["later"].nunique(),
        smallest=table["smallest"].min(),
        lowest=lowest,
        highest=highest,
        above=(table["accuracy"] > table["no_information_rate"]).sum(),
    )
    columns = [
        doc.TableColumn("seed", say("Seed"), "id"),
        doc.TableColumn("root", say("First split"), "rule"),
        doc.TableColumn("later", say("Later splits"), "rule"),
        doc.TableColumn("smallest", say("Smallest leaf"), "count"),
        *_ACCURACY,
    ]
    return [doc.Paragraph(text), doc.Table(table, columns, caption, name=name, brief=False)]


def _tested(tested: Segments) -> list[doc.Block]:
    table, alpha = tested.table.iloc[1:], tested.options.alpha
    text = say(
        "node_tests() takes scikit-learn's tree of nine leaves as it is. The classic z-test calls "
        "{classic} of its {count} nodes different from the rest. Allowing for the search leaves "
        "{adjusted}, and some of those only inherit their parent's effect: {held} of the {splits} "
        "splits hold up.",
        classic=(table["p_classic"] <= alpha).sum(),
        count=len(table),
        adjusted=table["significant"].sum(),
        held=(table["p_split"] <= alpha).sum() // 2,
        splits=len(table) // 2,
    )
    nodes = replace(main_table(Selection(Terms(tested))), name=say("Nodes"), brief=False)
    return [doc.Paragraph(text), nodes]
