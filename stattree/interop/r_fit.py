"""An object of R's class `rpart` as a tree."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_files import RObject, to_expression
from stattree.data.formulas.formula import Formula, parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor, PredictorKind
from stattree.data.formulas.syntax import Call, Column, Expression, Number, Text, columns_of
from stattree.data.labels import MISSING
from stattree.errors import ModelError, StattreeError
from stattree.interop import r_call
from stattree.interop.r_call import Workspace
from stattree.tree.model import FittedRows, Provenance, Tree
from stattree.tree.nodes import Node, Split
from stattree.tree.settings import Control, Parms, make_control
from stattree.tree.structure import WEIGHTS_ARRAY

# No date is this many days from 1970, and no recent time is this few seconds from it.
_DAYS_OR_SECONDS = 1e6


@dataclass(frozen=True)
class RTerms:
    """A model's formula. `variables` and `types` go by R's labels."""

    formula: Formula
    variables: dict[str, Expression]
    types: dict[str, str]


def read_terms(terms: RObject) -> RTerms:
    """A variable that we cannot compute becomes a column of that name, for the user to supply."""
    classes = terms.attribute("dataClasses")
    codes = terms.attribute("variables").value[1:]
    offsets = [int(place) - 1 for place in terms.attribute("offset").value]
    labels = classes.names or [r_call.call_text(code).strip("`") for code in codes]

    def read(code: RObject, label: str | None = None) -> Expression:
        return r_call.variable(code) or Column(label or r_call.call_text(code))

    response = read(codes[0], labels[0])
    if codes[0].type == "call":
        function = r_call.call_text(codes[0].value[0]).removeprefix("survival::")
        if function in ("cbind", "Surv"):
            names = tuple(codes[0].names[1:]) if function == "Surv" else ()
            response = Call(function, tuple(map(read, codes[0].value[1:])), names)
    formula = Formula("", response, (), tuple(read(codes[place].value[1]) for place in offsets))
    variables = {
        label: read(code, label)
        for place, (label, code) in enumerate(zip(labels, codes, strict=False))
        if place and place not in offsets
    }
    return RTerms(formula, variables, dict(zip(classes.names, classes.strings, strict=True)))


def variables_of(terms: RObject) -> dict[str, Expression]:
    """Each variable of a formula that has one side, by its label."""
    codes = terms.attribute("variables").value[1:]
    labels = [r_call.call_text(code).replace("`", "") for code in codes]
    return {
        label: r_call.variable(code) or Column(label)
        for label, code in zip(labels, codes, strict=True)
    }


def matrix(value: RObject) -> NDArray[np.float64]:
    if value.type == "null":
        return np.empty((0, 0))
    return np.reshape(value.value, value.attribute("dim").value.astype(int), order="F")


def to_tree(fit: RObject, workspace: Workspace, fitted: pd.DataFrame | None = None) -> Tree:
    """`fitted` is the table that rpart was given, where a wrapper kept it."""
    method: Any = fit.get("method").strings[0]
    if method == "user":
        raise ModelError("The tree was grown with its author's own splitting functions.")
    terms = read_terms(fit.get("terms"))
    predictors = _predictors(fit, terms)
    nodes = tuple(_nodes(fit.get("frame"), _splits(fit, predictors)))
    predictors = _with_times(predictors, nodes)
    call, importance = fit.get("call"), fit.get("variable.importance")
    beside = r_call.beside_formula(fit)
    used = columns_of(to_expression(call))
    workspace = {**workspace, **{name: beside[name] for name in used if name in beside}}
    credits = dict(zip(importance.names, importance.value, strict=True))
    cost = r_call.numbers(call.get("cost"), workspace)
    is_cost = cost is not None and len(cost) == len(predictors)
    # A variable that the formula takes away matters only to a row with no predictor at all.
    chosen = [predictor.expression for predictor in predictors]
    is_whole = any(split.count == nodes[0].n for split in nodes[0].splits)
    subtracted = [] if is_whole else [v for v in terms.variables.values() if v not in chosen]
    tree = Tree(
        method=method,
        predictors=predictors,
        nodes=nodes,
        formula=write_formula(terms.formula, chosen, subtracted),
        classes=tuple(fit.attribute("ylevels").strings),
        control=_control(fit, nodes),
        parms=_parms(fit.get("parms"), method, nodes[0]),
        cost=tuple(cost.tolist()) if cost is not None and is_cost else None,
        cp_rows=tuple(map(tuple, matrix(fit.get("cptable")).tolist())),
        n_dropped=len(fit.get("na.action").value),
        call=r_call.call_text(call) if call.type == "call" and len(call.value) > 1 else "",
        origin="R",
        credits=tuple(float(credits.get(p.name, math.nan)) for p in predictors) if credits else (),
    )
    if method == "class":
        tree = replace(tree, labels=labels_of(tree.classes, next(iter(terms.types.values()), "")))
    tree = with_rows(tree, fit, call, [fit.get("model"), call.get("data")], workspace)
    return with_provenance(tree, columns=_fitted_columns(tree, fit, fitted))


def with_provenance(tree: Tree, **facts: Any) -> Tree:
    """Add to what is known of where the fitted rows came from."""
    if tree.training is None:
        return tree
    source = replace(tree.training.source or Provenance(), **facts)
    return replace(tree, training=replace(tree.training, source=source))


def _fitted_columns(
    tree: Tree, fit: RObject, table: pd.DataFrame | None
) -> tuple[NDArray[Any], ...]:
    """Each predictor's values in the fitted rows, if the file holds them."""
    size, x = tree.nodes[0].n, fit.get("x")
    if x.type == "double" and len(x.value) == size * len(tree.predictors):
        return tuple(
            np.nan_to_num(values - 1, nan=MISSING).astype(np.int32) if p.is_factor else values
            for p, values in zip(tree.predictors, matrix(x).T, strict=True)
        )
    table = r_call.table(fit.get("model")) if table is None else table
    if table is None:
        return ()
    if len(table) > size:
        table = table[~np.isin(np.arange(1, len(table) + 1), fit.get("na.action").value)]
    try:
        columns = tuple(
            (replace(p, expression=Column(name)) if name in table else p).encode(table)
            for p in tree.predictors
            for name in [p.name if p.name in table else p.name.replace("`", "")]
        )
    except StattreeError:
        return ()
    return columns if len(table) == size else ()


