"""Which column changed, and how: a guess counts only if undoing it makes the splits recount."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.causes import rescaled, swapped, the_column
from stattree.analysis.crosscheck.findings import Cause
from stattree.analysis.crosscheck.recount import Recount, Recounter
from stattree.analysis.crosscheck.rows import column_name, encode, source_of
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.syntax import Column, columns_of
from stattree.messages import listed, say_count
from stattree.tree.model import Tree
from stattree.tree.nodes import Split, lineage

# A trial costs a pass over the rows, and as much as some hundreds of rows for each split.
_ROWS_TO_TRY, _ROWS_A_SPLIT = 5_000_000, 500
# The cuts of a variable that mixes two columns do not show the ratio, so common units are tried.
_UNITS = (1000, 100, 10, 12, 10_000, 1_000_000, 365, 365.25)

Repair = tuple[str, Mapping[int, NDArray[Any]]]
"""What happened to a column, and the values of the variables with that undone."""


def _suspects(tree: Tree, recount: Recount) -> list[int]:
    """The variables whose splits are the first that fail to recount."""
    first = recount.wrong_splits[0][0]
    splits = [split for number, split in recount.wrong_splits if number == first]
    if splits[0] is tree.by_number[first].primary:
        # A wrong primary split takes its surrogates' agreements with it.
        splits = [split for split in splits if split not in tree.by_number[first].surrogates]
    return list(dict.fromkeys(split.variable for split in splits))


def failing_column(tree: Tree, recount: Recount) -> Cause:
    names = dict.fromkeys(column_name(tree.predictors[v]) for v in _suspects(tree, recount))
    text = say_count(
        "The column {names} changed: its splits in node {node} do not recount.",
        "One of the columns {names} changed: their splits in node {node} do not recount.",
        len(names),
        names=listed(map(repr, names)),
        node=recount.wrong_splits[0][0],
    )
    return Cause("changed column", text)


def repaired_column(
    counter: Recounter, data: pd.DataFrame, recount: Recount, refit: Tree, round_only: bool = False
) -> Cause | None:
    """Try to undo a change in each suspect. With `round_only`, a ratio must be a change of unit."""
    tree, first = counter.tree, recount.wrong_splits[0][0]
    variables = _suspects(tree, recount)
    # A split here or above may have sent rows astray, though its own score came out the same.
    above = [tree.by_number[n] for n in sorted(lineage(first), reverse=True)]
    senders = [s.variable for node in above for s in (node.primary, *node.surrogates) if s]
    search = _Search(counter, data, recount, refit, round_only)
    guesses = (search.guesses(variable) for variable in dict.fromkeys(variables[:3] + senders))
    cost = len(data) + _ROWS_A_SPLIT * sum(len(node.splits) for node in tree.nodes)
    for text, values in islice(_in_turn(list(guesses)), max(_ROWS_TO_TRY // cost, 6)):
        if search.is_repaired(values):
            return Cause("changed column", text)
    return None


def _in_turn(queues: list[Iterator[Repair]]) -> Iterator[Repair]:
    while queues:
        queue = queues.pop(0)
        if (repair := next(queue, None)) is not None:
            yield repair
            queues.append(queue)


@dataclass(frozen=True)
class _Search:
    counter: Recounter
    data: pd.DataFrame
    recount: Recount
    refit: Tree
    round_only: bool

    def is_repaired(self, values: Mapping[int, NDArray[Any]]) -> bool:
        tree, frame = self.counter.tree, self.counter.frame
        columns = tuple(values.get(place, column) for place, column in enumerate(frame.columns))
        trial = Recounter(tree, replace(frame, columns=columns), self.counter.problem)
        wrong = trial.count(source_of(tree).hides_cost).wrong_splits
        is_better = len(wrong) < len(self.recount.wrong_splits)
        return is_better and all(split.variable not in values for _, split in wrong)

    def guesses(self, variable: int) -> Iterator[Repair]:
        is_factor = self.counter.tree.predictors[variable].is_factor
        return self._swaps(variable) if is_factor else self._scales(variable)

    def _twins(self, variable: int) -> Iterator[tuple[Split, Split]]:
        """The variable's wrong splits, each with the refit's on it in the same node."""
        for number, split in self.recount.wrong_splits:
            if split.variable == variable and number in self.refit.by_number:
                others = self.refit.by_number[number].splits
                yield from ((split, again) for again in others if again.variable == variable)

    def _swaps(self, variable: int) -> Iterator[Repair]:
        """Pairs of levels, beginning with those that changed sides in the refit."""
        factor, codes = self.counter.tree.predictors[variable], self.counter.frame.columns[variable]
        moved = np.zeros(len(factor.levels))
        for split, again in islice(self._twins(variable), 1):
            agreement = np.multiply(split.sides or (), again.sides or ())
            moved = agreement * (-1 if agreement.sum() >= 0 else 1)
        order = np.argsort(-moved, kind="stable").tolist()
        for place, one in enumerate(order):
            for first, second in (sorted((one, other)) for other in order[:place]):
                undone = np.select([codes == first, codes == second], [second, first], codes)
                text = swapped(the_column(column_name(factor)), factor.levels, first, second)
                yield text, {variable: undone}

    def _scales(self, variable: int) -> Iterator[Repair]:
        predictors = self.counter.tree.predictors
        expression = predictors[variable].expression
        cuts = [(split.cut, again.cut) for split, again in islice(self._twins(variable), 5)]
        ratios = [new / old for old, new in cuts if old]
        if not isinstance(expression, Column):
            # Under a logarithm the cut moves by the logarithm of the ratio.
            shifts = [new - old for old, new in cuts[:1] if abs(new - old) < 30]
            ratios = [*ratios[:1], *(base**shift for shift in shifts for base in (np.e, 10, 2))]
            ratios += [ratio for unit in _UNITS for ratio in (1 / unit, unit)]
        if self.round_only:
            units = [ratio for unit in (2, *_UNITS) for ratio in (1 / unit, unit)]
            ratios = [ratio for ratio in ratios if np.isclose(ratio, units, rtol=1e-9).any()]
        names = [
            name
            for name in columns_of(expression)
            if compute(Column(name), self.data).kind == "numeric"
        ]
        for ratio in dict.fromkeys(float(f"{ratio:.13g}") for ratio in ratios if ratio):
            for name in names:
                undone = self.data.assign(**{name: compute(Column(name), self.data).values / ratio})
                yield (
                    rescaled(the_column(name), ratio),
                    {
                        place: encode(predictor, undone)
                        for place, predictor in enumerate(predictors)
                        if name in columns_of(predictor.expression) and not predictor.is_factor
                    },
                )
