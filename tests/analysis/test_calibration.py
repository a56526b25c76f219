"""A quick form of the calibration study. Its limits allow for the error of so few runs."""

import pytest
from scipy.stats import binom

from benchmarks import calibration_holdouts, calibration_intervals
from benchmarks.calibration import ALPHA, Study, planted_study
from benchmarks.calibration_settings import SETTINGS

RUNS = 90
# Each way of making noise, with the settings that it serves.
KINDS_OF_NOISE = {
    "shuffled": ["yes-no", "rare", "gaps", "levels", "severity"],
    "counts": ["overdispersed", "exposure", "tariff", "time"],
    "trials": ["weights", "lapse-table", "cluster-yes-no"],
    "amounts": ["average", "premium", "cost-tariff", "cluster-amounts"],
    "clusters": ["cluster-counts", "brokers", "identifier-counts"],
    "shapes": ["wild", "rising-sigma", "injury", "pareto", "cluster-tails", "premium-tails"],
    "hazards": ["falling", "rising", "whole-years", "falling-exposure", "rising-exposure"],
    "flags": ["flag", "frail-flag"],
    "cells": ["cells"],
    "given trees": ["default-rpart", "priors", "anova", "sklearn"],
}


def most_by_chance(runs):
    return binom.ppf(0.995, runs, ALPHA)


def findings(names, function=None, **options):
    """In how many of `RUNS` data sets of noise, from each setting in turn, there is a finding."""
    count = 0
    for run in range(RUNS):
        study = Study(name := names[run % len(names)], SETTINGS[name])
        data, roles, _ = study.portfolio(run)
        test = getattr(study, function or study.setting.functions[0])
        count += test(data, roles, run, **options).table["significant"][1:].any()
    return count


@pytest.fixture(scope="module")
def studies():
    return [Study(name, setting) for name, setting in SETTINGS.items() if name != "large"]


@pytest.mark.parametrize("kind", KINDS_OF_NOISE)
def test_noise_seldom_gives_a_finding(kind):
    assert findings(KINDS_OF_NOISE[kind], simulations=99) <= most_by_chance(RUNS)


@pytest.mark.parametrize("kind", ["shapes", "hazards", "flags"])
def test_stated_rules_seldom_give_a_finding(kind):
    assert findings(KINDS_OF_NOISE[kind], "rule_tests") <= most_by_chance(RUNS)


def test_a_level_of_twenty_percent_would_be_caught():
    assert binom.sf(most_by_chance(RUNS), RUNS, 0.2) > 0.95
    assert findings(["yes-no"], simulations=99, alpha=0.2) > most_by_chance(RUNS)


def test_node_tests_holds_its_level_where_the_classic_test_fails():
    figures = Study("yes-no", SETTINGS["yes-no"]).measure({"null": 40})
    assert figures["classic"][0] > 0.9
    assert figures["node_tests"][0] * 40 <= most_by_chance(40)


def test_noise_beneath_a_real_split_seldom_passes(studies):
    found = [study.split_run(run)["noise_split"] for run, study in enumerate(studies)]
    assert sum(found) <= most_by_chance(len(found))


def test_finds_the_planted_segment_more_often_than_a_holdout_and_corrects_its_bias():
    figures = planted_study(None, "first < 0.5 and second >= 0.6").measure({"power": 20})
    assert figures["power"][0] >= max(0.5, figures["holdout"][0])
    assert abs(figures["corrected_bias"][0]) <= abs(figures["raw_bias"][0]) / 2


def test_the_highest_segments_interval_covers_where_the_classic_one_fails():
    found = calibration_intervals.measure("yes-no", 1.55, "segment", 40)
    assert len(found) >= 10
    assert (1 - found["coverage"]).sum() <= most_by_chance(len(found))
    assert found["classic_coverage"].mean() < 0.8
    assert found["width"].mean() <= 1.7


def test_renewals_that_keep_their_luck_seldom_give_a_finding():
    runs = [calibration_holdouts.verdicts("persistent", 1, run) for run in range(60)]
    found = sum(bool(verdicts & {"higher", "lower"}) for verdicts, _ in runs)
    assert found <= most_by_chance(60)
    assert found < sum(is_found for _, is_found in runs)


def test_rare_large_claims_seldom_pass_for_a_split():
    study, runs = Study("injury", SETTINGS["injury"]), 40
    assert sum(study.split_run(run)["noise_split"] for run in range(runs)) <= most_by_chance(runs)
