"""What the findings rest on: the data, the method, its limits, and how to repeat it."""

import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import PurePath

import pandas as pd

from stattree.analysis.segments.estimates import CREDIBILITY_STANDARD
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.r_check import script_of, why_no_script
from stattree.analysis.segments.report.terms import Terms, counted, level, listed
from stattree.analysis.sources.source import Reconciliation
from stattree.report.document import Block, Bullets, Code, Facts, Paragraph, Table, TableColumn
from stattree.version import __version__

_LIBRARIES = ("numpy", "pandas", "scipy", "numba")
_MOST_SPELLINGS = 12


def _tables(result: SegmentFacts) -> dict[str, Reconciliation]:
    titles = ["Training data", "Holdout data"] if len(result.tables) > 1 else ["Data"]
    return dict(zip(titles, result.tables.values(), strict=True))


def _account(rows: Reconciliation) -> str:
    source = f" from {PurePath(rows.reading.source).name}" if rows.reading.source else ""
    # A few words are not enough to be sure of an encoding, so the reader is told which it was.
    if (encoding := rows.reading.layout.encoding) and not encoding.lower().startswith("utf"):
        source += f" (encoding {encoding})"
    text = f"{counted(rows.rows_read, 'row')} read{source}, "
    if not rows.left_out:
        return text + "all used."
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in rows.left_out.items())
    return f"{text}{rows.rows_used:,} used (left out, {reasons})."


def reconciliation_in_brief(terms: Terms) -> str:
    result = terms.result
    sentences = []
    for name, rows in _tables(result).items():
        sentences.append(f"{name}: {_account(rows)}")
        sentences += [
            f"Skipped in the file, {why}: {n:,}." for why, n in rows.reading.skipped.items()
        ]
        sentences += _repairs(rows, result.outcome.roles.get("cluster"))
    sentences += [f"The holdout is {result.holdout.description}."] if result.holdout else []
    return " ".join(sentences)


def _repairs(rows: Reconciliation, cluster: str | None) -> list[str]:
    """What reading changed in the columns that are used."""
    lines = []
    for name in rows.types:
        merged = rows.reading.merged.get(name)
        if merged and name == cluster:  # Its values name policyholders.
            lines.append(f"In {name}, merged {counted(len(merged), 'spelling')} with another.")
        elif merged:
            pairs = (f'"{spelling}" as "{to}"' for spelling, to in merged.items())
            lines.append(f"In {name}, read {listed(pairs, _MOST_SPELLINGS)}.")
        if gaps := rows.reading.gaps.get(name):
            words = (f'"{word}" ({counted(count, "row")})' for word, count in gaps.items())
            lines.append(f"In {name}, read {listed(words, _MOST_SPELLINGS)} as missing.")
    return lines


def reconciliation(terms: Terms) -> list[Block]:
    result, tables = terms.result, _tables(terms.result)
    counts = pd.DataFrame({name: _row_counts(rows) for name, rows in tables.items()}).fillna(0)
    order = ("Skipped", "Read", "Left out", "Used")
    lines = sorted(counts.index, key=lambda line: [*map(line.startswith, order)].index(True))
    columns = [
        TableColumn("line", "Rows"),
        *(TableColumn(name, None if len(tables) > 1 else "Count", "count") for name in tables),
    ]
    by_type: dict[str, list[str]] = {}
    for name, kind in result.reconciliation.types.items():
        by_type.setdefault(kind, []).append(name)
    types = pd.DataFrame({"type": list(by_type), "names": map(", ".join, by_type.values())})
    sentences = [f"{name}: " * (len(tables) > 1) + _account(rows) for name, rows in tables.items()]
    sentences += [f"The holdout is {result.holdout.description}."] if result.holdout else []
    repairs = dict.fromkeys(
        line
        for rows in tables.values()
        for line in _repairs(rows, result.outcome.roles.get("cluster"))
    )
    return [
        Paragraph(" ".join(sentences)),
        Table(
            counts.loc[lines].assign(line=lines),
            columns,
            "Reconciliation of the rows",
            name="Reconciliation",
        ),
        Table(
            types,
            [TableColumn("type", "Read as"), TableColumn("names", "Columns", "rule")],
            "The type of each column that is used",
            name="Column types",
        ),
        Bullets(list(repairs)),
    ]


