"""What a writer is given."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from stattree.messages import say
from stattree.report import document as doc
from stattree.report.text import one_line

if TYPE_CHECKING:
    import pandas as pd

    from stattree.report.pictures.render import Image, ImageFormat


@dataclass
class Job:
    """One file to write. Jobs that share `images` draw each figure only once."""

    document: doc.Document
    table: pd.DataFrame
    path: Path = Path("report")
    images: dict[tuple[int, str], Image] = field(default_factory=dict)
    attachments: dict[Path, bytes] = field(default_factory=dict)
    template: Path | None = None

    def image(self, figure: doc.Figure, ending: ImageFormat) -> Image:
        from stattree.report.pictures.render import render

        key = (id(figure), ending)
        if key not in self.images:
            self.images[key] = render(figure, ending)
        return self.images[key]

    def attach(self, figure: doc.Figure, ending: ImageFormat) -> str:
        """Put a figure beside the file, under a name that is safe in a link and in TeX."""
        stem = re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}", self.path.stem)
        name = f"{stem.replace('_5f', '_')[:200]}-figure-{len(self.attachments) + 1}.{ending}"
        self.attachments[self.path.with_name(name)] = self.image(figure, ending).content
        return name


@dataclass(frozen=True)
class AppendixStart(doc.Block):
    text: str = say("Appendix")


class Caption(str):
    """`Table 3. The nodes`, with its parts."""

    kind: str
    number: int

    def __new__(cls, kind: str, number: int, text: str) -> Caption:
        whole = say("{label}. {caption}", label=_numbered(kind, number), caption=one_line(text))
        caption = super().__new__(cls, whole)
        caption.kind, caption.number = kind, number
        return caption


def _numbered(kind: str, number: int) -> str:
    if kind == "Table":
        return say("Table {number}", number=number)
    return say("Figure {number}", number=number)


def outline(document: doc.Document) -> Iterator[tuple[doc.Block, str]]:
    """Every block in order, with the numbered caption of each table and figure."""
    counts = {"Table": 0, "Figure": 0}
    start = [AppendixStart()] if document.appendix else []
    for block in (*document.blocks, *start, *document.appendix):
        caption = ""
        if isinstance(block, doc.Table | doc.Figure) and block.caption:
            kind = "Table" if isinstance(block, doc.Table) else "Figure"
            counts[kind] += 1
            caption = Caption(kind, counts[kind], block.caption)
        if not isinstance(block, doc.Bullets | doc.Facts) or block.items:
            yield block, caption


def introductions(document: doc.Document) -> set[int]:
    """The ids of paragraphs that join a heading to a figure or table, and so stay with both."""
    blocks = list(document)
    return {
        id(block)
        for before, block, after in zip(blocks, blocks[1:], blocks[2:], strict=False)
        if isinstance(before, doc.Heading)
        and isinstance(block, doc.Paragraph)
        and isinstance(after, doc.Figure | doc.Table)
    }


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """A result's table with its index as leading columns, unless that only counts the rows."""
    index = table.index
    counts = index.name is None and index.dtype.kind in "iu"
    return table if counts or index.name in table.columns else table.reset_index()


def continued(caption: str, part: int) -> str:
    """The caption of one group of a wide table's columns."""
    if part and isinstance(caption, Caption):
        return say("{label}, continued", label=_numbered(caption.kind, caption.number))
    return caption
