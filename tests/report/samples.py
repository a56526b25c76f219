"""Synthetic documents that look like real reports."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stattree.report import pictures
from stattree.report.document import (
    Bullets,
    Callout,
    Code,
    Document,
    Facts,
    Figure,
    Heading,
    Paragraph,
    Table,
    TableColumn,
)
from stattree.report.formats import format_interval, format_number
from stattree.report.result import Result

LAPSE = [
    "policy_age ≤ 1",
    "25 ≤ policyholder_age < 40",
    "region in {Alsace, Aquitaine, Auvergne, Bourgogne, Bretagne, Centre, Franche-Comté, "
    "Île-de-France, Languedoc-Roussillon, Midi-Pyrénées}",
    "prem_last ≥ 412.5 or missing",
    "premium_payment_frequency in {monthly, quarterly}",
]
JAPANESE = [
    "契約年数 ≤ 1",
    "25 ≤ 契約者年齢 < 40",
    "都道府県 in {北海道, 青森県, 岩手県, 宮城県, 秋田県, 山形県, 福島県, 東京都, 神奈川県}",
    "払込方法 in {月払い, クレジットカード}",
]
HOSTILE = [
    "<script>document.title='run'</script>",
    "=1+1",
    "#N/A",
    "50% & $a_b",
    "#let x = 1",
    "a|b",
    "$x^2$ \\input{nothing} ~",
    "*bold* `code` [a](b) <b>",
    "@SUM(A1)",
    "+1-1",
    '"quoted" it\'s -- ]] //',
    "_x000D_ &amp; {=A1}",
]


@dataclass(frozen=True, eq=False)
class Sample(Result):
    table: pd.DataFrame
    content: Document

    def document(self):
        return self.content


def node_table(conditions, leaves=8, seed=None):
    """A balanced tree or, with a seed, one of random shape."""
    rng = np.random.default_rng(seed or 0)
    paths, tips = {1: []}, [1]
    while len(tips) < leaves:
        parent = tips.pop(0 if seed is None else rng.integers(len(tips)))
        for child in (2 * parent, 2 * parent + 1):
            paths[child] = [*paths[parent], conditions[child % len(conditions)]]
            tips.append(child)
    rows = []
    for node in sorted(paths, key=bin):
        n = 23060 // 2 ** len(paths[node]) + 40
        rate = 0.128 if node == 1 else rng.uniform(0.06, 0.22)
        error = (rate * (1 - rate) / n) ** 0.5
        z = np.nan if node == 1 else (rate - 0.128) / error
        verdict = "not significant" if abs(z) < 4 else "higher" if z > 0 else "lower"
        rows.append(
            {
                "node": node,
                "parent": node // 2,
                "depth": len(paths[node]),
                "edge": paths[node][-1] if paths[node] else "All policies",
                "rule": " and ".join(paths[node]) or "All policies",
                "n": n,
                "estimate": rate,
                "conf_low": rate - 1.96 * error,
                "conf_high": rate + 1.96 * error,
                "statistic": z,
                "p_classic": np.exp(-z * z / 2),
                "p_adjusted": np.clip(30 * np.exp(-z * z / 2), 0.001, 1),
                "verdict": "untested" if node == 1 else verdict,
            }
        )
    return pd.DataFrame(rows)


def tree_nodes(table):
    return [
        pictures.TreeNode(
            row.node,
            row.parent or None,
            row.edge,
            [
                f"n = {row.n:,}",
                f"{format_number(row.estimate, 'percent')} "
                f"({format_interval(row.conf_low, row.conf_high, 'percent')})",
            ],
            row.verdict,
        )
        for row in table.itertuples()
    ]


def report(conditions, title="Lapse segments", figures=True):
    table = node_table(conditions)
    full = table.assign(**{f"rest_measure_{i}": table.estimate * 10**i / 7 for i in range(8)})
    full = full.assign(**{f"count_{i}": table.n * i for i in range(9)})
    nodes = tree_nodes(table)
    rows = [
        pictures.Estimate(f"[{r.node}] {r.rule}", r.estimate, r.conf_low, r.conf_high, r.verdict)
        for r in table[table.depth == 3].itertuples()
    ]
    columns = [
        TableColumn("node", "Node", "id"),
        TableColumn("rule", "Segment", "rule", indent="depth"),
        TableColumn("n", "Policies", "count"),
        TableColumn(
            "estimate", "Lapse rate (95% CI)", "percent", interval=("conf_low", "conf_high")
        ),
        TableColumn("statistic", "z", "decimal", digits=2),
        TableColumn("p_classic", "Classic p", "p"),
        TableColumn("p_adjusted", "Adjusted p", "p", floor=0.001),
        TableColumn("verdict", "Verdict", "verdict"),
    ]
    drawn = [
        Figure(
            lambda ax: pictures.plot_tree(nodes, ax=ax),
            f"The tree, split on {conditions[0]}",
            size=lambda: pictures.tree_size(nodes),
        ),
        Figure(
            lambda ax: pictures.plot_forest(rows, 0.128, xlabel="Lapse rate", ax=ax),
            "Segments against the portfolio",
            size=lambda: pictures.rows_size([row.label for row in rows]),
        ),
    ]
    blocks = [
        Heading("Findings"),
        Callout("Five of 14 segments differ from the rest, after allowing for the search."),
        Bullets(conditions),
        Callout(conditions[1], "warning"),
        Heading("Data"),
        Facts({"Rows read": "23,100", "Outcome": conditions[0], conditions[1]: "0f3a" * 16}),
        Heading("Significance"),
        Paragraph("The classic p ignores that the tree chose each segment from many. " * 3),
        Table(table, columns, "Each node against the rest", name="Segments", note=conditions[3]),
        *(drawn if figures else []),
        Heading(conditions[3], 2),
        Paragraph(conditions[0], brief=False),
    ]
    script = "\n".join(["library(rpart)", f"  fit <- rpart(y ~ {'x + ' * 40}z)", "", *conditions])
    appendix = [
        Heading("Full table"),
        Table(full, caption="Every column", name="Full table"),
        Heading("R script"),
        Code(script, "r"),
    ]
    purpose = "Synthetic data, to show the layout."
    return Sample(full, Document(title, blocks, appendix, author="Pricing", purpose=purpose))
