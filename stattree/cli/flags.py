"""The flags that stand for a function's keywords. Only those that are given are passed on."""

import argparse
import csv
import json
from collections.abc import Callable
from typing import Any

Flags = dict[str, dict[str, Any]]


def _cells(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True)) or [""]


class _Names(argparse.Action):
    """Names with spaces or commas between them, after one flag or several."""

    def __call__(self, parser: Any, given: argparse.Namespace, values: Any, *_: Any) -> None:
        names = [name for cells in values for name in cells]
        setattr(given, self.dest, [*getattr(given, self.dest, []), *names])


def line_numbers(text: str) -> list[int]:
    return [int(cell) for cell in _cells(text)]


def numbers(text: str) -> list[float] | dict[str, float]:
    """`1,5` in order, or `good=1,bad=5` by name."""
    entries = [cell.rpartition("=") for cell in _cells(text)]
    if all(sign for _, sign, _ in entries):
        return {name.strip(): float(value) for name, _, value in entries}
    return [float(cell) for cell in _cells(text)]


def bands(text: str) -> tuple[str, Any]:
    """`8`, `age=8` or `age=25,40,65`. One edge alone takes a comma after it."""
    name, _, values = text.rpartition("=")
    return name, int(values) if values.isdigit() else [cell for cell in _cells(values) if cell]


def base_level(text: str) -> list[tuple[str, str]]:
    name, level = text.split("=", 1)
    return [(name, level)]


def matrix(text: str) -> list[list[float]]:
    return [[float(cell) for cell in _cells(row)] for row in text.split(";")]


def json_object(text: str) -> dict[str, Any]:
    return dict(json.loads(text))


def share_or_file(text: str) -> float | str:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return text


def _flag(metavar: str, help: str, type: Callable[[str], Any] = str) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type}


def _names(metavar: str, help: str, type: Callable[[str], Any] = _cells) -> dict[str, Any]:
    return _flag(metavar, help, type) | {"nargs": "+", "action": _Names}


def _switch(help: str) -> dict[str, Any]:
    return {"action": "store_true", "help": help}


