"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from stattree.errors import StattreeError


def write_whole(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write beside the target, then rename, so that a failure leaves any old file untouched."""
    target = Path(path)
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
