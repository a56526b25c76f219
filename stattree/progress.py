"""A progress bar for long work: on stderr, on a terminal only, and only once the work drags."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7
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
    try:
        from tqdm import tqdm

        counting = threading.Lock()
        with tqdm(desc=label, total=total, delay=_QUIET_SECONDS, leave=False, miniters=1) as bar:

            def advance(steps: int = 1) -> None:
                with counting:
                    bar.update(steps)

            yield advance
    finally:
        _line.release()
