"""Trees from R's files or from a live R session. Nothing in a file is ever run."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stattree.data.files.r_files import RObject, parse_r_file, read_r_file
from stattree.data.files.sources import name_of
from stattree.errors import DataError, ModelError, import_extra
from stattree.interop.r_caret import final_tree
from stattree.interop.r_fit import to_tree
from stattree.tree.integrity import MALFORMED, check_tree
from stattree.tree.model import Tree

_DEEPEST_LIST = 3


def read_rpart(source: Any, name: str | None = None, *, encoding: str | None = None) -> Tree:
    """Read an rpart model, or the final model of caret's `train`.

    `source` is an .rds or .RData file, or a live rpy2 object. `name` picks one of several models.
    `encoding` is that of the R session, for an old file that does not state it.
    """
    is_live = hasattr(source, "__sexp__")
    place = "The R object" if is_live else name_of(source)
    try:
        if is_live:
            workspace = parse_r_file(_serialised(source), place, encoding)
        else:
            workspace = read_r_file(source, encoding=encoding)
    except DataError as error:
        raise ModelError(str(error)) from error
    # A list saved as .rds serves as a workspace: list(model = fit, data = d).
    if (lone := workspace.get("")) and lone.type == "list" and not lone.classes:
        workspace = dict(_elements(lone))
    model = _choose(workspace, name, place)
    try:
        convert = final_tree if "train" in model.classes else to_tree
        return check_tree(convert(model, workspace))
    except ModelError as error:
        raise ModelError(f"{place} holds a model that cannot be used. {error}") from error
    except MALFORMED as error:
        reason = str(error).rstrip(".") if isinstance(error, ValueError) else "parts are missing"
        raise ModelError(f"{place} holds an incomplete or damaged model: {reason}.") from error


def _serialised(live: Any) -> bytes:
    rinterface = import_extra("rpy2.rinterface", "r", "Reading a live R object")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.rds")
        rinterface.baseenv["saveRDS"](live, str(path), compress=False)
        return path.read_bytes()


def _elements(container: RObject) -> list[tuple[str, RObject]]:
    names = container.names or [""] * len(container.value)
    pairs = zip(names, container.value, strict=False)
    return [(name or str(place), value) for place, (name, value) in enumerate(pairs, 1)]


def _models(objects: dict[str, RObject], depth: int = 0) -> dict[str, RObject]:
    """Every tree by name. One inside a list is named as `fits$small`."""
    found = {}
    for name, value in objects.items():
        fit = value.get("finalModel") if "train" in value.classes else value
        if "rpart" in fit.classes:
            found[name] = value
        elif value.type == "list" and "data.frame" not in value.classes and depth < _DEEPEST_LIST:
            inner = {f"{name}${key}".lstrip("$"): item for key, item in _elements(value)}
            found |= _models(inner, depth + 1)
    return found


def _choose(workspace: dict[str, RObject], name: str | None, place: str) -> RObject:
    models = _models(workspace)
    if not models:
        held = [
            f"{key} ({(value.classes or [value.type])[0]})".strip()
            for key, value in list(workspace.items())[:12]
        ]
        raise ModelError(f"{place} holds no rpart model. It holds: {', '.join(held) or 'nothing'}.")
    if name in models:
        return models[name]
    if len(models) == 1 and (name is None or "" in models):
        return next(iter(models.values()))
    listed = ", ".join(models)
    if name is None:
        raise ModelError(f"{place} holds several models: {listed}. Give the name of one.")
    raise ModelError(f"{place} has no model named {name!r}. It has: {listed}.")
