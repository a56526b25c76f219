"""Keeping a picture readable on axes whose size and surroundings the user chose."""

from collections.abc import Iterable

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text

from stattree.report.pictures.style import room_in


class TextShrinker(Artist):
    """Shrinks text that was laid out in points when the axes turn out to have fewer.

    A layout engine resizes axes only when the figure is drawn, so this is drawn before the text.
    `needed` is the width and height, in points, at which the text has its full `size`.
    """

    zorder = -1

    def __init__(self, texts: Iterable[Text], size: float, needed: tuple[float, float]) -> None:
        super().__init__()
        self._texts, self._size, self._needed = list(texts), size, needed
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        assert isinstance(self.axes, Axes)
        pairs = zip(room_in(self.axes), self._needed, strict=True)
        scale = min(room / max(needed, room) for room, needed in pairs)
        for text in self._texts:
            text.set_fontsize(self._size * scale)
