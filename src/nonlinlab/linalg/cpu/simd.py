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
_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, width: int, element: Any = types.float64) -> None:
        self.width, self.element = width, element
        super().__init__(f"{element}x{width}")

    @property
    def code(self) -> Any:
        return ir.VectorType(ir.DoubleType() if self.element == types.float64 else ir.FloatType(), self.width)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.code)


_vector = Vector(LANES)
_VECTOR = _vector.code


def broadcast(builder: Any, value: Any, kind: Vector) -> Any:
    """The code for a vector, or for a number in each of its lanes."""
    if value.type == kind.code:
        return value
    first = builder.insert_element(kind.code(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, kind.width)([0] * kind.width))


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
        return broadcast(builder, args[0], _vector)

    return _vector(types.float64), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, width = args[0], value.width
        while width := width // 2:
            halves = (ir.VectorType(_INT, width)(list(range(start, start + width))) for start in (0, width))
            sums = builder.fadd(*[builder.shuffle_vector(sums, sums, half) for half in halves])
        return builder.extract_element(sums, _INT(0))

    return value.element(value), generate


def _define(instruction: str, *python_operators: Any) -> None:
    """Between two vectors, or a vector and a number."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Vector) else right

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vectors = (broadcast(builder, value, kind) for value in args)
            return getattr(builder, instruction)(*vectors, flags=["contract"])  # allows fused multiply-add

        return kind(*(kind if side == kind else kind.element for side in (left, right))), generate

    def choose(left: Any, right: Any) -> Any:
        def on_vectors(left: Any, right: Any) -> Any:
            return apply(left, right)

        return on_vectors if isinstance(left, Vector) or isinstance(right, Vector) else None

    for python_operator in python_operators:
        overload(python_operator)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
