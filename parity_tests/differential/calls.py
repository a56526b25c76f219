"""Seeded random calls: every method and option, on R's data sets and on synthetic ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

R_MODELS = [
    ("kyphosis", "rpart", "Kyphosis ~ Age + Number + Start", "class"),
    ("stagec", "rpart", "pgstat ~ age + eet + g2 + grade + gleason + ploidy", "class"),
    ("stagec", "rpart", "Surv(pgtime, pgstat) ~ age + eet + g2 + grade + gleason + ploidy", "exp"),
    ("stagec", "rpart", "cbind(pgtime, pgstat) ~ .", "poisson"),
    ("cu.summary", "rpart", "Reliability ~ Price + Country + Mileage + Type", "class"),
    ("cu.summary", "rpart", "Price ~ .", "anova"),
    ("car.test.frame", "rpart", "Mileage ~ .", "anova"),
    ("car90", "rpart", "Price ~ . - Rim - Tires - Model2", "anova"),
    ("solder", "rpart", "skips ~ .", "poisson"),
    ("solder", "rpart", "sqrt(skips) ~ .", "anova"),
    ("iris", "datasets", "Species ~ .", "class"),
    ("airquality", "datasets", "log(Ozone) ~ .", "anova"),
    ("esoph", "datasets", "cbind(ncases + ncontrols, ncases) ~ .", "poisson"),
    ("lung", "survival", "Surv(time, status) ~ .", "exp"),
]

_FETCH = """
d <- getExportedValue(package, name)
list(columns = d, levels = lapply(d, levels), ordered = lapply(d, is.ordered))
"""


def r_data(r, name, package="rpart"):
    answer = r(_FETCH, name=name, package=package)
    return pd.DataFrame(
        {
            key: pd.Categorical(values, answer["levels"][key], answer["ordered"][key][0])
            if answer["levels"][key]
            else np.array(values, float)
            for key, values in answer["columns"].items()
        }
    )


@dataclass(frozen=True)
class Call:
    formula: str
    data: pd.DataFrame
    method: str
    options: dict
    """Keywords of `stattree.rpart`. `weights` and `xval` may be arrays."""
    new_data: pd.DataFrame

    @property
    def is_plain_binary(self):
        """Unweighted two-class fits with default priors and loss, whose sums are exact."""
        parms = self.options.get("parms", {})
        outcome = self.data.get(self.formula.split()[0])
        is_plain = "weights" not in self.options and not {"prior", "loss"} & parms.keys()
        return self.method == "class" and is_plain and _n_classes(outcome) == 2

    def shuffled(self, folds, seed=0):
        """The same call, in the same folds, with the rows in another order."""
        order = np.random.default_rng(seed).permutation(len(self.data))
        options = self.options if folds is None else {**self.options, "xval": folds}
        options = {k: v[order] if isinstance(v, np.ndarray) else v for k, v in options.items()}
        return replace(self, data=self.data.iloc[order].reset_index(drop=True), options=options)


def random_call(seed, r):
    rng = np.random.default_rng([2027, seed])
    if rng.random() < 0.25:
        name, package, formula, method = R_MODELS[rng.integers(len(R_MODELS))]
        data = r_data(r, name, package)
    else:
        method = str(rng.choice(["class", "anova", "poisson", "exp"], p=[0.45, 0.25, 0.2, 0.1]))
        data, formula = _synthetic(rng, method)
    new_data = data.sample(60, replace=True, random_state=seed).reset_index(drop=True)
    new_data = new_data.apply(lambda column: column.mask(rng.random(60) < 0.15))
    return Call(formula, data, method, _options(rng, data, formula, method), new_data)


def _synthetic(rng, method):
    n = int(np.exp(rng.uniform(np.log(60), np.log(3000))))
    shared, signal, columns = rng.normal(size=n), np.zeros(n), {}
    for index in range(rng.integers(1, 8)):
        hidden = rng.normal(size=n) + rng.choice([0, 1]) * shared
        signal += rng.choice([0, 0.4, 1]) * (hidden if rng.random() < 0.5 else 2 * (hidden > 0.3))
        columns[f"x{index}"] = _predictor(rng, hidden)
    data = pd.DataFrame(columns)
    if rng.random() < 0.45:
        for name in data.columns[rng.random(data.shape[1]) < 0.7]:
            data[name] = data[name].mask(rng.random(n) < rng.choice([0.02, 0.1, 0.3]))
    signal = (signal - signal.mean()) / max(signal.std(), 1)
    noisy = signal + rng.normal(size=n)
    # Values are rounded, so that every machine asks R the very same question.
    formula = "y ~ ."
    if method == "class":
        n_classes = rng.choice([2, 3, 4, 6], p=[0.6, 0.2, 0.1, 0.1])
        edges = np.quantile(noisy, np.linspace(0, 1, n_classes + 1)[1:-1] ** rng.uniform(0.4, 1))
        codes = rng.permutation(n_classes)[edges.searchsorted(noisy)]
        data["y"] = pd.Categorical.from_codes(codes, list("ABCDEF")[:n_classes])
    elif method == "anova":
        shapes = [noisy.round(6), np.exp(noisy + 5).round(2), noisy.round(), (noisy > 0.8) * 1.0]
        data["y"] = shapes[rng.choice(4, p=[0.5, 0.3, 0.1, 0.1])]
    elif method == "poisson":
        time = rng.uniform(0.05, 2, n).round(4)
        data["y"] = rng.poisson(time * np.exp(signal * 0.7) * rng.choice([0.3, 1, 5])) * 1.0
        if (form := rng.integers(3)) > 0:
            data["time"] = time
            formula = ["cbind(time, y) ~ .", "y ~ . - time + offset(log(time))"][form - 1]
    else:
        digits = rng.choice([1, 5])
        data["time"] = (rng.exponential(np.exp(-signal)) + 0.1).round(digits)
        data["y"] = (rng.random(n) < 0.7) * 1.0
        formula = "Surv(time, y) ~ ."
    if rng.random() < 0.1:
        data["y"] = data["y"].mask(rng.random(n) < 0.05)
    return data, formula


def _predictor(rng, hidden):
    kind = rng.choice(
        ["real", "tied", "spike", "flag", "factor", "ordered"], p=[0.3, 0.25, 0.05, 0.05, 0.25, 0.1]
    )
    if kind == "real":
        return (hidden * 10.0 ** rng.integers(-2, 5)).round(8)
    if kind == "tied":
        return (hidden * rng.choice([1, 4, 20])).round() + 0.0
    if kind == "spike":
        return np.maximum(hidden, 0).round(5)
    if kind == "flag":
        return (hidden > 0.4) * 1.0
    n_levels = rng.integers(2, 11)
    codes = np.sort(rng.normal(size=n_levels - 1)).searchsorted(hidden)
    if kind == "factor":
        codes = rng.permutation(n_levels)[codes]
    return pd.Categorical.from_codes(codes, list("abcdefghijk")[:n_levels], kind == "ordered")


def _n_classes(outcome):
    return len(pd.Categorical(outcome).categories)


def _options(rng, data, formula, method):
    choices = {
        "minsplit": (0.25, [5, 10, 30, 50]),
        "minbucket": (0.25, [2, 5, 10, 25]),
        "cp": (0.5, [0.05, 0.02, 0.005, 0.002, 0.0, -1.0]),
        "maxdepth": (0.4, [1, 2, 3, 4, 6]),
        "maxcompete": (0.2, [0, 1, 8]),
        "maxsurrogate": (0.2, [0, 1, 2, 8]),
        "usesurrogate": (0.25, [0, 1]),
        "surrogatestyle": (0.25, [1]),
        "xval": (0.4, [0, 2, 5]),
    }
    options = {
        name: values[rng.integers(len(values))]
        for name, (chance, values) in choices.items()
        if rng.random() < chance
    }
    n = len(data)
    options["seed"] = int(rng.integers(1, 10**6))
    if rng.random() < 0.1:
        options["xval"] = rng.permutation(n) % rng.integers(2, 7) + 1
    if rng.random() < 0.3:
        shapes = [rng.uniform(0.2, 3, n).round(5), rng.integers(1, 6, n), rng.integers(0, 4, n)]
        options["weights"] = shapes[rng.integers(3)] * 1.0
    if rng.random() < 0.12 and formula.endswith("~ ."):
        n_predictors = sum(
            name not in formula.replace("(", " ").replace(")", " ").replace(",", " ").split()
            for name in data
        )
        options["cost"] = rng.uniform(0.5, 3, n_predictors).round(3).tolist()
    if parms := _parms(rng, data, formula, method):
        options["parms"] = parms
    return options


def _parms(rng, data, formula, method):
    parms = {}
    if method == "class":
        k = _n_classes(data[formula.split()[0]])
        if rng.random() < 0.4:
            parms["split"] = "information"
        if rng.random() < 0.2:
            # Sixty-fourths, because R wants a sum of exactly 1.
            parms["prior"] = ((rng.multinomial(64 - 4 * k, np.ones(k) / k) + 4) / 64).tolist()
        if rng.random() < 0.2:
            parms["loss"] = (rng.integers(1, 6, (k, k)) * (1 - np.eye(k))).tolist()
    elif method != "anova":
        if rng.random() < 0.3:
            parms["shrink"] = float(rng.choice([0.3, 2, 0]))
        if rng.random() < 0.15:
            parms["method"] = "sqrt"
    return parms
