"""Making users' text safe to show, and measuring and wrapping it."""

import re
from collections.abc import Callable

# Controls, line separators, direction overrides, lone surrogates and XML's two non-characters.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WIDE = "\u2e80-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60"
# A line may break after a space or an East Asian character, but not before closing punctuation.
_WORD = re.compile(f"(?:[{_WIDE}][、。，）」』ー,.)}}]*|[^ {_WIDE}]+|^) *")


def display_width(text: str) -> int:
    """The number of terminal cells that text fills."""
    if text.isascii():
        return len(text)
    import wcwidth

    return wcwidth.width(text, control_codes="ignore")


def one_line(text: str) -> str:
    """Spell out control characters (`\\n`, `\\x1b`), so that they can neither act nor hide."""
    return _UNSHOWABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def lines_of(text: str) -> list[str]:
    """The lines of preformatted text, each made safe."""
    return [one_line(line.expandtabs(4)) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]


def wrap(text: str, width: float, measure: Callable[[str], float] = display_width) -> list[str]:
    """Lines no wider than `width`. A word is cut only when it is wider than a whole line."""
    if measure(text) <= width:
        return [text]
    lines, used = [""], 0.0
    for word in _WORD.findall(text):
        for piece in _parts(word, lambda part: measure(part.rstrip(" ")) <= width):
            if lines[-1] and piece != " " and used + measure(piece.rstrip(" ")) > width:
                lines.append("")
                used = 0.0
            lines[-1] += piece
            used += measure(piece)
    return [line.rstrip(" ") for line in lines]


def _parts(word: str, fits: Callable[[str], bool]) -> list[str]:
    """A word that is too wide breaks after an underscore, dot or hyphen, or else anywhere."""
    if fits(word):
        return [word]
    parts = re.split(r"(?<=[_./-])(?=[^\d ])", word)
    return [piece for part in parts for piece in ([part] if fits(part) else part)]


def pieces(text: str, width: int) -> list[str]:
    """Cut text only inside words wider than `width`, for typesetters that break at spaces alone."""

    def fits(word: str) -> bool:
        return len(word) + sum(map(str.isupper, word)) / 2 <= width

    found, done = [""], 0
    for word in re.finditer(f"[^ {_WIDE}]{{{width * 2 // 3 + 1},}}", text):
        first, *rest = _parts(word[0], fits)
        found[-1] += text[done : word.start()] + first
        found += rest
        done = word.end()
    found[-1] += text[done:]
    return found