def _row_counts(rows: Reconciliation) -> dict[str, int]:
    return {
        **{f"Skipped in the file: {why}": n for why, n in rows.reading.skipped.items()},
        "Read": rows.rows_read,
        **{f"Left out: {why}": n for why, n in rows.left_out.items()},
        "Used": rows.rows_used,
    }


def method(terms: Terms) -> list[Block]:
    result = terms.result
    outcome, options, tree = result.outcome, result.options, result.grown or result.tree
    origin = {
        "segment": "A decision tree was grown by rpart's method, and cut back to the splits that "
        "hold up.",
        "node_tests": "The tree was given, and every node was counted afresh from the data.",
        "rule_tests": "The segments were stated, and no tree was grown.",
    }[result.source]
    settings = {
        "Outcome": f"{terms.subject} ({outcome.kind})",
        **{role.capitalize(): name for role, name in outcome.roles.items()},
        "Level of the tests": level(options.alpha),
        "Level of the intervals": level(options.conf_level),
        "Full credibility": CREDIBILITY_STANDARD,
        "Seed": options.seed,
    }
    if result.adjustment.simulations:
        settings["Simulations"] = f"{result.adjustment.simulations:,}"
    if tree is not None:
        settings["Tree grown by"] = tree.origin
        settings["Predictors"] = listed((predictor.name for predictor in tree.predictors), 60)
    if tree is not None and tree.is_rpart:
        controls = {"method": tree.method, **asdict(tree.control)}
        controls |= {"split": tree.parms.split} if tree.method == "class" else {}
        settings["Tree settings"] = ", ".join(f"{key} = {value}" for key, value in controls.items())
    text = f"{origin} Each segment is compared with all other rows by the {outcome.test}."
    return [
        Paragraph(f"{text} {result.adjustment.description}"),
        Bullets(result.notes),
        Facts(settings),
    ]


def limits(terms: Terms) -> Bullets:
    result, outcome = terms.result, terms.result.outcome
    items = [
        "Association is not cause. A segment may differ because of something that the data do "
        "not hold, and acting on its rule need not change the outcome.",
        "The tests allow for sampling error only: not for errors in the data, for change over "
        "time, or for other analyses that were tried on the same rows.",
    ]
    if terms.is_searched and terms.has_segments:
        items.append(
            "The intervals do not allow for the search. A segment that was chosen for looking "
            "extreme will tend to look less so on new rows."
        )
    if result.source == "rule_tests":
        items.append(
            "The verdicts hold only if the segments were stated before seeing the outcome."
        )
    elif terms.has_segments:
        items.append(
            "A rule is one way to describe its rows. Another sample may give other cuts, or "
            "another variable that carries the same information."
        )
    if not outcome.cluster:
        items.append(
            "Rows are taken to be independent. If one policyholder has several, the p-values are "
            "too small until that column is named as the cluster."
        )
    if outcome.kind == "amount" and not outcome.cap:
        items.append("Large amounts are not capped, and a few of them can move a mean.")
    if outcome.expected:
        items.append("The expected values are taken as given, with no error of their own.")
    return Bullets(items)


def provenance(terms: Terms) -> list[Block]:
    result = terms.result
    hashes = {
        f"{name} (SHA-256 of the columns in use)": rows.data_hash
        for name, rows in _tables(result).items()
        if rows.data_hash
    }
    versions = [f"stattree {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {metadata.version(name)}" for name in _LIBRARIES]
    facts = Facts({**hashes, "Versions": ", ".join(versions)})
    if reason := why_no_script(result):
        return [facts, Paragraph(f"There is no R script, because {reason}.")]
    return [
        facts,
        Paragraph(
            "This R script repeats the work from the data, and compares its figures with those "
            "above. It does not repeat the adjusted p-values."
        ),
        Code(script_of(result), "r"),
    ]
