"""`segment`, `node_tests` and `rule_tests`: read a study, propose segments, judge them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict

from stattree.analysis.segments.found import propose_found, propose_given
from stattree.analysis.segments.pipeline import judge
from stattree.analysis.segments.result import Segments
from stattree.analysis.segments.stated import Stated, propose_stated, read_rules
from stattree.analysis.sources.opening import open_data
from stattree.analysis.study.options import merge_controls
from stattree.analysis.study.study import Study, open_study
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.formulas.formula import parse_formula
from stattree.errors import StattreeError
from stattree.tree.model import Tree
from stattree.tree.settings import Control, shows_controls

_CONTROLS = (*vars(Control()), "parms", "cost")


class SegmentKeywords(TypedDict, total=False):
    """`segment`'s keywords, for the functions that pass them on."""

    event: Any
    outcome: str | None
    exposure: Any
    expected: Any
    against: str | None
    cluster: Any
    weights: Any
    trials: Any
    premium: Any
    cap: float | None
    spread_excess: bool
    by: Any
    holdout: Any
    alpha: float
    conf_level: float
    correct: bool
    adjust: str
    simulations: int | None
    maxdepth: int | None
    minbucket: int | None
    minsplit: int | None
    control: Mapping[str, Any] | None


@shows_controls
def segment(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    against: str | None = None,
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
    correct: bool = False,
    adjust: str = "holm",
    seed: int = DEFAULT_SEED,
    simulations: int | None = None,
    maxdepth: int | None = None,
    minbucket: int | None = None,
    minsplit: int | None = None,
    cp: float | None = None,
    xval: int | None = None,
    parms: Mapping[str, Any] | None = None,
    cost: Sequence[float] | Mapping[str, float] | None = None,
    control: Mapping[str, Any] | None = None,
    **controls: int | None,
) -> Segments:
    """Search for segments, test each against the rest, and keep the splits that hold up.

    A role (exposure, expected, cluster, weights, trials) is a column name or one value a row.

    Parameters
    ----------
    formula : the outcome and the predictors, as in "lapse ~ ."
    data : a DataFrame, a file, a DuckDB relation or a Spark DataFrame
    event : the class to count; by default 1, true or yes, or else the rarest
    outcome : "binary", "frequency" or "amount"; by default, inferred from the response
    exposure : each row's time at risk
    expected : each row's expected outcome under a tariff, its exposure included
    against : "expected" (the default with `expected`) judges the portfolio and each segment
        against 100%; "rest" judges each segment against the other rows
    cluster : the policyholder, where one has several rows; by default, an identifier that
        repeats, and with False none
    weights : how much each row matters; never a count of rows
    trials : the rows that each row stands for, of which the response counts the events
    premium : each row's earned premium, which makes the estimate a loss ratio
    cap : the most that one row's amount may count for; the table shows the excess
    spread_excess : load the capped amounts in one proportion, so that they keep their total
    by : the year or other period; each segment is also shown and tested period by period
    holdout : a share of the rows, or a second table, to test on instead
    alpha : the chance of any finding when no segment truly differs
    conf_level : the level of the intervals
    correct : Yates' correction for the classic two-proportion test
    adjust : the `p_adjust` method for a holdout
    seed : fixes the resampling
    simulations : the most times that the search is repeated on noise; by default 999
    maxdepth, minbucket, minsplit : the most splits above a leaf, and the fewest rows in a leaf and
        in a node that is split; by default they follow from the number of events
    cp, xval, parms, cost, controls : rpart's other settings. With any of these, the tree is grown
        by rpart's greedy search, which weighs no pairs.
    control : any of these settings, as a dict

    Returns
    -------
    Segments, whose `table` has a row for each node, with its estimate, tests and verdict.

    >>> import stattree as st
    >>> result = st.segment("Good.Loan ~ .", st.datasets.german_credit(), maxdepth=1)
    >>> result.table["n"].sort_values().tolist()
    [457, 543, 1000]
    """
    keywords = {**locals(), **controls}
    del keywords["formula"], keywords["data"], keywords["controls"]
    with open_segment_study(formula, data, keywords) as (study, settings):
        return judge(study, propose_found(study, settings))


