import os
import shutil
import subprocess
import sys
from pathlib import Path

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
