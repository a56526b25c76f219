"""Number formats, wrapping, the cutting of wide tables, and the terminal."""

import random

import pandas as pd
import pytest

from stattree.report.cells import page_grids
from stattree.report.document import Table
from stattree.report.formats import format_interval, format_number
from stattree.report.text import display_width as width
from stattree.report.text import pieces, wrap
from stattree.report.writers.terminal import render
from tests.report.samples import JAPANESE, LAPSE, report


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (1234567, "count", "1,234,567"),
        (0.1225, "percent", "12.3%"),
        (0.0002, "percent", "0.02%"),
        (0.9999, "percent", "99.99%"),
        (2.675, "ratio", "2.68"),
        (-1e-9, "decimal", "0.000"),
        (0.0501, "p", "0.0501"),
        (3.2e-12, "p", "3.2e-12"),
        (0.0, "p", "< 1e-300"),
        (float("nan"), "number", "–"),
    ],
)
def test_formats(value, kind, text):
    assert format_number(value, kind) == text


def test_a_p_at_its_floor_is_a_true_bound():
    assert format_number(1 / 401, "p", floor=1 / 401) == "< 0.003"


def test_a_negative_limit_is_not_joined_by_a_dash():
    assert format_interval(-0.4, 1.2, "ratio") == "-0.40 to 1.20"


def test_wrapping_loses_nothing_and_fits():
    rng = random.Random(1)
    for _ in range(500):
        text = "".join(rng.choices("abW_-.1 契約、}", k=rng.randrange(80)))
        room = rng.randrange(2, 30)
        lines = wrap(text, room)
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")
        assert max(map(width, lines)) <= room
        assert "".join(pieces(text, room)) == text


def test_a_long_name_breaks_at_its_underscores():
    assert wrap("premium_payment_frequency", 18) == ["premium_payment_", "frequency"]


def test_a_wide_table_is_cut_into_groups_that_fit_and_repeat_the_key():
    data = pd.DataFrame({"node": [1], **{f"measure_{i}": [i / 7] for i in range(44)}})
    size, grids = page_grids(Table(data), 0.55)
    assert [c.key for grid in grids for c in grid.columns[1:]] == list(data)[1:]
    assert {grid.columns[0].key for grid in grids} == {"node"}
    assert max(sum(grid.points(size * 0.55)) for grid in grids) <= 170.2 / 25.4 * 72


@pytest.mark.parametrize("columns", [40, 80, 120])
@pytest.mark.parametrize("conditions", [LAPSE, JAPANESE])
def test_the_terminal_fits_its_width(conditions, columns):
    text = render(report([*conditions, "\x1b[2J"]).document(), columns)
    assert max(map(width, text.splitlines())) <= columns
    assert "\x1b" not in text
    assert "23,100" in text
    assert "R script" not in text
