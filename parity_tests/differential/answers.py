"""One call's answer from R and from stattree, in the same plain form."""

import numpy as np

import stattree as st

FIT = """
library(rpart); library(survival)
if (!is.null(options$parms$loss)) options$parms$loss <- do.call(rbind, options$parms$loss)
set.seed(options$seed)
options$seed <- NULL
arguments <- list(as.formula(formula), data = quote(d), method = method, x = TRUE)
fit <- do.call(rpart, c(arguments, options))"""

_DESCRIBE = """
frame <- fit$frame
sides <- function(i) if (abs(fit$splits[i, "ncat"]) > 1)
  fit$csplit[fit$splits[i, "index"], seq_len(fit$splits[i, "ncat"])] - 2
fit$call <- NULL
list(
  number = as.integer(rownames(frame)), frame = frame[1:8],
  details = if (!is.null(frame$yval2)) unname(frame$yval2),
  variables = rownames(fit$splits), splits = if (NROW(fit$splits)) unname(fit$splits),
  sides = lapply(seq_len(NROW(fit$splits)), sides),
  cptable = unname(fit$cptable), importance = as.list(fit$variable.importance),
  where = unname(fit$where),
  predicted = unname(predict(fit, new_data, type = "vector")),
  text = capture.output(print(fit))
)
"""


def r_inputs(call):
    return {"formula": call.formula, "d": call.data, "method": call.method, "options": call.options}


def ask_r(r, call):
    answer = r(FIT + _DESCRIBE, new_data=call.new_data, **r_inputs(call))
    frame, nodes, place = answer["frame"], {}, 0
    for row, number in enumerate(answer["number"]):
        nodes[number] = node = {
            "n": frame["n"][row],
            "weight": frame["wt"][row],
            "risk": frame["dev"][row],
            "value": frame["yval"][row],
            "details": answer["details"][row] if answer["details"] else [],
            "complexity": frame["complexity"][row],
        }
        n_primary = (frame["var"][row] != "<leaf>") + frame["ncompete"][row]
        for role, count in (("primaries", n_primary), ("surrogates", frame["nsurrogate"][row])):
            node[role] = [_r_split(answer, place + step) for step in range(count)]
            place += count
    return {
        "nodes": nodes,
        "cptable": np.array(answer["cptable"], float),
        "importance": {name: value[0] for name, value in dict(answer["importance"]).items()},
        "where": [answer["number"][place - 1] for place in answer["where"]],
        "predicted": answer["predicted"],
        "text": answer["text"],
    }


def _r_split(answer, place):
    count, direction, improve, cut, adj = answer["splits"][place]
    sides = answer["sides"][place]
    question = {"sides": list(map(int, sides))} if sides else {"cut": cut, "below": int(direction)}
    return {
        "variable": answer["variables"][place],
        **question,
        "count": count,
        "improve": improve,
        "adj": adj,
    }


def fit(call):
    return st.rpart(call.formula, call.data, method=call.method, **call.options)


def ask_stattree(tree, call):
    def plain(split):
        question = (
            {"sides": list(split.sides)}
            if split.sides
            else {"cut": split.cut, "below": split.below}
        )
        numbers = {name: getattr(split, name) for name in ("count", "improve", "adj")}
        return {"variable": tree.predictors[split.variable].name, **question, **numbers}

    fields = ("n", "weight", "risk", "value", "details", "complexity")
    nodes = {
        node.number: {
            **{name: getattr(node, name) for name in fields},
            "primaries": [plain(split) for split in node.splits[: 1 + len(node.competitors)]],
            "surrogates": [plain(split) for split in node.surrogates],
        }
        for node in tree.nodes
    }
    return {
        "nodes": nodes,
        "cptable": tree.cptable.to_numpy(float)[:, :5],
        "importance": tree.variable_importance.to_dict(),
        "where": tree.apply().tolist(),
        "predicted": tree.predict(call.new_data, type="vector").tolist(),
        "text": str(tree).splitlines(),
    }


def is_close(a, b, tolerance=1e-8):
    """Whether two plain values agree, to a relative tolerance where they are numbers."""
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(is_close(a[key], b[key], tolerance) for key in a)
    if isinstance(a, str):
        return a == b
    if isinstance(a, list | tuple | np.ndarray):
        return len(a) == len(b) and all(map(is_close, a, b, [tolerance] * len(a)))
    a, b = (np.nan if value is None else value for value in (a, b))
    return a == b or abs(a - b) <= tolerance * max(abs(a), abs(b)) + 1e-13 or (a != a and b != b)


def first_difference(a, b):
    """Where two answers first part, as (part, node number or None). None if they agree."""
    for part in (
        ("n", "weight", "risk", "value", "primaries", "surrogates"),
        ("details", "complexity"),
    ):
        for number in a["nodes"]:
            for name in part:
                if not is_close(a["nodes"][number][name], b["nodes"][number][name]):
                    return name, number
    if not is_close(a["cptable"][:, :3], b["cptable"][:, :3]):
        return "cptable", None
    for name in ("importance", "where", "predicted", "text"):
        if not is_close(a[name], b[name]):
            return name, None
    return None if is_close(a["cptable"], b["cptable"]) else ("xerror", None)
