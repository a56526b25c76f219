"""The order in which an English-locale R sorts text, whatever this machine's locale.

Level order decides which class is first and which side of a split is printed first. R sorts by
the Unicode collation algorithm: letters first, then accents, then case and width.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_SPACE, _PUNCTUATION, _SYMBOL, _CURRENCY, _DIGIT, _LETTER = range(6)
_LISTED = {
    _SPACE: "\t\n\v\f\r ",
    _PUNCTUATION: (
        "_-‐‒–—―〜・,、;:!¡?¿.。·'‘’‚‹›\"“”„«»()[]{}〈〉《》「」『』【】〔〕§¶@*/\\&#%‰†‡•※"
    ),
    _SYMBOL: "`^°©®←→↑↓+±÷×<=>¬|¦~−⁄",
    _CURRENCY: "々ー¤¢$£¥",
}
_RANK = {
    character: (group, rank)
    for group, characters in _LISTED.items()
    for rank, character in enumerate(characters)
}
_GROUP_OF_CATEGORY = {"Z": _SPACE, "P": _PUNCTUATION, "S": _SYMBOL, "Sc": _CURRENCY}

# Acute, grave, breve, circumflex, caron, ring, diaeresis, double acute, tilde, dot, stroke,
# cedilla, ogonek, macron.
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
# Letters that sort as marked forms of others, though Unicode does not decompose them.
_EXPANSIONS = {
    "ß": "s\u036fs",
    "æ": "a\u036fe",
    "œ": "o\u036fe",
    "ø": "o\u0338",
    "ł": "l\u0335",
    "đ": "d\u0335",
    "ð": "d\u036f",
    "ς": "σ",
}
_FULL_SIZE_KANA = dict(zip("ぁぃぅぇぉっゃゅょゎゕゖ", "あいうえおつやゆよわかけ", strict=True))
_KATAKANA_SHIFT = ord("ア") - ord("あ")

# A minus sign opens a label or an interval. Elsewhere it is a hyphen, and in "(20,100]" the comma
# divides no thousands.
_GROUPED = r"(?<![(\[\d])\d{1,3}(?:,\d{3})+(?![\d\])])"
_NUMBER = re.compile(rf"((?:(?<![^(\[])-)?(?:{_GROUPED}|\d+)(?:\.\d+)?)")
_BELOW = ("<", "<=", "≤", "under", "up to", "~")
_ABOVE = (">", ">=", "≥", "over")

_Weights = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]


def sort_levels(labels: Iterable[str]) -> list[str]:
    """Sort labels as R's `factor()` does in an English locale: `no` comes before `Yes`."""
    return sorted(labels, key=_sort_key)


def natural_order(labels: Iterable[str]) -> list[str]:
    """Sort labels for display, with numbers by size. A model keeps the order of `sort_levels`.

    >>> natural_order(["Reg10", "Reg2", "65+", "5-17", "<5"])
    ['<5', '5-17', '65+', 'Reg2', 'Reg10']
    """
    return sorted(labels, key=_natural_key)


def _natural_key(label: str) -> tuple[object, ...]:
    # Text and numbers alternate, so like is always compared with like.
    parts = _NUMBER.split(unicodedata.normalize("NFKC", label))
    is_upper_limit = parts[0].strip().casefold() in _BELOW
    if len(parts) > 1 and (is_upper_limit or parts[0].strip().casefold() in _ABOVE):
        parts[0] = ""
    pieces = [
        float(part.replace(",", "")) if position % 2 else _sort_key(part)[0]
        for position, part in enumerate(parts)
    ]
    return pieces[:2], not is_upper_limit, pieces[2:], _sort_key(label)


def _sort_key(label: str) -> tuple[list[int], list[int], list[int], str]:
    letters: list[int] = []
    accents: list[int] = []
    forms: list[int] = []
    for character in label:
        letter, accent, form = _weights(character)
        letters += letter
        accents += accent
        forms += form
    return letters, accents, forms, label


@lru_cache(maxsize=8192)
def _weights(character: str) -> _Weights:
    """What a character adds to each of the three passes: letter, accent, and case or width."""
    if unicodedata.category(character) in ("Cc", "Cf") and character not in _RANK:
        return (), (), ()
    plain = unicodedata.normalize("NFKD", character)
    is_variant = plain != unicodedata.normalize("NFD", character)
    letters, accents, forms = [], [], []
    for part in plain:
        form = 4 * part.isupper() + is_variant
        for piece in _EXPANSIONS.get(part.lower(), part.lower()):
            if unicodedata.combining(piece):
                accents.append(1 + _ACCENTS.index(piece) if piece in _ACCENTS else ord(piece))
                continue
            if "ァ" <= piece <= "ヶ":
                piece = chr(ord(piece) - _KATAKANA_SHIFT)
                form += 2
            if piece in _FULL_SIZE_KANA:
                piece = _FULL_SIZE_KANA[piece]
                form -= 4
            letters.append(_letter_weight(piece))
            accents.append(0)
            forms.append(form)
    return tuple(letters), tuple(accents), tuple(forms)


def _letter_weight(character: str) -> int:
    category = unicodedata.category(character)
    if character in _RANK:
        group, rank = _RANK[character]
    elif category == "Nd":
        group, rank = _DIGIT, unicodedata.digit(character)
    else:
        group = _GROUP_OF_CATEGORY.get(category, _GROUP_OF_CATEGORY.get(category[0], _LETTER))
        rank = ord(character)
    return group << 24 | rank
