"""The document that a result describes itself as, and that every writer reads.

All text is plain: no writer reads markup in it, so users' names need no escaping here.

    Document("Lapse segments", [
        Callout("Three segments differ from the rest."),
        Heading("Significance"),
        Table(nodes, [
            TableColumn("node", "Node", "id"),
            TableColumn("rule", "Segment", "rule", indent="depth"),
            TableColumn("estimate", "Rate (95% CI)", "percent", interval=("conf_low", "conf_high")),
            TableColumn("p_adjusted", "Adjusted p", "p", floor=1 / 1000),
            TableColumn("verdict", "Verdict", "verdict"),
        ], caption="Each node against the rest", name="Segments"),
        Figure(lambda ax: plot_forest(rows, ax=ax), "Segments against the portfolio"),
    ], appendix=[Heading("Full table"), Table(nodes, caption="Every column")])
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Literal

from stattree.messages import say, worded
from stattree.report.formats import NumberKind

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Kind = NumberKind | Literal["text", "rule", "verdict"]
# A verdict cell holds one of these, a boolean (yes or no), or other text that is shown as it is.
Verdict = Literal["higher", "lower", "differs", "not significant", "untested"]
Size = tuple[float, float]

# The text block of an A4 page in inches, less room for a caption.
PAGE_WIDTH = 6.7
PAGE_HEIGHT = 8.9


@dataclass(frozen=True, eq=False)
class Block:
    """`brief=False` keeps a block out of the terminal. Figures and the appendix never go there."""

    brief: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        _reword(self)


def _reword(holder: object) -> None:
    """Put the phrases that a result stored into the language and labels of the document."""
    vars(holder).update({name: worded(value) for name, value in vars(holder).items()})


@dataclass(frozen=True)
class Heading(Block):
    """Level 1 to 3. The terminal drops a heading when it shows nothing beneath it."""

    text: str
    level: int = 1
    new_page: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Paragraph(Block):
    text: str


@dataclass(frozen=True)
class Callout(Block):
    """A sentence or two that the reader must not miss. A document's first note is its answer."""

    text: str
    tone: Literal["note", "warning"] = "note"

    @property
    def lead(self) -> str:
        """A word before the text, so that colour is not the only sign of a warning."""
        return say("Warning:") if self.tone == "warning" else ""


@dataclass(frozen=True)
class Bullets(Block):
    items: Sequence[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", tuple(map(worded, self.items)))


@dataclass(frozen=True, init=False)
class Facts(Block):
    """Labels and their values, as a dict or pairs. Show numbers with `formats.format_number`."""

    items: tuple[tuple[str, str], ...]

    def __init__(
        self, items: Mapping[str, object] | Sequence[tuple[str, object]], *, brief: bool = True
    ) -> None:
        pairs = items.items() if isinstance(items, Mapping) else items
        texts = tuple((worded(label), str(worded(value))) for label, value in pairs)
        object.__setattr__(self, "items", texts)
        object.__setattr__(self, "brief", brief)


@dataclass(frozen=True)
class Code(Block):
    """Preformatted text, such as an R script."""

    text: str
    language: str = ""


@dataclass(frozen=True)
class TableColumn:
    """How one column of a table's data is shown.

    digits:    decimals (significant digits for "number"); each kind has a default
    interval:  the columns of the two limits, shown in the estimate's cell
    floor:     the smallest p that a simulation can give, or the column that holds each row's;
               a p at its floor shows as `< 0.001`, while an exact one keeps its size
    indent:    the column that holds each row's depth

    The header of an estimate with limits is written as `Rate (95% CI)`.
    """

    key: str
    header: str | None = None
    kind: Kind = "text"
    _: KW_ONLY
    digits: int | None = None
    interval: tuple[str, str] | None = None
    floor: float | str | None = None
    indent: str | None = None

    @property
    def title(self) -> str:
        return str(self.key) if self.header is None else str(worded(self.header))

    @property
    def title_parts(self) -> tuple[str, str]:
        """`Rate` and `(95% CI)`, for a column with limits."""
        parts = re.fullmatch(r"(.+?) ?([(（][^()（）]*%[^()（）]*[)）])", self.title)
        return (parts[1], parts[2]) if parts and self.interval else (self.title, "")

    @property
    def numeric(self) -> bool:
        return self.kind not in ("text", "rule", "verdict")


@dataclass(frozen=True, eq=False)
class Table(Block):
    """Real numbers, and how to show them. The index is not shown.

    Without `columns`, every column is shown, in a kind that suits its name and type.
    `name` names the spreadsheet's sheet, and `note` is small print beneath the table.
    A table too wide for the page first loses its `spare` columns, in that order. Then it is cut
    into groups, each repeating the first `keys` columns.
    """

    data: pd.DataFrame
    columns: Sequence[TableColumn] = ()
    caption: str = ""
    _: KW_ONLY
    name: str = ""
    note: str = ""
    keys: int = 1
    spare: Sequence[str] = ()

    def __post_init__(self) -> None:
        _reword(self)
        object.__setattr__(self, "data", self.data.copy())
        object.__setattr__(self, "columns", tuple(self.columns or infer_columns(self.data)))
        for column in self.columns:
            extras = [*(column.interval or ()), column.floor, column.indent]
            for key in [column.key, *(extra for extra in extras if isinstance(extra, str))]:
                if key not in self.data.columns:
                    raise KeyError(f"The table has no column {key!r}.")


@dataclass(frozen=True)
class Figure(Block):
    """A picture that is drawn only when a writer needs it.

    `size` is in inches, or a function that gives it. `alt` tells a reader who cannot see the
    picture what it shows, and defaults to the caption.
    """

    draw: Callable[[Axes], object]
    caption: str
    alt: str = ""
    size: Size | Callable[[], Size] = (PAGE_WIDTH, 3.4)

    def __post_init__(self) -> None:
        _reword(self)
        object.__setattr__(self, "alt", self.alt or self.caption)


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block] = ()
    appendix: Sequence[Block] = ()
    _: KW_ONLY
    author: str = ""
    purpose: str = ""

    def __post_init__(self) -> None:
        _reword(self)
        object.__setattr__(self, "blocks", tuple(self.blocks))
        object.__setattr__(self, "appendix", tuple(self.appendix))

    def __iter__(self) -> Iterator[Block]:
        return iter((*self.blocks, *self.appendix))


def infer_columns(data: pd.DataFrame, *overrides: TableColumn) -> tuple[TableColumn, ...]:
    """A column for everything in `data`, by name and type, except where one is given."""
    given = {column.key: column for column in overrides}
    return tuple(
        given.get(key) or TableColumn(key, kind=_infer_kind(str(key), data[key].infer_objects()))
        for key in data.columns
    )


def _infer_kind(name: str, values: pd.Series) -> Kind:
    if values.dtype.kind not in "iuf":
        return "rule" if name.endswith("rule") else "text"
    if name in ("node", "parent"):
        return "id"
    if name.startswith("p_"):
        return "p"
    return "number" if values.dtype.kind == "f" else "count"
