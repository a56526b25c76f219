"""A trained recipe of the recipes package, repeated step by step from the values that it stores."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from stattree.data.files.r_files import RObject
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of
from stattree.errors import ModelError
from stattree.interop import r_call
from stattree.interop.r_design import (
    Preprocessing,
    box_cox,
    filled,
    imputed,
    named_values,
    substituted,
    yeo_johnson,
)
from stattree.interop.r_fit import matrix, with_provenance
from stattree.tree.model import Tree
from stattree.tree.names import r_name

# These drop columns, reorder levels or pick rows. The fit itself records what came of them.
_KEEP_VALUES = frozenset(
    {"rm", "select", "zv", "nzv", "corr", "lincomb", "filter_missing", "relevel", "unorder"}
    | {"string2factor", "factor2string", "arrange", "sample", "slice", "downsample", "upsample"}
)
_ADVICE = "Save the rpart fit inside it, and use the data that bake() gives."


@dataclass
class _Recipe(Preprocessing):
    conditions: list[Expression] = field(default_factory=list)
    """What a row had to meet to be fitted."""
    final_levels: RObject = field(default_factory=lambda: RObject("null"))
    takes_new_levels: set[str] = field(default_factory=set)

    def change(self, name: str, template: str, **parts: float | str | list[str]) -> None:
        self.columns[name] = filled(template, x=self.columns[name], **parts)

    def computed(self, quosure: RObject) -> Expression:
        code = quosure.value[-1] if "quosure" in quosure.classes else quosure
        expression = r_call.variable(code)
        if expression is None or not self.columns.keys() >= set(columns_of(expression)):
            raise ModelError(f"computes {r_call.call_text(code)}")
        return substituted(expression, {Column(k): v for k, v in self.columns.items()})


def through_recipe(tree: Tree, recipe: RObject, outcome: str, *, is_strict: bool = False) -> Tree:
    """The tree, reading the columns that the recipe was given.

    `outcome` is the wrapper's name for the response. With `is_strict`, a factor's new level is
    refused even if a step would take it, since a workflow never lets it reach that step.
    """
    given = recipe.get("var_info")
    made = _Recipe({name: Column(name) for name in given.get("variable").strings})
    made.final_levels = recipe.get("levels")
    outcomes = _with_role(recipe.get("term_info"), "outcome") or _with_role(given, "outcome")
    names = []
    for step in recipe.get("steps").value:
        if "check" not in step.classes:
            names.append(step.classes[0])
            _repeat(made, step, outcomes)
    types, levels = recipe.get("ptype"), recipe.get("orig_lvls")
    open_factors: list[Predictor] = []
    for name in levels.names:
        is_fixed = is_strict and "factor" in types.get(name).classes
        known = tuple(levels.get(name).get("values").strings)
        if known:
            is_open = name in made.takes_new_levels and not is_fixed
            factor = Predictor(name, Column(name), "factor", known)
            (open_factors if is_open else made.inputs).append(factor)
    made.columns[outcome] = made.columns[outcomes[0]]
    if unknown := [n for n in parse_formula(tree.formula or "").columns if n not in made.columns]:
        raise ModelError(
            f"Its recipe made {', '.join(unknown[:5])} in a way that cannot be repeated. {_ADVICE}"
        )
    return with_provenance(
        made.applied(tree, types),
        subset=r_call.joined("&", made.conditions) if made.conditions else None,
        steps=tuple(names),
        open_factors=tuple(open_factors),
        is_resampled=bool({"step_downsample", "step_upsample"} & set(names)),
    )


def _with_role(info: RObject, role: str) -> list[str]:
    pairs = zip(info.get("variable").strings, info.get("role").strings, strict=True)
    return [name for name, its_role in pairs if its_role == role]


def _repeat(made: _Recipe, step: RObject, outcomes: list[str]) -> None:
    name, before = step.classes[0], dict(made.columns)
    kind = name.removeprefix("step_")
    if kind not in _STEPS and kind not in _KEEP_VALUES:
        raise ModelError(f"Its recipe has {name}(), which cannot be repeated. {_ADVICE}")
    try:
        if kind in _STEPS:
            _STEPS[kind](made, step)
    except ModelError as error:
        raise ModelError(
            f"In its recipe, {name}() {error}, which cannot be repeated. {_ADVICE}"
        ) from None
    changed = [key for key, value in made.columns.items() if before.get(key) is not value]
    if _is_set(step, "skip") and set(changed) - set(outcomes):
        raise ModelError(
            f"Its recipe has {name}(skip = TRUE), so R fits the tree on changed columns and "
            f"predicts from unchanged ones. {_ADVICE}"
        )


def _is_set(step: RObject, option: str) -> bool:
    return list(step.get(option).value) == [1]


def _number(step: RObject, option: str) -> float:
    return float(step.get(option).value[0])


def _standardise(made: _Recipe, step: RObject) -> None:
    for name, mean in named_values(step.get("means")).items():
        made.change(name, "x - mean", mean=mean)
    for name, deviation in named_values(step.get("sds")).items():
        made.change(name, "x/deviation", deviation=deviation)


def _range(made: _Recipe, step: RObject) -> None:
    ranges, ends = step.get("ranges"), {"a": _number(step, "min"), "b": _number(step, "max")}
    names = ranges.attribute("dimnames").value[1].strings
    for name, (low, high) in zip(names, matrix(ranges).T, strict=True):
        width = ends["b"] - ends["a"]
        made.change(
            name, "(x - low) * width/span + a", low=low, span=high - low, width=width, **ends
        )
        if step.get("clipping").type == "null" or _is_set(step, "clipping"):
            made.change(name, "pmin(pmax(x, a), b)", **ends)


def _log(made: _Recipe, step: RObject) -> None:
    base, offset = _number(step, "base"), _number(step, "offset")
    tail = ")" if base == np.e else ", base)"
    template = f"log(x + offset{tail}" if offset else f"log(x{tail}"
    if _is_set(step, "signed"):
        template = f"ifelse(abs(x) < 1, 0, sign(x) * log(abs(x){tail})"
    for name in step.get("columns").strings:
        made.change(name, template, base=base, offset=offset)


def _sqrt(made: _Recipe, step: RObject) -> None:
    for name in step.get("columns").strings:
        made.change(name, "sqrt(x)")


def _power(made: _Recipe, step: RObject) -> None:
    for name, power in named_values(step.get("lambdas")).items():
        x = made.columns[name]
        if "step_BoxCox" in step.classes:
            made.columns[name] = box_cox(x, 0 if abs(power) < 1e-3 else power)
        else:
            made.columns[name] = yeo_johnson(x, power)


def _impute(made: _Recipe, step: RObject) -> None:
    for statistic in ("means", "medians", "modes"):
        for name, value in named_values(step.get(statistic)).items():
            made.columns[name] = imputed(made.columns[name], value)


def _indicate_na(made: _Recipe, step: RObject) -> None:
    for name in step.get("columns").strings:
        flag = f"{step.get('prefix').strings[0]}_{name}"
        made.columns[flag] = filled("as.integer(is.na(x))", x=made.columns[name])


def _unknown(made: _Recipe, step: RObject) -> None:
    for name in step.get("objects").names:
        made.columns[name] = imputed(made.columns[name], step.get("new_level").strings[0])


def _pool(made: _Recipe, name: str, kept: list[str], other: str) -> None:
    made.takes_new_levels.update(columns_of(made.columns[name]))
    made.change(name, "ifelse(x %in% kept | is.na(x), x, other)", kept=kept, other=other)


def _novel(made: _Recipe, step: RObject) -> None:
    known = step.get("objects")
    for name in known.names:
        _pool(made, name, known.get(name).strings, step.get("new_level").strings[0])


def _other(made: _Recipe, step: RObject) -> None:
    for name in step.get("objects").names:
        plan = step.get("objects").get(name)
        if _is_set(plan, "collapse"):
            _pool(made, name, plan.get("keep").strings, plan.get("other").strings[0])


def _bin2factor(made: _Recipe, step: RObject) -> None:
    yes, no = step.get("levels").strings
    for name in step.get("columns").strings:
        made.change(name, "ifelse(x == 1, yes, no)", yes=yes, no=no)


def _cut(made: _Recipe, step: RObject) -> None:
    for name in step.get("breaks").names:
        x, breaks = made.columns[name], step.get("breaks").get(name).value
        banded = filled("cut(x, breaks, include.lowest = TRUE)", x=x, breaks=breaks)
        if _is_set(step, "include_outside_range"):
            labels = made.final_levels.get(name).get("values").strings
            if len(labels) != len(breaks) - 1:
                raise ModelError("has include_outside_range = TRUE before another step")
            open_ended = [-np.inf, *breaks[1:-1], np.inf]
            banded = filled("cut(x, breaks, labels)", x=x, breaks=open_ended, labels=labels)
        made.columns[name] = banded


def _dummy(made: _Recipe, step: RObject) -> None:
    for name in step.get("levels").names:
        terms = step.get("levels").get(name)
        levels = tuple(terms.attribute("values").strings)
        factor = Predictor(name, made.columns[name], "factor", levels)
        is_ordered = terms.attribute("dataClasses").strings == ["ordered"]
        usual = "contr.poly" if is_ordered else "contr.treatment"
        chosen = step.get("contrasts").get("ordered" if is_ordered else "unordered").strings
        if chosen not in ([], [usual]) and not _is_set(step, "one_hot"):
            raise ModelError(f"uses {chosen[0]}")
        count = len(levels) - (not _is_set(step, "one_hot"))
        numbered = [f"{name}_{place:0{len(str(count))}}" for place in range(1, count + 1)]
        if is_ordered and not _is_set(step, "one_hot"):
            made.add_polynomials(factor, numbered)
        else:
            named = [f"{name}_{r_name(level)}" for level in levels]
            if len(set(named)) < len(named):
                raise ModelError(f"gives two levels of {name} one name")
            made.add_dummies(factor, numbered if is_ordered else named)


def _interact(made: _Recipe, step: RObject) -> None:
    mark = step.get("sep").strings[0]
    for terms in step.get("objects").value:
        for label in terms.attribute("term.labels").strings:
            if ":" in label and (product := made.product(label.replace("`", ""))):
                made.columns[label.replace(":", mark)] = product


def _mutate(made: _Recipe, step: RObject) -> None:
    inputs = step.get("inputs")
    for name, quosure in zip(inputs.names or [""] * len(inputs.value), inputs.value, strict=True):
        expression = made.computed(quosure)
        made.columns[name or r_call.call_text(quosure.value[-1])] = expression


def _filter(made: _Recipe, step: RObject) -> None:
    made.conditions += [made.computed(quosure) for quosure in step.get("inputs").value]


def _naomit(made: _Recipe, step: RObject) -> None:
    for name in step.get("columns").strings:
        made.conditions.append(Call("!", (Call("is.na", (made.columns[name],)),)))


_STEPS: dict[str, Callable[[_Recipe, RObject], None]] = {
    **dict.fromkeys(("normalize", "center", "scale"), _standardise),
    **dict.fromkeys(("impute_mean", "impute_median", "impute_mode"), _impute),
    **dict.fromkeys(("BoxCox", "YeoJohnson"), _power),
    **dict.fromkeys(("mutate", "rename"), _mutate),
    "range": _range,
    "log": _log,
    "sqrt": _sqrt,
    "indicate_na": _indicate_na,
    "unknown": _unknown,
    "novel": _novel,
    "other": _other,
    "bin2factor": _bin2factor,
    "cut": _cut,
    "dummy": _dummy,
    "interact": _interact,
    "filter": _filter,
    "naomit": _naomit,
}
