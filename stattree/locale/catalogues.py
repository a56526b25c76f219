"""The messages of the source, set against a language's catalogue."""

import ast
import string
from collections.abc import Container, Iterator
from pathlib import Path
from typing import IO, Any

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

from stattree.messages import CATALOGUES

_KEYWORDS = {"say": (1,), "say_count": (1, 2)}


def extracted() -> Catalog:
    """Every template that the package says, in the order of the source."""
    found = Catalog()
    calls = extract_from_dir(CATALOGUES.parent, [("**.py", _calls)], keywords=_KEYWORDS)  # type: ignore[list-item]
    for path, _, template, _, _ in calls:
        found.add(template, locations=[(Path(path).as_posix(), 0)])
    return found


def _calls(
    file: IO[bytes], keywords: Container[str], *_: object, **options: object
) -> Iterator[tuple[Any, ...]]:
    """An extraction method for Babel, whose own loses some calls that are nested in others."""
    calls = (node for node in ast.walk(ast.parse(file.read())) if isinstance(node, ast.Call))
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        if isinstance(call.func, ast.Name) and (name := call.func.id) in keywords:
            # This fails on a template that is no literal, which nobody could translate.
            templates = [ast.literal_eval(part) for part in call.args[: len(_KEYWORDS[name])]]
            yield call.lineno, name, templates, []


def read_catalogue(language: str) -> Catalog:
    with (CATALOGUES / f"{language}.po").open("rb") as file:
        return read_po(file, locale=language)


def faults(language: str) -> list[str]:
    """Each message that has no translation, or one that asks for facts that it is not given."""
    catalogue, found = read_catalogue(language), []
    for message in extracted():
        if not message.id:
            continue
        own = catalogue.get(message.id)
        templates, texts = _forms(message.id), _forms(own.string if own else "")
        if not all(texts) or (own and own.fuzzy):
            found.append(f"missing: {templates[-1]!r} ({message.locations[0][0]})")
        elif any(_fields(text) != _fields(templates[-1]) for text in texts):
            found.append(f"placeholders differ: {templates[-1]!r}")
    return found


def update(language: str) -> None:
    """Add the new messages to a catalogue, untranslated, and drop those that are no longer said."""
    path = CATALOGUES / f"{language}.po"
    catalogue = read_catalogue(language) if path.exists() else Catalog(language, fuzzy=False)
    catalogue.update(extracted(), no_fuzzy_matching=True, update_creation_date=False)
    with path.open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)


def _forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return [text or ""] if isinstance(text, str | None) else list(text)


def _fields(template: str) -> set[tuple[str, str | None]]:
    parts = string.Formatter().parse(template)
    return {(name, spec) for _, name, spec, _ in parts if name is not None}
