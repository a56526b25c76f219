"""A standalone R script that rebuilds a tree and its classic tests, and compares the figures.

The script holds no rows of the data. Every name, level and rule in it is written from a parsed
expression, never copied as text, so nothing that a user typed can run as R.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from importlib.resources import files

import pandas as pd

from stattree.cart.r_call import r_call
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.rule_parser import parse_rule
from stattree.data.formulas.syntax import (
    COMPARISONS,
    Call,
    Column,
    Expression,
    Text,
    columns_of,
    is_operation,
    r_source,
)
from stattree.interop.r_script.reading import Source, reading_code, text, vector
from stattree.tree.model import Tree
from stattree.tree.names import renamed, rewrite
from stattree.version import __version__

_OPENING = f"""\
# Written by stattree {__version__}. It repeats an analysis in R, and compares the figures.
# Run it as `Rscript check.R [DATA [HOLDOUT]]`, or source() it where the data frame `data`
# (and `holdout`, if there is one) exists.
if (!l10n_info()[["UTF-8"]]) invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))"""
_CLOSING = """\
print(noquote(paste0("R ", getRversion(), ", rpart ", packageVersion("rpart"))))
if (!all(comparison$agrees)) {
  print(comparison[!comparison$agrees, ], digits = 10, row.names = FALSE)
  stop("R and stattree disagree on ", sum(!comparison$agrees), " figures.", call. = FALSE)
}
cat("R agrees with stattree on all", nrow(comparison), "figures.\\n")"""
_NO_TREE = "# rpart would not grow these segments from these rows. Their rules were counted above."
_TRIPS_RPART = re.compile(r"[`\\\x00-\x1f]")
_FIGURES = ["n", "events", "estimate", "rest_estimate"]
_FIGURES += ["statistic", "p_classic", "classic_low", "classic_high"]


@dataclass(frozen=True)
class Measure:
    """What is tested. `parts` has the `value`, and the expression in each role that is filled."""

    parts: Mapping[str, Expression]
    kind: str
    family: str
    """The name of R's family function."""
    base_power: int
    is_plain_binary: bool
    correct: bool
    conf_level: float
    is_absolute: bool
    """Whether segments are tested against 100% of the expected outcome."""
    baseline: str | None = None
    """R code for the base of `rows`, where that is not their exposure itself."""
    dispersion: float | None = None
    """That of summarised counts, which is not taken from the rows."""


@dataclass(frozen=True)
class ScriptPlan:
    """All that the script repeats. `sources` are `data` and, if it is a table, `holdout`.

    `tree` is given where R can grow it again: on the whole table or, if `is_own_tree`, on the
    usable rows that are not held out.
    """

    sources: Mapping[str, Source]
    measure: Measure
    table: pd.DataFrame
    tree: Tree | None = None
    is_own_tree: bool = False
    needs_one_of: tuple[Expression, ...] = ()
    """Predictors of which a row must have one to be used."""
    holdout_share: float | None = None
    seed: int = 1


def r_script(study: ScriptPlan, more: Mapping[str, Iterable[str]] | None = None) -> str:
    """`more` has the lines of further steps, which take the place of the tree's."""
    steps = {
        "The data": [reading_code(name, source) for name, source in study.sources.items()],
        "The rows that are tested": _rows(study),
        "The segments, and stattree's figures": _segments(study.table, study.sources["data"]),
        "The classic tests": _tests(study),
        **(more or {"The tree": _tree(study, study.tree) if study.tree else [_NO_TREE]}),
        "The verdict": [_CLOSING],
    }
    body = "\n\n".join(f"# {title} ----\n" + "\n".join(lines) for title, lines in steps.items())
    # R refuses the characters that change the direction of text, unless they are escaped.
    body = re.sub("[\u202a-\u202e\u2066-\u2069]", lambda c: f"\\u{ord(c[0]):x}", body)
    return "\n\n".join([_OPENING, "# Functions ----", *_helpers(body), body]) + "\n"


def _helpers(body: str) -> list[str]:
    """The functions of helpers.R that are needed. Each calls only those above it."""
    source = (files(__name__) / "helpers.R").read_text(encoding="utf-8")
    needed: list[str] = []
    for helper in reversed(source.strip().split("\n\n")):
        name = re.findall(r"^(\w+) <- function", helper, re.MULTILINE)[0]
        if any(f"{name}(" in code for code in (body, *needed)):
            needed.append(helper)
    return needed[::-1]


