"""The text that R printed for a tree, against the data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck import edits, faults
from stattree.analysis.crosscheck.checks import describe_node, node_table
from stattree.analysis.crosscheck.findings import Cause, Findings, Places, shown_split
from stattree.analysis.crosscheck.left_out import examine_left_out
from stattree.analysis.crosscheck.matching import RowMatcher
from stattree.analysis.crosscheck.printed_count import PrintedCount, count_printed
from stattree.analysis.crosscheck.printed_outcome import outcome_guesses
from stattree.analysis.crosscheck.recoding import best_reading
from stattree.analysis.crosscheck.recovery import recover
from stattree.analysis.crosscheck.rows import column_name, outcome_of, prepare
from stattree.analysis.crosscheck.saved import CheckOptions, note_rows
from stattree.analysis.crosscheck.search_space import with_other_columns
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.syntax import Column, columns_of
from stattree.errors import DataError, StattreeError
from stattree.interop.r_printed import UNKNOWN_OUTCOME, Printout
from stattree.messages import listed, say, sentences
from stattree.tree.model import Tree
from stattree.tree.settings import Parms

# An outcome whose fitted values are further than this from the printed ones is not the tree's.
_FURTHEST = 0.15


class _PrintedTrial:
    def __init__(
        self, printout: Printout, tree: Tree, data: pd.DataFrame, options: CheckOptions
    ) -> None:
        self.printout, self.tree, self.data = printout, tree, data
        # Any weights keep the rows that lack every printed predictor.
        self._weights = np.ones(len(data)) if options.weights is None else options.weights
        self._counts: dict[bytes, PrintedCount | None] = {}
        self.matcher = RowMatcher(_without_outcome(tree), data)
        self.selection = recover(
            self.matcher, options.seed, lambda rows: bool((c := self.count(rows)) and c.agrees)
        )
        self.best = self.count(self.selection.places) if self.selection.is_found else None

    def count(self, places: Places) -> PrintedCount | None:
        """With the outcome that fits these rows best."""
        if (key := places.tobytes()) not in self._counts:
            counts: list[PrintedCount] = []
            for guess in outcome_guesses(self.tree, self.data.iloc[places]):
                counts += filter(None, [self._count(guess, places)])
                if counts and counts[-1].agrees:
                    break
            else:
                priors = Parms(prior=_normalised(self.tree.nodes[0].probabilities))
                for each in list(counts) if self.tree.method == "class" else []:
                    again = self._count(
                        replace(each.tree, nodes=self.tree.nodes, parms=priors), places
                    )
                    counts += [again] if again and again.agrees and len(again.nodes) > 1 else []
            self._counts[key] = min(counts, key=lambda c: c.misfit, default=None)
        return self._counts[key]

    def _count(self, tree: Tree, places: Places) -> PrintedCount | None:
        try:
            rows = prepare(tree, self.data, self._weights, places)
        except DataError:
            return None
        return count_printed(self.printout, tree, rows) if rows.problem else None

    @property
    def misfit(self) -> tuple[int, ...]:
        if (best := self.best) is None:
            return (1,) if self.selection.is_found else (2, not self.matcher.holds_the_rows())
        return 0, len(best.wrong_sizes), len(best.wrong_figures), len(best.wrong_cuts)

    @property
    def suspects(self) -> set[str] | None:
        if (best := self.best) is None:
            return set() if self.misfit == (2, False) else None
        parents = [self.tree.by_number[n // 2] for n in best.wrong_sizes[:1] if n > 1]
        variables = [
            self.tree.predictors[node.primary.variable] for node in parents if node.primary
        ]
        return {name for variable in variables for name in columns_of(variable.expression)}


def _normalised(shares: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(share / (sum(shares) or 1) for share in shares)


def _without_outcome(tree: Tree) -> Tree:
    """The printed classes are only those that some node predicts, so no column need match them."""
    formula = replace(parse_formula(tree.formula or ""), response=UNKNOWN_OUTCOME)
    terms = [predictor.expression for predictor in tree.predictors] or [Column(".")]
    return replace(tree, formula=write_formula(formula, terms, []))


def check_printed(
    printout: Printout, tree: Tree, data: pd.DataFrame, options: CheckOptions
) -> Findings:
    """`tree` is the printout's, in the data's names and types."""
    trial, recodings = best_reading(
        _without_outcome(tree), data, lambda table: _PrintedTrial(printout, tree, table, options)
    )
    found, best = Findings(tree=tree), trial.best
    if not note_rows(found, trial.matcher, trial.selection, recodings):
        return found
    is_named = outcome_of(tree).expression != UNKNOWN_OUTCOME
    if best is None or not (is_named or 1 not in best.wrong or best.distance < _FURTHEST):
        raise StattreeError(
            f"The outcome {outcome_of(tree).name!r} is not of the printed tree's kind."
            if is_named
            else "No column of the data gives the printed tree's figures. Name its outcome with "
            'response (--response), such as "lapse", "log(cost)" or "cbind(years, claims)".'
        )
    found.tree, name = best.tree, outcome_of(best.tree).name
    note = "" if is_named else say("It was found from the figures.")
    found.add(say("Outcome"), outcome_of(tree).name if is_named else "", name, True, note)
    found.notes += _settings(best)
    _check_nodes(found, tree, best)
    if not found.agrees:
        found.blame(_cause(tree, best))
        return found
    roles = [options.weights] if isinstance(options.weights, str) else []
    searched = with_other_columns(best.tree, trial.data, roles)
    found.notes.append(
        say(
            "The text does not list the predictors, so the search is taken to have covered all "
            "{count:,} usable columns.",
            count=len(searched.predictors),
        )
    )
    rows = prepare(searched, trial.data, options.weights, best.rows.positions)
    examine_left_out(found, RowMatcher(searched, trial.data), rows, options.weights, options.alpha)
    faults.judge_tree(found, searched, trial.data, rows, **options.testing)
    return found


def _settings(best: PrintedCount) -> list[str]:
    notes: list[str] = []
    if prior := best.tree.parms.prior:
        shares = listed(f"{share:.4g}" for share in prior)
        notes.append(
            say("The figures show that the classes had the priors {shares}.", shares=shares)
        )
    for code, cost in best.costs.items():
        facts = {"name": best.tree.classes[code], "cost": cost}
        notes.append(
            say("The losses show that to predict {name!r} wrongly cost {cost:.4g}.", **facts)
        )
    return notes


def _check_nodes(found: Findings, tree: Tree, best: PrintedCount) -> None:
    found.nodes = node_table(tree, best.nodes, best.wrong).drop(columns=["wt", "wt_recounted"])
    is_unsure = found.nodes["node"].isin(best.unsure) & found.nodes["agrees"]
    found.nodes["agrees"] = found.nodes["agrees"].astype("boolean").mask(is_unsure)
    shown, total = next(iter(best.wrong), 1), len(tree.nodes)
    found.add(
        say("Node counts and values"),
        describe_node(tree.by_number[shown]),
        describe_node(best.nodes[shown]),
        not best.wrong,
        say(
            "{count:,} of {total:,} nodes agree to the printed digits.",
            count=total - len(best.wrong) - int(is_unsure.sum()),
            total=total,
        ),
    )
    if is_unsure.any():
        note = say(
            "R routes rows with gaps by surrogates, which it does not print. These nodes' figures "
            "are within the range that those rows allow."
        )
        found.add(say("Nodes that rows with gaps reach"), f"{is_unsure.sum():,}", "", None, note)
    if cuts := [node for node in tree.nodes if node.primary and node.primary.sides is None]:
        ours = say(
            "{count:,} lie midway between two values", count=len(cuts) - len(best.wrong_cuts)
        )
        found.add(say("Cuts"), f"{len(cuts):,}", ours, not best.wrong_cuts)
    note = say("The text holds no settings, so the tree cannot be grown again.")
    found.add(say("Refitted structure"), "", "", None, note)
    wrong = [*best.wrong, *best.wrong_cuts]
    found.first_node = min(wrong, key=list(tree.by_number).index, default=None)


def _cause(tree: Tree, best: PrintedCount) -> Cause:
    if edit := edits.odd_one_out(best.nodes, best.wrong, best.unsure):
        return edit
    if 1 in best.wrong_sizes:
        facts = {"size": tree.nodes[0].n, "count": best.nodes[1].n}
        text = say("The model was fitted on {size:,} rows and the data gives {count:,}.", **facts)
        return Cause("other rows", text)
    parents = [*(number // 2 for number in best.wrong_sizes), *best.wrong_cuts]
    if not parents or 1 in best.wrong_figures:
        text = say(
            "The outcome {name!r} changed: the figures of node {node} differ.",
            name=outcome_of(best.tree).name,
            node=best.wrong_figures[0],
        )
        advice = say("If the fit had weights, pass them as weights.")
        return Cause("changed outcome", sentences([text, advice]))
    node = tree.by_number[min(parents, key=list(tree.by_number).index)]
    assert node.primary is not None
    text = say(
        "The split {split} of node {node} does not give the printed figures. The column {name!r} "
        "changed, or the split was retyped.",
        split=shown_split(tree, node.number),
        node=node.number,
        name=column_name(tree.predictors[node.primary.variable]),
    )
    return Cause("changed column", text)
