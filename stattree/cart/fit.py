"""R's `rpart` and `xpred.rpart`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from stattree.cart import cross_validation as validation
from stattree.cart.assembly import assemble
from stattree.cart.design import code_columns, code_predictors
from stattree.cart.folds import DEFAULT_SEED, Folds, check_seed, given_folds, r_folds
from stattree.cart.grower import Grower, Grown
from stattree.cart.kernels.layout import Design, Floats
from stattree.cart.options import make_cost
from stattree.cart.problem import Problem, pose
from stattree.cart.r_call import r_call
from stattree.cart.threads import map_in_threads
from stattree.data.files.read import as_frame
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.errors import StattreeError
from stattree.progress import progress
from stattree.tree.model import FittedRows, Tree
from stattree.tree.privacy import absent_levels
from stattree.tree.settings import Control, Controls, Parms, make_control, shows_controls
from stattree.tree.structure import WEIGHTS_ARRAY

_DEFAULTS = Control()
_CELLS_WORTH_THREADS = 8_000


@shows_controls
def rpart(
    formula: str,
    data: Any,
    *,
    weights: str | ArrayLike | None = None,
    method: str | None = None,
    parms: Mapping[str, Any] | None = None,
    cost: Sequence[float] | Mapping[str, float] | None = None,
    control: Mapping[str, Any] | None = None,
    seed: int | None = DEFAULT_SEED,
    **controls: Unpack[Controls],
) -> Tree:
    """Fit the tree that R's rpart fits.

    Parameters
    ----------
    formula
        The response and the predictors, as in R: `"lapse ~ ."`, `"cbind(years, claims) ~ age"`.
    data
        A table, or a file's path.
    weights
        A column's name, or a number for each row.
    method
        "class", "anova", "poisson" or "exp". By default, the response decides.
    parms
        `split`, `prior` and `loss` (the truth in rows) for classes; `shrink` for rates.
    cost
        A number for each predictor, in order or by name, that divides its splits' gain.
    control
        The controls below, as a dict.
    seed
        The folds are those that R draws after `set.seed(seed)`.
    minsplit
        The fewest rows that a node needs to be split: 20, or three times `minbucket`.
    minbucket
        The fewest rows in a leaf: a third of `minsplit`.
    cp
        The share of the root's error that a split must remove: 0.01.
    maxdepth
        The greatest depth, where the root has 0: 30.
    maxcompete, maxsurrogate
        How many competing splits (4) and surrogates (5) to keep at each node.
    usesurrogate
        For a row that lacks the split's value: 0 stops it, 1 asks the surrogates, and 2 (the
        default) then sends it with the majority.
    surrogatestyle
        Whether surrogates are ranked by their agreement on all rows (0) or on those they have (1).
    xval
        The number of folds (10), or a fold label for each row.

    Returns
    -------
    Tree
        It prints, predicts, prunes, plots and saves.

    Examples
    --------
    >>> import stattree as st
    >>> tree = st.rpart("Species ~ .", st.datasets.iris(), maxdepth=2)
    >>> tree.frame["n"].to_dict()
    {1: 150, 2: 50, 3: 100, 6: 54, 7: 46}
    """
    if control is not None and not isinstance(control, Mapping):
        raise StattreeError('control must be a dict, such as {"cp": 0.001}.')
    if twice := controls.keys() & (control or {}).keys():
        raise StattreeError(f"{min(twice)} is given both in control and beside it.")
    given: dict[str, Any] = {
        k: v for k, v in {**(control or {}), **controls}.items() if v is not None
    }
    labels = given.pop("xval") if np.ndim(given.get("xval", 0)) else None
    settings = make_control(given)
    table = as_frame(data)
    frame = model_frame(formula, table, weights=weights)
    folds = None if labels is None else given_folds(labels, frame)
    # With no other hold on them, the copies in the frame are freed one by one as they are coded.
    columns, frame = dict(enumerate(frame.columns)), replace(frame, columns=())
    design = code_columns(frame.predictors, columns.pop, len(frame.kept))
    frame = replace(frame, columns=tuple(design.codes))
    tree = fit_frame(
        frame,
        method=method,
        parms=parms,
        cost=cost,
        control=settings,
        folds=folds,
        seed=seed,
        design=design,
    )

    assert tree.training is not None
    index = table.index.take(frame.kept) if frame.dropped else table.index
    name = weights if isinstance(weights, str) else tree.weights
    shown = given if labels is None else {**given, "xval": "folds"}
    call = r_call(frame.formula.text, name, method and tree.method, tree.parms, tree.cost, shown)
    return replace(tree, weights=name, call=call, training=replace(tree.training, index=index))


def fit_frame(
    frame: ModelFrame,
    *,
    method: str | None = None,
    parms: Mapping[str, Any] | Parms | None = None,
    cost: Sequence[float] | Mapping[str, float] | None = None,
    control: Control = _DEFAULTS,
    folds: ArrayLike | None = None,
    seed: int | None = None,
    design: Design | None = None,
    repeats: NDArray[Any] | None = None,
) -> Tree:
    """Fit a model frame. `design` is its predictors, if they are already coded.

    `folds` labels the retained rows, and overrides `control.xval` and `seed`. With `repeats`,
    each row counts as that many.
    """
    problem, costs = pose(frame, method, parms, repeats), make_cost(cost, frame.predictors)
    seed = check_seed(DEFAULT_SEED if seed is None else seed)
    labels = None if folds is None else given_folds(folds, frame)
    if labels is not None:
        control, seed = replace(control, xval=int(labels.max())), None
    grower = Grower(design or code_predictors(frame.predictors, frame.columns), control, costs)
    if labels is None and control.xval > 1:
        labels = r_folds(len(frame.kept), control.xval, seed or 0)

    with np.errstate(divide="ignore", invalid="ignore"):
        grown, cp_rows = _grow_and_validate(grower, problem, labels)
        nodes, where = assemble(grown, problem, frame.predictors)
    weights = None if frame.weights is None else WEIGHTS_ARRAY
    changed = {k: v for k, v in asdict(control).items() if v != getattr(_DEFAULTS, k)}
    if changed.keys() & {"minsplit", "minbucket"}:
        changed = {"minsplit": control.minsplit, "minbucket": control.minbucket, **changed}
    return Tree(
        method=problem.method,
        predictors=frame.predictors,
        nodes=nodes,
        formula=frame.formula_text,
        classes=problem.classes,
        labels=problem.labels,
        control=control,
        parms=problem.parms,
        cost=costs,
        cp_rows=tuple(map(tuple, cp_rows.tolist())),
        n_dropped=frame.n_rows - len(frame.kept),
        weights=weights,
        seed=None if labels is None else seed,
        call=r_call(frame.formula_text, weights, problem.method, problem.parms, costs, changed),
        training=FittedRows(
            pd.Index(frame.kept),
            where,
            problem.y,
            frame.weights,
            labels,
            absent=absent_levels(frame.predictors, frame.columns),
        ),
    )


def _grow_and_validate(
    grower: Grower, problem: Problem, folds: Folds | None
) -> tuple[Grown, Floats]:
    outcome = problem.outcome
    if folds is None:
        grown = grower.grow(outcome, keeps_splits=True)
        return grown, validation.cp_columns(grown, grower.control.cp)

    n_folds, root_risk = int(folds.max()), validation.root_risk(grower, outcome)
    with progress("Cross-validating", n_folds + 1) as advance:

        def work(fold: int) -> Any:
            """Fold 0 is the tree itself, which need not wait for the others, nor they for it."""
            if fold == 0:
                answer: Any = grower.grow(outcome, keeps_splits=True)
            else:
                tree, scale = validation.grow_fold(grower, outcome, folds, fold, root_risk)
                losses = validation.held_losses(tree, outcome, problem.parms.method == "sqrt")
                answer = tree.nodes, losses, scale
            advance()
            return answer

        is_large = grower.design.bins.size > _CELLS_WORTH_THREADS
        grown, *losses = map_in_threads(work, range(n_folds + 1), is_worth_it=is_large)
    columns = validation.cp_columns(grown, grower.control.cp)
    errors = validation.error_columns(losses, columns[:, 0], outcome, root_risk)
    if len(grown.nodes) == 1:
        errors = np.zeros((1, 4)) / root_risk  # R does not validate a lone root.
    return grown, np.hstack((columns, errors[:, : 4 if problem.parms.has_asymmetric_loss else 2]))


def xpred(
    tree: Tree,
    data: Any,
    xval: int | ArrayLike = 10,
    cp: float | Sequence[float] | None = None,
    *,
    weights: str | ArrayLike | None = None,
    seed: int | None = DEFAULT_SEED,
) -> pd.DataFrame:
    """R's `xpred.rpart`: each row's cross-validated prediction. As in R, `cost` plays no part.

    Parameters
    ----------
    tree
        A tree that rpart fitted.
    data
        The rows that it was fitted on.
    xval
        The number of folds, or a fold label for each row.
    cp
        The complexities at which to predict. By default, one for each row of the cp table.
    weights
        The weights of the fit, if they were given as numbers.
    seed
        The folds are those that R draws after `set.seed(seed)`.

    Returns
    -------
    DataFrame
        A row for each fitted row, and a column for each cp.

    Examples
    --------
    >>> import stattree as st
    >>> iris = st.datasets.iris()
    >>> st.xpred(st.rpart("Species ~ .", iris), iris).shape
    (150, 3)
    """
    table = tree.read(data)
    tree = tree.for_data(table)
    if tree.formula is None:
        raise StattreeError("xpred needs a tree that rpart fitted.")
    if weights is None and tree.weights == WEIGHTS_ARRAY:
        raise StattreeError("The tree was fitted with an array of weights. Pass it as weights.")
    frame = model_frame(tree.formula, table, weights=tree.weights if weights is None else weights)
    outcome = pose(frame, tree.method, tree.parms, None).outcome
    if np.ndim(xval):
        folds = given_folds(xval, frame)
    elif (n_folds := make_control({"xval": xval}).xval) < 2:
        raise StattreeError("xpred needs at least 2 folds.")
    else:
        folds = r_folds(
            len(frame.kept), n_folds, check_seed(DEFAULT_SEED if seed is None else seed)
        )
    own = np.array([row[0] for row in tree.cp_rows])
    cps = (
        validation.typical_cps(own, (1 + own[0]) / 2)
        if cp is None
        else np.array(cp, float, ndmin=1)
    )
    control = replace(tree.control, cp=float(np.nanmin([tree.control.cp, *cps])))
    grower = Grower(code_predictors(frame.predictors, frame.columns), control)
    root_risk, values = validation.root_risk(grower, outcome), np.empty((len(folds), len(cps)))

    def work(fold: int) -> None:
        grown, scale = validation.grow_fold(grower, outcome, folds, fold, root_risk)
        values[grown.held] = validation.held_values(grown, cps * scale) + (tree.method == "class")

    map_in_threads(work, range(1, folds.max() + 1))
    return pd.DataFrame(
        values, index=table.index.take(frame.kept), columns=pd.Index(cps, name="cp")
    )
