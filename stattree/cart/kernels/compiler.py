"""How the loops are compiled."""

import contextlib
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen, compiler, event

from stattree.cart.kernels.cache import CheckedCache
from stattree.cart.threads import raise_if_stopped

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, passing an array costs no atomic reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SETTINGS = Path(__file__).read_bytes()

# Widens a number, and stops Numba from compiling a function anew for each constant passed to it.
int64 = cast(Callable[[Any], int], np.int64)


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is optimised once, as part of the entry that calls it.

    Numba would optimise each function and make machine code of it, with all that it calls, and
    then do so again for each caller up the chain.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        # Numba would next write a pointer into the machine code's data, of which there is none.
        self._codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        generator = self.state.targetctx.codegen()
        self.state.library = _LinkOnlyLibrary(generator, function.__qualname__)
        return super().compile_extra(function)


_INNER = {"no_cpython_wrapper": True, "pipeline_class": _LinkOnlyCompiler, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    """A kernel that is called for each row or bin, where a call would cost more than the work."""
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and keep its code on disk.

    One that can run for a second must poll `threads.stop_flag()`, under `threads.stoppable`.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    # With no folder at all to write to, each process compiles for itself.
    with contextlib.suppress(RuntimeError, OSError):
        compiled._cache = CheckedCache(compiled.py_func, _SETTINGS)
    return cast(Function, compiled)


@functools.cache
def _announce() -> None:
    print("stattree: compiling the tree engine. This happens once.", file=sys.stderr, flush=True)


class _Watcher(event.Listener):  # type: ignore[misc]
    """Says that compiling has begun, and lets Ctrl-C end it in a worker thread."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("stattree."):
            _announce()
            raise_if_stopped()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Watcher())