def _rows(study: ScriptPlan) -> Iterator[str]:
    parts = {role: r_source(part) for role, part in study.measure.parts.items()}
    entries: dict[str, str] = {
        "value": f"as.numeric({parts['value']})",
        "base": parts.get("expected", parts.get("premium", parts.get("exposure", "1"))),
        "weight": parts.get("weights", "1"),
    }
    entries |= {role: parts[role] for role in ("trials", "cluster") if role in parts}
    usable = ["!is.na(rows$value)", "rows$base > 0", "rows$weight > 0"]
    if parts.keys() & {"expected", "premium"} and "exposure" in parts:
        usable.append(f"with(table, {parts['exposure']}) > 0")
    yield "usable_rows <- function(table) {"
    yield "  rows <- with(table, data.frame("
    yield ",\n".join(f"    {name} = {code}" for name, code in entries.items())
    yield "  ))"
    yield "  rows$at <- seq_len(nrow(table))"
    if "cluster" in parts:
        yield "  first <- match(rows$cluster, rows$cluster)"
        yield "  rows$cluster <- ifelse(is.na(rows$cluster), rows$at, first)"
    yield f"  rows <- rows[which({' & '.join(usable)}), ]"
    if "trials" in parts:
        yield "  # A grouped row becomes the rows that it stands for, its events first."
        yield "  rows <- rows[which(rows$trials > 0), ]"
        if "expected" in parts:
            yield "  rows$base <- rows$base / rows$trials"
        yield "  trial <- sequence(rows$trials)"
        yield "  rows <- rows[rep(seq_len(nrow(rows)), rows$trials), ]"
        yield "  rows$value <- as.numeric(trial <= rows$value)"
    if study.measure.baseline:
        yield f"  rows$base <- {study.measure.baseline}"
    yield "  rows\n}"
    yield "rows <- usable_rows(data)"
    if study.needs_one_of:
        gaps = " & ".join(f"is.na({r_source(part)})" for part in study.needs_one_of)
        yield f"rows <- rows[!with(data, {gaps})[rows$at], ]"
    if study.holdout_share:
        units = "match(rows$cluster, unique(rows$cluster))"
        yield f"unit <- {units if 'cluster' in parts else 'seq_len(nrow(rows))'}"
        yield f"set.seed({study.seed})"
        yield f"held <- (sample.int(max(unit)) <= round({study.holdout_share!r} * max(unit)))[unit]"
        yield "tested <- rows[held, ]\nrows <- rows[!held, ]"
    else:
        yield f"tested <- {'usable_rows(holdout)' if 'holdout' in study.sources else 'rows'}"


def _rule(rule: str, source: Source) -> str:
    """R compares a date's days with a time's seconds as they are, so both become times."""

    def is_date(part: Expression) -> bool:
        is_column = isinstance(part, Column) and source.kind(part.name) == "date"
        return is_column or (isinstance(part, Call) and part.function == "as.Date")

    def is_time(part: Expression) -> bool:
        is_column = isinstance(part, Column) and source.kind(part.name) == "datetime"
        return is_column or (isinstance(part, Call) and part.function == "as.POSIXct")

    def as_time(part: Expression) -> Expression:
        return Call("as.POSIXct", (part, Text("UTC")), ("", "tz")) if is_date(part) else part

    def aligned(part: Expression) -> Expression:
        if not (isinstance(part, Call) and part.function in COMPARISONS):
            return part
        is_mixed = any(map(is_time, part.arguments))
        return Call(part.function, tuple(map(as_time, part.arguments))) if is_mixed else part

    return r_source(rewrite(parse_rule(rule), aligned))


def _segments(table: pd.DataFrame, source: Source) -> Iterator[str]:
    yield "rules <- expression("
    yield ",\n".join(
        f"  {text(str(node))} = {_rule(rule, source)}"
        for node, rule in zip(table["node"].tolist(), table["rule"], strict=True)
    )
    yield ")"
    yield "selects <- function(rule, table) rep_len(eval(rule, table) %in% TRUE, nrow(table))"
    yield _numbers("ours", table[["node", *_FIGURES]].assign(exact=table["exact"].astype(int)))


def _numbers(name: str, table: pd.DataFrame) -> str:
    def cell(value: float) -> str:
        return "NA" if math.isnan(value) else f"{value:.10g}".replace("inf", "Inf")

    rows = (" ".join(map(cell, row)) for row in table.to_numpy(float).tolist())
    lines = "\n".join([" ".join(table.columns), *rows])
    return f'{name} <- read.table(header = TRUE, colClasses = "numeric", text = "\n{lines}")'


