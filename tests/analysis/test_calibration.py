"""A quick form of the calibration study. Its limits allow for the error of so few runs."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.calibration import ALPHA, Study, planted_study
from benchmarks.calibration_settings import SETTINGS

RUNS = 8


def most_by_chance(runs):
    return binom.ppf(0.995, runs, ALPHA)


@pytest.fixture(scope="module")
def studies():
    return [Study(name, setting) for name, setting in SETTINGS.items() if name != "large"]


def test_noise_seldom_gives_a_finding(studies):
    found = []
    for study in studies:
        for run in range(RUNS):
            data, roles, _ = study.portfolio(run)
            found.append(study.main(data, roles, run).table["significant"][1:].any())
    assert sum(found) <= most_by_chance(len(found))
    assert np.reshape(found, (-1, RUNS)).sum(axis=1).max() <= 3


def test_node_tests_holds_its_level_where_the_classic_test_fails():
    figures = Study("yes-no", SETTINGS["yes-no"]).measure({"null": 40})
    assert figures["classic"][0] > 0.9
    assert figures["node_tests"][0] * 40 <= most_by_chance(40)


def test_noise_beneath_a_real_split_seldom_passes(studies):
    found = [study.split_run(run)["noise_split"] for study in studies for run in range(2)]
    assert sum(found) <= most_by_chance(len(found))


def test_finds_the_planted_segment_more_often_than_a_holdout_and_corrects_its_bias():
    figures = planted_study(None, "first < 0.5 and second >= 0.6").measure({"power": 20})
    assert figures["power"][0] >= max(0.5, figures["holdout"][0])
    assert abs(figures["corrected_bias"][0]) <= abs(figures["raw_bias"][0]) / 2
