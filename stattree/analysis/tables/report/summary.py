"""The first page: the question, the answer, and a few lines on each factor that matters."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.periods.report import cautions
from stattree.analysis.segments.report.findings import cap_sentence
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.tables.report.views import BasisView
from stattree.messages import listed, named, say, say_count, sentences
from stattree.report.formats import format_level, format_number

_MOST_NAMED = 8
_MOST_DESCRIBED = 6
_LARGE_SHARE = 0.25


def question(views: Sequence[BasisView]) -> str:
    first = views[0]
    names = dict.fromkeys(named(factor.name) for factor in first.basis.factors)
    return say(
        "How does the {measure} vary with {factors}, and which differences are more than chance?",
        measure=listed(dict.fromkeys(view.scale.measure for view in views)),
        factors=listed(names, _MOST_NAMED),
    )


def answer(views: Sequence[BasisView]) -> str:
    return sentences(part for view in views for part in _answer(view, is_alone=len(views) == 1))


def _ranked(view: BasisView, pairs: bool) -> tuple[list[str], list[str]]:
    """The factors, or the pairs, that differ, the strongest first; and those that do not."""
    tests = view.tests[[len(view.terms[name]) == 1 + pairs for name in view.tests["factor"]]]
    found = tests[tests["significant"]].sort_values(
        ["p_value", "statistic"], ascending=[True, False]
    )
    others = tests[tests["verdict"] == "not significant"]
    return found["factor"].tolist(), others["factor"].tolist()


def _answer(view: BasisView, is_alone: bool) -> Iterator[str]:
    measure, root = view.measure, view.root
    if view.is_absolute:
        facts = {"measure": measure, "estimate": view.scale.number(root.estimate)}
        yield {
            "higher": say("The {measure} is {estimate} in all, significantly above 100%.", **facts),
            "lower": say("The {measure} is {estimate} in all, significantly below 100%.", **facts),
        }.get(root.verdict, say("The {measure} is {estimate} in all, in line with 100%.", **facts))

    def names(terms: list[str], either: bool = False) -> str:
        return listed(map(view.name, terms), _MOST_NAMED, either=either)

    (found, others), (pairs, apart) = _ranked(view, pairs=False), _ranked(view, pairs=True)
    if found:
        if view.is_absolute:
            yield say("It varies with {names}.", names=names(found))
        else:
            yield say("The {measure} varies with {names}.", measure=measure, names=names(found))
        if others and is_alone:
            yield say("No overall difference is shown for {names}.", names=names(others, True))
    elif others:
        yield say(
            "The {measure} shows no overall difference by {names}.",
            measure=measure,
            names=names(others, True),
        )
    if pairs:
        yield say("The effect of one factor depends on the other in {names}.", names=names(pairs))
    elif apart and (is_alone or not (found or others)):
        yield say("No interaction is shown in {names}.", names=names(apart, True))
    if not (found or others or pairs or apart):
        yield say("No factor could be tested as a whole for the {measure}.", measure=measure)
    if lone := _with_lone_levels(view):
        yield say("Even so, a level of {names} stands out.", names=names(lone))


def _with_lone_levels(view: BasisView) -> list[str]:
    """Factors with a significant level, though no difference as a whole."""
    if view.root.significant:
        return []
    others = _ranked(view, pairs=False)[1]
    return [name for name in others if view.rows(name)["significant"].any()]


def portfolio(views: Sequence[BasisView]) -> str:
    parts: list[str] = []
    for view in views:
        root, scale = view.root, view.scale
        facts = {
            "size": Terms(view.basis.levels).size(root.n),
            "measure": view.measure,
            "estimate": scale.with_limits(root.estimate, root.conf_low, root.conf_high),
        }
        if view.is_absolute:
            totals = {"actual": scale.total(root.actual), "expected": scale.total(root.expected)}
            text = say(
                "Over all {size}, the actual is {actual} and the expected {expected}.",
                size=facts["size"],
                **totals,
            )
            parts.append(say("{name}: {text}", name=view.title, text=text) if views[1:] else text)
        elif view is views[0] or root.n != views[0].root.n:
            parts.append(say("Over all {size}, the {measure} is {estimate}.", **facts))
        else:
            parts.append(say("The {measure} is {estimate}.", **facts))
        parts.append(cap_sentence(Terms(view.basis.levels)))
        if weights := scale.outcome.roles.get("weights"):
            parts.append(say("Rows are weighted by {name}.", name=named(weights)))
            if view.basis.amount:
                parts[-1] = say("By amount, each row counts as its {name}.", name=named(weights))
    options = views[0].basis.levels.options
    level = format_level(options.alpha)
    standard = say("The tests are at the {level} level, and allow for their number.", level=level)
    if options.adjust == "none":
        standard = say(
            "The tests are at the {level} level, with no allowance for their number.", level=level
        )
    return sentences([*reversed(dict.fromkeys(reversed(parts))), standard])


def remarks(views: Sequence[BasisView]) -> list[str]:
    items: list[str] = []
    for view in views:
        terms = [*_ranked(view, False)[0], *_ranked(view, True)[0], *_with_lone_levels(view)]
        masked = view.tests["p_given_others_adjusted"] <= view.basis.levels.options.alpha
        terms += [name for name in view.tests["factor"][masked] if name not in terms]
        for term in terms[: max(_MOST_DESCRIBED // len(views), 1)]:
            name = view.name(term)
            if len(views) > 1:
                name = say("{name} ({basis})", name=name, basis=view.title)
            items.append(say("{name}: {text}", name=name, text=described(view, term)))
    return items or [
        say(
            "This does not show that the portfolio is uniform: the interval of each level says how "
            "large a difference could still be there."
        )
    ]


def described(view: BasisView, term: str) -> str:
    """What a term's table shows, in a few sentences."""
    test, rows = view.test(term), view.rows(term)
    is_pair = len(view.terms[term]) > 1
    parts, shown = [], rows.iloc[:0]
    if test.significant and is_pair:
        parts.append(_interaction(view, rows))
    elif test.significant or (rows["significant"].any() and not (is_pair or view.root.significant)):
        # The limits pick the levels, so that a thin one is not named for its luck.
        rows = rows if test.significant else rows[rows["significant"]]
        middle = view.root.estimate
        high = rows[rows["estimate"] > middle].nlargest(1, "conf_low")
        low = rows[rows["estimate"] < middle].nsmallest(1, "conf_high")
        shown = pd.concat([high, low])
        parts += [_level(view, row) for row in shown.itertuples()]
    parts.append(_given_others(view, test))
    parts += _cautions(view, view.rows(term), shown)
    if any(parts):
        return sentences(parts)
    if test.verdict == "untested":
        return say("It could not be tested as a whole.")
    if is_pair:
        return say("The cells are in line with what the two factors give apart.")
    return say("The levels differ no more than chance would explain.")


