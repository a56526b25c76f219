"""Reading R's saved models with no R. The expected values were saved by R beside the models."""

import lzma
import random
from pathlib import Path

import pandas as pd
import pytest

import stattree as st
from stattree.data.files.r_files import read_r_file, to_frame
from stattree.errors import ModelError
from stattree.tree.names import match_names

WORKSPACE = Path(__file__).with_name("r_models.RData")
SAVED = read_r_file(WORKSPACE)


def test_a_model_prints_and_predicts_as_in_r():
    tree = st.read_rpart(WORKSPACE, "large")
    assert str(tree).split("\n") == SAVED["printed"].strings
    assert tree.predict(to_frame(SAVED["d"]))["yes"].tolist() == SAVED["predicted"].value.tolist()


def test_names_that_r_rewrote_are_found():
    tree = st.read_rpart(WORKSPACE, "large")
    data = to_frame(SAVED["d"]).rename(columns={"car.age": "car age"})
    assert tree.predict(data)["yes"].tolist() == SAVED["predicted"].value.tolist()
    assert "car age" in " ".join(st.node_tests(tree, data, simulations=39).table["rule"])
    assert st.crosscheck(tree, data, simulations=39).agrees


def test_names_follow_make_names():
    frame = pd.DataFrame(columns=["Unnamed: 0", "1st", "a b", "a.b", "if", "値 (円)"])
    assert match_names(["X", "X1st", "a.b.1", "if.", "値..円.", "other"], frame) == {
        "X": "Unnamed: 0",
        "X1st": "1st",
        "a.b.1": "a b",
        "if.": "if",
        "値..円.": "値 (円)",
    }


@pytest.mark.parametrize("name", [None, "tiny"])
def test_several_models_are_listed(name):
    with pytest.raises(ModelError, match="large, small"):
        st.read_rpart(WORKSPACE, name)


def test_the_workspace_checks_out_against_its_own_data():
    result = st.crosscheck(WORKSPACE, name="small", simulations=39)
    assert (result.agrees, result.cause) == (True, "later pruning")


def test_a_file_with_no_model_says_what_it_holds(tmp_path):
    content = lzma.decompress(WORKSPACE.read_bytes()).replace(b"rpart", b"ctree")
    (path := tmp_path / "other.RData").write_bytes(content)
    with pytest.raises(ModelError, match=r"no rpart model.*large \(ctree\)"):
        st.read_rpart(path)


def test_a_truncated_file_is_refused(tmp_path):
    (path := tmp_path / "cut.RData").write_bytes(WORKSPACE.read_bytes()[:2000])
    with pytest.raises(ModelError, match="cut short"):
        st.read_rpart(path, "large")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_byte_gives_a_tree_or_a_clear_error(tmp_path):
    content, dice, refused = lzma.decompress(WORKSPACE.read_bytes()), random.Random(1), 0
    for _ in range(150):
        damaged = bytearray(content)
        damaged[dice.randrange(12_000)] = dice.randrange(256)
        (path := tmp_path / "damaged.RData").write_bytes(damaged)
        try:
            assert "root" in str(st.read_rpart(path, "large"))
        except ModelError:
            refused += 1
    assert 0 < refused < 150
