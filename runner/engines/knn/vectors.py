"""Vector instructions that Numba has no name for, written in LLVM's language."""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Any], Any] = _intrinsic  # callers leave out the first parameter

LANES = 64  # rows side by side in a panel or a leaf: a bit of a 64-bit mask for each
HEIGHT = 4  # queries in a tile
PRODUCT = 0.0  # in place of a power: the rows are multiplied

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[-1]
_WIDE = "+avx512bw" in _FEATURES
_BITS, _SUMS = (512, 16) if _WIDE else (256, 8)  # of a register, and registers free for sums

# x86 multiplies two pairs of int16 and adds them in the time of one float32 product.
MULTIPLIES_PAIRS = "+avx2" in _FEATURES
_MULTIPLY_PAIRS = "llvm.x86.avx512.pmaddw.d.512" if _WIDE else "llvm.x86.avx2.pmadd.wd"

_INT = ir.IntType(32)


@intrinsic
def below_mask(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the `LANES` cells of a contiguous array from `start`: is it < limit?"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, scalar = arguments
        data = context.make_array(values)(context, builder, array).data
        cells, limits = _load(builder, data, index, LANES), _repeated(builder, scalar, LANES)
        return builder.bitcast(builder.fcmp_ordered("<", cells, limits), ir.IntType(LANES))

    return types.uint64(values, types.intp, values.dtype), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.intp(types.uint64), generate


def _powers_to_panel(height: int) -> Any:
    @intrinsic
    def fill(_: Any, out: Any, left: Any, top: Any, low: Any, high: Any, panel: Any, p: Any) -> Any:
        """Powers from `height` rows of `left`, from `top` on, to the `LANES` rows of `low[panel]`.

        Unless `high` is None, they are to the boxes between those rows and its own. The first
        goes to `out[top % LANES * LANES]`. All arrays are contiguous.
        """

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            arrays = [
                context.make_array(kind)(context, builder, value)
                for kind, value in zip(signature.args, arguments, strict=True)
                if isinstance(kind, types.Array)
            ]
            first, number, power = arguments[2], arguments[5], arguments[6]
            columns = builder.extract_value(arrays[1].shape, 1)
            lanes = columns.type(LANES)
            starts = [builder.mul(builder.urem(first, lanes), lanes), builder.mul(first, columns)]
            starts += 2 * [builder.mul(builder.mul(number, columns), lanes)]
            pointers = [builder.gep(a.data, [s]) for a, s in zip(arrays, starts, strict=False)]
            bits = out.dtype.bitwidth
            if left.dtype == types.int32:
                _sum_terms(builder, pointers, columns, height, _BITS // bits, PRODUCT)
                return
            done = builder.append_basic_block()
            for known in (1, 2, 3, PRODUCT)[: 3 + (height > 1)]:  # a loop of its own for each
                with builder.if_then(builder.fcmp_ordered("==", power, power.type(known))):
                    _sum_terms(builder, pointers, columns, height, _BITS // bits, known)
                    builder.branch(done)
            _sum_terms(builder, pointers, columns, height, 1, power)
            builder.branch(done)
            builder.position_at_end(done)

        return types.none(out, left, types.intp, low, high, types.intp, out.dtype), generate

    return fill


fill_tile, fill_row = _powers_to_panel(HEIGHT), _powers_to_panel(1)


def _sum_terms(
    builder: Any, pointers: list[Any], columns: Any, height: int, lanes: int, power: Any
) -> None:
    """Sum over the columns in registers of so many `lanes`, as many at a time as there are."""
    (out, left, *sides), index = pointers, columns.type
    registers = min(_SUMS // height, LANES // lanes) if lanes > 1 else 1
    cells = list(product(range(height), range(0, registers * lanes, lanes)))
    zeros = ir.VectorType(builder.load(left).type, lanes)(None)
    with cgutils.for_range(builder, index(LANES // (registers * lanes))) as part:
        start = builder.mul(part.index, index(registers * lanes))
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in cells]
        with cgutils.for_range(builder, columns) as column:
            row = builder.add(builder.mul(column.index, index(LANES)), start)
            for (i, lane), total in zip(cells, sums, strict=True):
                cell = builder.add(builder.mul(columns, index(i)), column.index)
                query = _repeated(builder, builder.load(builder.gep(left, [cell])), lanes)
                at = builder.add(row, index(lane))
                rows, *high = (_load(builder, side, at, lanes) for side in sides)
                if high:  # the box's nearest point
                    rows = builder.select(builder.fcmp_ordered(">", query, rows), query, rows)
                    rows = builder.select(builder.fcmp_ordered("<", rows, *high), rows, *high)
                builder.store(_add_term(builder, builder.load(total), query, rows, power), total)
        for (i, lane), total in zip(cells, sums, strict=True):
            value = builder.load(total)
            if value.type.element == _INT:
                value = builder.sitofp(value, ir.VectorType(ir.FloatType(), lanes))
            at = builder.add(start, index(i * LANES + lane))
            target = builder.bitcast(builder.gep(out, [at]), value.type.as_pointer())
            builder.store(value, target, align=1)


def _add_term(builder: Any, total: Any, a: Any, b: Any, power: Any) -> Any:
    """Add a x b, or |a - b| to a power, which is a whole number or else known only at run time."""

    def call(name: str, *operands: Any) -> Any:
        kind = ir.FunctionType(a.type, [each.type for each in operands])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    if a.type.element == _INT:
        halves = ir.VectorType(ir.IntType(16), 2 * a.type.count)
        pairs = builder.bitcast(a, halves), builder.bitcast(b, halves)
        return builder.add(total, call(_MULTIPLY_PAIRS, *pairs))
    if power is PRODUCT:
        return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])
    suffix = f"v{a.type.count}{a.type.element.intrinsic_name}"
    term = size = call(f"llvm.fabs.{suffix}", builder.fsub(a, b))
    if isinstance(power, int):
        for _ in range(power - 1):
            term = builder.fmul(term, size, flags=["contract"])
    else:
        term = call(f"llvm.pow.{suffix}", size, _repeated(builder, power, a.type.count))
    return builder.fadd(total, term, flags=["contract"])


def _load(builder: Any, data: Any, index: Any, lanes: int) -> Any:
    vector = ir.VectorType(builder.load(data).type, lanes)
    return builder.load(builder.bitcast(builder.gep(data, [index]), vector.as_pointer()), align=1)


def _repeated(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))
