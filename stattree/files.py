"""Writing a file whole or not at all, and never over data that was read."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from stattree.errors import StattreeError

# Kept for the process, not in each result: a frame forgets its file when it is merged or converted.
_inputs: set[str] = set()


def protect_input(path: str | os.PathLike[str]) -> None:
    """Note that data or a model came from this file, so that no result is saved over it."""
    if os.path.isfile(path := os.path.expanduser(path)):
        _inputs.add(os.path.realpath(path))


def refuse_input(path: str | os.PathLike[str]) -> None:
    """Refuse a file that was read, under whatever name or link."""
    if not os.path.exists(path):
        _inputs.discard(os.path.realpath(path))
        return
    for known in tuple(_inputs):
        with contextlib.suppress(OSError):
            if os.path.samefile(known, path):
                raise StattreeError(
                    f"Saving to {path} would overwrite a file that was read as input. "
                    "Choose another name."
                )


def write_whole(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write beside the target, then rename, so that a failure leaves any old file untouched."""
    target = Path(path)
    refuse_input(target)
    # An old file keeps its permissions, and a link keeps pointing at it.
    real = Path(os.path.realpath(target))
    draft = real.parent / f".stattree-{secrets.token_hex(6)}"
    try:
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            file.write(content)
        draft.replace(real)
    except OSError as error:
        raise StattreeError(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        if os.path.exists(draft):
            draft.unlink()
    return target
