"""The reader's options, and how messages spell them."""

import json
import shlex
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, Literal

from stattree.errors import DataError

_CHOICES: dict[str, tuple[object, ...]] = {
    "decimal": (".", ","),
    "dayfirst": (True, False),
    "header": (True, False),
    "totals": ("drop", "keep"),
    "repeated": ("first", "last", "all"),
}
# The options that only some formats can obey. Every format obeys the rest.
_LAYOUT = ("header", "skip", "drop_lines", "totals")
_SPECIFIC = {
    "text": ("encoding", "sep", *_LAYOUT),
    "excel": ("sheet", *_LAYOUT),
    "r": ("sheet", "encoding"),
    **dict.fromkeys(("sas", "spss", "stata"), ("encoding",)),
}
_FORMAT_NAMES = {
    "": "a table in memory",
    "text": "a text file",
    "excel": "a workbook",
    "parquet": "a Parquet file",
    "r": "an R file",
    "sas": "a SAS file",
    "spss": "an SPSS file",
    "stata": "a Stata file",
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
    header: bool | None = None
    skip: int | None = None
    drop_lines: Collection[int] | None = None
    totals: Literal["drop", "keep"] | None = None
    repeated: Literal["first", "last", "all"] | None = None
    exact_levels: bool | Collection[str] = False

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "ReadingOptions":
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in keywords if name not in known]:
            raise DataError(
                f"{unknown[0]!r} is not an option for reading. They are {', '.join(known)}."
            )
        return cls(**keywords)

    def __post_init__(self) -> None:
        for name in _LISTS:
            value = getattr(self, name)
            if value is not None and not isinstance(value, bool):
                values = [value] if isinstance(value, str | int | float) else value
                setattr(self, name, [v if name == "drop_lines" else str(v) for v in values])
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            # pandas' header=0 means the first line, and must not pass for False.
            if value is not None and (value not in choices or type(value) is int):
                raise DataError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
        if both := set(self.factors or ()) & set(self.numbers or ()):
            raise DataError(f"{min(both)!r} is listed in both factors and numbers.")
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

    def refuse_idle(self, format: str, source: str) -> None:
        """Refuse an option that this format would ignore."""
        for name in ("sheet", "encoding", "sep", *_LAYOUT):
            if getattr(self, name) is not None and name not in _SPECIFIC.get(format, ()):
                raise DataError(
                    f"{option(name, getattr(self, name))} has no effect, because {source} is "
                    f"{_FORMAT_NAMES[format]}. Leave it out."
                )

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
