"""R's serialisation format, as the R Internals manual describes it, read into inert values.

The rdata package stops at raw vectors, unforced promises and the base namespace, all of which a
model fitted inside a function can carry.
"""

import codecs
import struct
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stattree.data.labels import number_label

RType = Literal[
    "null", "logical", "integer", "double", "character", "list", "symbol", "call", "skipped"
]


@dataclass(frozen=True, eq=False)
class RObject:
    """One R value.

    | `type` | `value` |
    |---|---|
    | logical, integer, double | a flat float64 array, NaN for NA; matrices are by column |
    | character | a list of str, None for NA |
    | list | a list of RObject |
    | call | the same: the function, then its arguments; `names` has "" for unnamed ones |
    | symbol | its name |
    | null, skipped | an empty list; functions, environments, S4, raw and complex are skipped |

    An environment keeps its variables, in the attribute `variables`.
    A vector of doubles also has its exact `bits`, unless it was saved as text.
    """

    type: RType
    value: Any = field(default_factory=list)
    attributes: dict[str, "RObject"] = field(default_factory=dict)
    bits: NDArray[np.int64] | None = None

    def attribute(self, name: str) -> "RObject":
        """An attribute, or NULL."""
        return self.attributes.get(name, NULL)

    def get(self, name: str) -> "RObject":
        """The element of a list or the argument of a call that has this name, or NULL."""
        names = self.names
        found = self.type in ("list", "call") and name in names[: len(self.value)]
        return self.value[names.index(name)] if found else NULL

    @property
    def strings(self) -> list[str]:
        """A character vector with NA spelt out. Anything else gives no strings."""
        if self.type != "character":
            return []
        return ["NA" if text is None else text for text in self.value]

    @property
    def names(self) -> list[str]:
        return self.attribute("names").strings

    @property
    def classes(self) -> list[str]:
        return self.attribute("class").strings


NULL = RObject("null")
_SKIPPED = RObject("skipped")

_SYMBOL, _PAIRLIST, _CLOSURE, _ENVIRONMENT, _PROMISE, _CALL, _SPECIAL, _BUILTIN, _TEXT = range(
    1, 10
)
_LOGICAL, _INTEGER, _DOUBLE, _COMPLEX, _CHARACTER, _DOTS = 10, 13, 14, 15, 16, 17
_LIST, _EXPRESSIONS, _BYTE_CODE, _POINTER, _WEAK_REFERENCE, _RAW, _S4 = range(19, 26)
_COMPACT, _CODE_LIST_WITH_ATTRIBUTES, _CODE_CALL_WITH_ATTRIBUTES = 238, 239, 240
_CODE_REPEAT, _CODE_DEFINITION, _MISSING_ARGUMENT, _NULL, _REFERENCE = 243, 244, 251, 254, 255
_NAMED_ENVIRONMENTS = (247, 248, 249)
_SINGLETONS = (241, 242, 250, 252, 253)
_CELLS = (_PAIRLIST, _CLOSURE, _PROMISE, _CALL, _DOTS)
_CODE_CELLS = (_PAIRLIST, _CALL, _CODE_LIST_WITH_ATTRIBUTES, _CODE_CALL_WITH_ATTRIBUTES)
_HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN1, _IS_UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_NA_INTEGER = -(2**31)
# A sequence such as 1:n takes a few bytes however long it is, so the file's size must bound them.
_FREE_CELLS, _CELLS_A_BYTE, _CELLS_A_STRING = 10_000_000, 4, 10


