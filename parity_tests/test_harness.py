"""The bridge to R and its recordings, on which every other parity test relies."""

import datetime
import math

import numpy as np
import pandas as pd
import pytest

from parity_tests.r_recordings import Conversation, Recording, StaleRecordingError
from parity_tests.r_session import RError


def test_values_come_back_unchanged(r):
    doubles = [0.1, 1 / 3, 5e-324, -math.inf, 1.7976931348623157e308, None]
    value = {
        "doubles": doubles,
        "integers": [1, None, -7],
        "large": [3_000_000_000],
        "flags": [True, None, False],
        "text": ["等級", "é\"'\\\n", "NA", "", None, "🌳"],
        "nested": [[1, 2], {"名": ["b"]}, []],
        "raw": b"\x00\xff",
        "nothing": None,
    }
    assert r("value", value=value) == value
    assert r('sprintf("%a", x)', x=0.1) == ["0x1.999999999999ap-4"]


def test_matrices_keep_their_rows(r):
    matrix = np.arange(6).reshape(2, 3)
    assert r("m[1, ]", m=matrix) == [0, 1, 2]
    assert r("list(m, m / 2, m > 2)", m=matrix) == [
        each.tolist() for each in (matrix, matrix / 2, matrix > 2)
    ]
    assert r('matrix(c("a", "b", "c", "d"), 2)') == [["a", "c"], ["b", "d"]]
    assert r("list(matrix(0, 0, 2), character(0), raw(0))") == [[], [], b""]


def test_frames_keep_types_and_gaps(r):
    frame = pd.DataFrame(
        {
            "my col": [1.5, np.nan],
            "count": pd.array([None, 2], dtype="Int64"),
            "flag": pd.array([True, None], dtype="boolean"),
            "text": ["あ", None],
            "group": pd.Categorical([None, 10], categories=[20, 10]),
            "grade": pd.Categorical(["lo", "hi"], categories=["lo", "hi"], ordered=True),
            "day": [datetime.date(2024, 1, 3), None],
            "time": pd.to_datetime(["2024-01-03 10:30", None]),
        }
    )
    classes = ["numeric", "integer", "logical", "character", "factor", "ordered", "Date", "POSIXct"]
    assert r("sapply(d, function(x) class(x)[1])", d=frame) == classes
    assert r("list(dim(d), levels(d$group))", d=frame) == [[2, 8], ["20", "10"]]
    assert r("d", d=frame) == {
        "my col": [1.5, None],
        "count": [None, 2],
        "flag": [True, None],
        "text": ["あ", None],
        "group": [None, "10"],
        "grade": ["lo", "hi"],
        "day": ["2024-01-03", None],
        "time": ["2024-01-03 10:30:00", None],
    }


def test_nan_is_not_na(r):
    missing, undefined = r("c(NA_real_ + 1, 0 / 0)")
    assert missing is None
    assert math.isnan(undefined)


def test_text_sorts_as_in_english(r):
    assert r('levels(factor(c("Yes", "no", "é", "f")))') == ["é", "f", "no", "Yes"]


def test_calls_do_not_leak(r):
    r("leak <- 1; options(digits = 3)")
    assert r('list(exists("leak"), getOption("digits"))') == [[False], [7]]


def test_errors_are_raised(r):
    with pytest.raises(RError, match="不正"):
        r('stop("不正")')


def recorded(answer, **inputs):
    conversation = Conversation([], lambda code, **_: answer)
    conversation("f(x)", **inputs)
    return conversation.calls


def test_replay_allows_last_bits_and_other_storage():
    x = np.random.default_rng(1).normal(size=1000)
    calls = recorded([1.0], x=x, text=pd.Series(["a", None], dtype=object))
    text = pd.Series(["a", None], dtype="string")
    assert Conversation(calls)("f(x)", x=np.nextafter(x, np.inf), text=text) == [1.0]


@pytest.mark.parametrize(
    ("code", "x"),
    [("g(x)", [1.0, 2.0]), ("f(x)", [2.0, 1.0]), ("f(x)", [1.0, 2.000001]), ("f(x)", [1.0, None])],
)
def test_replay_refuses_another_question(code, x):
    with pytest.raises(StaleRecordingError, match="other code or inputs"):
        Conversation(recorded([1.0], x=[1.0, 2.0]))(code, x=x)


def test_live_run_notices_a_changed_answer():
    for answer, stale in (([1 + 1e-14], False), ([1 + 1e-7], True), ([1.0, 1.0], True)):
        conversation = Conversation(recorded([1.0]), lambda code, answer=answer: answer)
        conversation("f(x)")
        assert bool(conversation.why_stale()) == stale


def test_varying_call_compares_only_its_code():
    conversation = Conversation(recorded(b"old"), lambda code, **_: b"new")
    assert conversation.varying("f(x)", path="anywhere") == b"new"
    assert conversation.why_stale() is None


def test_recordings_have_repeatable_bytes(tmp_path):
    paths = [tmp_path / "first.json.gz", tmp_path / "second.json.gz"]
    for path, order in zip(paths, ("ab", "ba"), strict=True):
        recording = Recording(path)
        recording.tests = {name: recorded([b"\xff", math.inf]) for name in order}
        recording.save()
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert Conversation(Recording(paths[0]).tests["a"])("f(x)") == [b"\xff", math.inf]