def _tests(study: ScriptPlan) -> Iterator[str]:
    measure = study.measure
    if measure.is_plain_binary:
        test = f"proportion_test(tested, inside, {str(bool(measure.correct)).upper()}"
    else:
        settings = f'{measure.family}(), "{measure.kind}", {measure.base_power}'
        settings += f", weighted = {str('weights' in measure.parts).upper()}"
        test = f"robust_test(tested, inside, {settings},\n"
        test += f"      absolute = {str(measure.is_absolute).upper()}"
        test += f", fixed = {measure.dispersion!r}" if measure.dispersion else ""
    events = "tested$value[inside]" + " != 0" * (measure.kind == "amount")
    yield f"""\
estimate <- function(rows) sum(rows$weight * rows$value) / sum(rows$weight * rows$base)
figures <- t(mapply(function(rule, exact) {{
  inside <- selects(rule, {list(study.sources)[-1]})[tested$at]
  test <- rep(NA, 4)
  if (any(inside)) {{
    test <- {test}, exact = exact, level = {measure.conf_level!r})
  }}
  c(n = sum(inside), events = sum({events}), estimate = estimate(tested[inside, ]),
    rest_estimate = estimate(tested[!inside, ]), statistic = test[1], p_classic = test[2],
    classic_low = test[3], classic_high = test[4])
}}, rules, ours$exact == 1))
print(as.data.frame(figures))
comparison <- side_by_side(ours, figures)"""


def _formula(tree: Tree, aliases: Mapping[str, str]) -> str:
    parsed = parse_formula(tree.formula or "")
    terms: Iterable[Expression] = (
        *(predictor.expression for predictor in tree.predictors),
        *(Call("offset", (offset,)) for offset in parsed.offsets),
    )
    terms = (renamed(term, aliases) for term in terms)
    written = (f"({r_source(term)})" if is_operation(term) else r_source(term) for term in terms)
    return f"{r_source(renamed(parsed.response, aliases))} ~\n    " + " +\n    ".join(written)


def _tree(study: ScriptPlan, tree: Tree) -> Iterator[str]:
    parts, weights = study.measure.parts, tree.weights
    yield "library(rpart)"
    if "Surv(" in (tree.formula or ""):
        yield "library(survival)"
    yield "growing <- data" + "[rows$at, , drop = FALSE]" * study.is_own_tree
    formula = parse_formula(tree.formula or "")
    response = formula.response
    if study.is_own_tree and "trials" in parts and tree.classes in ((), ("0", "1")):
        for name, part in zip(columns_of(response)[::-1], ("value", "base"), strict=False):
            yield f"growing[[{text(name)}]] <- rows${part}"
    if study.is_own_tree and weights:
        weights = ".weight"
        yield "growing$.weight <- rows$weight" + " * rows$base" * (tree.method == "anova")
    awkward = [name for name in formula.columns if _TRIPS_RPART.search(name)]
    aliases = {name: f".column{place}" for place, name in enumerate(awkward, 1)}
    for name, alias in aliases.items():
        yield f"growing${alias} <- growing[[{text(name)}]]  # rpart cannot use this name."
    controls = asdict(tree.control) | {"xval": 0}
    call = r_call(_formula(tree, aliases), weights, tree.method, tree.parms, tree.cost, controls)
    yield f"grow <- function(data) {{\n  {call}\n}}"
    nodes = pd.DataFrame(
        [(node.number, node.n, node.value, 0) for node in tree.nodes],
        columns=["node", "tree_n", "tree_yval", "rows_routed_otherwise"],
    )
    yield f"""\
fit <- grow(growing)
leaves <- {vector(str(node.number) for node in tree.nodes if node.is_leaf)}
weak <- intersect(leaves, as.numeric(rownames(fit$frame))[fit$frame$var != "<leaf>"])
if (length(weak)) fit <- snip.rpart(fit, weak)
print(fit)
{_numbers("nodes", nodes)}
frame <- fit$frame[match(nodes$node, rownames(fit$frame)), ]
reached <- node_of(fit, growing)
comparison <- rbind(comparison, side_by_side(nodes, cbind(
  tree_n = frame$n, tree_yval = frame$yval,
  rows_routed_otherwise = mapply(function(rule, node) {{
    sum(selects(rule, growing) != is_within(reached, node))
  }}, rules, nodes$node)
)))"""
