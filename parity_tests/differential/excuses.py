"""Proofs that a difference from R is a tie, or one of R's own faults."""

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from parity_tests.differential.answers import (
    FIT,
    ask_r,
    ask_stattree,
    first_difference,
    fit,
    is_close,
    r_inputs,
)
from parity_tests.differential.scores import Scores, are_equal
from stattree.cart import cross_validation as validation
from stattree.cart.design import code_predictors
from stattree.cart.grower import Grower
from stattree.cart.problem import pose
from stattree.data.formulas.frame import model_frame

AGREES = "agrees"
TIE = "tie"
FOLD_TIE = "tie in a fold or a pruned branch"
STUCK = "R reuses another row's loss"
NOT_A_NUMBER = "R's score is not a number"


class Finding(NamedTuple):
    tree: object
    theirs: dict
    difference: tuple | None
    excuse: str | None
    """AGREES, a proven excuse, or None for a failure."""


def examine(r, call):
    tree = fit(call)
    theirs, ours = ask_r(r, call), ask_stattree(tree, call)
    if (difference := first_difference(theirs, ours)) is None:
        return Finding(tree, theirs, None, AGREES)
    with np.errstate(divide="ignore", invalid="ignore"):
        excuse = Inquiry(r, call, tree, theirs, ours).excuse(*difference)
    return Finding(tree, theirs, difference, excuse)


def is_within(number, top):
    return number >> max(number.bit_length() - top.bit_length(), 0) == top


