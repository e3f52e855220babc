"""Vectors of WIDTH int32 or float32 values for numba kernels. LLVM fits them to the processor's registers.

They take ``min``, ``max`` and the operators below, with one another and with scalars. A comparison gives a mask.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), WIDTH))


_INTS = Vector(types.int32)
_MASK = Vector(types.boolean)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = context.get_value_type(wanted)(None)
    single = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), _INT(0))
    return builder.shuffle_vector(single, empty, ir.VectorType(_INT, WIDTH)(None))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: (builder.icmp_signed if a.type.element == _INT else builder.fcmp_ordered)(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    """As in Python, a NaN in second place is passed over."""
    return lambda builder, a, b: builder.select(_comparison(symbol)(builder, b, a), b, a)


def _define(function: Any, emit: Callable[..., Any], result: Vector | None = None) -> None:
    def vector_among(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, vector_among(*signature.args)) for pair in pairs))

    type_callable(function)(lambda _: lambda a, b: vector_among(a, b) and (result or vector_among(a, b)))
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


# For floats.
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
# For integers.
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
# For both.
_define(operator.lt, _comparison("<"), _MASK)
_define(operator.eq, _comparison("=="), _MASK)
_define(min, _extreme("<"))
_define(max, _extreme(">"))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    kind = context.get_value_type(Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [values[1]]), kind.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """From a contiguous array, as if it were flat. Like all indexing in a kernel, it is unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def filled(_: Any, value: Any) -> Any:
    kind = Vector(value)
    return kind(value), lambda context, builder, _, values: _as_vector(context, builder, values[0], value, kind)


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _INTS(), lambda context, *_: context.get_value_type(_INTS)(list(range(WIDTH)))


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """``other`` may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values[:2], _as_vector(context, builder, values[2], other, chosen))

    return chosen(_MASK, chosen, other), generate


def _summary(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(emit(builder, builder.bitcast(values[0], ir.IntType(WIDTH))), _INT)

    return intrinsic(lambda _, mask: (types.int32(_MASK), generate))


# Of a mask: a bit for each lane; how many hold; the first that does, or WIDTH.
packed = _summary(lambda _, bits: bits)
count_true = _summary(ir.IRBuilder.ctpop)
first_true = _summary(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))


def _reduction(symbol: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = values
        while half := vector.type.count // 2:
            halves = [ir.VectorType(_INT, half)(list(range(start, start + half))) for start in (0, half)]
            vector = _extreme(symbol)(builder, *(builder.shuffle_vector(vector, vector, lanes) for lanes in halves))
        return builder.extract_element(vector, _INT(0))

    return intrinsic(lambda _, vector: (vector.dtype(vector), generate))


# Of a vector without NaN.
least = _reduction("<")
most = _reduction(">")


@intrinsic
def squared_lengths(_: Any, x: Any, y: Any, z: Any) -> Any:
    """As bit patterns. They are rounded alike wherever this is called, so they can be compared for equality."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = builder.fmul(values[0], values[0])
        kind = ir.FunctionType(total.type, [total.type] * 3)
        multiply_add = get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
        for value in values[1:]:
            total = builder.call(multiply_add, [value, value, total])
        integers = context.get_value_type(_INTS)
        # A NaN may have its sign set.
        return builder.and_(builder.bitcast(total, integers), integers([2**31 - 1] * WIDTH))

    return _INTS(x, y, z), generate
