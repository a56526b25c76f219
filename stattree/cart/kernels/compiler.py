"""How the loops are compiled."""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import codegen, compiler

from stattree.cart.kernels.cache import CheckedCache
from stattree.cart.threads import raise_if_stopped

Function = TypeVar("Function", bound=Callable[..., Any])

_SETTINGS = Path(__file__).read_bytes()

# Widens a number, and stops Numba from compiling a function anew for each constant passed to it.
int64 = cast(Callable[[Any], int], np.int64)


# Numba's passes for closures, `literal_unroll` and annotated listings, which kernels do without.
_IDLE_PASSES = {"InlineClosureLikes", "LiteralPropagationSubPipelinePass", "AnnotateTypes"}


class _EntryLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """An entry with all that it calls, optimised in one run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = True
        # Unrolling takes a fifth longer to compile, and the loops run no faster.
        options.loop_unrolling = options.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _KernelLibrary(_EntryLibrary):
    """Code that is only ever linked into an entry.

    Numba would optimise each function and make machine code of it, with all that it calls, and
    then do so again for each caller up the chain.
    """

    def add_ir_module(self, module: Any) -> None:
        # A copy of a loop at each place that calls it would be optimised once for each.
        for function in module.functions:
            if function.blocks and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        # Numba would next write a pointer into the machine code's data, of which there is none.
        self._codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        raise_if_stopped()
        if function.__module__.startswith("stattree."):
            _announce()
        library = _KernelLibrary if self.state.flags.no_cpython_wrapper else _EntryLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes millions of objects and little garbage.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


@functools.cache
def _announce() -> None:
    print("stattree: compiling the tree engine. This happens once.", file=sys.stderr, flush=True)


# Without Numba's runtime, passing an array costs no atomic reference count.
_jit = functools.partial(
    numba.njit,
    nogil=True,
    error_model="numpy",
    _nrt=False,
    no_cfunc_wrapper=True,
    pipeline_class=_Compiler,
)


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, _jit(no_cpython_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """A kernel that is called for each row or bin, where a call would cost more than the work."""
    return cast(Function, _jit(no_cpython_wrapper=True, forceinline=True)(function))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and keep its code on disk.

    One that can run for a second must poll `threads.stop_flag()`, under `threads.stoppable`.
    """
    compiled = _jit()(function)
    # With no folder at all to write to, each process compiles for itself.
    with contextlib.suppress(RuntimeError, OSError):
        compiled._cache = CheckedCache(compiled.py_func, _SETTINGS)
    return cast(Function, compiled)