def labels_of(classes: Sequence[str], r_type: str) -> tuple[bool | int | float, ...]:
    """The classes of a logical or numeric outcome as the data held them."""
    if r_type == "logical":
        return tuple(name == "TRUE" for name in classes)
    values = list(map(float, classes)) if r_type == "numeric" else []
    return tuple(map(int, values) if all(value.is_integer() for value in values) else values)


def with_rows(
    tree: Tree, fit: RObject, call: RObject, tables: Sequence[RObject], workspace: Workspace
) -> Tree:
    """Add what the fit, its call and the workspace know about the fitted rows."""
    size, where = tree.nodes[0].n, fit.get("where")
    index = _row_names(where.names or fit.get("y").names, size)
    data = r_call.saved_data(tables, workspace, parse_formula(tree.formula or "").columns)
    code = call.get("weights")
    expression = r_call.variable(code)
    is_column = isinstance(expression, Column) and (
        expression.name not in workspace or (data is not None and expression.name in data)
    )
    stored = [fit.get("wt"), fit.get("model").get("(weights)"), *([] if is_column else [code])]
    weights = next((w for s in stored if (w := r_call.numbers(s, workspace)) is not None), None)
    if weights is not None and len(weights) != size:
        # The vector covers rows that were then dropped or left out.
        is_place = index.dtype.kind == "i" and 1 <= index.min() <= index.max() <= len(weights)
        weights = weights[index.to_numpy() - 1] if is_place else None
    is_weighted = code.type != "null" and any(node.weight != node.n for node in tree.nodes)
    name = expression.name if isinstance(expression, Column) and is_column else WEIGHTS_ARRAY
    tree = replace(tree, weights=name if is_weighted else None)
    if len(where.value) != size:
        return tree  # The model was stripped of its rows to make it small.
    if not ((where.value >= 1) & (where.value <= len(tree.nodes))).all():
        raise ValueError("its rows are in nodes that it does not have")
    folds = fit.get("control").get("xval").value
    dropping = fit.get("na.action").classes
    source = Provenance(
        data=data,
        weights=expression,
        subset=r_call.selection(call),
        selects_rows="subset" in call.names or call.get("data").type == "call",
        dropped=_row_names(fit.get("na.action").names, len(fit.get("na.action").value)),
        hides_control=not len(fit.get("control").get("cp").value),
        complete_rows="na.rpart" not in dropping
        if dropping
        else r_call.call_text(call.get("na.action")) in ("na.omit", "na.exclude"),
        hides_cost="cost" in call.names and tree.cost is None,
    )
    training = FittedRows(
        index=index,
        where=where.value.astype(np.int32) - 1,
        y=_outcome(fit.get("y"), tree),
        weights=weights,
        folds=folds.astype(np.int32) if len(folds) == size > 1 else None,
        source=source,
    )
    return replace(tree, training=training)


