"""The one way from facts to a sentence, through gettext catalogues and the user's labels.

    say("{name} was left out: {reason}.", name=named("id"), reason=say("it numbers the rows"))

A template is a whole sentence or label, written as a literal so that it can be extracted.
"""

import functools
import gettext
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from stattree.errors import StattreeError

CATALOGUES = Path(__file__).parent / "locale"
_BEFORE_THE_NUMBER = frozenset("$€£¥￥₹₩")


@dataclass(frozen=True)
class Label:
    """What a reader is to see in place of a column's name and levels."""

    name: str | None = None
    unit: str = ""
    levels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Voice:
    language: str = "en"
    labels: Mapping[str, Label] = field(default_factory=dict)


_PLAIN_ENGLISH = _Voice()
_voice = ContextVar("voice", default=_PLAIN_ENGLISH)


class Phrase(str):
    """The text of `make(*parts)` in the language and labels of the moment.

    It keeps its parts, and so can be worded again. A pandas column of text does not keep them.
    """

    make: Callable[..., str]
    parts: tuple[Any, ...]
    voice: _Voice

    def __new__(cls, make: Callable[..., str], *parts: Any) -> Self:
        phrase = super().__new__(cls, make(*parts))
        phrase.make, phrase.parts, phrase.voice = make, parts, _voice.get()
        return phrase

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.make, *self.parts)


class Message(Phrase):
    """A template of the catalogue, filled with facts."""

    @property
    def templates(self) -> tuple[str, ...]:
        return tuple(self.parts[0])

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self.parts[1])


def say(template: str, /, **facts: Any) -> Message:
    return Message(_filled, (template,), facts)


def say_count(singular: str, plural: str, /, count: float, **facts: Any) -> Message:
    """`say_count("{count:,} row", "{count:,} rows", 3)`."""
    return Message(_filled, (singular, plural), {"count": count, **facts})


def _filled(templates: tuple[str, ...], facts: Mapping[str, Any]) -> str:
    catalogue = _catalogue(language())
    if len(templates) == 1:
        template = catalogue.gettext(templates[0])
    else:
        template = catalogue.ngettext(templates[0], templates[1], 1 if facts["count"] == 1 else 2)
    return template.format_map({key: worded(fact) for key, fact in facts.items()})


def worded(text: Any) -> Any:
    """A stored phrase in the words of the moment. Anything else is the user's, and stays."""
    if isinstance(text, Phrase) and text.voice is not _voice.get():
        return type(text)(text.make, *text.parts)
    return text


def named(column: str, plain: str | None = None) -> str:
    """A column's name, which `labels=` may replace. Unlabelled, it is spelt as `plain`."""
    return column if isinstance(column, Phrase) else Phrase(_name, column, plain)


def level_of(column: str, level: object, plain: str | None = None) -> str:
    """A level of a column, which `labels=` may replace. Unlabelled, it is spelt as `plain`."""
    return level if isinstance(level, Phrase) else Phrase(_level, column, str(level), plain)


def with_unit(number: str, column: str) -> str:
    """A number in a column's unit, where `labels=` gives one: `25 years`, `€1,200`."""
    return Phrase(_measured, number, column)


def label_of(column: str) -> Label:
    return _voice.get().labels.get(column) or Label()


def _name(column: str, plain: str | None) -> str:
    # A formula quotes a name that holds a space.
    bare = column.strip("`") if column.count("`") == 2 else column
    return label_of(bare).name or plain or bare


def _level(column: str, level: str, plain: str | None) -> str:
    return label_of(column).levels.get(level, level if plain is None else plain)


def _measured(number: str, column: str) -> str:
    if not (unit := label_of(column).unit):
        return number
    if number.isdigit() and len(number) > len("2026"):
        number = f"{int(number):,}"
    if unit[-1] in _BEFORE_THE_NUMBER:
        digits = number.lstrip("+-")
        return number.removesuffix(digits) + unit + digits
    return number + unit if unit == "%" else say("{number} {unit}", number=number, unit=unit)


def joined(separator: str, parts: Iterable[str]) -> str:
    """`separator.join(parts)`, which can still be worded again."""
    return Phrase(_join, separator, tuple(parts))


def _join(separator: str, parts: tuple[str, ...]) -> str:
    return str(worded(separator)).join(map(worded, parts))


def listed(items: Iterable[object], most: int = 8, *, either: bool = False) -> str:
    """`a, b and c`, or with `either`, `a, b or c`. A long list is cut short."""
    names = [item if isinstance(item, str) else str(item) for item in items]
    if len(names) < 2:
        return names[0] if names else ""
    comma = say(", ")
    if len(names) > most:
        facts = {"first": joined(comma, names[: most - 1]), "count": len(names) - most + 1}
        if either:
            return say("{first} or one of {count:,} more", **facts)
        return say("{first} and {count:,} more", **facts)
    facts = {"first": joined(comma, names[:-1]), "last": names[-1]}
    return say("{first} or {last}", **facts) if either else say("{first} and {last}", **facts)


def sentences(parts: Iterable[str]) -> str:
    """Several sentences as one text."""
    first, *others = [part for part in parts if part] or [""]
    return functools.reduce(lambda a, b: say("{first} {second}", first=a, second=b), others, first)


def language() -> str:
    return _voice.get().language


def languages() -> list[str]:
    return ["en", *sorted(path.stem for path in CATALOGUES.glob("*.po"))]


@contextmanager
def in_language(language: str, labels: Mapping[str, Label] | None = None) -> Iterator[None]:
    if language not in languages():
        raise StattreeError(f"language must be one of {', '.join(languages())}, not {language!r}.")
    is_plain = language == "en" and not labels
    token = _voice.set(_PLAIN_ENGLISH if is_plain else _Voice(language, labels or {}))
    try:
        yield
    finally:
        _voice.reset(token)


@functools.cache
def _catalogue(language: str) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        write_mo(compiled, read_po(source))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
