import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stattree.demos import iris, renewal
from stattree.report.document import Table


def tables(story):
    return {block.name: block.data for block in story.document() if isinstance(block, Table)}


def test_renewal_finds_the_studys_segments_but_no_accuracy():
    story = renewal.run()
    assert not any("appendix" in getattr(block, "note", "") for block in story.document())
    counts = set(zip(story.table["events"], story.table["n"], strict=True))
    assert {(541, 9708), (199, 1994), (342, 7714)} < counts
    assert story.table["estimate"].max() == pytest.approx(0.12, abs=0.001)
    unpruned, *pruned = tables(story)["Pruning"].to_dict("records")
    assert unpruned["accuracy"] < unpruned["no_information_rate"] < unpruned["training"]
    assert [tree["leaves"] for tree in pruned] == [9, 5]
    for tree in pruned:
        assert tree["accuracy"] == pytest.approx(tree["no_information_rate"], abs=0.002)
    assert tables(story)["Larger leaves"]["smallest"].min() >= 200
    assert "synthetic" in str(story)


def test_iris_sets_one_tree_against_a_forest():
    story = iris.run()
    assert story.table["model"].tolist() == ["tree", "random forest"]
    assert (story.table["accuracy"] >= 0.9).all()
    assert tables(story)["Confusion matrix"]["total"].tolist() == [10, 10, 10]


def test_the_churn_script(tmp_path):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"tenure": rng.integers(72, size=200), "MonthlyCharges": rng.random(200)})
    data["Churn"] = np.where(rng.random(200) < np.where(data["tenure"] < 12, 0.8, 0.2), "Yes", "No")
    data.to_csv(tmp_path / "telco.csv", index=False)
    script = Path(__file__).parents[2] / "reports" / "churn.py"
    subprocess.run([sys.executable, script, "telco.csv", "churn.md"], cwd=tmp_path, check=True)
    page = (tmp_path / "churn.md").read_text("utf-8")
    assert "tenure says most about Churn" in page
    assert "60/40" in page
