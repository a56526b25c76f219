"""What the findings rest on: the data, the method, its limits, and how to repeat it."""

import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import PurePath

from stattree.analysis.segments.estimates import CREDIBILITY_STANDARD
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.r_check import why_no_script
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.sources.source import Reconciliation
from stattree.analysis.wording import ROLE_NAMES
from stattree.data.reading_notes import reading_notes, skip_reason
from stattree.messages import joined, listed, named, say, say_count, sentences, worded
from stattree.report.document import Block, Bullets, Facts, Paragraph
from stattree.report.formats import format_level
from stattree.tree.privacy import private_columns
from stattree.version import __version__

_LIBRARIES = ("numpy", "pandas", "scipy", "numba")
_MOST_SPELLINGS = 12
_MOST_NAMES = 30


def _tables(result: SegmentFacts) -> dict[str, Reconciliation]:
    titles = (
        [say("Training data"), say("Holdout data")] if len(result.tables) > 1 else [say("Data")]
    )
    return dict(zip(titles, result.tables.values(), strict=True))


def account_of(rows: Reconciliation) -> str:
    """What became of one table's rows."""
    facts = {"rows": say_count("{count:,} row", "{count:,} rows", rows.rows_read)}
    read = say("{rows} read", **facts)
    if source := rows.reading.source and PurePath(rows.reading.source).name:
        read = say("{rows} read from {source}", **facts, source=source)
    # A few words are not enough to be sure of an encoding, so the reader is told which it was.
    if (encoding := rows.reading.layout.encoding) and not encoding.lower().startswith("utf"):
        read = say("{read} (encoding {encoding})", read=read, encoding=encoding)
    parts = [say("{read}, all used.", read=read)]
    if rows.left_out:
        reasons = (
            say("{reason}: {count:,}", reason=why, count=n) for why, n in rows.left_out.items()
        )
        parts[0] = say(
            "{read}, {count:,} used (left out, {reasons}).",
            read=read,
            count=rows.rows_used,
            reasons=joined(say("; "), reasons),
        )
    parts += [
        say("Skipped in the file, {reason}: {count:,}.", reason=skip_reason(why), count=count)
        for why, count in rows.reading.skipped.items()
    ]
    return sentences(parts)


def _accounts(result: SegmentFacts, *, titled: bool) -> list[str]:
    parts = [
        say("{name}: {text}", name=name, text=account_of(rows)) if titled else account_of(rows)
        for name, rows in _tables(result).items()
    ]
    if result.holdout:
        parts.append(say("The holdout is {rows}.", rows=result.holdout.description))
    return parts


def _repairs(result: SegmentFacts) -> list[str]:
    """What reading changed in the columns that are used."""
    private = {result.outcome.roles.get("cluster")}
    private |= private_columns(tree) if (tree := result.grown or result.tree) else set()
    lines: list[str] = []
    for rows in result.tables.values():
        lines += reading_notes(rows.reading, rows.types)
        for column in rows.types:
            name, merged = named(column), rows.reading.merged.get(column)
            if merged and column in private:
                lines.append(
                    say_count(
                        "In {name}, merged {count:,} spelling with another.",
                        "In {name}, merged {count:,} spellings with another.",
                        len(merged),
                        name=name,
                    )
                )
            elif merged:
                pairs = (say('"{typed}" as "{level}"', typed=a, level=b) for a, b in merged.items())
                lines.append(
                    say("In {name}, read {pairs}.", name=name, pairs=listed(pairs, _MOST_SPELLINGS))
                )
            if gaps := rows.reading.gaps.get(column):
                words = (
                    say_count('"{word}" ({count:,} row)', '"{word}" ({count:,} rows)', n, word=word)
                    for word, n in gaps.items()
                )
                shown = listed(words, _MOST_SPELLINGS)
                lines.append(say("In {name}, read {words} as missing.", name=name, words=shown))
    return list(dict.fromkeys(lines))


def reconciliation_in_brief(terms: Terms) -> str:
    return sentences([*_accounts(terms.result, titled=True), *_repairs(terms.result)])


