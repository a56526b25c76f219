"""A saved model against its data: find the rows, recount, refit and judge."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck import causes, faults
from stattree.analysis.crosscheck.checks import run_checks
from stattree.analysis.crosscheck.findings import Cause, Findings, Places
from stattree.analysis.crosscheck.left_out import examine_left_out
from stattree.analysis.crosscheck.matching import RowMatcher
from stattree.analysis.crosscheck.recoding import best_reading
from stattree.analysis.crosscheck.recount import Recount, Recounter
from stattree.analysis.crosscheck.recovery import FoundRows, recover
from stattree.analysis.crosscheck.rows import ModelRows, outcome_of, prepare, source_of
from stattree.data.formulas.syntax import columns_of
from stattree.errors import StattreeError
from stattree.interop.r_fit import with_provenance
from stattree.messages import listed, say
from stattree.tree.model import Tree
from stattree.tree.names import match_names


@dataclass(frozen=True)
class CheckOptions:
    seed: int | None
    weights: Any
    alpha: float
    simulations: int | None

    @property
    def testing(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "simulations": self.simulations}


class _Trial:
    """A model's rows, found and recounted in one reading of the data."""

    def __init__(self, tree: Tree, data: pd.DataFrame, options: CheckOptions) -> None:
        self.tree, self.data, self._weights = tree, data, options.weights
        self._counts: dict[bytes, tuple[ModelRows, Recount | None]] = {}
        self.matcher = RowMatcher(tree, data)
        self.selection = recover(self.matcher, options.seed, self._recounts)

    def count(self, places: Places) -> tuple[ModelRows, Recount | None]:
        if (key := places.tobytes()) not in self._counts:
            rows = prepare(self.tree, self.data, self._weights, places)
            counter = rows.problem and Recounter(self.tree, rows.frame, rows.problem)
            recount = counter.count(source_of(self.tree).hides_cost) if counter else None
            self._counts[key] = rows, recount
        return self._counts[key]

    def _recounts(self, places: Places) -> bool:
        try:
            recount = self.count(places)[1]
        except StattreeError:
            return False
        return recount is not None and recount.agrees

    @cached_property
    def _differences(self) -> tuple[tuple[int, ...], set[str] | None]:
        if not self.selection.is_found:
            holds = self.matcher.holds_the_rows()
            return (2, not holds), set() if holds else None
        rows, recount = self.count(self.selection.places)
        variables = list(rows.strangers)
        if recount is None:
            return (1,), set(columns_of(outcome_of(self.tree).expression))
        order = {number: place for place, number in enumerate(self.tree.by_number)}
        wrong = [*recount.wrong_nodes, *(number for number, _ in recount.wrong_splits)]
        first = min(wrong, key=order.__getitem__, default=0)
        splits = [split for number, split in recount.wrong_splits if number == first]
        if 1 in recount.wrong_nodes:
            variables.append(outcome_of(self.tree))
        else:
            variables += [self.tree.predictors[split.variable] for split in splits]
        if source_of(self.tree).columns and len(rows.positions) == self.matcher.size:
            variables += causes.against_stored_values(self.tree, rows, shuffled=True)
        depth = len(order) - order[first] if wrong else 0
        misfit = (0, 1 in recount.wrong_nodes, depth, len(variables), len(wrong))
        return misfit, {name for v in variables for name in columns_of(v.expression)}

    @property
    def misfit(self) -> tuple[int, ...]:
        return self._differences[0]

    @property
    def suspects(self) -> set[str] | None:
        return self._differences[1]


def check_saved(tree: Tree, data: pd.DataFrame, options: CheckOptions) -> Findings:
    tree = _with_saved_values(tree, data, options)
    trial, recodings = best_reading(tree, data, lambda table: _Trial(tree, table, options))
    found, source, selection = Findings(tree=tree), source_of(tree), trial.selection
    if source.steps:
        found.notes.append(
            say("These steps were repeated: {steps}.", steps=listed(source.steps, 20))
        )
    if not note_rows(found, trial.matcher, selection, recodings):
        return found
    rows = trial.count(selection.places)[0]
    names = tree.training.index if tree.training else pd.Index([1])
    is_seed_spent = (
        len(rows.positions) < trial.matcher.is_usable.sum()
        or not (names.is_monotonic_increasing and names.is_unique)
        or (names.dtype.kind == "i" and names[-1] > len(data))
        or bool(source.wrapper)
        # The data may be the training rows alone, and a pruned model has lost its row names.
        or bool(re.search(r"data = [^,]*(train|sampl)", tree.call, re.IGNORECASE))
    )
    run_checks(found, tree, rows, options.seed, is_seed_spent and tree.is_from_r)
    if found.agrees:
        examine_left_out(found, trial.matcher, rows, options.weights, options.alpha)
        faults.judge_tree(found, tree, trial.data, rows, **options.testing)
        found.notes += faults.rounded_cuts(tree, rows)
    return found


def note_rows(
    found: Findings, matcher: RowMatcher, selection: FoundRows, recodings: dict[str, str]
) -> bool:
    """Record how the data was read and which rows were used. False if there are none to count."""
    size, count = matcher.size, len(selection.places)
    found.excuses += [Cause("recoded", note) for note in recodings.values()]
    if not selection.is_found:
        cause = causes.other_rows(matcher, count)
        found.blame(cause)
        is_open = cause.name == "rows not recorded"
        found.add(say("Rows"), f"{size:,}", f"{count:,}", None if is_open else False)
        found.first_node = None if is_open else 1
        return False
    found.rows, distinct = selection.places, len(np.unique(selection.places))
    if distinct < len(matcher.data) or distinct < count:
        found.rows_used = say(
            "It was fitted on {count:,} of the data's {total:,} rows: {rows}.",
            count=distinct,
            total=len(matcher.data),
            rows=selection.how,
        )
    found.add(say("Rows"), f"{size:,}", f"{count:,}", size == count, found.rows_used)
    return True


def _with_saved_values(tree: Tree, data: pd.DataFrame, options: CheckOptions) -> Tree:
    """Take each predictor's values from a table saved beside the model, if they recount."""
    source = source_of(tree)
    if source.columns or source.data is None or source.data is data:
        return tree
    try:
        saved = source.data.rename(columns=match_names(map(str, source.data.columns), data))
        trial = _Trial(with_provenance(tree, data=saved), saved, replace(options, weights=None))
        if any(trial.misfit):
            return tree
        return with_provenance(tree, columns=trial.count(trial.selection.places)[0].frame.columns)
    except StattreeError:
        return tree
