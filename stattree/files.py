"""Writing a file whole or not at all."""

import os
import secrets
from pathlib import Path

from stattree.errors import StattreeError


def write_whole(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write beside the target, then rename, so that a failure leaves any old file untouched."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise StattreeError(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()
    return target
