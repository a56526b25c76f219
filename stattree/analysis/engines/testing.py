"""`segment` and `node_tests` where the data, the holdout or both stay in an engine."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.engines.counting import unstable, without
from stattree.analysis.engines.sampling import default_share, draw_rows, draw_sample
from stattree.analysis.engines.sides import (
    Side,
    as_read_from,
    count_side,
    engine_notes,
    routing_columns,
    shared_clusters,
)
from stattree.analysis.engines.survey import check_table, find_outcome, find_roles
from stattree.analysis.engines.wording import settled_rules
from stattree.analysis.judging import Placed, Source, on_holdout, without_true_holdout
from stattree.analysis.nodes.figures import tree_labels
from stattree.analysis.nodes.inference import for_holdout
from stattree.analysis.nodes.of_tree import inherit_weights, tree_target
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.reading import checked_columns
from stattree.analysis.nodes.result import Adjustment, Holdout, Segments
from stattree.analysis.nodes.rows import Rows
from stattree.analysis.nodes.sums import Sums, parent_places
from stattree.analysis.nodes.table import Options, Verdicts, node_table
from stattree.analysis.search.verdicts import MOST_CELLS, search_verdicts
from stattree.data.files.read import as_frame
from stattree.data.formulas.formula import Formula
from stattree.data.formulas.syntax import Column, columns_of
from stattree.errors import DataError, StattreeError
from stattree.interop.database import Warehouse
from stattree.stats import arguments
from stattree.tree.model import Tree

MOST_SAMPLE_ROWS = 5_000_000
_ROWS_FOR_WORDING = 50_000


@dataclass(frozen=True)
class Request:
    """The caller's keywords. `in_memory(frame, outcome=, event=)` makes the same call on rows."""

    given: Mapping[str, Any]
    kind: str | None
    event: Any
    options: Options
    in_memory: Callable[..., Segments]

    @property
    def asked(self) -> dict[str, Any]:
        return {"kind": self.kind, "event": self.event}


def segment_in_engine(formula: Formula, data: Any, holdout: Any, request: Request) -> Segments:
    """Grow on a sample, or on rows in memory, and let the engine count the holdout."""
    table, roles = find_roles(data, request.given)
    outcome = find_outcome(
        table, formula.response, roles, offsets=formula.offsets, **request.asked
    )[0]
    has_second = holdout is not None and not isinstance(holdout, numbers.Real)
    sample = table
    if isinstance(table, Warehouse):
        others = (name for name in table.empty.columns if Column(name) not in roles.values())
        parts = (*formula.expand(others), *map(Column, (*formula.columns, *outcome.columns)))
        used = table.kinds(*parts)
        share = _share(table, outcome, holdout, has_second)
        names = [name for name in table.empty.columns if name in used]
        before = table.fingerprint(names)
        sample = draw_sample(table, names, outcome, share, request.options.seed)
    assert isinstance(sample, pd.DataFrame)
    try:
        found = request.in_memory(sample, outcome=outcome.kind, event=outcome.event)
    except DataError as error:
        if sample is table:
            raise
        raise DataError(f"In the sample of {len(sample):,} rows for growing: {error}") from None
    assert found.tree is not None
    tree, account = found.tree, found.reconciliation
    training = replace(count_side(sample, tree, outcome), account=account)

    if not isinstance(table, Warehouse):
        result = _on_second_table(tree, outcome, training, holdout, request.options, "segment")
    else:
        units = "clusters" if outcome.cluster else "trials" if outcome.trials else "rows"
        grown_on = (
            f"a random {100 * share:.3g}% of the {units} "
            f"({training.sums['n'][0]:,.0f} rows, seed {request.options.seed})"
        )
        if has_second:
            grown_on = grown_on if share < 1 else "all of the training data"
            if share < 1 and isinstance(holdout, Warehouse) and holdout.size == table.size:
                _refuse_same_rows(*(count_side(side, tree, outcome) for side in (table, holdout)))
            undrawn = {"not drawn for growing": table.size - len(sample)} if share < 1 else {}
            account = replace(account, rows_read=table.size, left_out=undrawn | account.left_out)
            training = replace(training, account=as_read_from(table, account, account.types))
            result = _on_second_table(tree, outcome, training, holdout, request.options, "segment")
            result = replace(result, notes=(f"The tree was grown on {grown_on}.", *result.notes))
        else:
            result = _on_the_rest(tree, outcome, training, table, share, grown_on, request.options)
            # The sample's sums were taken from the whole's, so both must be of one table.
            if table.fingerprint(names) != before or result.reconciliation.rows_read != table.size:
                raise unstable()
    return replace(
        result,
        warnings=(*found.warnings, *result.warnings),
        notes=(*found.notes, *result.notes, *engine_notes(result, table, holdout)),
        grown=found.grown,
        growth=found.growth,
    )


