import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import stattree as st

PRIVATE = re.compile(r"Person\d+|\w+@example|GHOST|DROPPED|SECRET")
ENDINGS = ("html", "json", "csv", "xlsx", "docx", "md", "tex")


def book():
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "x": random.integers(0, 20, 600),
            "region": pd.Categorical(random.choice(list("abc"), 600), [*"abc", "GHOST"]),
            "kind": random.choice(["p", "q"], 600),
            "name": [f"Person{i:04}" for i in range(600)],
            "email": np.repeat([f"p{i}@example.org" for i in range(100)], 6),
        }
    )
    data["y"] = 1.0 * (random.random(600) < np.where(data["x"] < 8, 0.7, 0.1))
    data.loc[:3, ["kind", "y"]] = "DROPPED", np.nan
    return data


BOOK = book()


def leaks(result, folder, endings=ENDINGS):
    paths = [folder / f"saved.{ending}" for ending in endings]
    result.save(*paths, appendix=True)
    texts = []
    for path in paths:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as parts:
                texts += [parts.read(name) for name in parts.namelist() if name.endswith(".xml")]
        else:
            texts.append(path.read_bytes())
    return set(PRIVATE.findall(b" ".join(texts).decode()))


def test_a_report_and_its_script_hold_no_folder_or_level_of_no_row(tmp_path):
    (tmp_path / "SECRET").mkdir()
    BOOK.to_csv(path := tmp_path / "SECRET" / "book.csv", index=False)
    for data in (BOOK, path):
        result = st.segment("y ~ .", data, simulations=39)
        assert not leaks(result, tmp_path, ("html", "json", "R"))
        assert not leaks(result.tree, tmp_path, ("json",))


def test_a_given_tree_that_splits_on_names_says_so_and_lists_none(tmp_path):
    result = st.node_tests(st.rpart("y ~ x + name", BOOK, method="class"), BOOK, simulations=39)
    assert "Person" in result.table["rule"][1]
    assert not leaks(result, tmp_path)
    text = " ".join(str(result).split())
    assert "splits on name, which looks like an identifier, with 596 different values" in text
    assert f"name is one of {int(BOOK['y'].sum())} values" in text
    with pytest.raises(st.StattreeError, match="values of an identifier"):
        result.r_script()


def test_segments_that_are_addresses_are_numbered(tmp_path):
    result = st.rule_tests("y ~ email", BOOK)
    assert not leaks(result, tmp_path)
    assert "100 values of email" in " ".join(str(result).split())


@pytest.mark.parametrize(
    "analyse",
    [
        lambda data: st.tariff_classes("y ~ email", data, simulations=39),
        lambda data: st.stability(st.rpart("y ~ x + email", data), data, resamples=3),
        lambda data: st.hidden_factors("y ~ x + email", data, without="x", simulations=39),
        lambda data: st.review("y ~ x + email", data, expected="tariff", simulations=39),
    ],
)
def test_other_results_list_nobody_either(tmp_path, analyse):
    data = BOOK.assign(y=np.repeat(np.arange(100) % 3 == 0, 6) * 1, tariff=0.34)
    assert not leaks(analyse(data), tmp_path, ("json", "csv", "xlsx"))


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ x + email", "y ~ x + region"])
def test_a_saved_tree_lists_nobody_and_predicts_as_before(tmp_path, formula):
    tree = st.rpart(formula, BOOK, cp=0.005)
    assert not leaks(tree, tmp_path, ("json", "html"))
    loaded = st.load_tree(tmp_path / "saved.json")
    new = BOOK.iloc[4:].assign(region=lambda data: data["region"].mask(data["x"] < 3, "GHOST"))
    assert loaded.predict(new).tolist() == tree.predict(new).tolist()
    assert not leaks(st.node_tests(loaded, BOOK, simulations=39), tmp_path, ("html", "json"))


def test_sql_is_refused_where_it_would_need_the_values(tmp_path):
    pytest.importorskip("sqlglot")
    st.rpart("y ~ name", BOOK).save(tmp_path / "tree.json")
    with pytest.raises(st.StattreeError, match="identifier 'name'"):
        st.load_tree(tmp_path / "tree.json").to_sql("duckdb")
