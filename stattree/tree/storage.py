"""Trees as versioned JSON, with no rows of the data."""

import json
import math
import os
import types
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Final, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from stattree.data.formulas.predictors import Predictor
from stattree.errors import ModelError
from stattree.files import write_whole
from stattree.tree.integrity import MALFORMED, check_tree
from stattree.tree.privacy import anonymised
from stattree.tree.structure import AnyTree, TreeStructure

FORMAT: Final = "stattree tree"
VERSION: Final = 1


def save_tree(tree: TreeStructure, path: str | os.PathLike[str]) -> Path:
    content = {"format": FORMAT, "version": VERSION, **_plain(anonymised(tree))}
    text = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return write_whole(Path(path).expanduser(), f"{text}\n".encode())


def read_tree(path: str | os.PathLike[str], kind: type[AnyTree]) -> AnyTree:
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    except MALFORMED as error:
        raise ModelError(
            f"{path} is damaged or is not JSON. (A model saved by R is read by read_rpart.)"
        ) from error
    if not (isinstance(content, dict) and content.get("format") == FORMAT):
        raise ModelError(f"{path} is JSON, but not a tree saved by stattree.")
    if (version := content.get("version")) != VERSION:
        raise ModelError(
            f"{path} has format version {version!r}, and this stattree reads version {VERSION}. "
            "If a newer stattree wrote it, upgrade."
        )
    try:
        tree: AnyTree = _typed(content, kind, "tree")
        return check_tree(tree)
    except MALFORMED as error:
        raise ModelError(f"{path} is damaged: {str(error).rstrip('.')}.") from error


@cache
def _saved_fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.name != "training"}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        # JSON has no spelling for these, so they are written as text.
        return value if math.isfinite(value) else str(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Predictor):
        return value.to_dict()
    if is_dataclass(value):
        kind: type = type(value)
        return {name: _plain(getattr(value, name)) for name in _saved_fields(kind)}
    return value


def _typed(value: Any, kind: Any, name: str) -> Any:
    """Rebuild a value of the annotated type, and refuse any other."""
    if type(value) is kind:
        return value
    if kind is float and (type(value) is int or value in ("nan", "inf", "-inf")):
        return float(value)
    origin, options = get_origin(kind), get_args(kind)
    if origin is Literal and value in options:
        return value
    if origin in (Union, types.UnionType):
        return value if type(value) in options else _typed(value, options[0], name)
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(item, options[0], name) for item in value)
    if kind is Predictor:
        return Predictor.from_dict(value)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        parts = _saved_fields(kind)
        if absent := parts.keys() - value.keys():
            raise ValueError(f"{name!r} lacks {min(absent)!r}")
        return kind(**{key: _typed(value[key], part, key) for key, part in parts.items()})
    raise ValueError(f"{name!r} holds a value of the wrong type")
