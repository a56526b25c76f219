"""Several results, and the user's own paragraphs, as one document."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from stattree.errors import StattreeError
from stattree.messages import say
from stattree.report.document import Block, Callout, Document, Heading, Paragraph
from stattree.report.job import flat
from stattree.report.result import Result

_DEEPEST_HEADING = 3


@dataclass(frozen=True, eq=False)
class Combined(Result):
    """`table` holds every result's table, with the result's number in `section`."""

    parts: tuple[Result | str, ...]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]

    @property
    def table(self) -> pd.DataFrame:
        return _stacked([result.table for result in self.results])

    def saved_table(self) -> pd.DataFrame:
        return _stacked([result.saved_table() for result in self.results])

    def document(self) -> Document:
        return self._joined(lambda result: result.document())

    def notebook_document(self) -> Document:
        return self._joined(lambda result: result.notebook_document())

    def terminal_document(self, width: int) -> Document:
        return self._joined(lambda result: result.terminal_document(width))

    def _joined(self, describe: Callable[[Result], Document]) -> Document:
        summary: list[Block] = [Heading(say("Summary"))]
        body: list[Block] = []
        appendix: list[Block] = []
        answers, warnings, number, follows_text = [], [], 0, False
        for part in self.parts:
            if isinstance(part, str):
                # What comes before the first result introduces the summary.
                is_new = number and not follows_text
                body += [Heading(say("Remarks"), 2)] if is_new else []
                (body if number else summary).extend(_paragraphs(part))
                follows_text = True
                continue
            number, report, follows_text = number + 1, describe(part), False
            title = say("{number}. {title}", number=number, title=report.title)
            body += [Heading(title, new_page=number == 1), *beneath(report.blocks)]
            appendix += [Heading(title), *beneath(report.appendix)] if report.appendix else []
            answers.append(say("{name}: {text}", name=title, text=_answer(report)))
            warnings += [
                Callout(say("{name}: {text}", name=title, text=block.text), "warning")
                for block in report.blocks
                if isinstance(block, Callout) and block.tone == "warning"
            ]
        return Document(
            say("Memorandum"), [*summary, *map(Paragraph, answers), *warnings, *body], appendix
        )


def combine(*parts: Result | str) -> Combined:
    """Put several results into one document, with one summary and running numbers.

    Parameters
    ----------
    *parts
        Results and your own text, in the order in which they are to appear. Text before the first
        result opens the summary. A blank line in text starts a new paragraph.

    Returns
    -------
    Combined
        A result that prints and saves like any other.

    Examples
    --------
    >>> import stattree as st
    >>> check = st.confusion_matrix(["a", "a", "b"], ["a", "b", "b"])
    >>> curve = st.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> memo = st.combine("Two checks of the model.", check, "The ranking follows.", curve)
    >>> memo.table["section"].unique().tolist()
    [1, 2]
    """
    for part in parts:
        if not isinstance(part, Result | str):
            advice = " Pass its items one by one." if isinstance(part, list | tuple) else ""
            raise StattreeError(
                f"combine takes results and text, not a {type(part).__name__}.{advice}"
            )
    pieces = tuple(
        p for part in parts for p in (part.parts if isinstance(part, Combined) else [part])
    )
    if all(isinstance(piece, str) for piece in pieces):
        raise StattreeError("combine needs at least one result.")
    return Combined(pieces)


def beneath(blocks: Sequence[Block]) -> Iterator[Block]:
    """Blocks as a section of a longer document: their headings go down a level."""
    for block in blocks:
        if isinstance(block, Heading):
            block = replace(block, level=min(block.level + 1, _DEEPEST_HEADING), new_page=False)
        yield block


def _paragraphs(text: str) -> list[Block]:
    parts = (
        " ".join(part.split("\n")).strip() for part in re.split(r"\n\s*\n", text.replace("\r", ""))
    )
    return [Paragraph(re.sub(" +", " ", part)) for part in parts if part]


def _answer(report: Document) -> str:
    notes = (b.text for b in report.blocks if isinstance(b, Callout) and b.tone == "note")
    paragraphs = (block.text for block in report.blocks if isinstance(block, Paragraph))
    return next(notes, "") or next(paragraphs, "")


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    numbered = {number: flat(table) for number, table in enumerate(tables, 1)}
    return pd.concat(numbered, names=["section", None]).reset_index(level=0).reset_index(drop=True)
