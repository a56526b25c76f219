"""Who does not renew? A published study's steps, on a synthetic book with the same totals."""

from dataclasses import replace
from typing import Any

import pandas as pd

from stattree.analysis.confusion import confusion_matrix
from stattree.analysis.diagnostics.stability import stability
from stattree.analysis.roc import roc
from stattree.analysis.segments.api import node_tests, segment
from stattree.analysis.segments.report.pictures import forest_figure
from stattree.analysis.segments.report.tables import main_table
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.segments.result import Segments
from stattree.data import datasets
from stattree.demos.story import Story
from stattree.interop.sklearn_trees import from_sklearn
from stattree.report import document as doc
from stattree.report.formats import format_number
from stattree.report.pictures import TreeNode, plot_tree, tree_size
from stattree.tree.impurity import impurity_table
from stattree.tree.rules import ROOT_RULE, edge_labels

_OUTCOME = "non_renewal"
_SPLITS = range(8)
_LARGER_LEAF = 200
_ACCURACY = (
    doc.TableColumn("accuracy", "Test accuracy", "percent"),
    doc.TableColumn("no_information_rate", "No-information rate", "percent"),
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

    def figures(self) -> dict[str, Any]:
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
        tree = from_sklearn(self.model)
        labels = edge_labels(tree, self.train)
        later = [labels[2 * node.number] for node in tree.nodes[1:] if node.primary]
        smallest = min(node.n for node in tree.nodes)
        return {"root": labels[2], "later": "; ".join(later), "smallest": smallest}


def run() -> Story:
    book = datasets.renewal()
    fits = {
        "Unpruned": _Fit(book),
        "9 leaves": _Fit(book, max_leaf_nodes=9),
        "5 leaves": _Fit(book, max_leaf_nodes=5),
    }
    sizes = pd.DataFrame({"tree": name, **fit.figures()} for name, fit in fits.items())
    found = segment(f"{_OUTCOME} ~ .", book)
    blocks = [
        *_opening(book, sizes, found),
        doc.Heading("1. An entropy tree, unpruned and pruned"),
        *_sizes(sizes),
        _picture(fits["5 leaves"]),
        doc.Heading("2. Other random splits"),
        *_other_splits(book, "Five leaves on other 80/20 splits", "Other splits"),
        doc.Heading("3. A larger minimum leaf"),
        *_other_splits(
            book,
            f"The same, with at least {_LARGER_LEAF} policies in a leaf",
            "Larger leaves",
            min_samples_leaf=_LARGER_LEAF,
        ),
        doc.Heading("4. Which nodes are real?"),
        *_tested(fits["9 leaves"]),
        doc.Heading("5. The segments that hold up"),
        doc.Paragraph("segment() uses all the policies, and keeps the splits that hold up."),
        main_table(Terms(found)),
        *forest_figure(Terms(found)),
        doc.Heading("6. Would they come back?"),
        *stability(found).blocks(),
    ]
    return Story(found.table, doc.Document("Who does not renew? A synthetic motor book", blocks))


def _percent(share: float) -> str:
    return format_number(share, "percent")


def _opening(book: pd.DataFrame, sizes: pd.DataFrame, found: Segments) -> list[doc.Block]:
    pruned = sizes.iloc[-1]
    highest = found.findings.sort_values("estimate").iloc[-1]
    return [
        doc.Callout(
            f"A pruned tree is {_percent(pruned['accuracy'])} accurate, but saying that everyone "
            f"renews is {_percent(pruned['no_information_rate'])} accurate. The tree's worth is in "
            f"its segments: {_percent(highest['estimate'])} of the policies with "
            f"{found.short_rules[highest['node']]} do not renew, against "
            f"{_percent(highest['rest_estimate'])} of the rest."
        ),
        doc.Paragraph(
            f"The data is synthetic, with the totals of a published Japanese study: {len(book):,} "
            f"motor policies, of which {book[_OUTCOME].sum():,} were not renewed ({_OUTCOME} = 1, "
            "the event). Only the discount grade and the vehicle cover, in yen, were given an "
            "effect, so any other split is noise. Cover comes in steps of 50,000 yen, so every cut "
            "near 1,325,000 picks the same policies. Steps 1 to 3 follow the study."
        ),
    ]


def _sizes(sizes: pd.DataFrame) -> list[doc.Block]:
    whole, pruned = sizes.iloc[0], sizes.iloc[-1]
    text = (
        f"Unpruned, scikit-learn's tree learns its rows by heart, with {whole['leaves']:,} "
        f"leaves, and gets {_percent(whole['accuracy'])} of the test rows right. With "
        f"{pruned['leaves']} leaves that rises to {_percent(pruned['accuracy'])}. But that tree "
        f"picks out {_percent(pruned['recall'])} of the non-renewals: accuracy has only climbed "
        "back to the no-information rate."
    )
    columns = [
        doc.TableColumn("tree", "Tree"),
        doc.TableColumn("leaves", "Leaves", "count"),
        doc.TableColumn("training", "Training accuracy", "percent"),
        *_ACCURACY,
        doc.TableColumn("recall", "Recall", "percent"),
        doc.TableColumn("auc", "AUC", "decimal"),
    ]
    return [doc.Paragraph(text), doc.Table(sizes, columns, "On an 80/20 split", name="Pruning")]


def _picture(fit: _Fit) -> doc.Figure:
    tree = from_sklearn(fit.model)
    labels, figures = edge_labels(tree, fit.train), impurity_table(tree.nodes, tree.n_classes)
    nodes = []
    for node, entropy, gain in zip(
        tree.nodes, figures["entropy"], figures["entropy_gain"], strict=True
    ):
        lines = [f"{node.n:,} policies", f"{_percent(node.details[2] / node.weight)} do not renew"]
        lines += [f"entropy {entropy:.3f}", *([] if node.is_leaf else [f"gain {gain:.4f}"])]
        nodes.append(
            TreeNode(node.number, node.number // 2, labels.get(node.number, ROOT_RULE), lines)
        )
    return doc.Figure(
        lambda ax: plot_tree(nodes, ax=ax),
        "The tree of five leaves on its training rows, with entropy in bits",
        size=lambda: tree_size(nodes),
    )


def _other_splits(book: pd.DataFrame, caption: str, name: str, **settings: int) -> list[doc.Block]:
    fits = [_Fit(book, split, max_leaf_nodes=5, **settings) for split in _SPLITS]
    table = pd.DataFrame({**fit.splits(), **fit.figures()} for fit in fits).assign(seed=_SPLITS)
    roots = table["root"].value_counts()
    lowest, highest = (_percent(table["accuracy"].agg(end)) for end in ("min", "max"))
    text = (
        f"The first split is {roots.index[0]} in {roots.iloc[0]} of {len(table)} trees, while the "
        f"later splits come in {table['later'].nunique()} versions. The smallest leaf of all holds "
        f"{table['smallest'].min():,} of the policies. Accuracy runs from {lowest} to {highest}, "
        "and is above the no-information rate in "
        f"{(table['accuracy'] > table['no_information_rate']).sum() or 'none'} of the splits."
    )
    columns = [
        doc.TableColumn("seed", "Seed", "id"),
        doc.TableColumn("root", "First split", "rule"),
        doc.TableColumn("later", "Later splits", "rule"),
        doc.TableColumn("smallest", "Smallest leaf", "count"),
        *_ACCURACY,
    ]
    return [doc.Paragraph(text), doc.Table(table, columns, caption, name=name, brief=False)]


def _tested(fit: _Fit) -> list[doc.Block]:
    tested = node_tests(from_sklearn(fit.model), fit.train, response=_OUTCOME)
    table, alpha = tested.table.iloc[1:], tested.options.alpha
    text = (
        f"node_tests() takes scikit-learn's tree of nine leaves as it is. The classic z-test calls "
        f"{(table['p_classic'] <= alpha).sum()} of its {len(table)} nodes different from the rest. "
        f"Allowing for the search leaves {table['significant'].sum()}, and some of those only "
        f"inherit their parent's effect: {(table['p_split'] <= alpha).sum() // 2} of the "
        f"{len(table) // 2} splits hold up."
    )
    return [doc.Paragraph(text), replace(main_table(Terms(tested)), name="Nodes", brief=False)]
