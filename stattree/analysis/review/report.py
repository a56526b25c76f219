"""The report of a review."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from scipy import special

from stattree.analysis.periods import report as periods
from stattree.analysis.review.challenger import Challenge
from stattree.analysis.review.facts import ReviewFacts
from stattree.analysis.review.proof import Contest
from stattree.analysis.segments.report.basis import account_of
from stattree.analysis.wording import Scale
from stattree.messages import listed, named, say, say_count, sentences, worded
from stattree.report import document as doc
from stattree.report.formats import (
    format_interval,
    format_level,
    format_number,
    format_p,
    with_interval,
)
from stattree.report.pictures.experience import ONE_WAY_SIZE, Trace, plot_one_way
from stattree.tree.short_rules import ALL_ROWS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BY_PERIOD = 40


def review_document(review: ReviewFacts, *, is_brief: bool = False) -> doc.Document:
    scale, table = _scale(review), review.table
    title = say("Review of {model} for {subject}", model=_model(review), subject=scale.subject)
    question = say(
        "Where does {model} mispredict {subject}, and what would correcting it gain?",
        model=_model(review),
        subject=scale.subject,
    )
    opening = [doc.Heading(say("Question")), doc.Paragraph(question), doc.Heading(say("Answer"))]
    blocks: list[doc.Block] = [
        *([] if is_brief else opening),
        doc.Callout(_answer(review)),
        *(doc.Callout(text, "warning") for text in review.warnings),
        doc.Paragraph(_portfolio(review)),
    ]
    if len(table):
        blocks += [_summary(review), *map(doc.Paragraph, _cautions(review))]
    if is_brief:
        return doc.Document(title, blocks)
    if len(table):
        caption = say("Actual over the old expected, by the size of the correction, on unseen rows")
        blocks += [
            doc.Heading(say("The gain")),
            _contest_table(review.proof, say("As it stands"), say("Corrected"), say("Gain")),
            doc.Figure(lambda ax: plot_proof(review, ax), caption, size=ONE_WAY_SIZE),
            doc.Heading(say("The corrections")),
            _corrections(review),
            *_by_period(review),
        ]
    if review.challenge:
        blocks += _challenge(review.challenge, review)
    accounts = map(account_of, review.segments.tables.values())
    blocks += [
        doc.Heading(say("Method"), brief=False),
        doc.Paragraph(_method(review), brief=False),
        doc.Bullets([*accounts, *map(worded, review.notes)]),
    ]
    return doc.Document(title, blocks)


def _scale(review: ReviewFacts) -> Scale:
    segments = review.segments
    return Scale(segments.outcome, segments.table["estimate"].iloc[0], segments.options.conf_level)


def _model(review: ReviewFacts) -> str:
    return named(review.segments.outcome.roles["expected"])


def _subjects(review: ReviewFacts) -> list[str]:
    """What each row's correction is about."""
    return [
        listed(map(named, names)) if names else say("the overall level")
        for names in review._variables
    ]


def _rules(review: ReviewFacts) -> list[str]:
    pairs = zip(review._short_rules, review._variables, strict=True)
    return [worded(rule if names else ALL_ROWS) for rule, names in pairs]


def _answer(review: ReviewFacts) -> str:
    proof, options, count = (
        review.proof,
        review.segments.options,
        review.table["correction"].nunique(),
    )
    if not count:
        return say(
            "No correction to {model} holds up at the {level} level, once the search is allowed "
            "for.",
            model=_model(review),
            level=format_level(options.alpha),
        )
    found = say_count(
        "{count} correction to {model} holds up, allowing for the search.",
        "{count} corrections to {model} hold up, allowing for the search.",
        count,
        model=_model(review),
    )
    facts = _gain_facts(proof, options.conf_level)
    if proof.gain > 0 and proof.p_value <= options.alpha:
        gain = say(
            "On rows that played no part in the search, the deviance falls by {gain} "
            "({interval} {limits}; {p}).",
            **facts,
        )
    else:
        gain = say(
            "No gain is shown on rows that played no part in the search: the fall in deviance is "
            "{gain} ({interval} {limits}; {p}).",
            **facts,
        )
    return sentences([found, gain])


def _gain_facts(contest: Contest, level: float) -> dict[str, str]:
    return {
        "gain": format_number(contest.gain, "number", 3),
        "interval": say("{level} CI", level=format_level(level)),
        "limits": format_interval(contest.gain_low, contest.gain_high, "number", 3),
        "p": format_p(contest.p_value),
    }


