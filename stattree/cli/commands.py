"""A function for each command. It returns the exit status."""

import contextlib
import importlib
import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import stattree as st
from stattree.cli import console, flags
from stattree.data.files.read import as_frame
from stattree.errors import StattreeError
from stattree.interop.parquet_sets import is_parquet_set
from stattree.messages import in_language
from stattree.report.labels import read_labels
from stattree.report.result import Result, check_outputs


def demo(options: Namespace) -> int:
    _check_outputs(options)
    _deliver(importlib.import_module(f"stattree.demos.{options.name}").run(), options)
    return 0


def report(options: Namespace) -> int:
    route = _route(options)
    holdout = getattr(options, "holdout", None)
    _check_outputs(options, options.data, options.model, holdout)
    if options.verify_with_r:
        from stattree.interop.r_script.session import start_r

        start_r()
    data = _read(options, options.data, in_engine=route != "method")
    keywords = flags.given(options, flags.ROLES, flags.TESTING, flags.SEARCH)
    keywords |= _sampling(options, in_engine=True)
    if route == "rules":
        result = st.rule_tests(options.rules, data, response=options.response, **keywords)
    elif route == "model":
        result = st.node_tests(_load(options), data, response=options.response, **keywords)
    elif route == "method":
        fitting = flags.given(options, flags.WEIGHTS, flags.SEED) | _rpart_keywords(options)
        result = st.node_tests(st.rpart(options.formula, data, **fitting), data, **keywords)
    else:
        result = st.segment(options.formula, data, **keywords, **_rpart_keywords(options))
    if options.verify_with_r:
        result = result.verify_with_r(data, keywords.get("holdout"))
    _deliver(result, options)
    return int(options.verify_with_r and not (result.verification and result.verification.agrees))


def tables(options: Namespace) -> int:
    _check_outputs(options, options.data)
    data = _read(options, options.data, in_engine=True)
    keywords = flags.given(options, flags.ROLES, flags.TABLES, flags.TESTING)
    for name in ("event", "expected"):
        if len(keywords.get(name, ())) == 1:
            keywords[name] = keywords[name][0]
    bands, base = (dict(keywords.pop(name, ())) for name in ("bands", "base"))
    if "" in bands and len(bands) > 1:
        raise StattreeError("--bands takes one number for all columns, or else names each.")
    result = st.factor_tables(
        options.formula, data, bands=bands.get("", bands), base=base, **keywords
    )
    if options.verify_with_r:
        result = result.verify_with_r(data)
    _deliver(result, options)
    return int(bool(result.verification and not result.verification.agrees))


def classes(options: Namespace) -> int:
    return _search(options, st.tariff_classes, flags.CLASSES)


def review(options: Namespace) -> int:
    if "expected" not in options and "premium" not in options:
        raise StattreeError("Name the tariff's prediction, as in --expected glm.")
    return _search(options, st.review, flags.REVIEW)


def _search(options: Namespace, function: Callable[..., Any], own: flags.Flags) -> int:
    _check_outputs(options, options.data, getattr(options, "holdout", None))
    data = _read(options, options.data, in_engine=True)
    keywords = flags.given(options, flags.ROLES, flags.SEARCH_TESTS, own)
    result = function(options.formula, data, **keywords | _sampling(options, in_engine=True))
    _deliver(result, options, result.to_sql(options.sql) if "sql" in options else None)
    return 0


def crosscheck(options: Namespace) -> int:
    _check_outputs(options, options.model, options.data)
    keywords = flags.given(options, flags.R_FIT, flags.ALPHA, flags.SEARCH, flags.READING)
    result = st.crosscheck(options.model, options.data, name=options.name, **keywords)
    _deliver(result, options)
    return int(not result.agrees or bool(options.strict and result.faults))


def compare(options: Namespace) -> int:
    _check_outputs(options, options.data, getattr(options, "holdout", None))
    data = _read(options, options.data)
    keywords = flags.given(options, flags.OUTCOME, flags.RIVALS, flags.ALPHA) | _sampling(options)
    control = flags.given(options, flags.CONTROLS) or None
    _deliver(st.compare(options.formula, data, control=control, **keywords), options)
    return 0