def node_tests_in_engine(tree: Tree, data: Any, holdout: Any, request: Request) -> Segments:
    """Count the training rows, the holdout or both in the engine."""
    table, roles = find_roles(data, request.given)
    frame = table.empty if isinstance(table, Warehouse) else table
    tree, options = tree.for_data(frame), request.options
    target, offsets, method = tree_target(tree, roles.pop("response", None))
    fitted_weights = tree.weights if tree.weights in frame and "weights" not in roles else None
    outcome, evidence = find_outcome(
        table,
        target,
        roles,
        offsets=offsets,
        method=method,
        fitted_weights=fitted_weights,
        **request.asked,
    )
    inferred, (outcome, notes) = outcome, inherit_weights(outcome, tree, evidence)
    if isinstance(table, Warehouse) and outcome != inferred:
        check_table(table, outcome)

    if holdout is not None and not isinstance(holdout, numbers.Real):
        training = count_side(table, tree, outcome, grew_tree=True)
        result = _on_second_table(tree, outcome, training, holdout, options, "node_tests")
        return replace(result, notes=(*notes, *result.notes, *engine_notes(result, table, holdout)))
    assert isinstance(table, Warehouse)
    if table.size * len(tree.predictors) <= MOST_CELLS:
        needed = [name for part in tree.predictors for name in columns_of(part.expression)]
        names = [name for name in frame.columns if name in (*needed, *evidence)]
        rows = table.query(f"SELECT {', '.join(map(table.column, names))} FROM {table.view}")
        result = request.in_memory(rows, outcome=request.kind, event=request.event, holdout=holdout)
        account = as_read_from(table, result.reconciliation, result.reconciliation.types)
        note = f"The table is small, so its rows were read from {table.label} to regrow trees."
        return replace(result, reconciliation=account, notes=(*result.notes, note, *table.notes))
    if holdout is not None:
        raise StattreeError(
            "A share of the rows that grew a tree is no holdout. Pass other rows as the holdout, "
            "or use segment, which sets them aside first."
        )
    side = count_side(table, tree, outcome, grew_tree=True)
    known = _known_rows(tree, [side], options.seed)
    rules = settled_rules(tree, known, [table])
    verdicts, adjustment = _bound(tree, outcome, known, side.sums, options)
    figures = node_table(outcome, tree_labels(rules.exact), side.sums, verdicts, options)
    parts = (figures, tree, outcome, options, adjustment, side.account)
    result = Segments(*parts, "node_tests", rules.short, rules.edges)
    return replace(result, notes=(*notes, *side.notes, *engine_notes(result, table)))


def _share(table: Warehouse, outcome: Outcome, holdout: Any, has_second: bool) -> float:
    """The share of the table that grows the tree."""
    if holdout is None or has_second:
        return default_share(table, outcome, 1.0 if has_second else 0.5)
    share = 1 - arguments.probability(holdout, "holdout")
    if share * table.size > MOST_SAMPLE_ROWS:
        raise DataError(
            f"A holdout of {holdout:g} leaves {share * table.size:,.0f} rows to grow the tree in "
            f"memory, and the limit is {MOST_SAMPLE_ROWS:,}. Give a larger share, or none."
        )
    return share


