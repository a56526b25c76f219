"""R code that reads a user's file as stattree read it."""

import codecs
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from stattree.data.formulas.syntax import Column, quoted, r_source
from stattree.data.reading_log import DURATION, SINGLE, ReadingLog
from stattree.data.vectors import describe_kind

_KINDS = {
    describe_kind(kind): kind
    for kind in ("numeric", "logical", "date", "datetime", "factor", "ordered", "text")
}
_ENCODINGS = {"utf-8-sig": "UTF-8", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE"}
_HAVEN = {"sas": "read_sas", "spss": "read_sav", "stata": "read_dta"}
_INDENT = " " * 4


@dataclass(frozen=True)
class Source:
    """One table: how it was read, and the type and the levels of each column in use.

    `identifiers` are columns whose values the script must not hold.
    """

    log: ReadingLog
    rows: int
    types: Mapping[str, str]
    levels: Mapping[str, tuple[str, ...]]
    identifiers: tuple[str, ...] = ()

    def kind(self, column: str) -> str | None:
        return _KINDS.get(self.types.get(column, ""))

    @property
    def is_a_file(self) -> bool:
        """A table that was filtered or added to since it was read is no longer its file."""
        return self.log.rows_read == self.rows and self.types.keys() <= self.log.types.keys()


def text(value: str) -> str:
    return quoted(value, '"')


def vector(entries: Iterable[str]) -> str:
    """`c(...)`, folded between entries."""
    lines = [""]
    for entry in entries:
        if len(lines[-1]) + len(entry) > (80 if lines[1:] else 40) and lines[-1]:
            lines.append("")
        lines[-1] += f"{entry}, "
    folded = f"\n{_INDENT}".join(line.rstrip() for line in lines)
    return f"c({folded.removesuffix(',')})"


def reading_code(name: str, source: Source) -> str:
    """Code that leaves the table in the variable `name`, with R's types."""
    log = source.log if source.is_a_file else ReadingLog()
    position = 1 if name == "data" else 2
    if log.source and log.source not in ("standard input", "the data"):
        part = "sheet" if log.layout.format == "excel" else "data frame"
        path = PurePath(log.source.removesuffix(f", {part} {log.layout.sheet}"))
        # The script goes out in reports, and an absolute path tells of the author's machine.
        fallback = text(path.name if path.is_absolute() else path.as_posix())
    else:
        form = "file" if log.layout.format else "as a CSV file"
        fallback = f'stop("Give the {name} {form}, or define `{name}`.", call. = FALSE)'
    columns = (
        f"  {r_source(Column(column))} = {_conversion(name, column, source, log)}"
        for column in source.types
    )
    typed = ",\n".join(columns)
    return f"""\
if (!is.data.frame(get0("{name}"))) {{
  path <- commandArgs(trailingOnly = TRUE)[{position}]
  if (is.na(path)) path <- {fallback}
  if (!file.exists(path)) stop("There is no file ", path, call. = FALSE)
{textwrap.indent(f"{name} <- {_loading(source, log)}", "  ")}
}}
{name} <- list2DF(list(
{typed}
))"""


def _loading(source: Source, log: ReadingLog) -> str:
    layout = log.layout
    match layout.format:
        case "parquet":
            return "as.data.frame(arrow::read_parquet(path))"
        case "r":
            return f"read_saved(path, {text(layout.sheet)})"
        case "sas" | "spss" | "stata":
            reader = "read_xpt" if layout.is_transport else _HAVEN[layout.format]
            return f"as.data.frame(haven::{reader}(path))"
        case "excel":
            merged = vector(str(edge) for cell in layout.merged_cells for edge in cell)
            cells = f"read_sheet(path, {text(layout.sheet)}, {merged})"
        case "text":
            codec = codecs.lookup(layout.encoding).name
            encoding = _ENCODINGS.get(codec, codec.upper().replace("ISO8859", "ISO-8859"))
            cells = f"read_text(path, {text(encoding)}, {text(layout.sep)})"
        case _:
            return "as_table(read_text(path))"
    places = vector(f"{text(name)} = {layout.positions[name] + 1}" for name in source.types)
    dropped = vector(map(str, layout.dropped_lines))
    return (
        f"as_table({cells}, header = {layout.header_line}, dropped = {dropped},\n"
        f"  columns = {places})"
    )


def _conversion(table: str, name: str, source: Source, log: ReadingLog) -> str:
    kind, form = _KINDS[source.types[name]], log.layout.forms.get(name, "")
    gaps = log.gaps.get(name, ())
    cells = f"column({table}, {text(name)}{f', {vector(map(text, gaps))}' if gaps else ''})"
    if form == DURATION:
        return f"as_days({cells})"
    if form == SINGLE:
        return f"as_shown({cells})"
    if kind == "numeric":
        return f"as_number({cells}, {text(form)})" if form else f"number_or_days({cells})"
    if kind == "logical":
        return f"as_flag({cells})"
    if kind in ("date", "datetime"):
        order = "".join(re.findall("%([dmy])", form.lower())[:3]) or "ymd"
        times = f"as_time({cells}, {text(order)})"
        return f"as.Date({times})" if kind == "date" else times
    merged = {old: new for old, new in log.merged.get(name, {}).items() if old.strip() != new}
    merged |= log.labels.get(name, {})
    if name in source.identifiers:
        return f"as_levels(toupper(narrow({cells})))" if merged else f"as_levels({cells})"
    arguments = [cells, vector(map(text, source.levels.get(name, ())))]
    if merged:
        arguments.append(vector(f"{text(old)} = {text(new)}" for old, new in merged.items()))
    return f"as_levels({', '.join(arguments)}{', ordered = TRUE' * (kind == 'ordered')})"