def fit(options: Namespace) -> int:
    if wrong := [path for path in options.out if Path(path).suffix.lower() != ".json"]:
        raise StattreeError(
            f"fit saves the tree as .json, so it cannot write {wrong[0]}. "
            "For a report, use `stattree report`."
        )
    targets = _check_outputs(options, options.data)
    data = _read(options, options.data)
    keywords = flags.given(options, flags.WEIGHTS, flags.SEED) | _rpart_keywords(options)
    grown = tree = st.rpart(options.formula, data, **keywords)
    if options.prune is not None:
        tree = grown.prune(flags.share_or_file(options.prune))
    for target in targets:
        tree.save(target)
    console.show(tree)
    if options.printcp:
        console.show(tree.printcp())
    if options.summary:
        console.show(tree.summary())
    if len(grown.nodes) == 1:
        from stattree.cart.diagnosis import why_no_split

        console.tell(why_no_split(tree, data))
    elif len(tree.nodes) == 1:
        console.tell(f"--prune {options.prune} removed every split. Leave it out to see them.")
    return 0


def _route(options: Namespace) -> str:
    """Where a report's segments come from. A flag that would have no effect there is refused."""
    routes = [name for name in ("rules", "model", "formula") if getattr(options, name) is not None]
    if not routes:
        raise StattreeError('Give --formula, such as --formula "lapse ~ .", or --model or --rules.')
    growing = [*flags.RPART, *flags.PARMS]
    idle = {
        "rules": ["model", "formula", "name", *growing, *flags.SAMPLING, *flags.SEARCH],
        "model": ["formula", *growing],
        "formula": ["name", "response"],
    }
    for name in idle[routes[0]]:
        if getattr(options, name, None) is not None:
            raise StattreeError(f"{flags.spelling(name)} does not apply with --{routes[0]}.")
    if routes[0] == "rules" and options.response is None:
        raise StattreeError("With --rules, name the outcome, as in --response lapse.")
    return "method" if "method" in options else routes[0]


def _read(options: Namespace, source: str, *, in_engine: bool = False) -> Any:
    """A table or, with `in_engine`, the path of Parquet files that DuckDB is to count."""
    reading = flags.given(options, flags.READING)
    if not is_parquet_set(source) or (os.path.isfile(source) and (reading or not in_engine)):
        return as_frame(source, **reading)
    if not in_engine:
        raise StattreeError(
            f"{source} is not one file. Only `stattree report`, without --method, and "
            "`stattree tables` read a Parquet folder or pattern."
        )
    if reading:
        raise StattreeError(
            f"{flags.spelling(next(iter(reading)))} does not apply to a Parquet folder or pattern, "
            "whose columns have their types. For codes, write factor(column) in the formula."
        )
    return source


def _load(options: Namespace) -> Any:
    if Path(options.model).suffix.lower() == ".json":
        return st.load_tree(options.model)
    return st.read_rpart(options.model, options.name)


def _sampling(options: Namespace, *, in_engine: bool = False) -> dict[str, Any]:
    keywords = flags.given(options, flags.SAMPLING)
    if isinstance(keywords.get("holdout"), str):
        keywords["holdout"] = _read(options, keywords["holdout"], in_engine=in_engine)
    return keywords


def _deliver(result: Result, options: Namespace, shown: str | None = None) -> None:
    """Files first, so that a reader who stops early, as `head` does, costs nothing."""
    if options.out:
        result.save(*options.out, **flags.given(options, flags.FRONT_PAGE))
    with _in_the_readers_words(options):
        console.show(result if shown is None else shown)
    if options.out:
        console.tell(f"wrote {', '.join(options.out)}")


def _in_the_readers_words(options: Namespace) -> contextlib.AbstractContextManager[None]:
    labels = read_labels(getattr(options, "labels", None))
    return in_language(getattr(options, "language", "en"), labels)


def _rpart_keywords(options: Namespace) -> dict[str, Any]:
    keywords = flags.given(options, flags.RPART)
    if parms := flags.given(options, flags.PARMS):
        keywords["parms"] = keywords.get("parms", {}) | parms
    return keywords


def _check_outputs(options: Namespace, *inputs: object) -> list[Path]:
    with _in_the_readers_words(options):  # so that bad labels are refused before the work
        targets = check_outputs(*options.out)
    if options.command not in ("report", "tables", "classes", "review") and any(
        path.suffix.lower() == ".r" for path in targets
    ):
        raise StattreeError("Only report, tables, classes and review write an R script.")
    sources = [
        0 if name == "-" else Path(name).expanduser() for name in inputs if isinstance(name, str)
    ]
    for target in targets:
        for source in sources:
            with contextlib.suppress(OSError):
                if os.path.samestat(os.stat(source), os.stat(target)):
                    raise StattreeError(
                        f"--out {target} would overwrite an input. Choose another name."
                    )
    return targets
