"""A document's figure as the bytes of an image, with no pyplot and no timestamps."""

import io
from dataclasses import dataclass
from typing import Literal

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes

from stattree.report.document import Figure

ImageFormat = Literal["svg", "png", "pdf"]
PNG_DPI = 220

_SETTINGS = {"svg.hashsalt": "stattree", "text.hinting": "no_hinting"}
_UNDATED: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "png": {"Software": None},
    "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"]),
}


@dataclass(frozen=True)
class Image:
    content: bytes
    width: float
    height: float


def fill_with_axes(canvas: matplotlib.figure.Figure) -> Axes:
    """Axes that start at full size, so that a picture can see how much room it has."""
    ax = canvas.add_subplot(canvas.add_gridspec(1, 1)[0])
    ax.set_position((0, 0, 1, 1))
    ax.set_in_layout(True)
    canvas.set_layout_engine("constrained", w_pad=0.03, h_pad=0.03)
    return ax


def render(figure: Figure, ending: ImageFormat) -> Image:
    # The default style, so that a report does not depend on the user's matplotlib settings.
    with matplotlib.style.context(["default", _SETTINGS]):
        width, height = figure.size() if callable(figure.size) else figure.size
        canvas = matplotlib.figure.Figure(figsize=(width, height))
        figure.draw(fill_with_axes(canvas))
        buffer = io.BytesIO()
        canvas.savefig(buffer, format=ending, dpi=PNG_DPI, metadata=_UNDATED[ending])
    return Image(buffer.getvalue(), width, height)
