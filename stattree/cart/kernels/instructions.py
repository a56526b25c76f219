"""Two machine instructions that Numba does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stattree.cart.kernels.layout import LANES

# A node's rows lie scattered in memory. Fetching this many ahead hides most of the wait.
AHEAD = 24


@intrinsic  # type: ignore[untyped-decorator]
def add_lanes(context: Any, target: Any, at: Any, lanes: Any) -> Any:
    """`target[at : at + LANES] += lanes` in one step."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        vector_type = ir.VectorType(ir.DoubleType(), LANES)
        vector = ir.Constant(vector_type, ir.Undefined)
        for lane in range(LANES):
            value = builder.extract_value(arguments[2], lane)
            vector = builder.insert_element(vector, value, ir.Constant(ir.IntType(32), lane))
        place = builder.bitcast(builder.gep(array.data, [arguments[1]]), vector_type.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=8), vector), place, align=8)

    return types.void(target, types.int64, types.UniTuple(types.float64, LANES)), generate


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