class RStream:
    """Reads one serialised object. Malformed input raises one of `MALFORMED`.

    `unmarked` collects the non-ASCII strings that do not state their encoding. They are decoded
    with `encoding`.
    """

    MALFORMED = (ValueError, LookupError, TypeError, ArithmeticError, struct.error, RecursionError)

    def __init__(self, content: bytes, start: int, encoding: str = "utf-8") -> None:
        self._content, self._at = content, start + 2
        self._is_ascii = content.startswith(b"A", start)
        self._order = "<" if content.startswith(b"B", start) else ">"
        self._integer_format = struct.Struct(f"{self._order}i")
        self._references: list[RObject] = []
        self._encoding = encoding
        self._cells_left = _FREE_CELLS + _CELLS_A_BYTE * len(content)
        self.unmarked: list[bytes] = []
        if self._is_ascii:
            self._lines = iter(content[start:].splitlines()[1:])
        version, _, _ = self._integer(), self._integer(), self._integer()
        self.native_encoding = self._bytes(self._integer()).decode() if version == 3 else ""

    def read(self) -> RObject:
        return self._object(self._integer())

    def _line(self) -> bytes:
        if (line := next(self._lines, None)) is None:
            raise ValueError("it ends too soon")
        return line

    def _integer(self) -> int:
        if self._is_ascii:
            return int(self._line())
        self._at += 4
        return int(self._integer_format.unpack_from(self._content, self._at - 4)[0])

    def _bytes(self, count: int) -> bytes:
        if self._is_ascii:
            escaped = self._line().replace(b"\\?", b"?")
            return codecs.decode(escaped, "unicode_escape").encode("latin-1")
        if not 0 <= count <= len(self._content) - self._at:
            raise ValueError("it ends too soon")
        self._at += count
        return self._content[self._at - count : self._at]

    def _length(self) -> int:
        length = self._integer()
        if not 0 <= length <= len(self._content):
            raise ValueError("a vector is longer than the file")
        return length

    def _numbers(self, code: str, count: int) -> NDArray[np.float64]:
        if self._is_ascii:
            lines = [self._line().decode() for _ in range(count)]
            return np.array([_ascii_number(line, code) for line in lines], dtype=np.float64)
        dtype = np.dtype(self._order + code)
        stored = np.frombuffer(self._bytes(count * dtype.itemsize), dtype)
        # R's NA is a signalling NaN, which would raise warnings wherever it went.
        with np.errstate(invalid="ignore"):
            is_gap = stored == _NA_INTEGER if code == "i4" else np.isnan(stored)
            return np.where(is_gap, np.nan, stored.astype(np.float64))

    def _text(self, flags: int) -> str | None:
        length = self._integer()
        if length == -1:
            return None
        content = self._bytes(length)
        if flags & _IS_UTF8 or content.isascii():
            return content.decode(errors="replace")
        if flags & _IS_LATIN1:
            return content.decode("cp1252", errors="replace")
        self.unmarked.append(content)
        return content.decode(self._encoding, errors="replace")

    def _object(self, flags: int) -> RObject:
        kind = flags & 255
        if kind == _NULL:
            return NULL
        if kind == _MISSING_ARGUMENT:
            return RObject("symbol", "")
        if kind in _SINGLETONS:
            return _SKIPPED
        if kind == _REFERENCE:
            return self._references[(flags >> 8 or self._integer()) - 1]
        if kind == _SYMBOL:
            self._references.append(RObject("symbol", self._text(self._integer()) or ""))
            return self._references[-1]
        if kind in _CELLS:
            return self._chain(flags)
        if kind == _COMPACT:
            return self._expand(self.read(), self.read(), _as_dict(self.read()))
        if kind == _ENVIRONMENT:
            return self._environment()
        if kind in _NAMED_ENVIRONMENTS:
            self._references.append(_SKIPPED)
            self._integer()
            for _ in range(self._length()):
                self.read()
            return _SKIPPED
        found = self._body(flags)
        if flags & _HAS_ATTRIBUTES:
            return replace(found, attributes=_as_dict(self.read()))
        return found

    def _environment(self) -> RObject:
        # Its own variables may refer to it, so it must be known before they are read.
        self._references.append(found := RObject("skipped"))
        _locked, _parent, frame = self._integer(), self.read(), self.read()
        # The variables are in a frame or in a hash table.
        chains = [frame, *([] if (table := self.read()) is NULL else _parts(table))]
        found.attributes.update(_as_dict(self.read()))
        names = RObject("character", [name for chain in chains for name in chain.names])
        values = [value for chain in chains if chain is not NULL for value in _parts(chain)]
        found.attributes["variables"] = RObject("list", values, {"names": names})
        return found

    def _body(self, flags: int) -> RObject:
        kind = flags & 255
        if kind in (_LOGICAL, _INTEGER):
            values = self._numbers("i4", self._length())
            return RObject("logical" if kind == _LOGICAL else "integer", values)
        if kind == _DOUBLE:
            count, start = self._length(), self._at
            values = self._numbers("f8", count)
            if self._is_ascii:
                return RObject("double", values)
            bits = np.frombuffer(self._content, f"{self._order}i8", count, start)
            return RObject("double", values, bits=bits)
        if kind == _CHARACTER:
            texts = [self._text(self._integer()) for _ in range(self._length())]
            return RObject("character", texts)
        if kind in (_LIST, _EXPRESSIONS):
            return RObject("list", [self.read() for _ in range(self._length())])
        if kind == _COMPLEX:
            self._numbers("f8", 2 * self._length())
        elif kind == _RAW and self._is_ascii:
            for _ in range(self._length()):
                self._line()
        elif kind in (_RAW, _SPECIAL, _BUILTIN, _TEXT):
            self._bytes(self._length())
        elif kind in (_POINTER, _WEAK_REFERENCE):
            self._references.append(_SKIPPED)
            for _ in range(2 if kind == _POINTER else 0):
                self.read()
        elif kind == _BYTE_CODE:
            self._integer()
            self._skip_byte_code()
        elif kind != _S4:
            raise ValueError(f"it holds an object of unknown type {kind}")
        return _SKIPPED

    def _chain(self, flags: int) -> RObject:
        """A pairlist or call, cell by cell, since recursion would fail on a long one."""
        kind = flags & 255
        values: list[RObject] = []
        names: list[str] = []
        attributes: dict[str, RObject] = {}
        while flags & 255 in _CELLS:
            found = _as_dict(self.read()) if flags & _HAS_ATTRIBUTES else {}
            attributes = attributes if values else found
            tag = self.read() if flags & _HAS_TAG else NULL
            names.append(tag.value if tag.type == "symbol" else "")
            values.append(self.read())
            flags = self._integer()
        if (last := self._object(flags)) is not NULL:
            values.append(last)
        if kind in (_CLOSURE, _PROMISE):
            return _SKIPPED
        attributes["names"] = RObject("character", names)
        return RObject("call" if kind == _CALL else "list", values, attributes)

    def _expand(self, kind: RObject, state: RObject, attributes: dict[str, RObject]) -> RObject:
        """The ordinary vector for one of R's compact forms (ALTREP)."""
        name, package = (part.value for part in _parts(kind)[:2] if part.type == "symbol")
        if name in ("compact_intseq", "compact_realseq"):
            length, start, step = map(float, _numbers_of(state))
            if not 0 <= length <= self._cells_left:
                return _SKIPPED
            self._cells_left -= int(length)
            values = start + step * np.arange(int(length), dtype=np.float64)
            return RObject("integer" if name == "compact_intseq" else "double", values, attributes)
        if name == "deferred_string":
            numbers = _parts(state)[0]
            if (cost := _CELLS_A_STRING * len(_numbers_of(numbers))) > self._cells_left:
                return _SKIPPED
            self._cells_left -= cost
            spell = "{:.0f}".format if numbers.type == "integer" else number_label
            texts = [None if v != v else spell(v) for v in _numbers_of(numbers).tolist()]
            return RObject("character", texts, attributes)
        if name.startswith("wrap_"):
            return replace(_parts(state)[0], attributes=attributes)
        if (
            package == "arrow"
        ):  # Its state is the vector itself. Another package's could be anything.
            return replace(state, attributes=state.attributes | attributes)
        return _SKIPPED

    def _skip_byte_code(self) -> None:
        self.read()
        for _ in range(self._length()):
            kind = self._integer()
            if kind == _BYTE_CODE:
                self._skip_byte_code()
            else:
                self._skip_constant(kind)

    def _skip_constant(self, kind: int) -> None:
        while kind == _CODE_DEFINITION or kind in _CODE_CELLS:
            if kind == _CODE_DEFINITION:
                _, kind = self._integer(), self._integer()
            if kind in (_CODE_LIST_WITH_ATTRIBUTES, _CODE_CALL_WITH_ATTRIBUTES):
                self.read()
            self.read()
            self._skip_constant(self._integer())
            kind = self._integer()
        if kind == _CODE_REPEAT:
            self._integer()
        else:
            self.read()


def _ascii_number(line: str, code: str) -> float:
    if line == "NA":
        return np.nan
    return float.fromhex(line) if code == "f8" and "x" in line else float(line)


def _as_dict(pairs: RObject) -> dict[str, RObject]:
    return {} if pairs is NULL else dict(zip(pairs.names, _parts(pairs), strict=True))


def _parts(container: RObject) -> list[RObject]:
    if container.type not in ("list", "call"):
        raise ValueError(f"it has {container.type} where a list belongs")
    parts: list[RObject] = container.value
    return parts


def _numbers_of(vector: RObject) -> NDArray[np.float64]:
    if vector.type not in ("integer", "double"):
        raise ValueError(f"it has {vector.type} where numbers belong")
    numbers: NDArray[np.float64] = vector.value
    return numbers