@contextmanager
def open_segment_study(
    formula: str, data: Any, keywords: Mapping[str, Any]
) -> Iterator[tuple[Study, dict[str, Any]]]:
    """The study and the tree controls, from any of `segment`'s keywords."""
    own = segment.__kwdefaults__ or {}
    given = {
        name: value for name, value in keywords.items() if name in _CONTROLS or name not in own
    }
    controls = merge_controls(keywords.get("control"), given, segment)
    with open_study(parse_formula(formula), data, keywords) as study:
        yield study, controls


def node_tests(
    tree: Tree,
    data: Any,
    *,
    response: Any = None,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    against: str | None = None,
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
    correct: bool = False,
    adjust: str = "holm",
    seed: int = DEFAULT_SEED,
    simulations: int | None = None,
) -> Segments:
    """Test each node of a tree against the rest of the rows, allowing for the tree's search.

    Parameters
    ----------
    tree : from `rpart`, `read_rpart`, `load_tree` or `from_sklearn`
    data : the rows that grew the tree
    response : the outcome, as a column name or one value a row, if the tree has no formula
    event, outcome, exposure, expected, against, cluster, weights, trials : as for `segment`
    premium, cap, spread_excess, by : as for `segment`
    holdout : a second table to test on instead
    alpha, conf_level, correct, adjust, seed, simulations : as for `segment`

    Returns
    -------
    Segments, whose `table` has a row for each node of the tree.

    >>> import stattree as st
    >>> credit = st.datasets.german_credit()
    >>> tree = st.rpart("Good.Loan ~ .", credit, maxdepth=2)
    >>> st.node_tests(tree, credit).table["node"].tolist() == tree.frame.index.tolist()
    True
    """
    if not isinstance(tree, Tree):
        raise StattreeError(
            f"node_tests needs a tree from rpart, read_rpart or from_sklearn, "
            f"not {type(tree).__name__}."
        )
    with open_study(tree, data, locals()) as study:
        return judge(study, propose_given(study))


def rule_tests(
    rules: str | Iterable[str] | Mapping[str, str],
    data: Any,
    *,
    response: Any = None,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    against: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    trials: Any = None,
    premium: Any = None,
    cap: float | None = None,
    spread_excess: bool = False,
    by: Any = None,
    alpha: float = 0.05,
    conf_level: float = 0.95,
    correct: bool = False,
    adjust: str = "holm",
) -> Segments:
    """Test segments that were chosen beforehand, each against the rest of the rows.

    Parameters
    ----------
    rules : a rule such as "age < 25 and region == 'north'", a list of rules, a dict of named
        rules, a column whose values are the segments, or a formula such as "lapse ~ region"
    data : as for `segment`
    response : the outcome, as a column name or one value a row, unless a formula names it
    event, outcome, exposure, expected, against, cluster, weights, trials : as for `segment`
    premium, cap, spread_excess, by : as for `segment`
    alpha, conf_level, correct : as for `segment`
    adjust : the `p_adjust` method that allows for the number of segments

    Returns
    -------
    Segments, whose `table` has a row for all rows and then one for each segment.

    >>> import stattree as st
    >>> iris = st.datasets.iris()
    >>> st.rule_tests("Species", iris, response="Petal.Length").table["verdict"].tolist()
    ['untested', 'lower', 'higher', 'higher']
    """
    keywords = dict(locals())
    with open_data(data) as (table, _):
        if response is None and isinstance(rules, str) and "~" in rules:
            with open_study(parse_formula(rules), table, keywords, searches=False) as study:
                return judge(study, propose_stated(study, list(map(Stated, study.variables))))
        stated = read_rules(rules, table.frame)
        variables = [entry.expression for entry in stated]
        with open_study(variables, table, keywords, searches=False) as study:
            return judge(study, propose_stated(study, stated))
