"""Which class is the event, also called the positive class."""

from collections.abc import Iterable
from typing import Any, TypeVar

from stattree.data.labels import label_of, meaning
from stattree.errors import DataError, StattreeError

Level = TypeVar("Level")

_YES = {1, "TRUE", "t", "yes", "y"}
_NO = {0, "FALSE", "f", "no", "n"}


def _loose_meaning(label: Any) -> object:
    """A level's meaning, apart from letter case and spaces too."""
    return meaning(label_of(label).strip().casefold())


def _truth(label: Any) -> bool | None:
    meant = _loose_meaning(label)
    return True if meant in _YES else False if meant in _NO else None


def default_event(levels: Iterable[Level], counts: Iterable[float]) -> Level:
    """1, true or yes where the outcome is so coded, else the rarest class that occurs.

    Classes coded 1 and 2 are not so coded. Of equally rare classes the last is taken, as R's glm
    takes the second of two.
    """
    classes = list(zip(levels, counts, strict=True))
    if not classes:
        raise DataError("The outcome has no values.")
    seen = [(level, count) for level, count in classes if count > 0] or classes
    for candidates in (classes, seen):
        truths = [_truth(level) for level, _ in candidates]
        if None not in truths and truths.count(True) == 1:
            return candidates[truths.index(True)][0]
    return min(reversed(seen), key=lambda pair: pair[1])[0]


def matching_levels(label: Any, levels: Iterable[Level]) -> list[Level]:
    """The levels that `label` may mean, by the strictest reading that finds any."""
    levels = list(levels)
    for reading in (str, _loose_meaning, _truth):
        wanted = reading(label)
        if wanted is not None and (found := [lv for lv in levels if reading(lv) == wanted]):
            return found
    return []


def named_event(event: Any, positive: Any) -> Any:
    """`positive` is caret's word for the event."""
    if event is not None and positive is not None:
        raise StattreeError("Give event or positive, which mean the same, and not both.")
    return positive if event is None else event


def resolve_event(
    event: Any, levels: Iterable[Level], counts: Iterable[float], name: str = "event"
) -> Level:
    """The level that the user's `event` names, or the default if it is None.

    `name` is the argument's name, for the error message.
    """
    levels = list(levels)
    if event is None:
        return default_event(levels, counts)
    found = matching_levels(event, levels)
    if len(found) == 1:
        return found[0]
    shown = found or levels
    listed = ", ".join(repr(str(level)) for level in shown[:10]) + ", ..." * (len(shown) > 10)
    problem = "could mean any of" if found else "is not a class of the outcome, which has"
    raise DataError(f"{name}={event!r} {problem} {listed}.")
