"""Eight channels as one number, so that a kernel which treats all channels alike reads as if there were one.

`lanes(matrix, column)[row]` is `matrix[row, column : column + 8]` in float64. `own_lanes` has 16 channels in the
matrix's own type. Nothing here checks bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from nonlinlab.linalg.cpu.compilation import helper
from nonlinlab.linalg.cpu.simd import Vector, broadcast

WIDTH = 8  # a cache line of float64
OWN_WIDTH = 16  # and of float32
_NUMBER = Vector(WIDTH)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, number: Vector) -> None:
        self.dtype, self.number = dtype, number
        super().__init__(f"lanes of {dtype} as {number}")


@register_model(_Lanes)
class _LanesModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, [("start", types.CPointer(kind.dtype)), ("stride", types.intp)])


def _make_view(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    view = cgutils.create_struct_proxy(signature.return_type)(context, builder)
    view.stride = builder.extract_value(array.shape, 1)
    view.start = builder.gep(array.data, [builder.sub(args[1], builder.mul(args[2], view.stride))])
    return view._getvalue()


@intrinsic
def lanes(_: Any, matrix: Any, column: Any, first_row: Any) -> Any:
    """A view of a C-contiguous matrix, whose row 0 is known as `first_row`. It does not keep the matrix alive."""
    return _Lanes(matrix.dtype, _NUMBER)(matrix, types.intp, types.intp), _make_view


@intrinsic
def own_lanes(_: Any, matrix: Any, column: Any, first_row: Any) -> Any:
    return _Lanes(matrix.dtype, Vector(OWN_WIDTH, matrix.dtype))(matrix, types.intp, types.intp), _make_view


@helper
def each_in_lanes(four: Any, column: int) -> tuple[Any, Any, Any, Any]:
    return lanes(four[0], column, 0), lanes(four[1], column, 0), lanes(four[2], column, 0), lanes(four[3], column, 0)


def _address(context: Any, builder: Any, kind: _Lanes, args: Any) -> Any:
    view = cgutils.create_struct_proxy(kind)(context, builder, args[0])
    stored = ir.VectorType(context.get_data_type(kind.dtype), kind.number.width)
    return builder.bitcast(builder.gep(view.start, [builder.mul(args[1], view.stride)]), stored.as_pointer())


@intrinsic
def _read(_: Any, view: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, view, args), align=4)
        return value if value.type == view.number.code else builder.fpext(value, view.number.code)

    return view.number(view, types.intp), generate


@intrinsic
def _write(_: Any, view: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, number = _address(context, builder, view, args), broadcast(builder, args[2], view.number)
        stored = address.type.pointee
        builder.store(number if number.type == stored else builder.fptrunc(number, stored), address, align=4)
        return context.get_dummy_value()

    return types.none(view, types.intp, value if value == view.number else view.number.element), generate


@overload(operator.getitem)
def _getitem(view: Any, row: Any) -> Any:
    def read(view: Any, row: Any) -> Any:
        return _read(view, row)

    return read if isinstance(view, _Lanes) else None


@overload(operator.setitem)
def _setitem(view: Any, row: Any, value: Any) -> Any:
    def write(view: Any, row: Any, value: Any) -> Any:
        _write(view, row, value)

    return write if isinstance(view, _Lanes) else None


@intrinsic
def root(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_NUMBER.code, [_NUMBER.code])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64"), args)

    return _NUMBER(_NUMBER), generate


@intrinsic
def where_positive(_: Any, test: Any, value: Any) -> Any:
    """`value` in the lanes where `test` is positive, and 0 in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = _NUMBER.code([0.0] * WIDTH)
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[1], zero)

    return _NUMBER(_NUMBER, _NUMBER), generate
