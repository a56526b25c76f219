import inspect
import io
import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import stattree as st
from stattree.cli import flags, main
from stattree.cli.parser import make_parser
from stattree.demos.credit import FORMULA

LAPSE = ["--formula", "non_renewal ~ ."]
PROGRAM = [sys.executable, "-m", "stattree"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    book = st.datasets.renewal()
    book.iloc[:5000].to_csv("book.csv", index=False)
    book.iloc[5000:].to_csv("next.csv", index=False)
    st.datasets.german_credit().to_csv("credit.csv", index=False)


@pytest.fixture
def run(capsys):
    def call(*arguments):
        return main(arguments), *capsys.readouterr()

    return call


def test_the_credit_demo_shows_the_published_figures(run):
    status, out, _ = run("demo", "credit", "--out", "nodes.csv")
    assert status == 0
    words = " ".join(out.split())
    assert "BadLoan 41 259 300 GoodLoan 13 687 700" in words
    assert "accuracy 0.728, precision 0.7592593, recall 0.1366667" in words
    assert "false positive rate 0.01857143" in words
    assert "AUC of 0.5954" in words
    assert "not met" in words
    assert "30.3% at 12.6%" in words
    assert pd.read_csv("nodes.csv")["node"].tolist() == [1, 2, 4, 5, 10, 20, 21, 11, 3, 6, 7]


def test_a_saved_fit_is_tested_as_the_method_flag_would(run):
    settings = ["--formula", FORMULA, "--method", "class", "--maxdepth", "4"]
    status, out, _ = run("fit", "credit.csv", *settings, "--out", "tree.json")
    assert status == 0
    assert "20) Credit.amount< 7413 37  12 BadLoan (0.6756757 0.3243243) *" in out
    assert run("report", "credit.csv", "--model", "tree.json", "--out", "a.csv")[0] == 0
    assert run("report", "credit.csv", *settings, "--out", "b.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), pd.read_csv("b.csv"))


@pytest.mark.parametrize(
    "remedy",
    [
        ["--loss", "0,1;20,0"],
        ["--prior", "0=0.5,1=0.5"],
        ["--parms", '{"prior": [0.5, 0.5]}'],
    ],
)
def test_a_bare_root_is_explained_and_parms_split_it(run, remedy):
    fit = ["fit", "book.csv", *LAPSE, "--method", "class"]
    status, out, err = run(*fit)
    assert (status, " 2) " in out) == (0, False)
    assert "prior" in err
    assert " 2) " in run(*fit, *remedy)[1]


def test_flags_give_what_keywords_give(run):
    options = ["--holdout", "30%", "--seed", "4", "--maxdepth", "2", "--alpha", "0.2", "--correct"]
    front = ["--title", "Q3", "--author", "Pricing", "--out", "r.csv", "--out", "r.md"]
    assert run("report", "book.csv", *LAPSE, *options, *front, "--factors", "grade")[0] == 0
    data = st.read_table("book.csv", factors=["grade"])
    keywords = {"holdout": 0.3, "seed": 4, "maxdepth": 2, "alpha": 0.2, "correct": True}
    wanted, written = st.segment(LAPSE[1], data, **keywords).table, pd.read_csv("r.csv")
    assert written["rule"].tolist() == wanted["rule"].tolist()
    assert written["p_classic"][1:].tolist() == pytest.approx(wanted["p_classic"][1:].tolist())
    with open("r.md", encoding="utf-8") as file:
        assert file.read().startswith("# Q3")


def test_standard_input_a_holdout_file_and_stated_rules(run, monkeypatch):
    with open("book.csv", "rb") as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.read())))
    assert "Over all 4,708 rows" in run("report", "-", *LAPSE, "--holdout", "next.csv")[1]
    rules = ["--rules", "grade <= 9", "region", "--response", "non_renewal"]
    assert run("report", "book.csv", *rules, "--out", "r.json")[0] == 0
    with open("r.json", encoding="utf-8") as file:
        assert "grade <= 9" in json.dumps(json.load(file))


def test_a_crosscheck_that_disagrees_has_status_1(run):
    run("fit", "credit.csv", "--formula", FORMULA, "--maxdepth", "4", "--out", "tree.json")
    st.datasets.german_credit().iloc[3:].to_csv("fewer.csv", index=False)
    assert run("crosscheck", "tree.json", "credit.csv")[0] == 0
    assert run("crosscheck", "tree.json", "fewer.csv", "--out", "check.html")[0] == 1
    assert os.path.exists("check.html")


def test_compare(run):
    options = ["--models", "logistic", "--maxdepth", "3", "--out", "c.csv"]
    assert run("compare", "credit.csv", "--formula", FORMULA, *options)[0] == 0
    assert len(pd.read_csv("c.csv")) == 2


@pytest.mark.parametrize(
    ("command", "function", "positional"),
    [
        ("report", "segment", {"control"}),
        ("report", "node_tests", {"tree"}),
        ("report", "rule_tests", set()),
        ("report", "read_table", {"source"}),
        ("fit", "rpart", {"control"}),
        ("crosscheck", "crosscheck", {"model"}),
        ("compare", "compare", {"control"}),
    ],
)
def test_every_keyword_is_a_flag(run, command, function, positional):
    offered = run(command, "--help")[1].replace(",", " ").split()
    for name, parameter in inspect.signature(getattr(st, function)).parameters.items():
        if name not in {"data", *positional} and parameter.kind != parameter.VAR_KEYWORD:
            assert flags.spelling(name) in offered


