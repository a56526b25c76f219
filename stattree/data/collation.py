"""The order in which an English-locale R sorts text, whatever this machine's locale.

Level order decides which class is first and which side of a split is printed first. R sorts by
the Unicode collation algorithm: letters first, then accents, then case and width.
"""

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

_Weights = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]


def sort_levels(labels: Iterable[str]) -> list[str]:
    """Sort labels as R's `factor()` does in an English locale: `no` comes before `Yes`."""
    return sorted(labels, key=_sort_key)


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