class Inquiry:
    """Looks into the first difference between R's answer and ours."""

    def __init__(self, r, call, tree, theirs, ours):
        self.r, self.call, self.tree, self.theirs, self.ours = r, call, tree, theirs, ours
        frame = model_frame(call.formula, call.data, weights=call.options.get("weights"))
        self.scores = Scores(tree, frame)
        self.outcome = pose(frame, tree.method, tree.parms, None).outcome
        self.design = code_predictors(frame.predictors, frame.columns)

    def excuse(self, part, number):
        """The proven excuse, or None."""
        if any(node["risk"] != node["risk"] for node in self.theirs["nodes"].values()):
            return NOT_A_NUMBER
        if number is not None:
            return self._at_node(part, number)
        if part == "cptable":
            tables = (_distinct_rows(answer["cptable"]) for answer in (self.theirs, self.ours))
            return TIE if is_close(*tables) else None
        if part == "text":
            return TIE if self._text_with_r_numbers() == self.theirs["text"] else None
        return self._in_folds() if part == "xerror" else None

    def _at_node(self, part, number):
        scores, theirs, ours = self.scores, self.theirs["nodes"][number], self.ours["nodes"][number]
        rows = np.flatnonzero([is_within(place, number) for place in self.ours["where"]])
        if part == "value" and self.tree.method == "class":
            risks = scores.class_risks(rows)[[int(theirs[part]) - 1, int(ours[part]) - 1]]
            return TIE if are_equal(*risks) else None
        if part == "complexity" or bool(theirs["primaries"]) != bool(ours["primaries"]):
            if theirs["complexity"] != theirs["complexity"]:
                return NOT_A_NUMBER
            if part != "complexity" and is_close(theirs["complexity"], ours["complexity"], 1e-10):
                return TIE  # The split is worth exactly cp.
            if self._has_tie(np.arange(len(scores.weights)), number):
                return FOLD_TIE
            return NOT_A_NUMBER if self._is_cured_by_exact_weights() else None
        if part not in ("primaries", "surrogates"):
            return None

        def score(split):
            if part == "primaries":
                return scores.gain(split, rows)
            return scores.agreement(ours["primaries"][0], split, rows)

        pairs = zip_longest(theirs[part], ours[part])
        a, b = next((a, b) for a, b in pairs if a is None or b is None or not is_close(a, b))
        if a and b and are_equal(score(a), score(b), ours["weight"]):
            return None if _question(a) == _question(b) else TIE
        if part == "surrogates":
            # With room for two, R forgets the others when a tie puts a later one first.
            return TIE if self._surrogates_tie(rows) else None
        if any(
            self._levels_tie(scores.goes_left(split, rows)[0], rows) for split in (a, b) if split
        ):
            return TIE
        if self.tree.control.maxcompete == 1 and self._variables_tie(rows):
            return TIE
        return NOT_A_NUMBER if self._is_cured_by_exact_weights() else None

    def _is_cured_by_exact_weights(self):
        """Whether R's answer becomes ours once the weights are made to add up exactly.

        Rounding can leave a used-up class a weight just below 0. Its entropy is then not a number,
        and R skips the cut, however good.
        """
        weights = self.call.options.get("weights", 0)
        if self.tree.parms.split != "information" or not np.any(weights * 2**20 % 1):
            return False
        options = {**self.call.options, "weights": np.round(weights * 2**20) / 2**20}
        call = replace(self.call, options=options)
        return examine(self.r, call).excuse is not None

    def _levels_tie(self, variable, rows):
        if self.tree.predictors[variable].kind != "factor" or self.tree.n_classes > 2:
            return False
        means = np.sort(self.scores.level_means(variable, rows))
        return bool((are_equal(means[1:], means[:-1]) & (means[1:] != 0)).any())

    def _variables_tie(self, rows):
        gains = (
            self.scores.all_gains(variable, rows) for variable in range(len(self.scores.costs))
        )
        best = np.sort([own[0] for own in gains if len(own)])
        return bool(are_equal(best[1:], best[:-1]).any())

    def _surrogates_tie(self, rows):
        if self.tree.control.maxsurrogate != 2:
            return False
        control = replace(self.tree.control, maxsurrogate=99, maxdepth=1, cp=-1.0)
        grown = Grower(self.design, control, self.tree.cost).grow(
            self.outcome, rows, keeps_splits=True
        )
        agreements = grown.splits["improve"][grown.splits["adj"] > 0]
        return bool(are_equal(agreements[1:], agreements[:-1]).any())

    def _has_tie(self, rows, top):
        """Whether the unpruned tree of these rows has a tie at, above or below node `top`."""
        scores, control = self.scores, replace(self.tree.control, cp=-1.0)
        grown = Grower(self.design, control, self.tree.cost).grow(
            self.outcome, rows, keeps_splits=True
        )
        nodes = grown.nodes
        for place in np.argsort(nodes["n"]):
            node, own = nodes[place], grown.rows(place).astype(int)
            if not (is_within(int(node["number"]), top) or is_within(top, int(node["number"]))):
                continue
            if self.tree.method == "class" and are_equal(*np.sort(scores.class_risks(own))[:2]):
                return True
            variables = range(len(scores.costs))
            if len(own) >= control.minsplit and any(self._levels_tie(v, own) for v in variables):
                return True
            if node["left"] < 0:
                continue
            gains = np.sort(np.concatenate([scores.all_gains(v, own)[:2] for v in variables]))
            first = node["first_split"] + 1 + node["n_competing"]
            agreements = grown.splits["improve"][first : first + node["n_surrogates"]]
            if (len(gains) > 1 and are_equal(*gains[-2:])) or are_equal(
                agreements[1:], agreements[:-1]
            ).any():
                return True
        return False

    def _text_with_r_numbers(self):
        """Our text of R's numbers, which are within 1e-8 of ours but may round the other way."""
        fields = ("risk", "value", "details")
        nodes = tuple(
            replace(node, **{name: self.theirs["nodes"][node.number][name] for name in fields})
            for node in self.tree.nodes
        )
        return str(replace(self.tree, nodes=nodes)).splitlines()

    def _in_folds(self):
        tree, folds, weights = self.tree, self.tree.training.folds, self.scores.weights
        cps, risk = self.ours["cptable"][:, 0], tree.nodes[0].risk
        thresholds = np.fmin.accumulate(validation.typical_cps(cps, 10 * cps[0]))
        grower = Grower(self.design, tree.control, tree.cost)
        values = np.empty((len(folds), len(cps)))
        is_stuck, ends = np.zeros(values.shape, bool), np.empty(len(folds), int)
        is_on_threshold = has_zero_times_infinity = False
        for fold in np.unique(folds):
            grown, scale = validation.grow_fold(grower, self.outcome, folds, fold, risk)
            values[grown.held] = validation.held_values(grown, thresholds * scale)
            resting = grown.nodes[grown.final_nodes(held=True)]
            passes = resting["complexity"][:, None] > thresholds * scale
            is_stuck[grown.held] = passes & (resting["left"] >= 0)[:, None]
            ends[grown.held] = resting["number"]
            if tree.method in ("poisson", "exp"):
                # At a rate of 0, a weightless row with an event makes R's risk 0 times infinity.
                ignored = grown.sums((weights == 0) * tree.training.y[:, 1])
                has_zero_times_infinity |= ignored[grown.nodes["value"] == 0].any()
            inner = grown.nodes["complexity"][grown.nodes["left"] >= 0]
            is_on_threshold |= are_equal(inner[:, None], thresholds * scale, risk).any()

        def columns(losses):
            losses = np.where(weights[:, None] > 0, losses, 0)
            total, squares = weights @ losses, weights @ losses**2
            return np.column_stack((total, np.sqrt(squares - total**2 / weights.sum()))) / risk

        losses = self.scores.row_losses(values)
        if not is_close(columns(losses), self.ours["cptable"][:, 3:]):
            return None
        previous = np.zeros(len(cps))
        for row in np.argsort(folds, kind="stable"):
            previous = losses[row] = np.where(is_stuck[row], previous, losses[row])
        if is_stuck.any() and is_close(columns(losses), self.theirs["cptable"][:, 3:]):
            return STUCK
        if has_zero_times_infinity or self._is_cured_by_exact_weights():
            return NOT_A_NUMBER
        if is_on_threshold:
            return FOLD_TIE

        # R does not show its fold trees. Its held-out predictions show where they part from ours.
        differs = np.ones(len(folds), bool)
        if tree.cost is None:
            code = f"{FIT}; unname(xpred.rpart(fit, xval = folds, cp = cps + 0))"
            theirs = np.array(
                self.r(code, folds=folds, cps=thresholds, **r_inputs(self.call)), float
            )
            differs = ~np.isclose(theirs - (tree.method == "class"), values, 1e-8, 1e-13).all(1)
        proofs = [
            self._has_tie(
                np.flatnonzero(folds != fold), _common_ancestor(ends[differs & (folds == fold)])
            )
            for fold in np.unique(folds[differs])
        ]
        return FOLD_TIE if (any(proofs) if tree.cost else proofs and all(proofs)) else None


def _question(split):
    return [split.get(key) for key in ("variable", "cut", "below", "sides")]


def _common_ancestor(numbers):
    numbers = set(numbers.tolist())
    while len(numbers) > 1:
        numbers.add(max(numbers) // 2)
        numbers.remove(max(numbers))
    return numbers.pop()


def _distinct_rows(table):
    """A cp table's first three columns, less rows that repeat a CP but for rounding."""
    is_repeat = np.append(False, are_equal(table[1:, 0], table[:-1, 0], 1.0))
    return table[~is_repeat, :3]
