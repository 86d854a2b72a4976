"""A vector of four float64 for Numba kernels.

LLVM vectorises only loops much longer than the rows of our matrices, so the kernels name their vectors.
Nothing here checks bounds: callers pad their arrays.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float64x4")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, array, args[1:3], wraparound=False)


@intrinsic
def peek(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column], without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args))

    return matrix.dtype(matrix, types.intp, types.intp), generate


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + 4], widened to float64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(matrix.dtype), LANES)
        address = builder.bitcast(_address(context, builder, signature, args), stored.as_pointer())
        value = builder.load(address, align=4)
        return value if stored == _VECTOR else builder.fpext(value, _VECTOR)

    return _vector(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """matrix[row, column : column + 4] = value, rounded to the matrix's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(matrix.dtype), LANES)
        address = builder.bitcast(_address(context, builder, signature, args), stored.as_pointer())
        builder.store(args[3] if stored == _VECTOR else builder.fptrunc(args[3], stored), address, align=4)
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, _vector), generate


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)([0] * LANES))

    return _vector(types.float64), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c, d = (builder.extract_element(args[0], _INT(lane)) for lane in range(LANES))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(_vector), generate


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])  # allows fused multiply-add

        return _vector(_vector, _vector), generate

    @overload(python_operator)
    def choose(left: Any, right: Any) -> Any:
        def on_vectors(left: Any, right: Any) -> Any:
            return apply(left, right)

        return on_vectors if left == right == _vector else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
