"""GitHub-flavoured Markdown, with figures as PNG files beside it."""

import re
from collections.abc import Iterable, Iterator

from stattree.report import document as doc
from stattree.report.cells import cells_of
from stattree.report.job import AppendixStart, Job, outline
from stattree.report.text import lines_of, one_line

# Only what could act is escaped, so that the source stays readable: `policy_age < 3` is as typed.
_MARKUP = re.compile(r"[\\`*\[\]|#$~^]|(?<![^\W_])_|_(?![^\W_])|\{(?=[{%.:])")
_ENTITY = re.compile(r"&(?=\\?#?\w+;)")
_TAG = re.compile(r"<(?![ =])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+>=:]))")


def write(job: Job) -> bytes:
    document = job.document
    parts = [f"# {_inline(document.title)}"]
    parts += [_paragraph(text) for text in (document.author, document.purpose) if text]
    for block, caption in outline(document):
        parts += _parts(job, block, caption)
    return ("\n\n".join(parts) + "\n").encode()


def _inline(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    return _TAG.sub("&lt;", _ENTITY.sub("&amp;", escaped))


def _paragraph(text: str) -> str:
    return _BLOCK_START.sub(r"\1\\", _inline(text))


def _parts(job: Job, block: doc.Block, caption: str) -> Iterator[str]:
    match block:
        case AppendixStart(text):
            yield f"# {text}"
        case doc.Heading(text, level):
            yield f"{'#' * (level + 1)} {_inline(text)}"
        case doc.Paragraph(text):
            yield _paragraph(text)
        case doc.Callout(text):
            yield f"> {block.lead and f'**{block.lead}** '}{_paragraph(text)}"
        case doc.Bullets(items):
            yield "\n".join(f"- {_paragraph(item)}" for item in items)
        case doc.Facts():
            yield "\n".join(f"- {_paragraph(key)}: {_inline(value)}" for key, value in block.items)
        case doc.Code(text, language):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            yield "\n".join([fence + language, *lines_of(text), fence])
        case doc.Figure():
            yield f"![{_inline(block.alt)}]({job.attach(block, 'png')})"
            yield from [_paragraph(caption)] if caption else []
        case doc.Table():
            yield from [_paragraph(caption)] if caption else []
            yield "\n".join(_table(block))
            yield from [_paragraph(block.note)] if block.note else []


def _table(table: doc.Table) -> Iterator[str]:
    yield _row(_inline(column.title) for column in table.columns)
    yield _row("--:" if column.numeric else ":--" for column in table.columns)
    for row in cells_of(table):
        yield _row(_inline(cell.text) if cell.number is None else cell.whole for cell in row)


def _row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"