def _level(view: BasisView, row: Any) -> str:
    facts = {"level": row.title, "estimate": view.scale.quantity(row.estimate)}
    is_high, ratio = row.estimate > view.root.estimate, row.estimate / view.root.estimate
    if not (view.is_absolute or view.scale.outcome.distribution.is_signed):
        facts["estimate"] = say(
            "{estimate}, or {ratio} times the portfolio",
            estimate=facts["estimate"],
            ratio=format_number(ratio, "ratio"),
        )
    if is_high:
        return say("High for “{level}”, at {estimate}.", **facts)
    return say("Low for “{level}”, at {estimate}.", **facts)


@np.errstate(divide="ignore", invalid="ignore")
def _interaction(view: BasisView, rows: pd.DataFrame) -> str:
    """The cell whose interval lies furthest from what the two factors give apart."""
    gap = (rows["estimate"] - rows["main_effects"]).abs()
    side = rows["conf_low"].where(rows["estimate"] > rows["main_effects"], rows["conf_high"])
    row = rows.iloc[(gap / (rows["estimate"] - side).abs()).fillna(0).argmax()]
    return say(
        "For “{cell}” the figure is {estimate}, where the two factors apart would give {apart}.",
        cell=row.title,
        estimate=view.scale.quantity(row.estimate),
        apart=view.scale.quantity(row.main_effects),
    )


def _given_others(view: BasisView, test: Any) -> str:
    own = set(view.terms[test.factor])
    if all(own >= set(other) for other in view.terms.values()):
        return ""
    alpha = view.basis.levels.options.alpha
    if test.p_given_others_adjusted <= alpha:
        if test.significant:
            return say("This holds when the other factors are allowed for.")
        return say("A difference shows only when the other factors are allowed for.")
    if not test.significant or np.isnan(test.p_given_others):
        return ""
    if test.p_given_others > alpha:
        return say("The other factors may explain this: it is not significant beside them.")
    return say("The evidence is weaker when the other factors are allowed for.")


def _cautions(view: BasisView, rows: pd.DataFrame, shown: pd.DataFrame) -> Iterator[str]:
    row: Any
    for row in shown.itertuples():
        is_high = row.estimate > view.root.estimate
        if is_high and _LARGE_SHARE <= getattr(row, "largest_share", 0) <= 1:
            share = format_number(row.largest_share, "percent", 0)
            yield say(
                "One row makes up {share} of the total for “{level}”.", share=share, level=row.title
            )
    if not (periods := view.basis.levels.periods):
        return
    found = cautions(periods)
    unsteady = rows[rows["node"].isin(list(found))].sort_values("p_adjusted", kind="stable")
    groups: dict[str, list[str]] = {}
    for row in unsteady.itertuples():
        groups.setdefault(found[row.node], []).append(row.title)
    for caution, levels in groups.items():
        yield say_count(
            "Caution for level {levels}.",
            "Caution for levels {levels}.",
            len(levels),
            levels=listed(levels, 4),
        )
        yield caution
