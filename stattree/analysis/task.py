"""What there is to predict, and from what: a formula read as `segment` reads it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.judging import HeldRows, split_holdout
from stattree.analysis.nodes.inference import infer_outcome, name_roles, role_columns
from stattree.analysis.nodes.reading import read_rows, reconcile, require_variation
from stattree.analysis.nodes.rows import Rows
from stattree.analysis.nodes.table import Options
from stattree.analysis.search.screening import leak_warnings
from stattree.analysis.segment import choose_predictors
from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.formula import Formula, Term, parse_formula
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.data.formulas.syntax import columns_of
from stattree.data.labels import MISSING, match_labels
from stattree.data.limits import MAX_CLASSES
from stattree.data.vectors import with_levels
from stattree.errors import DataError, StattreeError
from stattree.stats.intervals import Floats

# The variance of an amount grows as this power of its mean. With zeros it is a compound Poisson.
_POWERS = {"normal": 0.0, "poisson": 1.5, "gamma": 2.0}


@dataclass(frozen=True, eq=False)
class Task:
    """`frame` holds the predictors, and `frame.kept` leads back to `data`.

    `y` is a class code, of which 1 is the event where there are two; or else a count or amount
    for each unit of `weights`, which include the exposure.
    """

    name: str
    kind: Literal["classes", "frequency", "amount"]
    frame: ModelFrame
    data: pd.DataFrame
    y: NDArray[Any]
    weights: Floats
    cluster: NDArray[np.intp] | None
    classes: tuple[str, ...]
    power: float
    seed: int
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    n_held: int = 0
    """How many of the last rows come from a holdout table."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def event(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def title(self) -> str:
        return self.name if self.event is None else f"{self.name} = {self.event}"

    @property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weights))

    @property
    def columns(self) -> pd.DataFrame:
        """The columns behind the predictors, as the user gave them."""
        return self.data.take(self.frame.kept)

    def take(self, rows: NDArray[Any]) -> "Task":
        cluster = None if self.cluster is None else pd.factorize(self.cluster[rows])[0]
        parts = {"y": self.y[rows], "weights": self.weights[rows], "cluster": cluster}
        return replace(self, frame=self.frame.take(rows), **parts)


def read_task(
    formula: str,
    data: Any,
    *,
    event: Any,
    outcome: str | None,
    seed: int,
    holdout: Any = None,
    **roles: Any,
) -> Task:
    """An outcome of three classes or more keeps them all, unless one is named as the event."""
    parsed, seed = parse_formula(formula), Options(seed=seed).seed
    table, parts = name_roles(as_frame(data), roles)
    measured = infer_outcome(
        table, parsed.response, parts, kind=outcome, event=event, offsets=parsed.offsets
    )
    is_classes = measured.family == "binomial"
    if measured.trials or (is_classes and measured.weights):
        raise StattreeError("For classes, each row must be one case, with no weights or trials.")
    if len(measured.classes) > MAX_CLASSES:
        raise DataError(
            f"{measured.name!r} has {len(measured.classes):,} classes, which is too many."
        )
    rows, left_out = read_rows(measured, table)
    require_variation(rows)
    variables, excluded = choose_predictors(parsed, table, rows)
    names = list(dict.fromkeys(name for part in variables for name in columns_of(part)))
    written = Formula(formula, measured.value, tuple(Term(True, v) for v in variables), ())
    # With weights, a row stays even if all its predictors are missing.
    frame = model_frame(written, table, weights=np.ones(len(table)))
    if len(frame.kept) > len(rows):
        frame = frame.take(frame.kept.searchsorted(rows.positions))

    classes = measured.classes if is_classes else ()
    if len(classes) == 2 or (classes and (event is not None or outcome == "binary")):
        others = [name for name in classes if name != measured.event]
        classes = (others[0] if len(others) == 1 else f"not {measured.event}", str(measured.event))
    notes = [
        f"{name} was left out of the predictors: {reason}."
        for name, reason in excluded.items()
        if name not in role_columns(measured)
    ]
    notes += [f"Rows left out ({reason}): {count:,}." for reason, count in left_out.items()]
    if measured.kind == "frequency" and outcome is None and measured.base is None:
        notes.append(f'{measured.name} is taken for a count. For classes, give outcome="class".')
    warnings = [] if len(classes) > 2 else leak_warnings(frame.predictors, frame.columns, rows)
    y, weights = _targets(rows, table, classes)
    task = Task(
        name=measured.name,
        kind="classes" if is_classes else "amount" if measured.kind == "amount" else "frequency",
        frame=frame,
        data=_select(table, names),
        y=y,
        weights=weights,
        cluster=rows.cluster if rows.cluster is None else pd.factorize(rows.cluster)[0],
        classes=classes,
        power=_POWERS[measured.family] if measured.kind == "amount" else float(not is_classes),
        seed=seed,
        notes=tuple(notes),
        warnings=tuple(warnings),
    )
    if holdout is None:
        return task
    account = reconcile(table, [*measured.columns, *names], left_out)
    _, held = split_holdout(holdout, table, rows, account, seed)
    assert held is not None
    try:
        return _with_holdout(task, held)
    except StattreeError as error:
        raise type(error)(f"In the holdout: {error}") from None


def _select(data: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: find_column(data, name) for name in names}, copy=False)


def _targets(rows: Rows, data: pd.DataFrame, classes: tuple[str, ...]) -> tuple[Any, Floats]:
    base = rows.or_ones(rows.base)
    if len(classes) < 3:
        return rows.value.astype(np.intp) if classes else rows.value / base, rows.weighted(base)
    assert rows.outcome.response is not None
    labels = with_levels(compute(rows.outcome.response, data))
    codes = labels.per_level(match_labels(labels.levels, classes), MISSING)
    return codes[rows.positions].astype(np.intp), base


def _with_holdout(task: Task, held: HeldRows) -> Task:
    """The holdout's rows follow the task's own. A level that only it has counts as a gap."""
    frame, positions = task.frame, held.rows.positions
    y, weights = _targets(held.rows, held.data, task.classes)
    if task.power and (y.min() < 0 or (task.power == 2 and y.min() == 0)):
        raise DataError(f"{task.name!r} goes down to {y.min():g}, unlike in the training data.")
    columns = []
    for predictor, own in zip(frame.predictors, frame.columns, strict=True):
        more = predictor.encode(held.data, unseen="code")[positions]
        columns.append(np.append(own, np.maximum(more, MISSING) if predictor.is_factor else more))
    cluster = task.cluster
    if cluster is not None and held.rows.cluster is not None:
        cluster = np.append(cluster, held.rows.cluster + cluster.max() + 1)
    y = np.append(task.y, y)
    frame = replace(
        frame,
        columns=tuple(columns),
        response=replace(frame.response, values=y),
        weights=None,
        kept=np.append(frame.kept, len(task.data) + positions),
    )
    doubts = [f"This is no true holdout, as {held.doubt}."] if held.doubt else []
    return replace(
        task,
        frame=frame,
        data=pd.concat([task.data, _select(held.data, list(task.data.columns))]),
        y=y,
        weights=np.append(task.weights, weights),
        cluster=cluster,
        warnings=(*task.warnings, *doubts),
        n_held=len(positions),
    )
