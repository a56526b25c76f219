"""R recounts the classes and the corrections."""

import subprocess

import pytest

import stattree as st

pytestmark = pytest.mark.live_r
FORMULA = "claims ~ driver_age + use + power + mileage"


@pytest.mark.parametrize(
    "make",
    [
        lambda book: st.review(FORMULA, book, expected="expected"),
        lambda book: st.review(FORMULA, book, expected="expected", holdout=0.3),
        lambda book: st.review("claims ~ region", book, expected="expected"),
        lambda book: st.tariff_classes("claims ~ region", book, exposure="exposure"),
    ],
)
def test_r_agrees(make, tmp_path):
    st.datasets.motor_claims().to_csv(tmp_path / "book.csv", index=False)
    make(st.read_table(tmp_path / "book.csv")).save(tmp_path / "check.R")
    command = ["Rscript", "check.R", "book.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "R agrees with stattree" in done.stdout, done.stdout + done.stderr
