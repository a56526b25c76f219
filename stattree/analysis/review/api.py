"""`review`."""

from dataclasses import replace
from typing import Any

from stattree.analysis.review.pipeline import review_study
from stattree.analysis.review.result import Review
from stattree.analysis.sources.opening import open_data
from stattree.analysis.study.study import open_study
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.formulas.formula import Term, parse_formula
from stattree.errors import FormulaError, StattreeError
from stattree.stats import arguments

MOST_CORRECTIONS, MOST_FOLDS = 50, 20


def review(
    formula: str,
    data: Any,
    *,
    expected: Any = None,
    challenger: Any = None,
    max_corrections: int = 10,
    folds: int = 5,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    cluster: Any = None,
    weights: Any = None,
    trials: Any = None,
    premium: Any = None,
    cap: float | None = None,
    spread_excess: bool = False,
    by: Any = None,
    holdout: Any = None,
    alpha: float = 0.05,
    conf_level: float = 0.95,
    seed: int = DEFAULT_SEED,
    simulations: int | None = None,
) -> Review:
    """Find where a tariff is wrong, what to change, and what that gains on other rows.

    Parameters
    ----------
    formula : the outcome and the variables that a correction may use, as in "claims ~ ."
    data : as for `segment`
    expected : the tariff's or any model's expected outcome for each row, its exposure included
    challenger : a second model's prediction, to set against the first
    max_corrections : the most corrections to propose
    folds : the folds that prove the gain, unless there is a holdout
    premium : for a loss ratio. Without `expected`, the premium itself is reviewed.
    event, outcome, exposure, cluster, weights, trials, cap : as for `segment`
    spread_excess, by, holdout, conf_level, seed, simulations : as for `segment`
    alpha : the chance of any correction to a tariff that is right

    Returns
    -------
    Review, whose `table` has a row for each class or cell of each correction.

    >>> import stattree as st
    >>> motor = st.datasets.motor_claims()
    >>> result = st.review("claims ~ use + power + region", motor, expected="expected")
    >>> result.proof.gain > 0
    True
    """
    keywords = dict(locals())
    if premium is not None:
        # A loss ratio is an amount for each unit of premium, and the premium is itself a model.
        keywords |= {"premium": None, "outcome": outcome or "amount"}
        if expected is None:
            keywords["expected"] = premium
        elif exposure is None:
            keywords["exposure"] = premium
    if keywords["expected"] is None:
        raise StattreeError('review needs the tariff\'s prediction, as in expected="glm".')
    most = _whole_number(max_corrections, "max_corrections", 1, MOST_CORRECTIONS)
    folds = _whole_number(folds, "folds", 2, MOST_FOLDS)
    parsed = parse_formula(formula)
    with open_data(data, holdout) as (table, second):
        table, named = table.with_roles({"challenger": challenger})
        if rival := named.get("challenger"):
            parsed = replace(parsed, terms=(*parsed.terms, Term(True, rival)))
        with open_study(parsed, table, keywords | {"holdout": second}) as study:
            if not (variables := tuple(part for part in study.variables if part != rival)):
                raise FormulaError(f"The formula {formula!r} leaves no predictors.")
            return review_study(replace(study, variables=variables), rival, most, folds)


def _whole_number(value: Any, name: str, least: int, most: int) -> int:
    number = arguments.number(value, name)
    if number % 1 or not least <= number <= most:
        raise StattreeError(f"{name} must be a whole number from {least} to {most}.")
    return int(number)
