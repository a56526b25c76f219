"""What there is to predict, and from what: a formula read as `segment` reads it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.families import BINOMIAL
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.sources.overlap import copy_groups
from stattree.analysis.sources.sample import Sample
from stattree.analysis.study.screening import leak_warnings
from stattree.analysis.study.study import Study, copies_reason, in_the_holdout, open_study
from stattree.analysis.study.units import copies_note
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.formula import Formula, Term, parse_formula
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.data.formulas.syntax import columns_of
from stattree.data.labels import MISSING, match_labels
from stattree.data.limits import MAX_CLASSES
from stattree.data.vectors import with_levels
from stattree.errors import DataError, StattreeError
from stattree.messages import level_of, named, say
from stattree.stats.intervals import Floats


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
        return (
            named(self.name)
            if self.event is None
            else say(
                "{name} = {level}", name=named(self.name), level=level_of(self.name, self.event)
            )
        )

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


def read_task(formula: str, data: Any, keywords: Mapping[str, Any]) -> Task:
    """`keywords` are as for `open_study`, where a holdout must be a table."""
    with open_study(parse_formula(formula), data, keywords) as study:
        task = _task(study, formula, keywords)
        if study.holdout:
            copies = study.count_copies()
            with in_the_holdout():
                task = _with_holdout(task, study.holdout.sample())
            if copies:
                warning = say("This is no true holdout, as {reason}.", reason=copies_reason(copies))
                task = replace(task, warnings=(*task.warnings, warning))
        return replace(task, notes=(*study.remarks, *task.notes))


def _task(study: Study, formula: str, keywords: Mapping[str, Any]) -> Task:
    """An outcome of three classes or more keeps them all, unless one is named as the event."""
    event, outcome = keywords.get("event"), keywords.get("outcome")
    measured, variables, sample = study.outcome, study.variables, study.training.sample()
    table, rows, is_classes = sample.data, sample.rows, measured.distribution is BINOMIAL
    if measured.trials or (is_classes and measured.weights):
        raise StattreeError("For classes, each row must be one case, with no weights or trials.")
    if len(measured.classes) > MAX_CLASSES:
        raise DataError(
            f"{measured.name!r} has {len(measured.classes):,} classes, which is too many."
        )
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
    notes: list[str] = [
        say("Rows left out ({reason}): {count:,}.", reason=reason, count=count)
        for reason, count in study.training.reconcile([]).left_out.items()
    ]
    if measured.kind == "frequency" and outcome is None and measured.base is None:
        note = say(
            '{name} is taken for a count. For classes, give outcome="class".',
            name=named(measured.name),
        )
        notes.append(note)
    cluster = rows.cluster
    if (
        cluster is None
        and not study.holdout
        and keywords.get("cluster") is not False
        and (cluster := copy_groups(sample, names)) is not None
    ):
        # A model that is tested on a copy of a training row is rewarded for its memory.
        notes.append(copies_note(cluster))
    warnings = [] if len(classes) > 2 else leak_warnings(frame.predictors, frame.columns, rows)
    y, weights = _targets(rows, table, classes)
    return Task(
        name=named(measured.name),
        kind="classes" if is_classes else "amount" if measured.kind == "amount" else "frequency",
        frame=copy.deepcopy(frame),
        data=_select(table, names).copy(),
        y=y,
        weights=weights.copy(),
        cluster=cluster if cluster is None else pd.factorize(cluster)[0],
        classes=classes,
        power=measured.distribution.score_power
        if measured.kind == "amount"
        else float(not is_classes),
        seed=study.options.seed,
        notes=tuple(notes),
        warnings=tuple(warnings),
    )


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


def _with_holdout(task: Task, held: Sample) -> Task:
    """The holdout's rows follow the task's own. A level that only it has counts as a gap."""
    frame, positions = task.frame, held.rows.positions
    y, weights = _targets(held.rows, held.data, task.classes)
    if task.power and (y.min() < 0 or (task.power == 2 and y.min() == 0)):
        raise DataError(f"{task.name!r} goes down to {y.min():g}, unlike in the training data.")
    columns = map(np.append, frame.columns, map(held.column, frame.predictors))
    cluster = task.cluster
    if cluster is not None:
        later = np.arange(len(y)) if held.rows.cluster is None else held.rows.cluster
        cluster = np.append(cluster, later + cluster.max() + 1)
    y = np.append(task.y, y)
    frame = replace(
        frame,
        columns=tuple(columns),
        response=replace(frame.response, values=y),
        weights=None,
        kept=np.append(frame.kept, len(task.data) + positions),
    )
    return replace(
        task,
        frame=frame,
        data=pd.concat([task.data, _select(held.data, list(task.data.columns))]),
        y=y,
        weights=np.append(task.weights, weights),
        cluster=cluster,
        n_held=len(positions),
    )