def reconciliation(terms: Terms) -> list[Block]:
    result = terms.result
    by_type: dict[str, list[str]] = {}
    for name, kind in result.reconciliation.types.items():
        by_type.setdefault(kind, []).append(named(name))
    roles = {
        worded(ROLE_NAMES[role]).capitalize(): named(name)
        for role, name in result.outcome.roles.items()
    }
    types: dict[str, str] = {
        say("Read as {kind}", kind=kind): listed(names, _MOST_NAMES)
        for kind, names in by_type.items()
    }
    return [
        Paragraph(sentences(_accounts(result, titled=len(result.tables) > 1))),
        Facts({say("Outcome"): terms.scale.subject, **roles, **types}),
        Bullets(_repairs(result)),
    ]


def method(terms: Terms) -> list[Block]:
    result = terms.result
    origin = {
        "segment": say("A decision tree was grown, and cut back to the splits that hold up."),
        "node_tests": say("The tree was given, and every node was counted afresh from the data."),
        "rule_tests": say("The segments were stated, and no tree was grown."),
    }[result.source]
    test = result.outcome.test
    compared = say("Each segment is compared with all other rows by the {test}.", test=test)
    if terms.is_against_expected:
        compared = say("Each segment is compared with its expected total by the {test}.", test=test)
    tool = say(
        "The figures come from stattree {version}, with the seed {seed}.",
        version=__version__,
        seed=result.options.seed,
    )
    text = sentences([origin, compared, result.adjustment.description, tool])
    return [Paragraph(text), Bullets(result.notes)]


def limits(terms: Terms) -> Bullets:
    result, outcome = terms.result, terms.result.outcome
    items = [
        say(
            "The tests allow for sampling error only: not for errors in the data, for change over "
            "time, or for other analyses that were tried on the same rows."
        )
    ]
    if has_findings := terms.nodes["significant"].iloc[1:].any():
        items.append(
            say(
                "Association is not cause. A segment may differ because of something that the data "
                "do not hold, and acting on its rule need not change the outcome."
            )
        )
    if result.source == "rule_tests":
        items.append(
            say("The verdicts hold only if the segments were stated before seeing the outcome.")
        )
    elif has_findings:
        items.append(
            say(
                "A rule is one way to describe its rows. Another sample may give other cuts, or "
                "another variable that carries the same information."
            )
        )
    if not outcome.cluster:
        items.append(
            say(
                "Rows are taken to be independent. If one policyholder has several, the p-values "
                "are too small until that column is named as the cluster."
            )
        )
    if outcome.kind == "amount" and not outcome.cap:
        items.append(say("No cap was applied here, and a few large amounts can move a mean."))
    if outcome.expected:
        items.append(say("The expected values are taken as given, with no error of their own."))
    return Bullets(items)


def provenance(terms: Terms) -> list[Block]:
    result, options = terms.result, terms.result.options
    facts: dict[str, object] = {
        say("Level of the tests"): format_level(options.alpha),
        say("Level of the intervals"): format_level(options.conf_level),
        say("Full credibility"): CREDIBILITY_STANDARD,
        say("Seed"): options.seed,
    }
    if result.adjustment.simulations:
        facts[say("Simulations")] = f"{result.adjustment.simulations:,}"
    if tree := result.grown or result.tree:
        facts[say("Tree grown by")] = tree.origin
        facts[say("Predictors")] = listed((named(each.name) for each in tree.predictors), 60)
    if tree and tree.is_rpart:
        controls = {"method": tree.method, **asdict(tree.control)}
        controls |= {"split": tree.parms.split} if tree.method == "class" else {}
        settings = ", ".join(f"{key} = {value}" for key, value in controls.items())
        facts[say("Tree settings")] = settings
    for name, rows in _tables(result).items():
        if rows.data_hash:
            facts[say("{name} (SHA-256 of the columns in use)", name=name)] = rows.data_hash
    versions = [f"stattree {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {metadata.version(name)}" for name in _LIBRARIES]
    facts[say("Versions")] = ", ".join(versions)
    script = say(
        "Saved as a .R file, the result gives a script that repeats its counts and classic tests "
        "from the data."
    )
    if reason := why_no_script(result):
        script = say("There is no R script, because {reason}.", reason=reason)
    return [Facts(facts), Paragraph(script)]
