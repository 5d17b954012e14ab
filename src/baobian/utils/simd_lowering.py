"""The LLVM instructions for the functions in `simd`. Importing this module imports Numba.

After editing this file, delete the `__pycache__` directories: cached kernels do not detect the change.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

_FAST_MATH_FLAGS = ("contract",)
_INT32 = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm_type = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"float32x{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


def _emit_pointer(context: Any, builder: Any, signature: Any, args: Any, element_type: Any) -> Any:
    """Emit the address of an array element. The first arguments are the array and its indices."""
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    axes = range(1, signature.args[0].ndim + 1)
    indices = [context.cast(builder, args[index], signature.args[index], types.intp) for index in axes]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, indices)
    return builder.bitcast(pointer, element_type.as_pointer())


def _emit_operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Emit the arguments as vectors like the first one, broadcasting scalars."""
    vector_type, operands = signature.args[0], []
    for operand, operand_type in zip(args, signature.args, strict=True):
        if operand_type != vector_type:
            scalar = context.cast(builder, operand, operand_type, types.float32)
            operand = builder.insert_element(vector_type.llvm_type(ir.Undefined), scalar, _INT32(0))
            operand = builder.shuffle_vector(operand, operand, ir.VectorType(_INT32, vector_type.width)(None))
        operands.append(operand)
    return operands


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_emit_pointer(context, builder, signature, args, signature.return_type.llvm_type), align=4)


def _emit_zero(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return signature.return_type.llvm_type(None)


def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[3], _emit_pointer(context, builder, signature, args, args[3].type), align=4)


def _emit_multiply_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector_type = signature.return_type
    function_type = ir.FunctionType(vector_type.llvm_type, [vector_type.llvm_type] * 3)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{vector_type.width}f32")
    return builder.call(function, _emit_operands(context, builder, signature, args))


def _emit_select(comparison: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    left, right = _emit_operands(context, builder, signature, args)
    return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)


def _emit_arithmetic(instruction: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return getattr(builder, instruction)(*_emit_operands(context, builder, signature, args), flags=_FAST_MATH_FLAGS)


def _emit_lookup(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values, width = context.make_array(signature.args[0])(context, builder, args[0]), signature.return_type.width
    indices, result = builder.fptosi(args[1], ir.VectorType(_INT32, width)), args[1]
    for lane in map(_INT32, range(width)):
        index = builder.zext(builder.extract_element(indices, lane), cgutils.intp_t)
        pointer = cgutils.get_item_pointer(context, builder, signature.args[0], values, [index])
        result = builder.insert_element(result, builder.load(pointer), lane)
    return result


def _emit_lane_sum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value, width = args[0], signature.args[0].width
    while width := width // 2:
        mask_type = ir.VectorType(_INT32, width)
        masks = (mask_type(list(range(start, start + width))) for start in (0, width))
        value = builder.fadd(*(builder.shuffle_vector(value, value, mask) for mask in masks))
    return builder.extract_element(value, _INT32(0))


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> None:
    pointer = _emit_pointer(context, builder, signature, args, ir.IntType(8))
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])  # Read, high locality, data cache.


def _emit_population_count(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctpop(args[0])


def _infer_vector_type(left: Any, right: Any) -> Any:
    return left if isinstance(left, _VectorType) else None


# By function name: the function from the argument types to the result type, and the code generator.
_INTRINSICS: dict[str, tuple[Any, Any]] = {
    "store_vector": (lambda matrix, row, column, vector: types.none, _emit_store),
    "multiply_add": (lambda vector, factor, addend: vector, _emit_multiply_add),
    "compute_maximum": (_infer_vector_type, partial(_emit_select, ">")),
    "compute_minimum": (_infer_vector_type, partial(_emit_select, "<")),
    "look_up_lanes": (lambda values, indices: indices, _emit_lookup),
    "sum_lanes": (lambda vector: types.float32, _emit_lane_sum),
    "prefetch_element": (lambda array, row, column=None: types.none, _emit_prefetch),
    "count_set_bits": (lambda value: value, _emit_population_count),
}


def register_intrinsic(function: Callable[..., Any], width: int = 0) -> None:
    """Implement `function` of `simd` in compiled code. `width` is the lane count of a vector constructor."""
    constructors = {
        "load_vector": (lambda matrix, row, column: _VectorType(width), _emit_load),
        "create_zero_vector": (lambda: _VectorType(width), _emit_zero),
    }
    infer_type: Any
    infer_type, emit_code = (constructors if width else _INTRINSICS)[function.__name__]
    type_callable(function)(lambda context: infer_type)
    lower_builtin(function, types.VarArg(types.Any))(emit_code)


for _operator, _instruction in [
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
]:
    type_callable(_operator)(lambda context: _infer_vector_type)
    for _right_type in (_VectorType, types.Number):
        lower_builtin(_operator, _VectorType, _right_type)(partial(_emit_arithmetic, _instruction))
