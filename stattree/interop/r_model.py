"""Trees from R's files, its printed text or a live session. Nothing in a file is ever run."""

import os
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stattree.data.files.r_files import RObject, is_r_file, parse_r_file
from stattree.data.files.sources import guess_encoding, load, name_of
from stattree.errors import DataError, FormulaError, ModelError, import_extra
from stattree.interop.r_call import Workspace
from stattree.interop.r_caret import final_tree
from stattree.interop.r_fit import to_tree, with_provenance
from stattree.interop.r_printed import Printout, is_printout, read_printout
from stattree.interop.r_tidymodels import parsnip_tree, workflow_tree
from stattree.tree.integrity import MALFORMED, check_tree
from stattree.tree.model import Tree

Reader = Callable[[RObject, Workspace], Tree]
_DEEPEST_LIST = 3


def read_rpart(
    source: Any,
    name: str | None = None,
    *,
    encoding: str | None = None,
    response: str | None = None,
) -> Tree:
    """Read an rpart model as R saved it or printed it. No R is needed, and nothing is run.

    A model inside caret, parsnip, a workflow or mlr3 reads the columns that the wrapper was given:
    its preprocessing is repeated, or refused by name.

    Parameters
    ----------
    source : path, open file, text or rpy2 object
        An .rds or .RData file, a live R object, or the text of `print(fit)`, in a file or not.
    name : str, optional
        Which of several models in the file.
    encoding : str, optional
        That of the R session, for a file that does not state it.
    response : str, optional
        The outcome of a printed tree, since the text does not name it.

    Returns
    -------
    Tree
        One read from text has the printed, rounded cuts and figures, and no surrogates.

    Examples
    --------
    >>> import stattree as st
    >>> tree = st.read_rpart('''
    ... 1) root 80 28 no (0.6500000 0.3500000)
    ...   2) age>=37.5 54 4 no (0.9259259 0.0740741) *
    ...   3) age< 37.5 26 2 yes (0.0769231 0.9230769) *
    ... ''', response="lapse")
    >>> tree.predict({"age": [30, 50]}, type="class").tolist()
    ['yes', 'no']
    """
    found = read_model(*model_content(source), name, encoding, response)
    if response is not None and not isinstance(found, Printout):
        raise ModelError("response is for a printed tree. A saved model names its own outcome.")
    return found.tree if isinstance(found, Printout) else found


def model_content(source: Any) -> tuple[bytes, str]:
    """A model's bytes, unpacked, and what messages call it."""
    if hasattr(source, "__sexp__"):
        return _serialised(source), "The R object"
    if isinstance(source, str) and ("\n" in source or is_printout(source)):
        return source.encode(), "The text"
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        raise ModelError(f"A model from R is a file or text, not {type(source).__name__}.")
    try:
        return load(source), name_of(source)
    except DataError as error:
        raise ModelError(str(error)) from error


def printed_text(content: bytes, encoding: str | None = None) -> str | None:
    """The text of a file, if it shows a tree as R prints one."""
    if is_r_file(content) or b"root" not in content.replace(b"\0", b""):
        return None
    text = content.decode(encoding or guess_encoding(content, "the printed tree"), errors="replace")
    return text if is_printout(text) else None


def read_model(
    content: bytes,
    place: str,
    name: str | None = None,
    encoding: str | None = None,
    response: str | None = None,
) -> Tree | Printout:
    if (text := printed_text(content, encoding)) is not None:
        try:
            printout = read_printout(text, response)
            check_tree(printout.tree)
        except (ModelError, *MALFORMED) as error:
            raise ModelError(f"{place} cannot be read as a printed tree. {error}") from error
        return printout
    if not is_r_file(content):
        raise ModelError(
            f"{place} is not a file that R's saveRDS() or save() wrote, nor the text of print(fit)."
        )
    try:
        workspace = parse_r_file(content, place, encoding)
    except DataError as error:
        raise ModelError(str(error)) from error
    # A list saved as .rds serves as a workspace: list(model = fit, data = d).
    if (lone := workspace.get("")) and lone.type == "list" and not lone.classes:
        workspace = dict(_elements(lone))
    model = _choose(workspace, name, place)
    try:
        read = _reader(model)[1] or to_tree
        return check_tree(read(model, workspace))
    except (ModelError, FormulaError) as error:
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


def _reader(value: RObject) -> tuple[RObject, Reader | None]:
    """The fit that a known kind of object holds, and how to read the object."""
    for kind, (path, read) in _WRAPPERS.items():
        if kind in value.classes:
            return reduce(_member, path, value), read
    return value, None


def _member(value: RObject, name: str) -> RObject:
    """An element of a list, or a field of an R6 object."""
    return (value.attribute("variables") if value.type == "skipped" else value).get(name)


def _learner_tree(learner: RObject, workspace: Workspace) -> Tree:
    return with_provenance(to_tree(_reader(learner)[0], {}), wrapper="mlr3")


# For each class, the way to its fit.
_WRAPPERS: dict[str, tuple[tuple[str, ...], Reader]] = {
    "rpart": ((), to_tree),
    "train": (("finalModel",), final_tree),
    "model_fit": (("fit",), parsnip_tree),
    "workflow": (("fit", "fit", "fit"), workflow_tree),
    "Learner": (("state", "model"), _learner_tree),
}


def _models(objects: dict[str, RObject], depth: int = 0) -> Iterator[tuple[str, RObject, str]]:
    """Every tree with its name, such as `fits$small`, and the class of any unknown wrapper."""
    for name, value in objects.items():
        if "last_fit" in value.classes:
            value = next(iter(value.get(".workflow").value), value)
        fit, read = _reader(value)
        if "GraphLearner" in value.classes:
            steps = ", ".join(fit.names)
            yield name, value, f"GraphLearner, with the steps {steps}"
        elif read and "rpart" in fit.classes:
            yield name, value, ""
        elif value.type == "list" and "data.frame" not in value.classes and depth < _DEEPEST_LIST:
            inner = {f"{name}${key}".lstrip("$"): item for key, item in _elements(value)}
            for key, model, wrapper in _models(inner, depth + 1):
                yield key, model, next(iter(value.classes), wrapper)


def _choose(workspace: dict[str, RObject], name: str | None, place: str) -> RObject:
    found = list(_models(workspace))
    # An unknown wrapper may have changed the columns, so its tree is read only when asked for.
    models = {
        key: model
        for key, model, wrapper in found
        if not wrapper or (key == name and "GraphLearner" not in model.classes)
    }
    if hidden := [(key, model, wrapper) for key, model, wrapper in found if key not in models]:
        key, model, wrapper = next((each for each in hidden if each[0] == name), hidden[0])
        if not models or key == name:
            advice = f"give the name {key!r}" if "rpart" in model.classes else "save the rpart fit"
            raise ModelError(
                f"{place} holds an object of class {wrapper}, which may have changed the columns "
                f"in ways that cannot be repeated. To use the changed data, {advice}."
            )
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
