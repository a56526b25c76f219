"""The R script that repeats a set of factor tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from stattree.analysis.outcomes.links import link_of
from stattree.analysis.segments import r_check
from stattree.analysis.segments.verification import Verification
from stattree.analysis.tables.facts import Basis, TableFacts
from stattree.data.formulas.rule_parser import parse_rule
from stattree.data.formulas.syntax import r_source
from stattree.interop.r_script.reading import text, vector

_FAMILIES = {"binomial": "quasibinomial", "poisson": "quasipoisson"}
_FITTING = """\
cells <- list2DF(lapply(factors, function(rules) {
  level <- integer(nrow(data))
  for (at in seq_along(rules)) level[selects(rules[[at]], data)] <- at
  factor(level[tested$at])
}))
# A GLM's rank and deviance, as anova and drop1 compare them.
fit <- function(terms) {
  x <- model.matrix(reformulate(c("1", terms)), cells)
  independent <- with(qr(x), pivot[seq_len(rank)])
  model <- suppressWarnings(glm.fit(
    x[, independent, drop = FALSE], tested$value / tested$base, tested$weight * tested$base,
    mustart = rep(estimate(tested), nrow(x)), family = family,
    control = list(epsilon = 1e-12, maxit = 200)))
  c(length(independent), -model$deviance)
}
fall <- function(term, others) fit(c(others, term)) - fit(others)
repeat_term <- function(node, term, within, others, ours) {
  theirs <- c(fall(term, within), if (!is.na(ours[4])) fall(term, others))
  ours <- ours[seq_along(theirs)]
  figure <- c("term_df", "term_deviance", "given_df", "given_deviance")[seq_along(theirs)]
  slack <- 1e-6 * ours + c(0, 1e-9 * -fit(NULL)[2])
  data.frame(node, figure, stattree = ours, R = theirs, agrees = abs(ours - theirs) <= slack)
}"""


def script_of(result: TableFacts) -> str:
    scripts = [r_check.script_of(basis.levels, _steps(result, basis)) for basis in result.bases]
    return scripts[0] if len(scripts) == 1 else "\n".join(f"local({{\n{s}}})\n" for s in scripts)


def verify(result: TableFacts, data: Any) -> Verification:
    checks = [
        r_check.verify(basis.levels, data, None, _steps(result, basis)) for basis in result.bases
    ]
    return replace(checks[0], table=pd.concat([check.table for check in checks], ignore_index=True))


def _steps(result: TableFacts, basis: Basis) -> dict[str, list[str]]:
    return {"The test of each term": list(_term_tests(result, basis))}


def _term_tests(result: TableFacts, basis: Basis) -> Iterator[str]:
    family = basis.levels.outcome.distribution
    name = _FAMILIES.get(family.r_name, family.r_name)
    yield f"family <- {name}({text(link_of(family).r_name)})"
    factors = []
    for at, factor in enumerate(basis.factors):
        rules = ",\n".join(f"    {r_source(parse_rule(level.rule))}" for level in factor.levels)
        factors.append(f"  x{at} = expression(\n{rules})")
    yield "factors <- list(\n" + ",\n".join(factors) + "\n)"
    yield _FITTING
    terms = list(result.terms.values())
    everything = dict.fromkeys([*((at,) for term in terms for at in term), *terms])
    varied = [term for term in everything if all(basis.factors[at].levels[1:] for at in term)]

    def written(chosen: list[tuple[int, ...]]) -> str:
        return vector(text(":".join(f"x{at}" for at in term)) for term in chosen)

    calls, tests = [], zip(terms, basis.tests.to_dict("records"), basis.joint.get(), strict=True)
    for number, (term, alone, given) in enumerate(tests, 1):
        if alone["df"]:
            within = written([other for other in varied if set(other) < set(term)])
            others = written([other for other in varied if not set(term) <= set(other)])
            ours = vector(
                f"{x:.12g}".replace("nan", "NA")
                for x in (alone["df"], alone["statistic"], given.df, given.statistic)
            )
            calls.append(
                f"  repeat_term({number}, {written([term])}, {within}, {others},\n    {ours})"
            )
    yield "terms <- rbind(\n" + ",\n".join(calls) + "\n)"
    yield "print(terms, row.names = FALSE)\ncomparison <- rbind(comparison, terms)"