READING: Flags = {
    "sheet": _flag("NAME", "the workbook's sheet, or the data frame in an R workspace"),
    "encoding": _flag("NAME", "such as utf-8, cp932 or cp1252"),
    "sep": _flag("CHAR", "the character between cells, or 'tab'"),
    "decimal": _flag("CHAR", "the decimal mark: '.' or ','"),
    "dayfirst": {"action": argparse.BooleanOptionalAction, "help": "03/04/2026 is 3 April"},
    "factors": _names("COLUMN", "columns whose numbers are codes"),
    "numbers": _names("COLUMN", "columns to read as numbers, even where they look like codes"),
    "missing": _names("WORD", "words that stand for a gap"),
    "columns": _names("COLUMN", "read only these columns"),
    "header": {"action": argparse.BooleanOptionalAction, "help": "whether a row names the columns"},
    "skip": _flag("N", "lines above the header", int),
    "drop_lines": _names("N", "lines of the file to leave out", line_numbers),
    "totals": {"choices": ("drop", "keep"), "help": "what to do with a totals row"},
    "repeated": {"choices": ("first", "last", "all"), "help": "which of twin headers to read"},
    "exact_levels": _switch("neither trim levels nor merge their spellings"),
}
WEIGHTS: Flags = {"weights": _flag("COLUMN", "each row's weight, which is never taken for a count")}
SEED: Flags = {"seed": _flag("N", "fixes every random choice (default 1)", int)}
OUTCOME: Flags = {
    "event": _flag("LEVEL", "the class to count (default: 1, true or yes, else the rarer)"),
    "outcome": _flag("KIND", "binary, frequency or amount (default: as the values suggest)"),
    "exposure": _flag("COLUMN", "each row's time at risk"),
    "expected": _flag("COLUMN", "each row's expected outcome under a tariff or table"),
    "cluster": _flag(
        "COLUMN",
        "the policyholder, where one has several rows (default: an identifier that repeats)",
    ),
    "no_cluster": {
        "dest": "cluster",
        "action": "store_false",
        "help": "take every row as independent, even if an identifier repeats",
    },
    **WEIGHTS,
}
ROLES: Flags = {
    **OUTCOME,
    "against": {
        "choices": ("expected", "rest"),
        "help": "with --expected, judge against 100%% (the default) or against the other rows",
    },
    "trials": _flag("COLUMN", "how many trials a grouped row stands for"),
    "premium": _flag("COLUMN", "each row's earned premium, for loss ratios"),
    "cap": _flag("AMOUNT", "the most that one row's amount may count for", float),
    "spread_excess": _switch("load the capped amounts so that they keep their total"),
    "by": _flag("COLUMN", "the year or other period, to show and test each one apart"),
}
TABLES: Flags = {
    "event": _names("LEVEL", "the class to count, or several to set side by side"),
    "expected": _names("COLUMN", "each row's expected outcome; one for each outcome or event"),
    "amount": _flag("COLUMN", "each row's sum insured: by amount is shown beside by count"),
    "bands": {
        "metavar": "N|COLUMN=...",
        "help": "the most bands, as 8 or age=8; or where they start, as age=25,40,65",
        "type": bands,
        "nargs": "+",
        "action": "extend",
    },
    "base": _names("FACTOR=LEVEL", "the level of relativity 1 (default: the largest)", base_level),
}
SAMPLING: Flags = {
    "holdout": _flag("SHARE|FILE", "test on rows that did not grow the tree", share_or_file),
    **SEED,
}
ALPHA: Flags = {"alpha": _flag("P", "the level of the tests (default 0.05)", float)}
TESTING: Flags = {
    **ALPHA,
    "conf_level": _flag("P", "the level of the intervals (default 0.95)", float),
    "correct": _switch("use Yates' correction in the classic test"),
    "adjust": _flag("METHOD", "p.adjust's method, for a holdout or stated rules (default holm)"),
}
SEARCH: Flags = {"simulations": _flag("N", "the most trees to regrow on noise (default 999)", int)}
SEARCH_TESTS: Flags = {**SAMPLING, **ALPHA, "conf_level": TESTING["conf_level"], **SEARCH}
CLASSES: Flags = {
    "max_classes": _flag("N", "the most classes (default 8)", int),
    "min_exposure": _flag("X", "the least exposure in a class", float),
    "monotone": {
        "nargs": "?",
        "const": True,
        "choices": ("increasing", "decreasing"),
        "help": "keep the classes' estimates in order; alone, in whichever fits better",
    },
}
REVIEW: Flags = {
    "challenger": _flag("COLUMN", "a second model's prediction, to set against --expected"),
    "max_corrections": _flag("N", "the most corrections to propose (default 10)", int),
    "folds": _flag("N", "the folds that prove the gain, without a holdout (default 5)", int),
}
SQL: Flags = {
    "sql": _flag("DIALECT", "print SQL, for duckdb, spark, postgres or sqlite, not the report")
}
CONTROLS: Flags = {
    "minsplit": _flag("N", "the fewest rows in a node that may be split", int),
    "minbucket": _flag("N", "the fewest rows in a leaf", int),
    "cp": _flag("X", "the least share of the root's risk that a split must remove", float),
    "maxdepth": _flag("N", "the greatest depth; the root's is 0", int),
    "maxcompete": _flag("N", "competitor splits to keep", int),
    "maxsurrogate": _flag("N", "surrogate splits to keep", int),
    "usesurrogate": _flag("0|1|2", "how rows with gaps are routed", int),
    "surrogatestyle": _flag("0|1", "how surrogates are ranked", int),
    "xval": _flag("N", "folds of cross-validation", int),
}
PARMS: Flags = {
    "split": _flag("NAME", "gini or information"),
    "prior": _flag("P,P", "class priors, in order or as good=0.5,bad=0.5", numbers),
    "loss": _flag("ROWS", "a loss matrix with the truth in rows, as '0,1;5,0'", matrix),
    "shrink": _flag("X", "the shrinkage of rates", float),
}
RPART: Flags = {
    "method": _flag("NAME", "class, anova, poisson or exp (default: as R infers it)"),
    "parms": _flag("JSON", """R's parms, as '{"split": "information"}'""", json_object),
    "cost": _flag("X,X", "the predictors' costs, in order or as age=2,region=5", numbers),
    **CONTROLS,
}
R_FIT: Flags = {
    "response": _flag("COLUMN", "the outcome, if the figures do not show it"),
    "event": _flag("LEVEL", "the class that a significance table counts"),
    "exposure": _flag("COLUMN", "the time at risk behind a significance table's rates"),
    "seed": _flag("N", "R's set.seed, to check xerror or to find the rows that were drawn", int),
    "weights": _flag("COLUMN", "the fit's weights, if the model does not name them"),
}
RIVALS: Flags = {
    "models": _names("NAME", "of tree, logistic, svm, forest and boosting; glm for amounts"),
    "folds": _flag("N", "cross-validate, in place of one holdout", int),
    "threshold": _flag("P", "the probability from which a row is flagged (default 0.5)", float),
    "boundary": _names("COLUMN", "two columns on which to draw the decision boundaries"),
}
FRONT_PAGE: Flags = {
    "title": _flag("TEXT", "the report's title"),
    "author": _flag("TEXT", "who prepared it"),
    "purpose": _flag("TEXT", "what it is for"),
    "language": _flag("CODE", "en or ja (default en)"),
    "labels": _flag("FILE", "readable names, units and levels for columns, as .toml or .json"),
    "appendix": _switch("add the full tables"),
    "template": _flag("FILE", "a .docx or .dotx file whose look the Word report takes"),
}


def add(parser: argparse.ArgumentParser, title: str, flags: Flags) -> None:
    group = parser.add_argument_group(title)
    for name, settings in flags.items():
        group.add_argument(spelling(name), default=argparse.SUPPRESS, **{"dest": name, **settings})


def spelling(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def given(options: argparse.Namespace, *groups: Flags) -> dict[str, Any]:
    """The keywords that the user set, among these groups of flags."""
    return {name: getattr(options, name) for flags in groups for name in flags if name in options}
