"""The settings of a fit, under R's names and with R's defaults."""

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Final, Literal, TypedDict, TypeVar

from stattree.errors import StattreeError

Method = Literal["class", "anova", "poisson", "exp"]
MAX_DEPTH: Final = 30


@dataclass(frozen=True)
class Control:
    """R's `rpart.control`. `xval` is the number of folds."""

    minsplit: int = 20
    minbucket: int = 7
    cp: float = 0.01
    maxcompete: int = 4
    maxsurrogate: int = 5
    usesurrogate: int = 2
    surrogatestyle: int = 0
    maxdepth: int = MAX_DEPTH
    xval: int = 10


class Controls(TypedDict, total=False):
    """The keywords that steer a tree's growth, for `**controls: Unpack[Controls]`."""

    minsplit: int | None
    minbucket: int | None
    cp: float | None
    maxcompete: int | None
    maxsurrogate: int | None
    usesurrogate: int | None
    surrogatestyle: int | None
    maxdepth: int | None
    xval: int | Iterable[Any] | None


_Function = TypeVar("_Function", bound=Callable[..., Any])


def shows_keywords(
    keywords: type, defaults: Mapping[str, Any] | None = None
) -> Callable[[_Function], _Function]:
    """Spell out `**name: Unpack[keywords]` in the signature that `help` and notebooks show."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        more = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=(defaults or {}).get(name),
                annotation=kind,
            )
            for name, kind in keywords.__annotations__.items()
            if name not in signature.parameters
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *more])
        return function

    return decorate


def shows_controls(function: _Function) -> _Function:
    return shows_keywords(Controls)(function)


@dataclass(frozen=True)
class Parms:
    """R's `parms`. A prior or loss of None is R's default. A loss has the truth in rows."""

    split: Literal["gini", "information"] = "gini"
    prior: tuple[float, ...] | None = None
    loss: tuple[tuple[float, ...], ...] | None = None
    shrink: float = 1.0
    method: Literal["deviance", "sqrt"] = "deviance"

    @property
    def has_asymmetric_loss(self) -> bool:
        return self.loss is not None and self.loss != tuple(zip(*self.loss, strict=True))


_RANGES: Final = {
    "cp": (-math.inf, math.inf),
    "usesurrogate": (0, 2),
    "surrogatestyle": (0, 1),
    "maxdepth": (1, MAX_DEPTH),
}


def reject_unknown(names: Mapping[str, object], known: list[str], what: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}."
            raise StattreeError(f"{name!r} is not {what}. {hint}")


def make_control(given: Mapping[str, Any]) -> Control:
    """Check the given controls and derive the rest, as `rpart.control` does."""
    reject_unknown(given, [field.name for field in fields(Control)], "an option of rpart")
    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        low, high = _RANGES.get(name, (0, math.inf))
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise StattreeError(f"{name} must be a finite number, not {value!r}.")
        if not low <= float(value) <= high:
            allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise StattreeError(f"{name} must be {allowed}, not {value}.")
    if "minbucket" in values:
        values.setdefault("minsplit", 3 * values["minbucket"])
    elif "minsplit" in values:
        values["minbucket"] = round(values["minsplit"] / 3)
    cp = float(values.pop("cp", Control.cp))
    return Control(cp=cp, **{name: int(value) for name, value in values.items()})
