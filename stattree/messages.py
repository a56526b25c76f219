"""The one way from facts to a sentence, through gettext catalogues.

    say("{name} was left out: {reason}.", name="id", reason=say("it numbers the rows"))

A template is a whole sentence or label, written as a literal so that it can be extracted.
"""

import functools
import gettext
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from stattree.errors import StattreeError

CATALOGUES = Path(__file__).parent / "locale"
_language = ContextVar("language", default="en")


class Message(str):
    """Text in the language of the moment, which keeps its facts and so can be worded again."""

    templates: tuple[str, ...]
    facts: dict[str, Any]

    def __new__(cls, templates: tuple[str, ...], facts: dict[str, Any]) -> "Message":
        catalogue = _catalogue(_language.get())
        if len(templates) == 1:
            template = catalogue.gettext(templates[0])
        else:
            template = catalogue.ngettext(templates[0], templates[1], int(facts["count"]))
        message = super().__new__(cls, template.format_map({k: worded(facts[k]) for k in facts}))
        message.templates, message.facts = templates, facts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.templates, self.facts)


def say(template: str, /, **facts: Any) -> Message:
    return Message((template,), facts)


def say_count(singular: str, plural: str, /, count: float, **facts: Any) -> Message:
    """`say_count("{count:,} row", "{count:,} rows", 3)`."""
    return Message((singular, plural), {"count": count, **facts})


def worded(text: Any) -> Any:
    """A stored message in the language of the moment. Anything else is the user's, and stays."""
    return Message(text.templates, text.facts) if isinstance(text, Message) else text


def listed(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, with a long list cut short."""
    names = [item if isinstance(item, str) else str(item) for item in items]
    if len(names) > most:
        names[most - 1 :] = [say("{count:,} more", count=len(names) - most + 1)]
    if len(names) < 2:
        return names[0] if names else ""
    first = functools.reduce(lambda a, b: say("{first}, {second}", first=a, second=b), names[:-1])
    return say("{first} and {last}", first=first, last=names[-1])


def sentences(parts: Iterable[str]) -> str:
    """Several sentences as one text."""
    first, *others = [part for part in parts if part] or [""]
    return functools.reduce(lambda a, b: say("{first} {second}", first=a, second=b), others, first)


def languages() -> list[str]:
    return ["en", *sorted(path.stem for path in CATALOGUES.glob("*.po"))]


@contextmanager
def in_language(language: str) -> Iterator[None]:
    if language not in languages():
        raise StattreeError(f"language must be one of {', '.join(languages())}, not {language!r}.")
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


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
