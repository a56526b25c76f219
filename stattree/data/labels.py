"""The label that R gives to a value, and how labels from different sources are matched."""

import datetime
import hashlib
import math
import numbers
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

MISSING = -1
UNSEEN = -2

TRUTH = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0}
# The ways that R and Python spell one number. "007" and "1.10" are codes, and are not among them.
_NUMBER_SPELLING = re.compile(r"-?((0|[1-9]\d*)(\.0|\.\d*[1-9])?|\d(\.\d+)?e[+-]\d{2,3})", re.ASCII)
_DIGEST = re.compile("sha256:[0-9a-f]{16}")


def number_label(value: float) -> str:
    """A number as R spells it: 15 digits, in scientific notation where that is shorter."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == 0:
        return "0"
    mantissa, _, exponent = f"{value:.14e}".partition("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def label_of(value: object) -> str:
    """The level that a cell stands for."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, numbers.Real | Decimal):
        return number_label(float(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def match_labels(labels: Iterable[str], levels: Sequence[str]) -> NDArray[np.int32]:
    """Each label's position in `levels`, or UNSEEN. `1e+05` finds `100000` if it has no twin."""
    positions = {level: position for position, level in enumerate(levels)}
    by_meaning: dict[object, int] | None = None
    found, has_digests = [], False
    for label in labels:
        position = positions.get(label)
        if position is None:
            if by_meaning is None:
                by_meaning = {meaning(level): code for level, code in positions.items()}
                has_digests = any(map(is_digest, positions))
            position = by_meaning.get(meaning(label), UNSEEN)
            if position == UNSEEN and has_digests:
                position = positions.get(digest(label), UNSEEN)
        found.append(position)
    return np.array(found, dtype=np.int32)


def digest(label: str) -> str:
    """What a saved tree holds in place of a level that it must not list, but must still know."""
    if is_digest(label):
        return label
    shared = meaning(label)
    text = str(shared.normalize() if isinstance(shared, Decimal) else shared)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def is_digest(label: str) -> bool:
    return bool(_DIGEST.fullmatch(label))


def meaning(label: str) -> object:
    """What the spellings of one level share: a Decimal for a number, else text."""
    if label in TRUTH:
        return label.upper()
    return Decimal(label) if _NUMBER_SPELLING.fullmatch(label) else label
