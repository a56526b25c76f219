"""Which spellings in a text column are one level."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

_WORD = re.compile(r"[^\W\d_]{2}")
_INITIALS = ({"y", "n"}, {"j", "n"}, {"m", "f"}, {"m", "w"})
_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}


def merge_spellings(spellings: Sequence[str], count: Callable[[], Sequence[int]]) -> list[str]:
    """The level for each spelling: the commonest of those that differ in case, width or spaces.

    Case counts in codes such as `a` and `A`, or `b2` and `B2`, which may well be different.
    `count` gives each spelling's rows, and is called only if there is something to merge.
    """
    tidy = [unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip() for text in spellings]
    keys = [" ".join(unicodedata.normalize("NFKC", text).split()) for text in tidy]
    are_initials = {key.casefold() for key in keys if key} in _INITIALS
    keys = [key.casefold() if are_initials or _WORD.search(key) else key for key in keys]
    if len(set(keys)) == len(keys):
        return tidy
    usage: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, text, uses in zip(keys, tidy, count(), strict=True):
        usage[key][text] += uses
    levels = {key: _commonest(uses) for key, uses in usage.items()}
    return [levels[key] for key in keys]


def _commonest(uses: Counter[str]) -> str:
    """A tie does not depend on the order of the rows."""
    return max(uses, key=lambda text: (uses[text], text.istitle(), text))