def test_lines_to_drop_take_commas_too():
    options = make_parser().parse_args(["report", "book.csv", "--drop-lines", "2,3", "7"])
    assert options.drop_lines == [2, 3, 7]


def test_stated_rules_ask_for_the_response_flag(run):
    status, _, err = run("report", "book.csv", "--rules", "region")
    assert (status, "--response" in err) == (2, True)


def test_the_report_names_an_encoding_that_is_not_unicode(run):
    pd.read_csv("book.csv").assign(area="Süd").to_csv("old.csv", index=False, encoding="cp1252")
    assert "old.csv (encoding cp1252)" in run("report", "old.csv", *LAPSE)[1]
    assert "encoding" not in run("report", "book.csv", *LAPSE)[1]


def test_lists_take_spaces_commas_or_repeats():
    words = ["--factors", "a,b", "c d", "--factors", '"e,f"', "--missing=-"]
    options = make_parser().parse_args(["fit", "x.csv", *LAPSE, *words])
    assert (options.factors, options.missing) == (["a", "b", "c d", "e,f"], ["-"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "COMMAND"),
        (["report", "book.csv"], "--formula"),
        (["report", "book.csv", "--formla", "y ~ ."], "Did you mean --formula?"),
        (["report", "book.csv", "--formula", "non_renewal ~ grde"], "grde"),
        (["report", "book.csv", "--formula", "I(grade > 0) ~ region"], "one class"),
        (["report", "book.csv", *LAPSE, "--alpha", "5"], "alpha"),
        (["report", "book.csv", *LAPSE, "--holdout", "gone.csv"], "gone.csv"),
        (["report", "book.csv", "--model", "book.csv"], "book.csv"),
        (["report", "book.csv", "--model", "m.rds", "--cp", "0"], "--cp does not apply"),
        (["report", "empty.csv", *LAPSE], "empty"),
        (["fit", "gone.csv", *LAPSE], "gone.csv"),
        (["fit", "book.csv", *LAPSE, "--loss", "0,x"], "--loss"),
        (["fit", "book.csv", *LAPSE, "--parms", "[1]"], "--parms"),
        (["fit", "book.csv", *LAPSE, "--prune", "best"], "best"),
        (["crosscheck", "gone.rds", "book.csv"], "gone.rds"),
        # The data file is missing too: a bad output is refused before anything is read.
        (["report", "gone.csv", *LAPSE, "--out", "r.doc"], "r.doc"),
        (["report", "gone.csv", *LAPSE, "--out", "nowhere/r.html"], "nowhere"),
        (["fit", "gone.csv", *LAPSE, "--out", "r.html"], ".json"),
        (["compare", "gone.csv", *LAPSE, "--out", "r.R"], "R script"),
    ],
)
def test_bad_input_names_its_cause(run, arguments, cause):
    open("empty.csv", "w").close()
    before = set(os.listdir())
    status, out, err = run(*arguments)
    assert (status, out, set(os.listdir())) == (2, "", before)
    assert cause in err


@pytest.mark.parametrize("target", ["book.csv", "./next.csv", "link.csv"])
def test_an_input_is_never_overwritten(run, target):
    os.link("book.csv", "link.csv")
    size = os.path.getsize(target)
    status, _, err = run("report", "book.csv", *LAPSE, "--holdout", "next.csv", "--out", target)
    assert (status, os.path.getsize(target)) == (2, size)
    assert "overwrite an input" in err


def test_warnings_and_faults_are_plain(run, monkeypatch):
    err = run("fit", "book.csv", *LAPSE, "--method", "anova", "--split", "gini")[2]
    assert err.startswith("stattree: warning: Method anova ignores split")
    assert "UserWarning" not in err
    monkeypatch.setattr("stattree.cart.fit.rpart", lambda *_, **__: 1 / 0)
    status, _, err = run("fit", "book.csv", *LAPSE)
    assert (status, "ZeroDivisionError" in err, "Traceback" in err) == (70, True, False)


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from stattree.cli import main; main(['report', '--help']); main(['--version'])"
        "; sys.exit(any(name in sys.modules for name in ('numpy', 'pandas', 'numba', 'pyarrow')))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, f"stattree {st.__version__}")


def test_an_ascii_terminal():
    st.datasets.renewal("ja").to_csv("ja.csv", index=False)
    command = [*PROGRAM, "report", "ja.csv", "--formula", "非継続 ~ ."]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert rb"\u7b49\u7d1a >= 10" in done.stdout


def test_a_closed_pipe_is_quiet_and_the_file_is_written():
    command = [*PROGRAM, "fit", "credit.csv", "--formula", FORMULA, "--out", "t.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert b"Error" not in child.stderr.read()
    assert (child.returncode, os.path.exists("t.json")) == (0, True)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe and SIGINT")
def test_ctrl_c():
    os.mkfifo("slow.csv")
    command = [*PROGRAM, "report", "slow.csv", *LAPSE, "--out", "r.html"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        with open("slow.csv", "w"):  # This returns once the command is reading.
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
            child.wait()
        assert (child.returncode, child.stderr.read()) == (130, b"stattree: interrupted\n")
    assert not os.path.exists("r.html")
