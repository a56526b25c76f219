"""How the loops are compiled and cached."""

import contextlib
import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, passing an array costs no atomic reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Numba watches only the file of the cached function, but its code holds all that it calls.
_FINGERPRINT = zlib.crc32(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
)

# Widens a number, and stops Numba from compiling a function anew for each constant passed to it.
int64 = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A kernel that is called for each row or bin, where a call would cost more than the work."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and keep its code on disk."""
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    # With no folder at all to write to, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


@functools.cache
def _announce() -> None:
    print("stattree: compiling the tree engine. This happens once.", file=sys.stderr, flush=True)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(__package__):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
