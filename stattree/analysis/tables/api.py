"""`factor_tables`: read a study for each outcome, band its numbers, and build the tables."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from typing import Any

from stattree.analysis.outcomes.outcome import ROLES
from stattree.analysis.sources.opening import open_data
from stattree.analysis.sources.source import DataTable
from stattree.analysis.study.screening import candidates
from stattree.analysis.study.study import Study, open_study
from stattree.analysis.tables.factors import rating_factors
from stattree.analysis.tables.formulas import TableFormula, parse_tables
from stattree.analysis.tables.pipeline import Experience, build_tables
from stattree.analysis.tables.result import FactorTables
from stattree.data.formulas.evaluation import match_name
from stattree.data.formulas.formula import Formula, Term
from stattree.data.formulas.syntax import Column, Expression, columns_of, deparse
from stattree.errors import FormulaError, StattreeError

MOST_TERMS = 200
_OF_EACH_OUTCOME = ("outcome", "exposure", "expected", "premium", "cap", "spread_excess")


def factor_tables(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    outcome: Any = None,
    exposure: Any = None,
    expected: Any = None,
    against: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    trials: Any = None,
    premium: Any = None,
    cap: Any = None,
    spread_excess: Any = False,
    by: Any = None,
    amount: Any = None,
    bands: int | Mapping[str, Any] | None = None,
    base: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    conf_level: float = 0.95,
    correct: bool = False,
    adjust: str = "holm",
) -> FactorTables:
    """One-way and two-way tables of experience, with a test of each level and of each term.

    Parameters
    ----------
    formula : the outcome and the factors, as in "claims ~ age + region + age:use"; on the left,
        c(claims, cost) sets several outcomes side by side
    data : as for `segment`
    event : the class to count, or a list of classes to set side by side
    outcome, exposure, expected, premium, cap, spread_excess : as for `segment`; with several
        outcomes or events, each may be a list that has an entry for each
    against, cluster, weights, trials, by : as for `segment`
    amount : each row's sum insured, to show experience by amount beside experience by count
    bands : the most bands for a number (14 by default); or a dict from a column to its most
        bands, or to the values at which its bands start
    base : a dict from a factor to its level of relativity 1; by default, its largest level
    alpha, conf_level, correct : as for `segment`
    adjust : the `p_adjust` method that allows for every level and term that is shown

    Returns
    -------
    FactorTables, whose `table` has a row for each level or cell, and `tests` one for each term.

    >>> import stattree as st
    >>> motor = st.datasets.motor_claims()
    >>> tables = st.factor_tables("claims ~ region + body", motor, exposure="exposure")
    >>> tables.tests[["factor", "df", "verdict"]].to_numpy().tolist()
    [['region', 2, 'differs'], ['body', 2, 'not significant']]
    """
    keywords = dict(locals())
    if not isinstance(base := base or {}, Mapping):
        raise StattreeError('base must be a dict, such as {"region": "north"}.')
    if amount is not None and weights is not None:
        raise StattreeError("amount weights the rows itself, so it cannot go with weights.")
    with open_data(data) as (table, _), ExitStack() as stack:
        parsed = parse_tables(formula, set(map(str, table.frame.columns)))
        table, requests = _requests(table, parsed, keywords)
        names = set(map(str, table.frame.columns))
        whole = _without_others(parsed.everything(requests[0][1]), requests, names)
        first = stack.enter_context(
            open_study(whole, table, requests[0][2], searches=whole.has_dot)
        )
        variables = first.variables
        if not variables:
            raise FormulaError(f"The formula {formula!r} names no factor.")
        if twice := [each for each in parsed.responses if each in variables]:
            raise FormulaError(f"{deparse(twice[0])!r} is both the response and a factor.")
        chosen = replace(whole, terms=tuple(Term(True, variable) for variable in variables))
        experiences = [Experience(requests[0][0], first)]
        for name, response, own in requests[1:]:
            question = replace(chosen, response=response)
            study = stack.enter_context(open_study(question, table, own, searches=False))
            experiences.append(Experience(name, study, own["amount"]))
        factors = rating_factors(variables, table.frame, first.training, bands)
        known = [factor.name for factor in factors]
        base_levels = {match_name(str(name), known): level for name, level in base.items()}
        if unknown := base_levels.keys() - set(known):
            raise StattreeError(f"base names {min(unknown)!r}, which is no factor in the formula.")
        return build_tables(experiences, factors, _terms(parsed, first, table), base_levels)


_Request = tuple[str, Expression, dict[str, Any]]


def _requests(
    table: DataTable, parsed: TableFormula, keywords: dict[str, Any]
) -> tuple[DataTable, list[_Request]]:
    """The name, response and keywords of each basis, and a table that has every role."""
    events = keywords["event"]
    events = list(dict.fromkeys(events)) if isinstance(events, list | tuple) else [events]
    outcomes, requests = list(product(parsed.responses, events or [None])), []
    for at, (response, event) in enumerate(outcomes):
        own = keywords | {"event": event}
        for key in _OF_EACH_OUTCOME:
            given = own[key]
            is_list = isinstance(given, list | tuple)
            if is_list and len(given) == len(outcomes):
                own[key] = given[at]
            elif is_list and (key not in ROLES or any(isinstance(x, str) for x in given)):
                raise StattreeError(f"Give one {key}, or one for each of {len(outcomes)} outcomes.")
        table, roles = table.with_roles({key: own[key] for key in (*ROLES, "by", "amount")})
        own |= {key: deparse(column) for key, column in roles.items()}
        keywords |= {key: own[key] for key in roles if not isinstance(keywords[key], list | tuple)}
        name = deparse(response) if len(events) < 2 else str(event)
        name = f"{deparse(response)} = {event}" if len(outcomes) > len(events) > 1 else name
        requests.append((name, response, own | {"amount": None}))
        if own["amount"] is not None:
            requests.append(
                (f"{name} by {own['amount']}", response, own | {"weights": own["amount"]})
            )
    return table, requests


def _without_others(formula: Formula, requests: Sequence[_Request], names: set[str]) -> Formula:
    """What one basis measures, or is measured against, is no part of `.` for another."""
    if not formula.has_dot:
        return formula
    taken = {name for _, response, _ in requests[1:] for name in columns_of(response)}
    taken |= {own[role] for _, _, own in requests[1:] for role in ROLES if own[role]}
    columns = (Column(match_name(name, names)) for name in sorted(taken))
    less = (Term(False, column) for column in columns if column not in formula.variables)
    return replace(formula, terms=(*formula.terms, *less))


def _terms(parsed: TableFormula, study: Study, table: DataTable) -> list[tuple[int, ...]]:
    """Each one-way table and then each pair, as places among the study's variables."""
    places = {variable: at for at, variable in enumerate(study.variables)}
    singles = candidates(parsed.one_way(parsed.responses[0]), table.frame, study.outcome)
    terms: list[tuple[int, ...]] = [(places[each],) for each in singles if each in places]
    terms += [(places[first], places[second]) for first, second in parsed.pairs]
    if len(terms) > MOST_TERMS:
        raise FormulaError(f"The formula has {len(terms):,} terms, and the limit is {MOST_TERMS}.")
    return terms
