"""The reader's options, and how messages spell them."""

import json
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from stattree.errors import DataError

_CHOICES: dict[str, tuple[object, ...]] = {
    "decimal": (".", ","),
    "dayfirst": (True, False),
    "totals": ("drop", "keep"),
    "repeated": ("first", "last", "all"),
}
_LISTS = ("factors", "numbers", "missing", "columns", "drop_lines", "exact_levels")


@dataclass
class ReadingOptions:
    """The keywords of `read_table`, checked. A lone name stands for a list of one."""

    sheet: str | int | None = None
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    factors: Collection[str] | None = None
    numbers: Collection[str] | None = None
    missing: Collection[str] | None = None
    columns: Collection[str] | None = None
    skip: int | None = None
    drop_lines: Collection[int] | None = None
    totals: Literal["drop", "keep"] | None = None
    repeated: Literal["first", "last", "all"] | None = None
    exact_levels: bool | Collection[str] = False

    def __post_init__(self) -> None:
        for name in _LISTS:
            value = getattr(self, name)
            if value is not None and not isinstance(value, bool):
                values = [value] if isinstance(value, str | int | float) else value
                setattr(self, name, [v if name == "drop_lines" else str(v) for v in values])
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise DataError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
        self.sep = "\t" if self.sep in ("tab", "\\t") else self.sep
        if self.sep is not None and (len(self.sep.encode()) != 1 or self.sep in '"\r\n'):
            raise DataError(f'sep must be one character, such as ";", or "tab", not {self.sep!r}.')
        counts = [self.skip or 0, *(self.drop_lines or ())]
        if not all(isinstance(count, int) and count >= 0 for count in counts):
            raise DataError("skip and drop_lines take whole numbers of 0 or more.")
        if 0 in (self.drop_lines or ()):
            raise DataError("drop_lines counts the lines of the file from 1, so there is no 0.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise DataError(f"{self.encoding!r} is no encoding. Try utf-8 or cp932.") from None

    @property
    def is_exact(self) -> bool:
        return self.exact_levels is not False

    def is_verbatim(self, column: str) -> bool:
        return not isinstance(self.exact_levels, bool) and column in self.exact_levels


def option(keyword: str, value: Any) -> str:
    """`factors=["a"] (--factors a)`: an option for Python, then for the command line."""
    flag = keyword.replace("_", "-")
    if isinstance(value, bool):
        return f"{keyword}={value} (--{'' if value else 'no-'}{flag})"
    words = value if isinstance(value, list) else [value]
    flags = " ".join(
        f"--{flag}{'=' if str(word).startswith('-') else ' '}{shlex.quote(str(word))}"
        for word in words
    )
    return f"{keyword}={json.dumps(value, ensure_ascii=False)} ({flags})"
