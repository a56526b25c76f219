"""Reading `labels=`: readable names, units and levels for the columns of a report."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stattree.errors import StattreeError
from stattree.messages import Label

Labels = Mapping[str, str | Mapping[str, Any]] | str | os.PathLike[str]
_KEYS = ("label", "unit", "levels")
_EXAMPLE = """{"ageph": "Driver's age", "sex": {"label": "Sex", "levels": {"F": "women"}}}"""


def read_labels(labels: Labels | None) -> dict[str, Label]:
    given = _from_file(Path(labels)) if isinstance(labels, str | os.PathLike) else labels
    if given is not None and not isinstance(given, Mapping):
        raise StattreeError(f"labels must map columns to their labels, as in {_EXAMPLE}.")
    return {str(column): _label(column, entry) for column, entry in (given or {}).items()}


def _from_file(path: Path) -> Any:
    parse = {".toml": tomllib.loads, ".json": json.loads}.get(path.suffix.lower())
    if parse is None:
        raise StattreeError(f"A file of labels must end in .toml or .json, unlike {path}.")
    try:
        return parse(path.expanduser().read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise StattreeError(f"Cannot read the labels in {path}. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise StattreeError(f"Cannot read the labels in {path}: {error}") from None


def _label(column: str, entry: Any) -> Label:
    if isinstance(entry, str):
        return Label(entry)
    if not isinstance(entry, Mapping):
        raise StattreeError(f"The label of {column!r} must be text or a dict, as in {_EXAMPLE}.")
    if unknown := [key for key in entry if key not in _KEYS]:
        raise StattreeError(
            f"The label of {column!r} has the key {unknown[0]!r}. It may have {', '.join(_KEYS)}."
        )
    name, unit, levels = entry.get("label", ""), entry.get("unit", ""), entry.get("levels", {})
    if not (isinstance(name, str) and isinstance(unit, str) and isinstance(levels, Mapping)):
        raise StattreeError(f"For {column!r}, label and unit must be text, and levels a dict.")
    spellings = {
        spelling: str(text)
        for level, text in levels.items()
        # R spells a flag in capitals.
        for spelling in (str(level), *([str(level).upper()] if isinstance(level, bool) else []))
    }
    return Label(name or None, unit, spellings)