def _row_names(names: list[str], size: int) -> "pd.Index[Any]":
    """Numbered rows as numbers. caret puts an X before each, and R calls a second row 7 `7.1`."""
    if len(names) != size:
        return pd.RangeIndex(1, size + 1)
    if re.fullmatch(r"(X?\d{1,15}(\.\d+)? )*+", " ".join(names) + " ", re.ASCII):
        return pd.Index([int(name.removeprefix("X").partition(".")[0]) for name in names])
    return pd.Index(names)


def _outcome(y: RObject, tree: Tree) -> NDArray[Any] | None:
    if not len(y.value):
        return None
    if tree.method == "class":
        codes: NDArray[Any] = np.reshape(y.value, tree.nodes[0].n) - 1
        if not ((codes >= 0) & (codes < tree.n_classes)).all():
            raise ValueError("its rows are in classes that it does not have")
        return codes.astype(np.int32)
    shape = (tree.nodes[0].n,) if tree.method == "anova" else (tree.nodes[0].n, 2)
    return np.reshape(y.value, shape, order="F")


def _predictors(fit: RObject, terms: RTerms) -> tuple[Predictor, ...]:
    levels, ordered = fit.attribute("xlevels"), fit.get("ordered")
    by_name = dict(zip(levels.names, levels.value, strict=True))
    predictors = []
    for name, is_ordered in zip(ordered.names or terms.variables, ordered.value, strict=True):
        kinds: dict[str | None, PredictorKind] = {"logical": "logical", "other": "date"}
        kind = kinds.get(terms.types.get(name), "numeric")
        if name in by_name:
            kind = "ordered" if is_ordered else "factor"
        names = tuple(by_name[name].strings) if name in by_name else ()
        predictor = Predictor(name, terms.variables.get(name, Column(name)), kind, names)
        if name in by_name and None in by_name[name].value:
            # With addNA(), a gap is a level.
            x = predictor.expression
            labelled = Call("ifelse", (Call("is.na", (x,)), Text("NA"), x))
            predictor = replace(predictor, expression=labelled)
        predictors.append(_as_duration(predictor) if kind == "date" else predictor)
    return tuple(predictors)


def _as_duration(predictor: Predictor) -> Predictor:
    """R records a duration's type as it does a date's. A difference of dates is in days."""
    if predictor.name.startswith("difftime(") and not isinstance(predictor.expression, Column):
        return replace(predictor, kind="numeric")
    match predictor.expression:
        case Call("I", (Call("-", (_, start)),)) if not isinstance(start, Number):
            kinds = ("date",) * len(columns_of(predictor.expression))
            return replace(predictor, kind="numeric", column_kinds=kinds)
    return predictor


def _with_times(predictors: Sequence[Predictor], nodes: Sequence[Node]) -> tuple[Predictor, ...]:
    """R does not record whether a variable held dates or times. The size of its cuts tells."""
    large = {s.variable for node in nodes for s in node.splits if abs(s.cut) > _DAYS_OR_SECONDS}
    predictors = [replace(p, zone="UTC") if p.reads_times else p for p in predictors]
    return tuple(
        replace(predictor, kind="datetime")
        if predictor.kind == "date" and place in large
        else predictor
        for place, predictor in enumerate(predictors)
    )


