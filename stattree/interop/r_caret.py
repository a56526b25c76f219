"""The final tree of caret's `train`, made to read the columns that `train` was given."""

import math
from dataclasses import replace

from stattree.data.files.r_files import RObject
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column, Expression
from stattree.errors import ModelError
from stattree.interop import r_call
from stattree.interop.r_call import Workspace
from stattree.interop.r_design import (
    Preprocessing,
    box_cox,
    filled,
    imputed,
    named_values,
    yeo_johnson,
)
from stattree.interop.r_fit import matrix, read_terms, to_tree, with_provenance, with_rows
from stattree.interop.r_recipes import through_recipe
from stattree.tree.model import Tree

_OUTCOME = ".outcome"
_REPEATED = ("BoxCox", "YeoJohnson", "range", "center", "scale", "medianImpute")
_ADVICE = "Save its finalModel, and use the changed data."


def final_tree(train: RObject, workspace: Workspace) -> Tree:
    fit, call = train.get("finalModel"), train.get("call")
    tree = to_tree(fit, workspace, fitted=r_call.table(_fitted_table(fit)))
    inner = tree.training
    is_weighted = tree.weights is not None
    tree = with_rows(tree, fit, call, [call.get("data")], workspace)
    if inner and inner.source and tree.training:
        weights = tree.training.weights if inner.weights is None else inner.weights
        tree = replace(tree, training=replace(tree.training, weights=weights))
        tree = with_provenance(tree, columns=inner.source.columns)
    if not is_weighted:
        # Some of caret's methods take weights and do not pass them on.
        tree = with_provenance(tree, weights=None)

    given = r_call.table(train.get("trainingData"))
    if "train.recipe" in train.classes:
        tree = through_recipe(tree, train.get("recipe"), _OUTCOME)
    else:
        tree, response = _through_formula(tree, train)
        if given is not None and isinstance(response, Column):
            given = given.rename(columns={_OUTCOME: response.name})
        else:
            given = None
    if given is not None and len(given.columns) > 1:
        tree = with_provenance(tree, data=given)
    if sampling := train.get("control").get("sampling").get("name").strings:
        invents = sampling[0] in ("smote", "rose")
        tree = with_provenance(tree, is_resampled=True, invents_rows=invents)
    omits = len(train.get("na.action").value) > 0
    return with_provenance(tree, wrapper="caret", complete_rows=omits)


def _fitted_table(fit: RObject) -> RObject:
    """caret leaves the very table that it fitted in the call, or beside the call's formula."""
    data = fit.get("call").get("data")
    return r_call.beside_formula(fit).get(data.value, data) if data.type == "symbol" else data


def _through_formula(tree: Tree, train: RObject) -> tuple[Tree, Expression]:
    made = Preprocessing()
    if train.get("terms").type == "null":
        response = r_call.variable(train.get("call").get("y")) or Column(_OUTCOME)
        made.columns = {predictor.name: predictor.expression for predictor in tree.predictors}
    else:
        terms = read_terms(train.get("terms"))
        response, levels = terms.formula.response, train.get("xlevels")
        for name, value in zip(levels.names, levels.value, strict=True):
            factor = Predictor(name, terms.variables[name], "factor", tuple(value.strings))
            _add_factor(made, factor, train.get("contrasts").get(name))
        made.add_variables({k: v for k, v in terms.variables.items() if k not in levels.names})
    names = [predictor.name.replace("`", "") for predictor in tree.predictors]
    made.columns = {name: x for name in names if (x := made.product(name)) is not None}
    steps = _process(made, train.get("preProcess"))
    types = train.get("ptype") if train.get("ptype").value else train.get("trainingData")
    return with_provenance(made.applied(tree, types, response), steps=steps), response


def _add_factor(made: Preprocessing, factor: Predictor, contrasts: RObject) -> None:
    coding = contrasts.strings[0] if contrasts.strings else ""
    if contrasts.type != "null" and coding not in ("contr.treatment", "contr.poly"):
        raise ModelError(
            f"caret coded {factor.name} by {coding or 'contrasts of its own'}, which cannot be "
            f"repeated. {_ADVICE}"
        )
    made.inputs.append(factor)
    made.add_dummies(factor, (factor.name + level for level in factor.levels))
    if coding == "contr.poly":
        endings = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, len(factor.levels)))]
        made.add_polynomials(factor, (factor.name + e for e in endings[: len(factor.levels) - 1]))


def _process(made: Preprocessing, process: RObject) -> tuple[str, ...]:
    """Repeat `preProcess`, which takes its methods in a fixed order. Gives their names."""
    methods = process.get("method")
    used = [name for name in methods.names if methods.get(name).strings]
    if unknown := [name for name in used if name not in (*_REPEATED, "ignore", "remove")]:
        raise ModelError(
            f"caret changed the data by {unknown[0]!r} before the fit, and only "
            f"{', '.join(_REPEATED)} can be repeated. {_ADVICE}"
        )
    used = [method for method in _REPEATED if method in used]
    for method in used:
        for place, label in enumerate(methods.get(method).strings):
            if (name := label.replace("`", "")) in made.columns:
                made.columns[name] = _changed(made.columns[name], process, method, label, place)
    return tuple(used)


def _changed(x: Expression, process: RObject, method: str, name: str, place: int) -> Expression:
    if isinstance(x, Column):
        x = filled("as.numeric(x)", x=x)  # It may be a date.
    if method == "center":
        return filled("x - mean", x=x, mean=named_values(process.get("mean"))[name])
    if method == "scale":
        return filled("x/deviation", x=x, deviation=named_values(process.get("std"))[name])
    if method == "medianImpute":
        return imputed(x, named_values(process.get("median"))[name])
    if method == "range":
        low, high = matrix(process.get("ranges"))[:, place]
        start, end = list(process.get("rangeBounds").value) or (0, 1)
        unit = (high - low) / (end - start)
        return filled("(x - low)/unit + start", x=x, low=low, unit=unit, start=start)
    if method == "YeoJohnson":
        power = named_values(process.get("yj")).get(name)
        return x if power is None else yeo_johnson(x, power)
    estimate = process.get("bc").get(name)
    power = next(iter(estimate.get("lambda").value), math.nan)
    margin = next(iter(estimate.get("fudge").value), 0.2)
    # caret takes a power near 0 for the logarithm, and leaves a column with one near 1 alone.
    if math.isnan(power) or 1 - margin < power < 1 + margin:
        return x
    return box_cox(x, 0 if abs(power) < margin else power)
