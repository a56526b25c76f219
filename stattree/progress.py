"""A progress bar for long work: on stderr, on a terminal only, and only once the work drags."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24
# Held by the outermost piece of work, so that nested work does not fight over the line.
_line = threading.Lock()


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`, which any thread may call. The bar is erased on any exit.

    with progress("Regrowing trees", total=999) as advance:
        for batch in batches:
            advance(len(batch))

    Python sees Ctrl-C only between compiled calls, so keep each batch under a second.
    """
    if sys.stderr is None or not sys.stderr.isatty() or not _line.acquire(blocking=False):
        yield lambda steps=1: None
        return
    bar = _Bar(label, total)
    try:
        yield bar.advance
    finally:
        _line.release()
        bar.close()


class _Bar:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total = label, total
        self.done = self.drawn_width = 0
        self.started = time.monotonic()
        self.next_draw = self.started + _QUIET_SECONDS
        self.lock = threading.Lock()

    def advance(self, steps: int = 1) -> None:
        with self.lock:
            self.done += steps
            now = time.monotonic()
            if now >= self.next_draw:
                self.next_draw = now + _REDRAW_SECONDS
                self._draw(self._text(now - self.started))

    def close(self) -> None:
        with self.lock:
            # A worker that is still finishing after Ctrl-C must not draw again.
            self.next_draw = float("inf")
            if self.drawn_width:
                self._draw("", end="\r")

    def _text(self, elapsed: float) -> str:
        if not self.total or not self.done:
            return f"{self.label}: {self.done:,} done, {elapsed:.0f} s"
        share = min(self.done / self.total, 1.0)
        bar = ("#" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
        return f"{self.label} [{bar}] {share:4.0%}, {elapsed * (1 - share) / share:.0f} s left"

    def _draw(self, text: str, end: str = "") -> None:
        text = text.ljust(self.drawn_width)[: _columns() - 1]
        self.drawn_width = len(text)
        print(f"\r{text}", end=end, file=sys.stderr, flush=True)


def _columns() -> int:
    # Asked of stderr, since stdout may be a pipe.
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80
