"""How R's console lays out calls, vectors and matrices."""

import math
import re
import unicodedata
from collections.abc import Sequence

from stattree.data.formulas.syntax import BINARY
from stattree.stats.r_print import CONSOLE_WIDTH, format_numbers

_CALL_WIDTH = 60
_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|, | (?:[-+*~<>&|]|[<>=!]=|&&|\|\||%in%) |.""", re.DOTALL
)


def width(text: str) -> int:
    """The number of terminal cells that text fills."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )


def pad(texts: Sequence[str], *, right: bool = False) -> list[str]:
    """Texts at their common width."""
    widest = max(map(width, texts), default=0)
    spaces = [" " * (widest - width(text)) for text in texts]
    return [gap + text if right else text + gap for text, gap in zip(texts, spaces, strict=True)]


def signif(value: float, digits: int = 7) -> float:
    """R's `signif`. It scales before it rounds, so a decimal tie goes to the even digit."""
    if value == 0 or not 1e-290 < abs(value) < math.inf:
        return value
    places = digits - 1 - math.floor(math.log10(abs(value)))
    scale = 10.0 ** abs(places)
    return round(value * scale) / scale if places > 0 else round(value / scale) * scale


def rounded(values: Sequence[float], digits: int = 7) -> list[str]:
    """R's `format(signif(values, digits))`."""
    return format_numbers([signif(value, digits) for value in values], digits) if values else []


def word_lines(words: Sequence[str]) -> list[str]:
    """A character vector without quotes."""
    if not words:
        return ["character(0)"]
    cells, margin = pad(words), len(f"[{len(words)}]")
    step = max((CONSOLE_WIDTH - margin) // (width(cells[0]) + 1), 1)
    return [
        " ".join([f"[{start + 1}]".rjust(margin), *cells[start : start + step]])
        for start in range(0, len(cells), step)
    ]


def named_lines(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    """A named vector: names above values."""
    cells = pad([*names, *texts], right=True)
    step = max(CONSOLE_WIDTH // (width(cells[0]) + 1), 1)
    return [
        " ".join(row[start : start + step]) + " "
        for start in range(0, len(names), step)
        for row in (cells[: len(names)], cells[len(names) :])
    ]


def matrix_lines(names: Sequence[str], rows: Sequence[Sequence[float]], digits: int) -> list[str]:
    """A narrow matrix with numbered rows."""
    columns = [pad(["", *map(str, range(1, len(rows) + 1))])]
    for name, values in zip(names, zip(*rows, strict=True), strict=False):
        columns.append(pad([name, *format_numbers(values, digits)], right=True))
    return [" ".join(cells) for cells in zip(*columns, strict=True)]


def call_lines(call: str) -> list[str]:
    """Fold a one-line call as R does: after a comma or an operator, once a line is long enough."""
    lines, length = [""], 0
    # For each open bracket, how tightly each thing binds that has indented the lines within it.
    indents: list[list[int]] = [[]]
    for token in _TOKEN.findall(call):
        lines[-1] += token
        length += len(token.encode())
        if token in ("(", "["):
            indents.append([])
        elif token in (")", "]") and len(indents) > 1:
            indents.pop()
        elif len(token) > 1 and token.endswith(" "):
            binding = -1 if token == ", " else BINARY.get(token.strip(), 0)
            indents[-1] = [held for held in indents[-1] if held == -1 or held < binding]
            if length > _CALL_WIDTH:
                if binding not in indents[-1]:
                    indents[-1].append(binding)
                depth = sum(map(len, indents))
                lines.append(" " * (4 * min(depth, 4) + 2 * max(depth - 4, 0)))
                length = len(lines[-1])
    return lines
