"""The base of every result: printing, notebooks and saving."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stattree.errors import StattreeError, import_extra
from stattree.files import refuse_input, write_whole
from stattree.messages import in_language, say
from stattree.progress import progress
from stattree.report.document import Document
from stattree.report.job import Job
from stattree.report.labels import Labels, read_labels
from stattree.report.writers import csv

if TYPE_CHECKING:
    import pandas as pd

WRITERS = {
    ".html": "html",
    ".htm": "html",
    ".xlsx": "excel",
    ".docx": "word",
    ".pdf": "pdf",
    ".tex": "latex",
    ".md": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".r": "script",
}
# These hold data rather than pages, so they always have the appendix.
_WHOLE = ("excel", "json")


def check_outputs(*paths: str | os.PathLike[str]) -> list[Path]:
    """Refuse now, before any long work, what `save` could not write afterwards."""
    targets = [Path(path).expanduser() for path in paths]
    for target in targets:
        ending = target.suffix.lower()
        if ending not in WRITERS:
            raise StattreeError(
                f"Cannot tell what format to write to {target}. "
                f"End the name with one of {', '.join(WRITERS)}."
            )
        if ending == ".pdf":
            import_extra("typst", "pdf", "Writing a PDF")
        if not os.path.isdir(target.parent):
            raise StattreeError(f"Cannot write {target}: there is no folder {target.parent}.")
        if os.path.isdir(target):
            raise StattreeError(f"Cannot write {target}: it is a folder.")
        refuse_input(target)
        if not os.access(target.parent, os.W_OK):
            raise StattreeError(f"Cannot write {target}: the folder is read-only.")
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise StattreeError(f"Cannot write {target}: the file is read-only.")
    return targets


class Result:
    """Subclasses are frozen dataclasses that give `table` (field or property) and `document()`."""

    if TYPE_CHECKING:

        @property
        def table(self) -> pd.DataFrame: ...

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # @dataclass adds its own __repr__ unless the class itself holds one.
        if "__repr__" not in vars(cls):
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def document(self) -> Document:
        raise NotImplementedError

    def terminal_document(self, width: int) -> Document:
        """What to print, for a result whose report is too much to build for a glance."""
        return self.document()

    def notebook_document(self) -> Document:
        """What a notebook shows: about a screen, for a result whose report is longer."""
        return self.document()

    def saved_table(self) -> pd.DataFrame:
        """`table` as a file may hold it: with no values of an identifier."""
        return self.table

    def r_script(self) -> str:
        """The R script that repeats the result, where there is one."""
        raise StattreeError(f"A {type(self).__name__} has no R script to save.")

    def save(
        self,
        *paths: str | os.PathLike[str],
        title: str | None = None,
        author: str | None = None,
        purpose: str | None = None,
        language: str = "en",
        labels: Labels | None = None,
        appendix: bool = False,
        template: str | os.PathLike[str] | None = None,
    ) -> None:
        """Write the report to each path: .html, .xlsx, .docx, .pdf, .tex, .md, .csv or .json.

        A .csv file holds `table` alone, and a .R file the report's R script. LaTeX and Markdown
        get their figures beside them. Nothing is written until every file is ready.

        Parameters
        ----------
        title, author, purpose
            Text for the top of the first page.
        language
            "en" or "ja".
        labels
            Readable names for columns, as `{"ageph": "Driver's age"}`. In place of a name, a dict
            may give `label`, `unit` and `levels`. Or the path of a .toml or .json file of these.
        appendix
            Add the full tables. A spreadsheet and a JSON file always have them.
        template
            A .docx or .dotx file whose styles, page, header and footer the Word report takes.
        """
        targets = check_outputs(*paths)
        if not targets:
            raise StattreeError('Give a file to save to, such as save("report.html").')
        given = {"title": title, "author": author, "purpose": purpose}
        changes: dict[str, Any] = {key: text for key, text in given.items() if text is not None}
        shared = functools.cache(
            lambda: Job(dataclasses.replace(self.document(), **changes), self.saved_table())
        )
        if template is not None and all(path.suffix.lower() != ".docx" for path in targets):
            raise StattreeError("A template applies only to Word. Save a .docx file too.")
        model = None if template is None else Path(template).expanduser()
        files: dict[Path, bytes] = {}
        with (
            progress(say("Writing the report"), len(targets)) as advance,
            in_language(language, read_labels(labels)),
        ):
            for target in targets:
                name = WRITERS[target.suffix.lower()]
                if name == "script":
                    files[target] = self.r_script().encode(errors="replace")
                elif name == "csv":
                    files[target] = csv.write(self.saved_table())
                else:
                    job = dataclasses.replace(shared(), path=target, attachments={}, template=model)
                    if not appendix and name not in _WHOLE:
                        job.document = dataclasses.replace(job.document, appendix=())
                    content = importlib.import_module(f"stattree.report.writers.{name}").write(job)
                    files |= {**job.attachments, target: content}
                advance()
        for path, content in files.items():
            write_whole(path, content)

    def __str__(self) -> str:
        from stattree.report.writers.terminal import render

        width = max(shutil.get_terminal_size((120, 24)).columns, 40)
        return render(self.terminal_document(width), width)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from stattree.report.writers.html import fragment

        return fragment(Job(self.notebook_document(), self.table))
