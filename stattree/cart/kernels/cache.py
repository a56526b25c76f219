"""Compiled code on disk. A cache that is stale, damaged, full or unreadable costs a recompile."""

import contextlib
import hashlib
import pickle
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.dispatcher import Dispatcher

_PACKAGE = __name__.partition(".")[0]


class CheckedCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own cache watches only the function's file, and runs whatever bytes it finds.

    Here each signature has one file, which opens with a digest of its bytes and of all the code
    that went into them.
    """

    def __init__(self, function: FunctionType, settings: bytes) -> None:
        super().__init__(function)
        self._settings = settings

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        digest, payload = stored[:32], stored[32:]
        if digest != self._digest(payload):
            return None
        # Loading all of Numba takes a fifth of a second, and only its runtime could be needed.
        if b"NRT_" in payload:
            context.refresh()
        return self._impl.rebuild(context, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        payload = serialize.dumps(self._impl.reduce(compiled))
        path = self._path(signature, compiled.codegen)
        partial = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        with contextlib.suppress(OSError):
            try:
                partial.write_bytes(self._digest(payload) + payload)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return Path(self.cache_path, f"{self._impl.filename_base}.{key[:12]}.nbc")

    def _digest(self, payload: bytes) -> bytes:
        versions = numba.__version__, llvmlite.__version__, np.__version__
        code = repr((versions, *_function_ingredients(self._py_func, set())))
        return hashlib.sha256(self._settings + code.encode() + payload).digest()


def _ingredients(value: Any, seen: set[int], names: tuple[str, ...] = ()) -> Iterator[Any]:
    """The code and constants that compiling `value` would read, in whichever files they are.

    `names` are those that the referring code mentions, and so might look up in a module.
    """
    if isinstance(value, Dispatcher):
        yield sorted(value.targetoptions.items())
        yield from _function_ingredients(value.py_func, seen)
    elif isinstance(definition := getattr(value, "__wrapped__", value), FunctionType):
        if definition.__module__.partition(".")[0] == _PACKAGE:
            yield from _function_ingredients(definition, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        for name in names:
            if name in vars(value):
                others = tuple(other for other in names if other != name)
                yield from _ingredients(vars(value)[name], seen, others)
    elif isinstance(value, type):
        yield value.__qualname__, getattr(value, "_fields", None)
        if hasattr(value, "_fields"):
            for kind in value.__annotations__.values():
                yield from _ingredients(kind, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | np.generic | np.dtype):
        yield value


def _function_ingredients(function: FunctionType, seen: set[int]) -> Iterator[Any]:
    yield function.__qualname__
    if id(function) in seen:
        return
    seen.add(id(function))
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    # The annotations name the tuples that it is passed, whose fields it reads by position.
    kinds = function.__annotations__.values()
    yield from _ingredients((function.__defaults__, *cells, *kinds), seen)
    blocks = [function.__code__]
    for code in blocks:
        blocks += [each for each in code.co_consts if isinstance(each, CodeType)]
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield code.co_code, code.co_names, constants
        for name in code.co_names:
            yield from _ingredients(function.__globals__.get(name), seen, code.co_names)