def _on_the_rest(
    tree: Tree,
    outcome: Outcome,
    sample: Side,
    table: Warehouse,
    share: float,
    grown_on: str,
    options: Options,
) -> Segments:
    whole = count_side(table, tree, outcome)
    if (whole.sums["n"] < sample.sums["n"]).any():
        raise unstable()
    sums = without(whole.sums, sample.sums)
    if sums["n"][0] == 0 or (outcome.cluster and sums["clusters"][0] < 3):
        raise DataError(f"The table is too small: growing on {grown_on} leaves too few to test.")
    rules = settled_rules(tree, _known_rows(tree, [sample], options.seed), [table])
    text = f"the {sums['n'][0]:,.0f} rows that remain once {grown_on} has grown the tree"
    account = replace(whole.account, excluded=sample.account.excluded)
    parts = (sums, sample.sums, options, account, Holdout(text, 1 - share))
    return replace(on_holdout(tree, outcome, rules, *parts, "segment"), notes=whole.notes)


def _on_second_table(
    tree: Tree, outcome: Outcome, training: Side, holdout: Any, options: Options, source: Source
) -> Segments:
    try:
        if isinstance(holdout, Warehouse):
            examples = check_table(holdout, outcome)
        else:
            holdout = examples = as_frame(holdout)
            checked_columns(outcome, examples)
        outcome = for_holdout(outcome, examples)
        held = count_side(holdout, tree, outcome)
    except StattreeError as error:
        raise type(error)(f"In the holdout: {error}") from None
    _refuse_same_rows(training, held)
    sides = (training, held)
    known = _known_rows(tree, sides, options.seed)
    tables = [side.data for side in sides if isinstance(side.data, Warehouse)]
    rules = settled_rules(tree, known, tables)
    account = Holdout(f"a second table ({held.sums['n'][0]:,.0f} rows)", None, held.account)
    parts = (held.sums, training.sums, options, training.account, account)
    result = replace(on_holdout(tree, outcome, rules, *parts, source), notes=held.notes)
    shared = shared_clusters(sides, outcome.roles["cluster"]) if outcome.cluster else 0
    if shared == 0:
        return result
    doubt = "its clusters cannot be compared with the training data's"
    if shared:
        doubt = f"{shared:,} of the holdout's clusters are also in the training data"
    verdicts, adjustment = _bound(tree, outcome, known, held.sums, options)
    return without_true_holdout(result, doubt, held.sums, training.sums, verdicts, adjustment)


def _refuse_same_rows(training: Side, held: Side) -> None:
    """Two tables of one size that agree in every node, which a tree of one node cannot show."""
    if (
        len(held.sums["n"]) > 1
        and training.account.rows_read == held.account.rows_read
        and all(np.allclose(training.sums[k], held.sums[k], 1e-12, 0) for k in ("n", "actual"))
    ):
        raise DataError("The holdout is the training data itself. It must hold other rows.")


def _known_rows(tree: Tree, sides: Sequence[Side], seed: int) -> pd.DataFrame:
    """The routing columns of the rows in memory or, without any, of a sample."""
    names, first = routing_columns(tree), sides[0].data
    if frames := [side.data for side in sides if isinstance(side.data, pd.DataFrame)]:
        parts = [frame[[name for name in names if name in frame]] for frame in frames]
        return pd.concat(parts, ignore_index=True)
    assert isinstance(first, Warehouse)
    share = min(_ROWS_FOR_WORDING / sides[0].account.rows_read, 1)
    return draw_rows(first, names, share, seed) if names else first.empty


def _bound(
    tree: Tree, outcome: Outcome, known: pd.DataFrame, sums: Sums, options: Options
) -> tuple[Verdicts, Adjustment]:
    """Verdicts that allow for the search from sums alone. `known` shows how many cuts it had."""
    rows = Rows(outcome, np.arange(len(known)), np.zeros(len(known)))
    column = Placed(tree, known, rows, rows.positions).column
    parent = parent_places([node.number for node in tree.nodes])
    return search_verdicts(tree, column, rows, sums, parent, options, "the rows stay in the engine")
