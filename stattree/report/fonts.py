"""Fonts for pictures and PDFs, and what to do about a character that none of them has."""

from __future__ import annotations

import importlib.util
import unicodedata
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from stattree.report.text import one_line

if TYPE_CHECKING:
    from matplotlib.ft2font import FT2Font


def _package_file(package: str, name: str) -> str:
    # Found without importing: importing matplotlib_fontja changes the user's default font.
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"stattree needs {package}, which is not installed.")
    return str(Path(spec.origin).parent / name)


@cache
def bundled_fonts() -> tuple[str, str]:
    """The Latin and the Japanese font that are installed with stattree."""
    return (
        _package_file("matplotlib", "mpl-data/fonts/ttf/DejaVuSans.ttf"),
        _package_file("matplotlib_fontja", "fonts/ipaexg.ttf"),
    )


@cache
def _system_fonts() -> tuple[str, ...]:
    from matplotlib.font_manager import fontManager

    upright = (entry for entry in fontManager.ttflist if entry.style == "normal")
    ranked = sorted(upright, key=lambda e: (e.weight != 400, "Sans" not in e.name, e.fname))
    # Last Resort "has" every character, as a box; TeX's fonts put symbols at other characters.
    unusable = ("LastResort", "cm", "STIXNonUni")
    paths = (str(entry.fname) for entry in ranked)
    return tuple(dict.fromkeys(path for path in paths if not Path(path).name.startswith(unusable)))


def _open(path: str) -> FT2Font:
    from matplotlib.font_manager import get_font

    return get_font(path)


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(_open(path).get_charmap())
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return frozenset()


@cache
def font_of(char: str) -> str | None:
    """The first font file that has this character."""
    for fonts in (bundled_fonts, _system_fonts):
        for path in fonts():
            if ord(char) in _characters(path):
                return path
    return None


def fonts_for(text: str) -> list[str]:
    """The font files that this text needs, in order of preference."""
    others = {font_of(char) for char in set(text) if not char.isascii()}
    latin, japanese = bundled_fonts()
    return [latin, japanese, *sorted(path for path in others - {latin, japanese} if path)]


def family_of(path: str) -> str:
    return _open(path).family_name


def drawable(text: str) -> str:
    """One line in which a character that no font has is spelt `<U+1F9FF>`, and so is no box."""
    line = unicodedata.normalize("NFC", one_line(text))
    if line.isascii():
        return line
    return "".join(
        char if char.isascii() or font_of(char) else f"<U+{ord(char):04X}>" for char in line
    )
