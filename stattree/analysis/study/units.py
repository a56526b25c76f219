"""The policy or person behind a row, where the call names none."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.sources.overlap import copy_groups
from stattree.analysis.sources.source import DataTable, RowSource
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of
from stattree.data.vectors import from_series
from stattree.errors import StattreeError
from stattree.messages import named, say
from stattree.stats.intervals import Floats

_UNIT = (
    "policy|pol|policy ?holder|holder|contract|customer|cust|client|member|user|account|person"
    "|household|patient|subject|employee|borrower|police|polis|polizza|poliza|contrat|vertrag|kunde"
)
_THING = "insured|life|claim|claimant|driver|vehicle|risk|loan|certificate|fleet|scheme|group"
_KEY = "(uu)?id|identifier|no|nr|nbr|num|number|numero|nummer|ref|reference|key"
_UNIT_NAME = re.compile(
    rf"({_UNIT})|(uu)?id|vin|(.* )?({_UNIT})[sn]? ?({_KEY}|code|name)|({_KEY}) ?({_UNIT})"
    r"|(証券|契約者?|顧客|会員|被保険者|世帯) ?(番号|id|no|コード)"
)
_KEY_NAME = re.compile(rf"(.* )?({_THING})?({_KEY})|id .*|.*[^\x00-\x7f]id|.*番号")
_RATING_NAME = re.compile(
    r"post|zip|plz|region|area|territor|district|city|town|county|munici|commune|state|zone|tract"
    r"|model|make|brand|occupation|job|industry|class|product|plan|type|categor|date|year|month"
    r"|郵便|地域|市区|型式|車種|職業|種目"
)
# Fewer values than this are kinds of row, whatever the column is called.
_LEAST_UNITS = 20
# The most rows to a value, on average: by a name such as policy_id, by one such as agent_id, and
# for text of any name.
_UNIT_ROWS, _KEY_ROWS, _TEXT_ROWS = 500, 20, 5
_FIRST_ROWS = 20_000
# Oversampling leaves this many times the share of copies in one class as in the other.
_OVERSAMPLED = 3


def cluster_units(
    outcome: Outcome,
    tables: Sequence[DataTable],
    stated: Sequence[Expression],
    periods: Collection[str],
    *,
    searches: bool,
    may_cluster: bool,
) -> tuple[Outcome, str | None, tuple[str, ...]]:
    """The outcome, clustered by an identifier that repeats; any identifier; and a note.

    `tables` are the training data and any second table, and `stated` the variables that the call
    names. Without a search those are the segments themselves, and no identifier.
    """
    if isinstance(outcome.cluster, Column):
        return outcome, outcome.cluster.name, ()
    if not may_cluster:
        return outcome, None, ()
    groupings = [part.name for part in stated if isinstance(part, Column) and not searches]
    names = {name for part in stated for name in columns_of(part)}
    name, repeats = _find_identifier(tables, {*outcome.columns, *periods, *groupings}, names)
    if not (name and repeats):
        return outcome, name, ()
    note = say(
        "{name} looks like an identifier and repeats, so the rows that share it count as one "
        "cluster. cluster=False (--no-cluster) takes every row as independent.",
        name=named(name),
    )
    return replace(outcome, cluster=Column(name), is_cluster_found=True), name, (note,)


def cluster_copies(
    training: RowSource,
    holdout: DataTable | float | None,
    variables: Sequence[Expression],
    identifier: str | None,
) -> tuple[Outcome, str] | None:
    """The outcome with each set of copies as a cluster, and a note, if there are any.

    With no holdout only oversampling counts, since rows that all repeat may well be real cases.
    """
    scope, outcome = training.scope, training.scope.outcome
    if outcome.trials or outcome.dispersion or (holdout is None and outcome.kind != "binary"):
        return None
    names = dict.fromkeys(name for part in variables for name in columns_of(part))
    predictors = [name for name in names if name in scope.columns and name != identifier]
    groups = copy_groups(sample := training.sample(), predictors)
    if groups is None and isinstance(holdout, DataTable):
        # A holdout that cannot be read is refused later, by name.
        with suppress(StattreeError):
            groups = copy_groups(holdout.rows(scope).sample(), predictors)
    if groups is None or (holdout is None and not _favours_a_class(groups, sample.rows.value)):
        return None
    cluster = Call("paste", tuple(map(Column, predictors)))
    return replace(outcome, cluster=cluster, is_cluster_found=True), copies_note(groups)


def _favours_a_class(groups: Places, value: Floats) -> bool:
    is_copy = pd.Index(groups).duplicated()
    shares = [is_copy[value == each].mean() for each in np.unique(value)]
    return bool(max(shares) > _OVERSAMPLED * min(shares))


def copies_note(groups: Places) -> str:
    count = len(groups) - int(groups.max()) - 1
    return say("{count:,} rows are copies of others, so each set is a cluster.", count=count)


def _find_identifier(
    tables: Sequence[DataTable], taken: Collection[str], stated: Collection[str]
) -> tuple[str | None, bool]:
    """The column that names the largest units, the customer before the policy, and if it repeats.

    `taken` columns have other work. A `stated` one is a rating factor unless it is named for a
    policy or a person.
    """
    table = tables[0]
    limits = {}
    for name, column in table.frame.items():
        if isinstance(name, str) and name not in taken and column.dtype.kind not in "bMm":
            try:
                limit = _most_rows(name, from_series(column.head(999)).has_levels)
            except StattreeError:  # A column of lists, say, which harms nothing until it is used.
                continue
            if limit == _UNIT_ROWS or (limit and name not in stated):
                limits[name] = limit
    # Most text has few levels, which its first rows show.
    texts = [name for name, limit in limits.items() if limit == _TEXT_ROWS]
    for name, (known, distinct) in table.count_values(texts, _FIRST_ROWS).items():
        if distinct * _KEY_ROWS < known:
            del limits[name]
    counts = {
        name: (known, distinct)
        for name, (known, distinct) in table.count_values(list(limits)).items()
        if distinct >= max(_LEAST_UNITS, known / limits[name])
    }
    if not counts:
        return None, False
    # Repeats come first, then the surer name, then the larger units.
    _, _, _, name = min((k == d, -limits[name], d - k, name) for name, (k, d) in counts.items())
    later = [other.count_values([name])[name] for other in tables[1:] if name in other.frame]
    return name, any(known > distinct for known, distinct in (counts[name], *later))


def _most_rows(name: str, is_text: bool) -> int:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    if _UNIT_NAME.fullmatch(words):
        return _UNIT_ROWS
    if _RATING_NAME.search(words):
        return 0
    return _KEY_ROWS if _KEY_NAME.fullmatch(words) else _TEXT_ROWS * is_text
