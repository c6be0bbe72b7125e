"""Vectors of numbers that Numba's kernels keep in the processor's registers.

Numba vectorises only loops over memory, which loads and stores every partial sum. These compile on any processor: LLVM
splits them to fit its registers. `+`, `-` and `*` work lane by lane, and round as they do for single numbers.

Numba's cache does not notice a change to this file: touch the kernels' file too.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike

from senone.arrays import Floats

_BYTES = 128

intrinsic: Callable[[Any], Any] = extending.intrinsic  # Its own type counts the typing context as an argument.


def num_lanes(dtype: DTypeLike) -> int:
    return _BYTES // np.dtype(dtype).itemsize


def zero_vectors(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """(*shape, lanes) zeros. They are aligned, as a load across two cache lines takes twice as long."""
    size = math.prod(shape) * _BYTES
    memory = np.zeros(size + _BYTES, np.uint8)
    start = -memory.ctypes.data % _BYTES
    return memory[start : start + size].view(dtype).reshape(*shape, num_lanes(dtype))


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, num_lanes(dtype.name)
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _address(context: Any, builder: Any, array: Any, values: Any) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, context.get_value_type(_Vector(array.dtype)).as_pointer()), [values[1]])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """One vector of a contiguous (..., lanes) array, counted through all its leading axes."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values), align=array.dtype.bitwidth // 8)

    return (_Vector(array.dtype)(array, types.intp), build) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values), align=array.dtype.bitwidth // 8)

    return (types.void(array, types.intp, _Vector(array.dtype)), build) if array.layout == "C" else None


@intrinsic
def spread(_: Any, number: Any, like: Any) -> Any:
    """The number in every lane, in the precision of the array `like`."""
    vector = _Vector(like.dtype)

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        empty, integer = ir.Constant(context.get_value_type(vector), ir.Undefined), ir.IntType(32)
        first = builder.insert_element(empty, values[0], integer(0))
        return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(integer, vector.lanes), None))

    return vector(like.dtype, like), build


@intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda _, builder, __, values: builder.extract_element(values[0], ir.IntType(32)(0))


@intrinsic
def where_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(left < right, then, otherwise)`"""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return left(left, left, left, left), build


def _function(name: str) -> Any:
    @intrinsic
    def function(_: Any, vector: Any) -> Any:
        def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
            kind, full_name = values[0].type, f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
            declared = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), full_name)
            return builder.call(declared, values)

        return vector(vector), build

    return function


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Vector) and a == b else None)


magnitude, root = _function("fabs"), _function("sqrt")
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
