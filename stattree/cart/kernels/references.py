"""Passing a named tuple between kernels as one pointer.

Numba passes a tuple field by field, and an array as seven numbers. A call that takes the design
and the working space would copy two hundred, which is slow to run and to compile.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

Fields = TypeVar("Fields")


class _TuplePointer(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.target.instance_class.__name__, ()


@register_model(_TuplePointer)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _TuplePointer) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = _TuplePointer

    def generic_resolve(self, kind: _TuplePointer, name: str) -> Any:
        return kind.target[kind.target.fields.index(name)] if name in kind.target.fields else None


@lower_getattr_generic(_TuplePointer)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, kind: _TuplePointer, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


@intrinsic  # type: ignore[untyped-decorator]
def _by_reference(context: Any, fields: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _TuplePointer(fields)(fields), generate


# Its result reads like the tuple. It points into the calling kernel's frame: never return it.
by_reference = cast(Callable[[Fields], Fields], _by_reference)
