"""A function for each command. It returns the exit status."""

import contextlib
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import stattree as st
from stattree.cli import console, flags
from stattree.data.read import as_frame
from stattree.errors import StattreeError
from stattree.report.result import check_outputs


def fit(options: Namespace) -> int:
    if wrong := [path for path in options.out if Path(path).suffix.lower() != ".json"]:
        raise StattreeError(
            f"fit saves the tree as .json, so it cannot write {wrong[0]}. "
            "For a report, use `stattree report`."
        )
    targets = _check_outputs(options, options.data)
    data = _read(options, options.data)
    keywords = flags.given(options, flags.WEIGHTS, flags.SEED) | _rpart_keywords(options)
    grown = tree = st.rpart(options.formula, data, **keywords)
    if options.prune is not None:
        tree = grown.prune(flags.share_or_file(options.prune))
    for target in targets:
        tree.save(target)
    console.show(tree)
    if options.printcp:
        console.show(tree.printcp())
    if options.summary:
        console.show(tree.summary())
    if len(grown.nodes) == 1:
        from stattree.cart.diagnosis import why_no_split

        console.tell(why_no_split(tree, data))
    elif len(tree.nodes) == 1:
        console.tell(f"--prune {options.prune} removed every split. Leave it out to see them.")
    return 0


def _read(options: Namespace, source: str, **fixed: Any) -> Any:
    return as_frame(source, **flags.given(options, flags.READING) | fixed)


def _rpart_keywords(options: Namespace) -> dict[str, Any]:
    keywords = flags.given(options, flags.RPART)
    if parms := flags.given(options, flags.PARMS):
        keywords["parms"] = keywords.get("parms", {}) | parms
    return keywords


def _check_outputs(options: Namespace, *inputs: object) -> list[Path]:
    targets = check_outputs(*options.out)
    sources = [
        0 if name == "-" else Path(name).expanduser() for name in inputs if isinstance(name, str)
    ]
    for target in targets:
        for source in sources:
            with contextlib.suppress(OSError):
                if os.path.samestat(os.stat(source), os.stat(target)):
                    raise StattreeError(
                        f"--out {target} would overwrite an input. Choose another name."
                    )
    return targets
