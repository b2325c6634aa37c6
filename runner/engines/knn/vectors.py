"""Vector instructions that Numba has no name for, in LLVM's portable form."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from runner.engines.knn.brute_force import PRODUCT

intrinsic: Callable[[Any], Any] = _intrinsic  # callers leave out the first parameter

LANES = 64  # rows side by side in a panel or a leaf: a bit of a 64-bit mask for each
HEIGHT = 4  # queries in a tile

_INT = ir.IntType(32)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _repeated(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


@intrinsic
def below_mask(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the `LANES` cells of a contiguous array from `start`: is it < limit?"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, scalar = arguments
        vector = ir.VectorType(scalar.type, LANES)
        address = _address(context, builder, signature.args[0], array, index)
        cells = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        limits = _repeated(builder, scalar, LANES)
        return builder.bitcast(builder.fcmp_ordered("<", cells, limits), ir.IntType(LANES))

    return types.uint64(values, types.intp, values.dtype), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.intp(types.uint64), generate


@intrinsic
def fill_tile(_: Any, tile: Any, left: Any, top: Any, panels: Any, panel: Any, power: Any) -> Any:
    """Distances from `HEIGHT` rows of `left`, from `top` on, to the `LANES` rows of a panel.

    The sums stay in registers until they are whole. All arrays are contiguous and of one type.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (out, queries, first, rows, number, p) = signature.args, arguments
        shape = context.make_array(kinds[1])(context, builder, queries).shape
        columns = builder.extract_value(shape, 1)
        panel_start = builder.mul(builder.mul(number, columns), columns.type(LANES))
        operands = (
            _address(context, builder, kinds[0], out, columns.type(0)),
            _address(context, builder, kinds[1], queries, builder.mul(first, columns)),
            _address(context, builder, kinds[3], rows, panel_start),
            columns,
        )
        # As many sums at a time as there are registers for: 16 of AVX-512's, or 8 of AVX2's.
        wide = "+avx512f" in context.codegen().magic_tuple()[-1]
        lanes, done = (2048 if wide else 512) // tile.dtype.bitwidth, builder.append_basic_block()
        for known in (PRODUCT, 1, 2, 3):
            with builder.if_then(builder.fcmp_ordered("==", p, p.type(known))):
                _sum_terms(builder, *operands, lanes, known)
                builder.branch(done)
        _sum_terms(builder, *operands, 2, p)
        builder.branch(done)
        builder.position_at_end(done)

    return types.none(tile, left, types.intp, panels, types.intp, tile.dtype), generate


def _sum_terms(
    builder: Any, tile: Any, left: Any, panel: Any, columns: Any, lanes: int, power: Any
) -> None:
    index, vector = columns.type, ir.VectorType(builder.load(left).type, lanes)

    def vector_at(array: Any, row: Any, lane: Any) -> Any:
        cell = builder.add(builder.mul(row, index(LANES)), lane)
        return builder.bitcast(builder.gep(array, [cell]), vector.as_pointer())

    with cgutils.for_range(builder, index(LANES // lanes)) as part:
        lane = builder.mul(part.index, index(lanes))
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(HEIGHT)]
        with cgutils.for_range(builder, columns) as column:
            rows = builder.load(vector_at(panel, column.index, lane), align=1)
            for i, total in enumerate(sums):
                cell = builder.add(builder.mul(columns, index(i)), column.index)
                query = _repeated(builder, builder.load(builder.gep(left, [cell])), lanes)
                term = _term(builder, query, rows, power)
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in enumerate(sums):
            builder.store(builder.load(total), vector_at(tile, index(i), lane), align=1)


def _term(builder: Any, a: Any, b: Any, power: Any) -> Any:
    """a x b, or |a - b| to a power, which is a whole number or else known only at run time."""

    def call(name: str, *operands: Any) -> Any:
        kind = ir.FunctionType(a.type, [a.type] * len(operands))
        name = f"llvm.{name}.v{a.type.count}{a.type.element.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    if power is PRODUCT:
        return builder.fmul(a, b, flags=["contract"])
    term = size = call("fabs", builder.fsub(a, b))
    if not isinstance(power, int):
        return call("pow", size, _repeated(builder, power, a.type.count))
    for _ in range(power - 1):
        term = builder.fmul(term, size, flags=["contract"])
    return term
