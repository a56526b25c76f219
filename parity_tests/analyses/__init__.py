"""Seeded analyses from live R, and whether `crosscheck` judges each rightly."""

from dataclasses import dataclass
from pathlib import Path

import stattree as st
from parity_tests.r_session import evaluate

GENERATOR = Path(__file__).with_name("analyses.R")
_CODE = """
source(generator, local = TRUE, encoding = "UTF-8")
real <- if (!is.null(data)) list(data = read.csv(data), outcome = outcome, exposure = exposure)
if (!is.null(data)) real$data <- real$data[setdiff(names(real$data), without)]
lapply(seeds, function(seed) write_analysis(seed, file.path(folder, seed), real))
"""
CAUSES = {
    "rows removed": "other rows",
    "outcomes changed": "changed outcome",
    "column rescaled": "changed column",
    "levels swapped": "changed column",
    "cells mixed": "changed column",
    "node edited": "edited model",
    "cut edited": "edited model",
    "figure wrong": "wrong figure",
}


@dataclass(frozen=True)
class Judged:
    """`asked` is whether crosscheck could not find the rows, and asked for the training file."""

    folder: Path
    style: dict
    is_right: bool
    asked: bool
    said: str

    def __str__(self):
        style = ", ".join(self.style[key] for key in ("form", "reading", "rows", "mistake"))
        return f"seed {self.folder.name} ({style}): {self.said}"


def write_analyses(seeds, folder, data=None, outcome=None, exposure=None, without=None):
    """Each analysis's style. `data` is a CSV file; by default each seed makes up a book."""
    given = {"data": data, "outcome": outcome, "exposure": exposure, "without": without}
    styles = evaluate(_CODE, generator=GENERATOR, folder=Path(folder), seeds=list(seeds), **given)
    return [{key: value[0] for key, value in style.items()} for style in styles]


def judge(folder, style):
    def check(name):
        seed = None if style["seed"] is None else int(style["seed"])
        return st.crosscheck(folder / style["model"], folder / name, seed=seed, simulations=99)

    try:
        result = check("data.csv")
        if asked := "the training rows" in result.explanation:
            result = check("training.csv")
    except st.StattreeError as error:
        return Judged(folder, style, False, False, f"refused: {error}")
    mistake = style["mistake"]
    if mistake == "none":
        is_right = result.agrees and not result.faults and style["test"] in (result.test or "")
    elif mistake in CAUSES:
        is_named = CAUSES[mistake] != "changed column" or style["column"] in result.explanation
        is_right = not result.agrees and result.cause == CAUSES[mistake] and is_named
    else:
        is_right = result.agrees and mistake in result.fault_names
    said = f"{result.agrees}, {result.cause}, {result.fault_names}. {result.explanation}"
    return Judged(folder, style, is_right, asked, said)
