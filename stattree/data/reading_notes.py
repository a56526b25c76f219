"""The reading log in words, for warnings and reports."""

from collections.abc import Iterable
from pathlib import PurePath

from stattree.data.reading_log import ReadingLog
from stattree.messages import listed, named, say, say_count


def reading_warnings(log: ReadingLog) -> list[str]:
    """What was guessed or left out, and so must be told even if no report is made."""
    notes: list[str] = []
    if "encoding" in log.layout.guessed:
        notes.append(
            say(
                "The text is not Unicode, and its encoding was guessed to be {encoding}. If words "
                'look garbled, name the encoding, as in encoding="euc-jp" (--encoding euc-jp).',
                encoding=log.layout.encoding,
            )
        )
    if "header" in log.layout.guessed:
        notes.append(
            say(
                "The first row looks like data, so the file was taken to have no header, and its "
                "columns were named V1, V2 and so on. Confirm this with header=False "
                "(--no-header), or give header=True (--header)."
            )
        )
    if log.unreadable:
        notes.append(
            say_count(
                "The column {names} was left out, because it does not hold one number, date or "
                "label in each row.",
                "The columns {names} were left out, because they do not hold one number, date or "
                "label in each row.",
                len(log.unreadable),
                names=listed(log.unreadable),
            )
        )
    return notes


def sheet_note(log: ReadingLog) -> list[str]:
    """Which sheet was read, where there was a choice and the user did not make it."""
    if not log.layout.other_sheets:
        return []
    return [
        say(
            "The sheet {sheet} was read. The workbook also has {others}: choose one with sheet= "
            "(--sheet).",
            sheet=log.layout.sheet,
            others=listed(log.layout.other_sheets),
        )
    ]


def reading_notes(log: ReadingLog, column_names: Iterable[str]) -> list[str]:
    """What reading decided about the file and these of its columns, besides spellings and gaps."""
    notes: list[str] = []
    if log.former_source:
        notes.append(
            say(
                "The table was changed after {count:,} rows were read from {file}, so the rows "
                "that are counted here are not that file's.",
                count=log.rows_read,
                file=PurePath(log.former_source).name,
            )
        )
    notes += reading_warnings(log) + sheet_note(log)
    for name in column_names:
        notes += _column_notes(log, name)
    return notes


def _column_notes(log: ReadingLog, column: str) -> Iterable[str]:
    name = named(column)
    if zeros := log.zeros.get(column):
        yield say_count(
            "In {name}, {count:,} dash was read as 0, as in the accounting format.",
            "In {name}, {count:,} dashes were read as 0, as in the accounting format.",
            zeros,
            name=name,
        )
    if column in log.labels:
        yield say("In {name}, the stored codes were replaced by their labels.", name=name)
    if zone := log.zones.get(column):
        yield say(
            "The file names no time zone for {name}, so its times are on this computer's clock "
            "({zone}), as R would show them.",
            name=name,
            zone=zone,
        )
    place = log.layout.positions.get(column, -1) + 1
    if any(first <= place <= last for _, first, _, last in log.layout.merged_cells):
        yield say("In {name}, a merged cell gave its value to every row that it covers.", name=name)


def skip_reason(reason: str) -> str:
    """A key of `ReadingLog.skipped`, for a report."""
    return {
        "above the header": say("above the header"),
        "empty": say("empty"),
        "on request": say("on request"),
        "repeated header": say("repeated header"),
        "note below the table": say("note below the table"),
        "units": say("units"),
        "totals": say("totals"),
    }[reason]