def _portfolio(review: ReviewFacts) -> str:
    scale, segments = _scale(review), review.segments
    root = segments.table.iloc[0]
    text = say(
        "Over {rows} rows, the actual is {actual} against {expected} expected: {ratio}.",
        rows=format_number(root["n"], "count"),
        actual=scale.total(root["actual"]),
        expected=scale.total(root["expected"]),
        ratio=scale.with_limits(root["estimate"], root["conf_low"], root["conf_high"]),
    )
    if not segments.holdout:
        return text
    held = say(
        "These are the rows of the holdout, which is {description}.",
        description=segments.holdout.description,
    )
    return sentences([text, held])


def _summary(review: ReviewFacts) -> doc.Table:
    table = review.table
    rows = table.assign(subject=_subjects(review), raised=table["moved"].clip(lower=0))
    rows = rows.assign(lowered=rows["raised"] - rows["moved"])
    summary = rows.groupby("correction", as_index=False).agg(
        subject=("subject", "first"),
        classes=("rule", "size"),
        low=("multiplier", "min"),
        high=("multiplier", "max"),
        raised=("raised", "sum"),
        lowered=("lowered", "sum"),
        p_adjusted=("p_adjusted", "first"),
        p_floor=("p_floor", "first"),
    )
    scale = _scale(review)
    columns = [
        doc.TableColumn("correction", say("No."), "id"),
        doc.TableColumn("subject", say("Correction"), "rule"),
        doc.TableColumn("classes", say("Classes"), "count"),
        doc.TableColumn("low", say("Lowest multiplier"), "ratio"),
        doc.TableColumn("high", say("Highest multiplier"), "ratio"),
        scale.total_column("raised", say("Adds")),
        scale.total_column("lowered", say("Takes off")),
        doc.TableColumn("p_adjusted", say("Adjusted p"), "p", floor="p_floor"),
    ]
    note = say(
        "Each correction holds up given those above it. It raises the expected outcome in some "
        "classes, and lowers it in others."
    )
    return doc.Table(
        summary,
        columns,
        say("The corrections, in the order found"),
        name=say("Summary of corrections"),
        note=note,
    )


def _cautions(review: ReviewFacts) -> list[str]:
    if not (found := review.segments.periods):
        return []
    rules, numbers = _rules(review), review.table["correction"].tolist()
    return [
        say(
            "Correction {number}, {rule}: {caution}",
            number=numbers[node - 2],
            rule=rules[node - 2],
            caution=text,
        )
        for node, text in periods.cautions(found).items()
        if 2 <= node < len(rules) + 2
    ]


def _corrections(review: ReviewFacts) -> doc.Table:
    scale, table = _scale(review), review.table
    header = with_interval(say("Multiplier"), scale.conf_level)
    columns = [
        doc.TableColumn("correction", say("No."), "id"),
        doc.TableColumn("name", say("Class"), "rule"),
        *scale.totals_columns(table.drop(columns=["n"] if "exposure" in table else [])),
        doc.TableColumn("multiplier", header, "ratio", interval=("conf_low", "conf_high")),
        scale.total_column("moved", say("Moves")),
    ]
    note = say(
        "A row's expected outcome is multiplied by one class of each correction. The multipliers "
        "are fitted together and shrunk for selection, so each differs from its own actual over "
        "expected."
    )
    caption = say("The classes and multipliers of each correction")
    return doc.Table(
        table.drop(columns="rule").assign(name=_rules(review)),
        columns,
        caption,
        name=say("Corrections"),
        note=note,
    )


def _by_period(review: ReviewFacts) -> list[doc.Block]:
    if not (found := review.segments.periods):
        return []
    scale, name = _scale(review), named(found.name)
    names = dict(enumerate(_rules(review), 2))
    moved = review.table.query("correction > 0")["moved"].abs().sort_values(ascending=False)
    if moved.empty:
        return []
    largest, shown = (
        {int(at) + 2: names[int(at) + 2] for at in sorted(moved.index[:most])}
        for most in (periods.MOST_TRACES, _MOST_BY_PERIOD)
    )
    caption = say("Each class by {name}", name=name)
    return [
        doc.Heading(say("By {name}", name=name)),
        periods.period_figure(found, scale, largest),
        periods.period_table(found, scale, shown, say("Class"), caption, say("By period")),
    ]


