"""Every `st.` name: its type, its help and its examples."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest

import stattree as st
from stattree.report.result import Result
from stattree.tree.settings import Control, Controls

PUBLIC = {name: getattr(st, name) for name in st.__all__}
PUBLIC |= {
    f"datasets.{name}": function
    for name, function in inspect.getmembers(PUBLIC.pop("datasets"), inspect.isfunction)
    if function.__module__ == st.datasets.__name__ and not name.startswith("_")
}
FUNCTIONS = [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
CALLED = [*FUNCTIONS, "RpartClassifier", "RpartRegressor"]


@pytest.mark.parametrize("name", CALLED)
def test_help_gives_each_parameter_the_result_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    entries = re.findall(r"^ *((?:\*{0,2}\w+, )*\*{0,2}\w+)(?: ?:.*)?$", text, re.MULTILINE)
    described = set(re.findall(r"\w+", " ".join(entries)))
    shown = inspect.signature(PUBLIC[name]).parameters.keys()
    if name in FUNCTIONS and (written := inspect.getargs(PUBLIC[name].__code__)).varkw in described:
        shown = set(written.args)  # One entry may stand for all that `**` takes.
    assert shown - described == set()
    assert "Returns" in described or name not in FUNCTIONS
    assert any(example.want for example in doctest.DocTestParser().get_examples(text))


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        assert runner.run(test).failed == 0


@pytest.mark.parametrize("name", CALLED)
def test_no_signature_hides_its_keywords(name):
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    assert [each.name for each in parameters if each.kind == each.VAR_KEYWORD] == []


def test_the_controls_are_rparts():
    assert Controls.__annotations__.keys() == Control.__annotations__.keys()
    assert Controls.__annotations__.keys() <= inspect.signature(st.rpart).parameters.keys()
    with pytest.raises(st.StattreeError, match="Did you mean 'maxdepth'"):
        st.rpart("Species ~ .", st.datasets.iris(), maxdept=2)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_a_function_returns_imports_from_the_top(name):
    returned = PUBLIC[name].__annotations__["return"]
    if isinstance(returned, str):
        returned = inspect.unwrap(PUBLIC[name]).__globals__.get(returned)
    if getattr(returned, "__module__", "").startswith("stattree"):
        assert getattr(st, returned.__name__) is returned
        assert issubclass(returned, Result | st.Tree)


def test_importing_loads_nothing_heavy_and_a_wrong_name_is_refused():
    code = "import stattree, sys; dir(stattree); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    with pytest.raises(AttributeError, match="segmnet"):
        st.segmnet  # noqa: B018


@pytest.mark.parametrize(
    ("result", "title"),
    [
        (lambda: st.prop_test([12, 20], [40, 130]), "2-sample test for equality of proportions"),
        (lambda: st.chisq_test([30, 10]), "Chi-squared test for given probabilities"),
        (lambda: st.power_prop_test(p1=0.5, p2=0.75, power=0.9), "Two-sample comparison"),
    ],
)
def test_rs_tests_save(result, title, tmp_path):
    result = result()
    result.save(*(tmp_path / f"test.{ending}" for ending in ("md", "csv", "xlsx", "json")))
    text = (tmp_path / "test.md").read_text(encoding="utf-8")
    assert text.replace("\\", "").startswith(f"# {title}")
    assert str(result).strip().splitlines()[-1].strip() in text
    assert list(st.read_table(tmp_path / "test.csv")) == list(result.table)
    assert title in result._repr_html_()
    with pytest.raises(st.StattreeError, match="no R script"):
        result.save(tmp_path / "test.R")


def test_a_table_and_a_script_are_saved_without_a_document(tmp_path):
    class Scripted(Result):
        table = st.datasets.iris()

        def r_script(self):
            return "summary(iris)\n"

    Scripted().save(tmp_path / "iris.csv", tmp_path / "iris.R")
    assert len(st.read_table(tmp_path / "iris.csv")) == 150
    assert (tmp_path / "iris.R").read_text() == "summary(iris)\n"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_mistyped_keyword_is_refused(name):
    iris = st.datasets.iris()
    parameters = inspect.signature(PUBLIC[name]).parameters
    needed = {key: iris for key, each in parameters.items() if each.default is each.empty}
    needed = {key: iris for key in needed if parameters[key].kind.name != "VAR_POSITIONAL"}
    needed |= {"formula": "Sepal.Length ~ .", "data": iris} if "formula" in parameters else {}
    with pytest.raises((TypeError, st.StattreeError), match="sede"):
        PUBLIC[name](**needed, sede=1)


def test_event_and_positive_name_the_same_class():
    actual, predicted, score = list("aabbb"), list("abbbb"), [1, 3, 2, 4, 5]
    for keyword in ("event", "positive"):
        assert st.confusion_matrix(actual, predicted, **{keyword: "b"}).precision == 3 / 4
        assert st.roc(actual, score, **{keyword: "b"}).auc == pytest.approx(5 / 6)
        assert st.roc_test(actual, score, score[::-1], **{keyword: "b"}).a.event == "b"
    with pytest.raises(st.StattreeError, match="not both"):
        st.roc(actual, score, "a", positive="b")
