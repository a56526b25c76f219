import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stattree

PROGRAM = "from stattree.cart.folds import r_folds; print(*r_folds(14, 10, 1))"
R_FOLDS = "9 4 7 1 2 2 3 6 10 8 5 1 3 4\n"


def test_two_processes_share_a_cache_outside_a_read_only_install(tmp_path):
    source, install = Path(stattree.__file__).parent, tmp_path / "stattree"
    shutil.copytree(source, install, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the cache folder's place stops even root from writing there.
    (install / "cart/kernels/__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))

    def start():
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    printed, said = zip(*(process.communicate() for process in [start(), start()]), strict=True)
    assert printed == (R_FOLDS, R_FOLDS)
    assert "compiling" in "".join(said)
    assert start().communicate() == (R_FOLDS, "")


CALLER = """
import callee
from stattree.cart.kernels.compiler import entry

@entry
def answer(x):
    return callee.scaled(x) + callee.SHIFT
"""
CALLEE = """
from stattree.cart.kernels.compiler import kernel

SHIFT = {shift}

@kernel
def scaled(x):
    return {factor} * x
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import an entry afresh, and give its answer for 10 and whether that came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "caller.py").write_text(CALLER)

    def run(factor=2, shift=1):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor, shift=shift))
        importlib.invalidate_caches()
        answer = importlib.import_module("caller").answer
        result = answer(10), bool(answer.stats.cache_hits)
        del sys.modules["caller"], sys.modules["callee"]
        return result

    return run


def test_a_change_to_code_or_a_constant_in_another_file_is_compiled(run):
    assert [run(), run()] == [(21, False), (21, True)]
    assert [run(factor=3), run(factor=3, shift=2)] == [(31, False), (32, False)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[:900] + bytes([stored[900] ^ 1]) + stored[901:],
    ],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_cache_is_replaced(run, tmp_path, damage):
    run()
    (path,) = tmp_path.glob("__pycache__/*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(21, False), (21, True)]


def test_a_cache_that_can_be_neither_read_nor_written_is_done_without(run, tmp_path):
    run()
    (path,) = tmp_path.glob("__pycache__/*.nbc")
    path.unlink()
    path.mkdir()
    assert [run(), run()] == [(21, False), (21, False)]
    assert list(path.parent.iterdir()) == [path]