def _splits(fit: RObject, predictors: Sequence[Predictor]) -> Iterator[Split]:
    places = {predictor.name: place for place, predictor in enumerate(predictors)}
    rows, sides = matrix(fit.get("splits")).tolist(), matrix(fit.get("csplit")).astype(int) - 2
    names = fit.get("splits").attribute("dimnames").value[0].strings if rows else []
    for name, (count, ncat, improve, index, adj) in zip(names, rows, strict=True):
        split = Split(places[name], count=int(count), improve=improve, adj=adj)
        if predictor_levels := predictors[places[name]].levels:
            yield replace(
                split, sides=tuple(sides[int(index) - 1, : len(predictor_levels)].tolist())
            )
        else:
            yield replace(split, cut=index, below=int(ncat))


def _nodes(frame: RObject, splits: Iterator[Split]) -> Iterator[Node]:
    numbers, variables = frame.attribute("row.names"), frame.get("var")
    # Older versions of rpart hold the variable as a factor.
    levels = variables.attribute("levels").strings
    names = variables.strings or [levels[int(code) - 1] for code in variables.value]
    is_compact = numbers.type == "integer" and math.isnan(numbers.value[0])
    keys = ("n", "wt", "dev", "yval", "complexity", "ncompete", "nsurrogate")
    for number, name, details, (n, weight, risk, value, complexity, rivals, standins) in zip(
        range(1, len(names) + 1) if is_compact else numbers.value,
        names,
        matrix(frame.get("yval2")).tolist() or [[]] * len(names),
        np.column_stack([frame.get(key).value for key in keys]).tolist(),
        strict=True,
    ):
        node = Node(int(number), int(n), weight, risk, value, tuple(details), complexity)
        if name != "<leaf>":
            primary, *competitors = islice(splits, 1 + int(rivals))
            surrogates = tuple(islice(splits, int(standins)))
            node = replace(
                node, primary=primary, competitors=tuple(competitors), surrogates=surrogates
            )
        yield node


def least_control(nodes: Sequence[Node]) -> dict[str, float]:
    """For settings that are lost: R's defaults, loosened as far as the tree shows they were."""
    parents = [node.n for node in nodes if node.primary]
    return {
        "minsplit": min([Control.minsplit, *parents]),
        "minbucket": min(Control.minbucket, *(node.n for node in nodes)),
    }


def _control(fit: RObject, nodes: Sequence[Node]) -> Control:
    control = fit.get("control")
    values = {field.name: control.get(field.name).value for field in fields(Control)}
    given = {name: float(value[0]) for name, value in values.items() if len(value)}
    if len(values["xval"]) > 1:
        given["xval"] = len(np.unique(values["xval"]))
    if "cp" not in given:  # butcher removed the settings.
        given |= least_control(nodes) | {"cp": matrix(fit.get("cptable"))[-1, 0]}
    return make_control(given)


def _parms(parms: RObject, method: str, root: Node) -> Parms:
    if method == "anova":
        return Parms()
    if method != "class":
        items = [item.value[0] for item in parms.value] if parms.type == "list" else parms.value
        values = dict(zip(parms.names, map(float, items), strict=True))
        loss_name: Any = "sqrt" if values["method"] == 2 else "deviance"
        return Parms(shrink=values["shrink"], method=loss_name)
    prior = parms.get("prior").value
    loss = np.reshape(parms.get("loss").value, (len(prior), len(prior)), order="F")
    shares = np.array(root.details[1 : 1 + len(prior)]) / root.weight
    return Parms(
        split="information" if parms.get("split").value[0] == 2 else "gini",
        prior=None if np.allclose(prior, shares, rtol=1e-13, atol=0) else tuple(prior.tolist()),
        loss=None if (loss == 1 - np.eye(len(prior))).all() else tuple(map(tuple, loss.tolist())),
    )
