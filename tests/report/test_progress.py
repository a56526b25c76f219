import os
import re
import signal
import subprocess
import sys

import pytest

WORK = """
import time
from stattree.progress import progress
try:
    with progress("Regrowing", total={steps}) as advance, progress("Inner") as inner:
        for _ in range({steps}):
            time.sleep(0.05)
            advance()
            inner()
except KeyboardInterrupt:
    raise SystemExit(130)
"""


def on_terminal(steps, columns=80, interrupt=False):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    command = [sys.executable, "-c", WORK.format(steps=steps)]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        output = b""
        try:
            while chunk := os.read(reader, 4096):
                output += chunk
                if interrupt and output.count(b"Regrowing") > 1:  # The first bar is complete.
                    process.send_signal(signal.SIGINT)
                    interrupt = False
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(reader)
    return output.decode(), process.returncode


def is_erased(output):
    *_, bar, blank, end = output.split("\r")
    return end == "" and blank == " " * len(bar)


def test_a_terminal_gets_one_bar_that_fits_and_is_erased():
    output, status = on_terminal(20, columns=40)
    assert re.search(r"Regrowing: +\d+%", output)
    assert "Inner" not in output
    assert max(map(len, output.split("\r"))) < 40
    assert is_erased(output)
    assert status == 0


def test_ctrl_c_erases_the_bar():
    output, status = on_terminal(1000, interrupt=True)
    assert is_erased(output)
    assert status == 130


def test_quick_work_draws_nothing():
    assert on_terminal(1) == ("", 0)


def test_a_pipe_gets_nothing():
    command = [sys.executable, "-c", WORK.format(steps=20)]
    done = subprocess.run(command, capture_output=True, check=True)
    assert done.stdout == done.stderr == b""
