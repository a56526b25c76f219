"""How R's console lays out calls, vectors and matrices."""

import math
import re
from collections.abc import Sequence

from stattree.data.formulas.syntax import BINARY
from stattree.report.text import display_width
from stattree.stats.r_print import CONSOLE_WIDTH, format_numbers, pad

_CALL_WIDTH = 60
_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|, | (?:[-+*~<>&|]|[<>=!]=|&&|\|\||%in%) |.""", re.DOTALL
)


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
    step = max((CONSOLE_WIDTH - margin) // (display_width(cells[0]) + 1), 1)
    return [
        " ".join([f"[{start + 1}]".rjust(margin), *cells[start : start + step]])
        for start in range(0, len(cells), step)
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
