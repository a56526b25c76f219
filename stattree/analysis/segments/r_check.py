"""A result's R script, and running it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stattree.analysis.outcomes.outcome import ROLES
from stattree.analysis.outcomes.reading import NO_PREDICTOR
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.privacy import withheld_rules
from stattree.analysis.segments.verification import Verification
from stattree.analysis.sources.memory import reconcile
from stattree.data.files.read import as_frame
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.syntax import Column
from stattree.errors import DataError, StattreeError
from stattree.interop.r_script import Measure, ScriptPlan, r_script
from stattree.interop.r_script.reading import Source
from stattree.interop.r_script.session import run_script
from stattree.messages import say
from stattree.tree.privacy import private_columns, unlisted_levels

Steps = Mapping[str, Iterable[str]] | None


def why_no_script(result: SegmentFacts) -> str | None:
    """Why R cannot find the rows that were tested, if it cannot."""
    if any(rows.reading.layout.format == "warehouse" for rows in result.tables.values()):
        return say("the rows are in a database")
    if withheld_rules(result):
        return say("its rules would list the values of an identifier")
    outcome = result.outcome
    if result.holdout.share and outcome.trials and not outcome.cluster:
        return say("R cannot repeat a random holdout of the trials within grouped rows")
    return None


def script_of(result: SegmentFacts, more: Steps = None) -> str:
    if reason := why_no_script(result):
        raise StattreeError(f"There is no R script, because {reason}.")
    outcome, tree, holdout = result.outcome, result.tree, result.holdout
    parts = {role: part for role in ("value", *ROLES) if (part := getattr(outcome, role))}
    predictors = tree.predictors if tree else ()
    unlisted = unlisted_levels(tree) if tree else {}
    levels = {
        p.expression.name: tuple(x for x in p.levels if x not in unlisted.get(variable, ()))
        for variable, p in enumerate(predictors)
        if isinstance(p.expression, Column)
    }
    if tree and isinstance(outcome.response, Column):
        is_own = set(outcome.classes) <= set(tree.classes)
        levels[outcome.response.name] = tree.classes if is_own else outcome.classes
    private: tuple[str, ...] = (
        (outcome.cluster.name,) if isinstance(outcome.cluster, Column) else ()
    )
    private += tuple(private_columns(tree) if tree else ())
    sources = {
        name: Source(account.reading, account.rows_read, account.types, levels, private)
        for name, account in result.tables.items()
    }
    has_blank_rows = NO_PREDICTOR in result.reconciliation.left_out
    kinds = (outcome.kind, outcome.distribution.r_name, outcome.base_power, outcome.is_plain_binary)
    options = result.options
    plan = ScriptPlan(
        sources,
        Measure(
            parts,
            *kinds,
            options.correct,
            options.conf_level,
            outcome.against == "expected",
            outcome.baseline.r_code() if outcome.baseline else None,
            outcome.dispersion,
        ),
        result.table,
        tree if _can_regrow(result) else None,
        is_own_tree=result.source == "segment",
        needs_one_of=tuple(p.expression for p in predictors) if has_blank_rows else (),
        holdout_share=holdout.share,
        seed=options.seed,
    )
    return r_script(plan, more)


def _can_regrow(result: SegmentFacts) -> bool:
    """Whether rpart grew the tree on these very rows, from columns that the script reads."""
    tree = result.tree
    if tree is None or not tree.is_rpart:
        return False
    if result.source == "segment":
        return True
    if tree.formula is None or tree.inputs:
        return False
    needed = {*parse_formula(tree.formula).columns, *filter(None, [tree.weights])}
    counted = result.table["train_n" if result.holdout else "n"]
    is_same = np.array_equal(counted, [node.n for node in tree.nodes])
    return is_same and needed <= result.reconciliation.types.keys()


def verify(
    result: SegmentFacts, data: Any, holdout: Any = None, more: Steps = None
) -> Verification:
    script, tables = script_of(result, more), {}
    for name, account in result.tables.items():
        if (given := data if name == "data" else holdout) is None:
            raise StattreeError(f"Give the table that was used as the {name}.")
        tables[name] = result.tree.read(given) if result.tree else as_frame(given)
        if reconcile(tables[name], account.types, {}).data_hash != account.data_hash:
            raise DataError(f"This is not the {name} table that the result came from.")
    answer = run_script(script, tables, result.reconciliation.types)
    return Verification(answer.comparison, answer.r_version, answer.rpart_version)
