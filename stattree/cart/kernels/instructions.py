"""Machine instructions that Numba does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stattree.cart.kernels.layout import N_SUMS

# A node's rows lie scattered in memory. Fetching this many ahead hides most of the wait.
AHEAD = 24


@intrinsic  # type: ignore[untyped-decorator]
def add_vector(context: Any, target: Any, at: Any, terms: Any) -> Any:
    """`target[at : at + N_SUMS] += terms` in one step."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        vector_type = ir.VectorType(ir.DoubleType(), N_SUMS)
        vector = ir.Constant(vector_type, ir.Undefined)
        for column in range(N_SUMS):
            value = builder.extract_value(arguments[2], column)
            vector = builder.insert_element(vector, value, ir.Constant(ir.IntType(32), column))
        position = builder.bitcast(
            builder.gep(array.data, [arguments[1]]), vector_type.as_pointer()
        )
        builder.store(builder.fadd(builder.load(position, align=8), vector), position, align=8)

    return types.void(target, types.int64, types.UniTuple(types.float64, N_SUMS)), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_vector(context: Any, source: Any, at: Any) -> Any:
    """`source[at : at + N_SUMS]` as a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        start = builder.gep(array.data, [arguments[1]])
        kind = context.get_value_type(signature.return_type)
        return builder.load(builder.bitcast(start, kind.as_pointer()))

    return types.UniTuple(types.float64, N_SUMS)(source, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        view = context.make_array(signature.args[0])(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(view.strides, 0))
        address = builder.gep(builder.bitcast(view.data, cgutils.voidptr_t), [offset])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, keep_close, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, to_read, keep_close, as_data])

    return types.void(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def is_set(context: Any, flag: Any) -> Any:
    """Whether `flag[0]`, which another thread writes, is not zero. It is read anew each time."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        return cgutils.is_not_null(builder, builder.load_atomic(array.data, "monotonic", 1))

    return types.boolean(flag), generate
