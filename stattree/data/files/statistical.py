"""The files of SAS, SPSS and Stata, through ReadStat."""

import io
import re

from stattree.data.files.stored import Codebook, StoredTable
from stattree.data.reading_log import FileFormat, FileLayout
from stattree.errors import DataError

_READERS: dict[str, tuple[FileFormat, bytes]] = {
    "read_sas7bdat": ("sas", rb"\0{12}\xc2\xea\x81\x60"),
    "read_xport": ("sas", rb"HEADER RECORD\*{7}LIB"),
    "read_sav": ("spss", rb"\$FL[23]@\(#\)"),
    "read_dta": ("stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
}
PROGRAMS = {"sas": "SAS", "spss": "SPSS", "stata": "Stata"}
_TRANSPORT_RECORD = 80


def statistical_format(content: bytes) -> FileFormat:
    """Which program wrote a file, or "" if none of these did."""
    return next((kind for kind, start in _READERS.values() if re.match(start, content)), "")


def read_statistical(content: bytes, source: str, encoding: str | None) -> StoredTable:
    import pyreadstat

    reader = next(name for name, (_, start) in _READERS.items() if re.match(start, content))
    kind = _READERS[reader][0]
    # SPSS's own missing codes are asked for, so that the log can count them.
    keywords = {"user_missing": True} if kind == "spss" else {}
    try:
        frame, about = getattr(pyreadstat, reader)(
            io.BytesIO(content), encoding=encoding, dates_as_pandas_datetime=True, **keywords
        )
        if reader == "read_xport" and len(content) % _TRANSPORT_RECORD:
            raise ValueError("its last record is incomplete")
        if len(frame) < (about.number_rows or 0):
            raise ValueError(f"it has {len(frame):,} of its {about.number_rows:,} rows")
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        TypeError,
        OverflowError,
        MemoryError,
    ) as error:
        raise DataError(
            f"{source} is a {PROGRAMS[kind]} file that is damaged or cut short, or whose text "
            f"needs encoding= (--encoding): {error}."
        ) from error
    labels, ranges = about.variable_value_labels, about.missing_ranges
    codebooks = {
        name: Codebook(labels.get(name, {}), [(r["lo"], r["hi"]) for r in ranges.get(name, ())])
        for name in {*labels, *ranges}
    }
    return StoredTable(
        frame, source, FileLayout(kind, is_transport=reader == "read_xport"), codebooks
    )
