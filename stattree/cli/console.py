"""Writing to a terminal or a pipe, whatever its encoding and however early it closes."""

import codecs
import io
import os
import sys
from typing import Any, TextIO

_PLAIN = {"≤": "<=", "≥": ">=", "≠": "!=", "–": "-", "×": "x", "±": "+/-", "…": "...", "∞": "Inf"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _PLAIN.get(character) or character.encode("unicode_escape").decode(), error.start + 1


def accept_any_text() -> None:
    codecs.register_error("stattree", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="stattree")


def show(text: object) -> None:
    """Print a result."""
    _write(str(text), sys.stdout)


def tell(message: str) -> None:
    """Print a message, apart from the results."""
    _write(f"stattree: {message}", sys.stderr)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"warning: {message}")


def _write(text: str, stream: TextIO | None) -> None:
    if stream is None:
        return
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Python flushes again at exit, and would complain aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise
