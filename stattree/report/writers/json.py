"""The result's table and its whole document as strict JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stattree.report import document as doc
from stattree.report.cells import is_missing
from stattree.report.job import Job, flat


def write(job: Job) -> bytes:
    document = job.document
    content = {
        "title": document.title,
        "author": document.author,
        "purpose": document.purpose,
        "table": _records(flat(job.table)),
        "blocks": [_block(block) for block in document.blocks],
        "appendix": [_block(block) for block in document.appendix],
    }
    text = json.dumps(content, ensure_ascii=False, allow_nan=False, indent=1)
    return f"{text}\n".encode("utf-8", "backslashreplace")


def _block(block: doc.Block) -> dict[str, Any]:
    fields: dict[str, Any]
    match block:
        case doc.Table():
            fields = {
                "name": block.name,
                "caption": block.caption,
                "note": block.note,
                "headers": {str(column.key): column.title for column in block.columns},
                "rows": _records(block.data),
            }
        case doc.Figure():
            fields = {"caption": block.caption, "alt": block.alt}
        case _:
            fields = dataclasses.asdict(block)
            del fields["brief"]
    return {"type": type(block).__name__.lower(), **fields}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [_plain(record) for record in table.to_dict("records")]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        return None if math.isnan(value) else value
    if isinstance(value, str | int):
        return value
    if is_missing(value):
        return None
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else str(value)