def _contest_table(contest: Contest, first: str, second: str, sheet: str) -> doc.Table:
    rows = pd.DataFrame(
        {
            "model": [first, second],
            "deviance": [contest.deviance_before, contest.deviance_after],
            "gini": [contest.gini_before, contest.gini_after],
        }
    )
    columns = [
        doc.TableColumn("model", say("Model")),
        doc.TableColumn("deviance", say("Deviance"), "amount"),
        doc.TableColumn("gini", say("Gini"), "decimal"),
    ]
    caption = say(
        "Two predictions of the same {rows} rows", rows=format_number(contest.rows, "count")
    )
    return doc.Table(
        rows,
        columns,
        caption,
        name=sheet,
        note=say("A lower deviance is better, and a higher Gini."),
    )


def _challenge(challenge: Challenge, review: ReviewFacts) -> list[doc.Block]:
    scale, overall, options = _scale(review), challenge.overall, review.segments.options
    model, rival = _model(review), named(challenge.name)
    facts = {"model": model, "rival": rival, **_gain_facts(overall, options.conf_level)}
    if overall.p_value > options.alpha:
        verdict = say(
            "Neither {model} nor {rival} is shown to be better: the fall in deviance from the "
            "first to the second is {gain} ({interval} {limits}; {p}).",
            **facts,
        )
    elif overall.gain > 0:
        verdict = say(
            "{rival} is better than {model} overall: the deviance falls by {gain} ({interval} "
            "{limits}; {p}).",
            **facts,
        )
    else:
        facts |= {
            "gain": format_number(-overall.gain, "number", 3),
            "limits": format_interval(-overall.gain_high, -overall.gain_low, "number", 3),
        }
        verdict = say(
            "{model} is better than {rival} overall: the deviance is lower by {gain} ({interval} "
            "{limits}; {p}).",
            **facts,
        )
    caution = say(
        "Both are taken as given. A model that was fitted to these rows looks better than it is."
    )
    winners = {"expected": model, "challenger": rival, "neither": say("neither")}
    rows = challenge.segments.assign(
        name=list(map(worded, challenge.short_rules)),
        winner=[winners[x] for x in challenge.segments["better"]],
    )
    columns = [
        doc.TableColumn("name", say("Segment"), "rule"),
        scale.size_column,
        scale.total_column("actual", say("Actual")),
        scale.total_column("expected", model),
        scale.total_column("challenger", rival),
        doc.TableColumn("p_adjusted", say("Adjusted p"), "p"),
        doc.TableColumn("winner", say("Better")),
    ]
    caption = say(
        "Double lift: actual over {model}, by how far {rival} departs from it",
        model=model,
        rival=rival,
    )
    note = say(
        "The segments were chosen from the two predictions alone. The tests are paired, with "
        "Holm's adjustment."
    )
    return [
        doc.Heading(say("Against {rival}", rival=rival)),
        doc.Paragraph(sentences([verdict, caution])),
        _contest_table(overall, model, rival, say("Challenger")),
        doc.Figure(lambda ax: plot_challenge(challenge, review, ax), caption, size=ONE_WAY_SIZE),
        doc.Table(
            rows,
            columns,
            say("Where the two models disagree"),
            name=say("Disagreements"),
            note=note,
        ),
    ]


def _method(review: ReviewFacts) -> str:
    search = say(
        "Corrections are proposed one at a time, as classes of one variable or as cells of two. "
        "The simpler is preferred, and the first that does not hold up ends the search."
    )
    proof = say("The gain is measured on the holdout.")
    if review.folds:
        proof = say(
            "The gain is measured in {folds} folds, each predicted by a search of the other rows.",
            folds=review.folds,
        )
    return sentences([search, worded(review.adjustment.description), proof])


def plot_proof(review: ReviewFacts, ax: Axes | None) -> Axes:
    return _plot_lift(review.proof, review, say("Corrected"), ax)


def plot_challenge(challenge: Challenge, review: ReviewFacts, ax: Axes | None) -> Axes:
    return _plot_lift(challenge.overall, review, named(challenge.name), ax)


def _plot_lift(contest: Contest, review: ReviewFacts, name: str, ax: Axes | None) -> Axes:
    lift = contest.lift.div(contest.lift["before"], axis=0)
    width = special.ndtri((1 + review.segments.options.conf_level) / 2) * lift["standard_error"]
    traces = [
        Trace(say("Actual"), lift["actual"], lift["actual"] - width, lift["actual"] + width),
        Trace(name, lift["after"], lift["after"], lift["after"]),
    ]
    return plot_one_way(
        [str(number) for number in range(1, len(lift) + 1)],
        traces,
        reference=1.0,
        reference_label=_model(review),
        joined=len(lift),
        xlabel=say("Groups of rows, from the most lowered to the most raised"),
        ylabel=say("Share of {model}", model=_model(review)),
        ax=ax,
    )
