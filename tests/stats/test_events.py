import pytest

from stattree.errors import DataError
from stattree.stats.events import resolve_event


@pytest.mark.parametrize(
    ("levels", "counts", "expected"),
    [
        ([0, 1], [1, 9], 1),
        (["FALSE", "TRUE"], [1, 9], "TRUE"),
        (["no", "Yes"], [1, 9], "Yes"),
        ([1, 2], [9, 1], 2),
        (["bad", "good"], [3, 7], "bad"),
        (["a", "b", "unused"], [3, 7, 0], "a"),
    ],
)
def test_default_is_yes_or_else_the_rarer_class(levels, counts, expected):
    assert resolve_event(None, levels, counts) == expected


@pytest.mark.parametrize(
    ("event", "levels", "expected"),
    [(1, ["0", "1"], "1"), ("yes", ["No", "Yes"], "Yes"), (False, [0, 1], 0), ("a", "Aa", "a")],
)
def test_event_is_found_in_any_spelling(event, levels, expected):
    assert resolve_event(event, levels, [5, 5]) == expected


def test_unknown_event_lists_the_classes():
    with pytest.raises(DataError, match="'bad', 'good'"):
        resolve_event("lapsed", ["bad", "good"], [5, 5])
