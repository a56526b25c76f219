"""The command line: options in, calls out."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

from stattree.cli import console
from stattree.cli.parser import make_parser
from stattree.errors import StattreeError

BAD_INPUT = 2
OWN_FAULT = 70
INTERRUPTED = 130


def _collect_garbage_rarely() -> None:
    """Walking the libraries' objects as they load, and again at exit, is much of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        _collect_garbage_rarely()
    console.accept_any_text()
    try:
        options = make_parser().parse_args(arguments)
        with warnings.catch_warnings():
            warnings.showwarning = console.show_warning
            from stattree.cli import commands

            return int(getattr(commands, options.command)(options))
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        console.tell("interrupted")
        return INTERRUPTED
    except (StattreeError, OSError) as error:
        console.tell(f"error: {error}")
        return BAD_INPUT
    except MemoryError:
        console.tell("error: There is not enough memory for this data.")
        return BAD_INPUT
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        console.tell(
            f"internal error: {type(error).__name__}: {error}\n"
            "This is a fault in stattree. `python -X dev -m stattree ...` shows where."
        )
        return OWN_FAULT
