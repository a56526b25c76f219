"""Does this data give this analysis, and is the analysis sound?"""

import os
from typing import Any

import pandas as pd

from stattree.analysis.crosscheck.files import TableFile, checked_file, versions
from stattree.analysis.crosscheck.findings import Findings
from stattree.analysis.crosscheck.printed import check_printed
from stattree.analysis.crosscheck.reading import read_as_r_did
from stattree.analysis.crosscheck.result import Crosscheck
from stattree.analysis.crosscheck.rows import outcome_of, source_of
from stattree.analysis.crosscheck.saved import CheckOptions, check_saved
from stattree.analysis.crosscheck.sheet import check_sheet
from stattree.analysis.crosscheck.sheet_reading import read_claims
from stattree.cart.folds import check_seed
from stattree.data.files.options import ReadingOptions
from stattree.data.files.r_files import is_r_file
from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.syntax import Column
from stattree.data.reading_log import reading_log
from stattree.data.reading_notes import reading_warnings
from stattree.errors import StattreeError
from stattree.interop.r_model import model_content, printed_text, read_model
from stattree.interop.r_printed import Printout
from stattree.stats.arguments import probability
from stattree.tree.model import Tree, load_tree
from stattree.tree.settings import reject_unknown, shows_keywords

_OWN = ["name", "response", "event", "exposure", "seed", "weights", "alpha", "simulations"]
_MODEL_ENDINGS = (".rds", ".rdata", ".rda")


@shows_keywords(ReadingOptions)
def crosscheck(
    model: Any,
    data: Any = None,
    *,
    name: str | None = None,
    response: str | None = None,
    event: Any = None,
    exposure: str | None = None,
    seed: int | None = None,
    weights: Any = None,
    alpha: float = 0.05,
    simulations: int | None = None,
    **reading: Any,
) -> Crosscheck:
    """Check an R analysis against its source file, and judge it. No R is needed.

    The training rows and any plain recoding are recovered from the file. Every figure is then
    counted again, and the analysis is searched for faults such as a leak of the outcome.

    Parameters
    ----------
    model : path, text, table, rpy2 object or Tree
        A model saved by R (.rds, .RData) or by stattree (.json); the text of `print(fit)`; or a
        significance table, with a column of rules and any of counts, rates and p-values.
    data : path or table, optional
        The source file. By default, the data that was saved with the model.
    name : str, optional
        Which of the file's models, or which sheet holds the significance table.
    response : str, optional
        The outcome, where the model does not name it and its figures do not show it.
    event, exposure : optional
        For a significance table: the class that it counts, and the column of time at risk.
    seed : int, optional
        R's `set.seed`. It checks xerror, or finds rows that were drawn from a tibble.
    weights : str or array, optional
        The fit's weights, if neither the data nor the model has them.
    alpha, simulations : optional
        For the verdicts that allow for the search, as in `node_tests`.
    reading
        `read_table`'s keywords, such as `sep` and `encoding`, for data in a file.

    Returns
    -------
    Crosscheck
        `agrees` is the verdict on the figures, `cause` and `explanation` say why not, `faults`
        lists faults in the analysis, and `table` has a row for each check.

    Examples
    --------
    >>> import stattree as st
    >>> credit = st.datasets.german_credit()
    >>> tree = st.rpart("Good.Loan ~ .", credit[:700], maxdepth=2)
    >>> result = st.crosscheck(tree, credit)
    >>> result.agrees, len(result.rows), result.faults
    (True, 700, ())
    """
    reject_unknown(reading, [*_OWN, *ReadingOptions.__annotations__], "a keyword of crosscheck")
    seed = None if seed is None else check_seed(seed)
    options = CheckOptions(seed, weights, probability(alpha, "alpha"), simulations)
    given, content = _read(model, name, response)
    files = [checked_file("model", model, content)] if content else []
    source = None if data is None else TableFile(data, reading)

    def result(found: Findings, table: pd.DataFrame) -> Crosscheck:
        found.notes += reading_warnings(reading_log(table))
        both = [*files, *([source.checked("data", table)] if source else [])]
        return Crosscheck.of(found, both, versions(content))

    if given is None:
        if source is None:
            raise StattreeError("Give the data that the table is about.")
        has_layout = bool(content) and not content.startswith(b"PAR1")
        layout = {"sheet": name, "totals": "keep" if has_layout else None}
        table, sheet = source.read(), TableFile(model, layout, content)
        claims = read_claims(sheet.read, files[0].name if files else "The table", table)
        found = check_sheet(
            claims, table, options, response=response, event=event, exposure=exposure
        )
        files = files or [sheet.checked("model", sheet.read())]
        return result(found, table)
    if event is not None or exposure is not None:
        raise StattreeError(
            "event and exposure are for a significance table. For a printed tree of rates, give "
            'response="cbind(years, claims)".'
        )
    tree = given.tree if isinstance(given, Printout) else given
    if source is not None:
        tree, table = read_as_r_did(tree, source.read)
    elif (saved := source_of(tree).data) is not None:
        tree, table = tree.for_data(saved), saved
    else:
        raise StattreeError(
            "No data was saved with the model. Give the data that it was fitted on."
        )
    if isinstance(given, Printout):
        found = check_printed(given, tree, table, options)
    else:
        options = CheckOptions(tree.seed if seed is None else seed, weights, alpha, simulations)
        found = check_saved(tree, _with_response(tree, table, response), options)
    return result(found, table)


def _read(
    model: Any, name: str | None, response: str | None
) -> tuple[Tree | Printout | None, bytes]:
    """The model, which is None for a significance table, and its bytes if it has any."""
    if isinstance(model, pd.DataFrame):
        return None, b""
    path = os.fspath(model).lower() if isinstance(model, str | os.PathLike) else ""
    is_foreign = hasattr(model, "fit") and not hasattr(model, "__sexp__")
    content, place = (b"", "") if is_foreign or isinstance(model, Tree) else model_content(model)
    model = load_tree(model) if path.endswith(".json") else model
    if is_foreign or (isinstance(model, Tree) and not model.is_rpart):
        raise StattreeError(
            "A scikit-learn tree has no rpart settings to refit from. "
            "node_tests(from_sklearn(model), data, response=...) recounts and tests its nodes."
        )
    if isinstance(model, Tree):
        return model, content
    if path.endswith(_MODEL_ENDINGS) or "\n" in path or is_r_file(content) or printed_text(content):
        return read_model(content, place, name, response=response), content
    return None, content


def _with_response(tree: Tree, table: pd.DataFrame, response: str | None) -> pd.DataFrame:
    """The named column, under the model's name for its outcome."""
    if response is None:
        return table
    own = outcome_of(tree)
    if not isinstance(own.expression, Column):
        raise StattreeError(f"The model computes its outcome, {own.name}, so it takes no response.")
    return table.assign(**{own.expression.name: find_column(table, response)})
