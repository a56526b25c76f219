"""One self-contained page, or a fragment for a notebook. Jinja escapes all text."""

import base64
import dataclasses
from functools import cache, partial

import jinja2

from stattree.messages import language
from stattree.report import document as doc
from stattree.report.cells import page_grids
from stattree.report.job import Job, continued, outline
from stattree.report.text import lines_of, one_line

# A typical character's width over the type size, in the widest font that a browser may choose.
_EM = 0.56


def write(job: Job) -> bytes:
    return _render(job, page=True).encode()


def fragment(job: Job) -> str:
    """The document without its appendix, styled so as to leave the page around it alone."""
    document = dataclasses.replace(job.document, appendix=())
    return _render(dataclasses.replace(job, document=document), page=False)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stattree.report.writers", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"line": one_line, "lines": lines_of, "continued": continued}
    return environment.get_template("report.html")


def _render(job: Job, *, page: bool) -> str:
    def picture(figure: doc.Figure) -> tuple[str, float]:
        image = job.image(figure, "svg")
        return base64.b64encode(image.content).decode(), image.width

    blocks = [(type(block).__name__, block, caption) for block, caption in outline(job.document)]
    return _template().render(
        document=job.document,
        blocks=blocks,
        page=page,
        language=language(),
        picture=picture,
        grids=partial(page_grids, em=_EM),
    )
