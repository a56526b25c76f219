"""From a study to a review: find the corrections, word them as rules, and prove their gain."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.sums import node_sums
from stattree.analysis.review.challenger import challenge
from stattree.analysis.review.corrections import Corrected, find_corrections
from stattree.analysis.review.proof import Contest, are_chances, contest
from stattree.analysis.review.result import Review, multipliers_of
from stattree.analysis.search.growth import plan_growth
from stattree.analysis.search.lookahead.scores import Scanner
from stattree.analysis.search.lookahead.search import Branch, LookaheadSearch, Tester
from stattree.analysis.search.lookahead.tree import TreeBuilder
from stattree.analysis.search.lookahead.verdicts import describe_search
from stattree.analysis.segments.estimates import describe
from stattree.analysis.segments.holdouts import assess_holdout
from stattree.analysis.segments.pipeline import judge
from stattree.analysis.segments.result import Segments
from stattree.analysis.segments.stated import Stated, propose_stated
from stattree.analysis.sources.overlap import copy_groups
from stattree.analysis.sources.source import exact_node_rules
from stattree.analysis.study.screening import leak_warnings
from stattree.analysis.study.study import Study, in_the_holdout
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.errors import DataError
from stattree.messages import say
from stattree.progress import progress
from stattree.tree.rules import ROOT_RULE

_FOUND = ["correction", "factor", "rule", "multiplier", "conf_low", "conf_high", "p_adjusted"]
_RECOUNTED = ["n", "exposure", "premium", "actual", "expected", "estimate"]


def review_study(study: Study, rival: Expression | None, most: int, folds: int) -> Review:
    sample, options = study.training.sample(), study.options
    growth = plan_growth(sample.data, sample.rows, study.variables, {})
    search = LookaheadSearch(growth.frame, growth.design.codes, growth.rows, growth.control)
    everyone = np.arange(len(search.rows))
    scanner = Scanner(search.bins, search.rows, everyone, growth.control.minbucket)
    test = search.tester(scanner, options)
    corrected = find_corrections(search, test, everyone, most, options)
    builder = TreeBuilder(growth, search)
    root = builder.build(Branch(everyone))
    records = list(_records(study, search, builder, corrected))
    found = pd.DataFrame([record[: len(_FOUND)] for record in records], columns=_FOUND)
    found = found.astype(dict.fromkeys(_FOUND[3:], float) | {"correction": int})

    warnings = leak_warnings(growth.frame.predictors, growth.frame.columns, sample.rows)
    held, standing = study.holdout, None
    if held:
        with in_the_holdout():
            sums = held.count(root).sums
        standing = assess_holdout(study, root, "segment", study.training.count(root).sums, sums)
        if reason := standing.dependence:
            text = say(
                "This is no true holdout, as {reason}. Folds prove the gain instead.", reason=reason
            )
            warnings.append(text)
            held = None
    tested = (held or study.training).sample()
    segments = _recounted(replace(study, training=held or study.training, holdout=None), found)
    if held and standing:
        training = study.training.reconcile(study.columns)
        reconciliation = segments.reconciliation if study.holdout_share else training
        segments = replace(segments, holdout=standing.holdout, reconciliation=reconciliation)
        factors = multipliers_of(found, tested.data)[tested.rows.positions]
        proof = contest(
            tested.rows, tested.rows.or_ones(tested.rows.base) * factors, options.conf_level
        )
    else:
        proof = _cross_validated(study, search, test, most, folds)

    first = test(scanner, options.alpha, None)
    return Review(
        _table=_table(found, segments, options.most_trees),
        proof=proof,
        folds=0 if held else folds,
        challenge=challenge(study, tested, rival) if rival else None,
        segments=segments,
        adjustment=describe_search(first.step if first else None, options, search.description),
        warnings=tuple(warnings),
        _short_rules=tuple(record[-2] for record in records),
        _variables=tuple(record[-1] for record in records),
        _tree=replace(root, training=None),
        _kinds={name: compute(Column(name), sample.data[:1000]).kind for name in study.columns},
        _are_chances=are_chances(search.rows),
    )


def _records(
    study: Study, search: LookaheadSearch, builder: TreeBuilder, corrected: Corrected
) -> Iterator[tuple[Any, ...]]:
    """`_FOUND` for each class or cell, then its short rule and its variables.

    A class's interval is that of its actual over expected, given the other corrections.
    """
    rows, bins, options = search.rows, search.bins, study.options
    everyone, base = np.arange(len(rows)), rows.or_ones(rows.base)
    outcome = replace(rows.outcome, against="expected")
    if corrected.has_level:
        whole = describe(outcome, node_sums(rows, 0 * everyone, np.zeros(1, np.int64)), options)
        limits = whole["conf_low"][0], whole["conf_high"][0]
        yield 0, "", ROOT_RULE, corrected.level, *limits, corrected.level_p, ROOT_RULE, ()
    factors = corrected.factors(bins, everyone) * (1 if corrected.has_level else corrected.level)
    pairs = zip(corrected.corrections, corrected.multipliers, strict=True)
    for number, (correction, multipliers) in enumerate(pairs, 1):
        classes, size = correction.classes(bins, everyone), len(multipliers) + 1
        others = replace(rows, base=base * factors / multipliers[classes])
        sums = node_sums(others, classes + 1, np.zeros(size, np.int64))
        figures = describe(outcome, sums, options, np.full(size, correction.critical))
        tree = builder.build(correction.branch(bins))
        rules, where = exact_node_rules(tree, [study.training]), tree.locate()[search.order]
        names = tuple(
            dict.fromkeys(search.predictors[search.variables[v]].name for v in correction.variables)
        )
        for place, multiplier in enumerate(multipliers):
            node = tree.nodes[where[(classes == place).argmax()]].number
            low, high = figures["conf_low"][place + 1], figures["conf_high"][place + 1]
            limits = min(low, multiplier), max(high, multiplier)
            facts = multiplier, *limits, correction.p_value
            yield number, ":".join(names), rules.exact[node], *facts, rules.short[node], names


def _recounted(study: Study, found: pd.DataFrame) -> Segments:
    """Each rule against the old tariff, through the pipeline of stated segments."""
    rules = found["rule"].tolist() or [ROOT_RULE]
    stated = [Stated(parse_rule(rule), rule) for rule in rules]
    study = replace(study, holdout_share=None)
    return judge(study, propose_stated(study, stated))


def _table(found: pd.DataFrame, segments: Segments, simulations: int) -> pd.DataFrame:
    counted = segments.table.iloc[1 : len(found) + 1].reset_index(drop=True)
    totals = counted[[name for name in _RECOUNTED if name in counted]]
    table = pd.concat([found[_FOUND[:3]], totals, found[_FOUND[3:]]], axis=1)
    floor = np.where(table["correction"] > 0, 1 / (simulations + 1), 0.0)
    table = table.assign(p_adjusted=np.maximum(table["p_adjusted"], floor), p_floor=floor)
    table["moved"] = (table["multiplier"] - 1) * table["expected"]
    return table.join(counted[[name for name in ("p_consistent", "rests_on") if name in counted]])


def _cross_validated(
    study: Study, search: LookaheadSearch, test: Tester, most: int, folds: int
) -> Contest:
    """Each fold is predicted by corrections that were found and fitted without it."""
    rows, options = search.rows, study.options
    units = rows.cluster
    if units is None:
        names = [name for part in study.variables for name in columns_of(part)]
        copies = copy_groups(study.training.sample(), names)
        units = rows.positions if copies is None else copies[search.order]
    units = pd.factorize(units)[0]
    if (count := int(units.max()) + 1) < folds:
        raise DataError(f"{count} rows or clusters are too few for {folds} folds.")
    fold = (np.random.default_rng(options.seed % 2**32).permutation(count) % folds)[units]
    factors = np.empty(len(rows))
    with progress("Cross-validating", folds) as advance:

        def work(number: int) -> None:
            held = np.flatnonzero(fold == number)
            corrected = find_corrections(
                search, test, np.flatnonzero(fold != number), most, options
            )
            factors[held] = corrected.factors(search.bins, held)
            advance()

        map_in_threads(work, range(folds), is_worth_it=search.cells > 200_000)
    after = rows.or_ones(rows.base) * factors
    return contest(rows, after, options.conf_level, shares_rows=True)
