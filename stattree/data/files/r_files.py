"""Objects, data frames and calls from .rds and .RData files. Nothing in a file is ever run."""

import codecs
import re
from typing import Any

import pandas as pd

from stattree.data.files.r_stream import NULL, RObject, RStream
from stattree.data.files.r_tables import to_table
from stattree.data.files.sources import FileSource, guess_encoding, load, name_of
from stattree.data.formulas.syntax import Call, Column, Expression, Number, Text
from stattree.errors import DataError

__all__ = [
    "NULL",
    "RObject",
    "is_r_file",
    "parse_r_file",
    "parse_with_guess",
    "read_r_file",
    "to_expression",
    "to_frame",
]

_START = re.compile(
    rb"(RD[ABX][23]\r?\n)?(X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n)"
)


def is_r_file(content: bytes) -> bool:
    return _START.match(content) is not None


def read_r_file(source: FileSource, *, encoding: str | None = None) -> dict[str, RObject]:
    """The objects of a workspace by name. The one object of an .rds file has the name ""."""
    return parse_r_file(load(source), name_of(source), encoding)


def parse_r_file(content: bytes, name: str, encoding: str | None) -> dict[str, RObject]:
    """`read_r_file` for unpacked bytes."""
    return parse_with_guess(content, name, encoding)[0]


def parse_with_guess(
    content: bytes, name: str, encoding: str | None
) -> tuple[dict[str, RObject], str]:
    """The objects, and the encoding of their text if it is not Unicode and had to be guessed."""
    start = _START.match(content)
    if start is None:
        raise DataError(f"{name} is not a file that R's saveRDS() or save() wrote.")
    try:
        stream = RStream(content, start.start(2))
        found = stream.read()
        native = encoding or stream.native_encoding
        # R before 3.6, and R in the C locale, do not say how their text is encoded.
        is_guessed = bool(stream.unmarked) and native in ("", "ANSI_X3.4-1968", "US-ASCII")
        if is_guessed:
            native = guess_encoding(b"\n".join(stream.unmarked), name)
        if stream.unmarked and (native := codecs.lookup(native).name) != "utf-8":
            found = RStream(content, start.start(2), native).read()
        if start[1] and found.type not in ("list", "null"):
            raise ValueError("it is no workspace")
        objects = dict(zip(found.names, found.value, strict=True)) if start[1] else {"": found}
    except DataError:
        raise
    except RStream.MALFORMED as error:
        raise DataError(f"{name} is damaged or cut short, so R's objects are lost.") from error
    return objects, native if is_guessed and native != "utf-8" else ""


def to_expression(code: RObject) -> Expression:
    """A call, symbol or constant as a tree that `r_source` writes out.

    A value with no short spelling, as `do.call()` leaves in a call, becomes the name `...`.
    """
    if code.type == "symbol":
        return Column(code.value)
    if code.type == "call":
        head, *arguments = code.value
        if head.type == "call" and head.value[0].value in ("::", ":::"):
            head = head.value[-1]
        names = code.names[1:]
        return Call(
            head.value if head.type == "symbol" else "...",
            tuple(map(to_expression, arguments)),
            tuple(names) if any(names) else (),
        )
    if code.type in ("null", "list", "skipped") or len(code.value) > 100:
        return Column("NULL" if code.type == "null" else "...")
    constants = tuple(_constant(value, code.type) for value in code.value)
    return constants[0] if len(constants) == 1 else Call("c", constants)


def _constant(value: Any, r_type: str) -> Expression:
    if pd.isna(value):
        return Call("NA")
    if r_type == "logical":
        return Call("TRUE" if value else "FALSE")
    return Text(value) if r_type == "character" else Number(float(value))


def to_frame(table: RObject) -> pd.DataFrame:
    """A data frame as R's models see it: labelled columns keep their codes."""
    return to_table(table).frame
