"""How often the interval of the highest significant segment holds the truth, and how wide it is.

python -m benchmarks.calibration_intervals                  every family, then the table
python -m benchmarks.calibration_intervals counts --function node_tests
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks import calibration_settings as settings
from benchmarks.calibration import FEWER_TREES, PLANTED_RULE, Study, coverage


def gamma_amounts(rng, data, risk):
    return {"y": rng.gamma(2, 1000 * risk), "truth": 2000 * risk}


def margins(rng, data, risk):
    return {"y": rng.normal(100 * risk, 300), "truth": 100 * risk}


# Each outcome, and the relative risks of a weak, a middling and a strong segment.
FAMILIES = {
    "yes-no": ("Yes/no", settings.yes_no(0.1), (1.5, 1.8, 2.5)),
    "counts": ("Counts", settings.counts(), (1.45, 1.7, 2.3)),
    "tariff": ("Counts against a tariff", settings.tariff("counts"), (1.6, 2, 2.8)),
    "gamma": ("Gamma amounts", gamma_amounts, (1.12, 1.18, 1.35)),
    "lognormal": ("Lognormal amounts, sigma 1.4", settings.severity, (1.45, 1.7, 2.3)),
    "premium": ("Pure premium", settings.pure_premium, (2, 2.7, 4.5)),
    "normal": ("Amounts of either sign", margins, (1.5, 1.7, 2.3)),
}
N_ROWS = 3000


def measure(name, lift, function, runs):
    title, draw, _ = FAMILIES[name]
    study, found = Study(f"{name} {lift}", settings.Setting(title, draw, lift, N_ROWS)), []
    for run in range(runs):
        data, roles, truth = study.portfolio(run, PLANTED_RULE, lift)
        result = getattr(study, function)(data, roles, run, simulations=FEWER_TREES)
        found.append(coverage(result, data, roles, truth))
    return pd.DataFrame(found, columns=["classic_coverage", "coverage", "width"]).dropna()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--function", choices=("segment", "node_tests"), default="segment")
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    print("| Outcome | Relative risk | Runs with a finding | Classic covers | Covers | Width |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in given.families:
        for lift in FAMILIES[name][2]:
            found = measure(name, lift, given.function, given.runs)
            classic, covers, width = np.array([100, 100, 1]) * found.mean()
            cells = f"{lift} | {len(found)} | {classic:.0f} | {covers:.0f} | {width:.2f}"
            print(f"| {FAMILIES[name][0]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
