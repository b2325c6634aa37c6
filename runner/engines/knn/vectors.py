"""Two processor instructions that Numba has no name for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Any], Any] = _intrinsic  # callers leave out the first parameter

LANES = 64


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def below_mask(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the `LANES` cells of a contiguous array from `start`: is it < limit?"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, scalar = arguments
        vector = ir.VectorType(scalar.type, LANES)
        address = _address(context, builder, signature.args[0], array, index)
        cells = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.bitcast(builder.fcmp_ordered("<", cells, limits), ir.IntType(LANES))

    return types.uint64(values, types.intp, values.dtype), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.intp(types.uint64), generate
