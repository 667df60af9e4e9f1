"""The lines with which a script makes Paddle's tensors and calls the API."""

from collections.abc import Iterator
from typing import Any

from apitest.core.dtypes import BIT_CARRIERS
from apitest.core.program import DtypeSpec, PlaceSpec
from apitest.ops.operand import Operand
from apitest.workflows.repro.literals import Raw, arguments, literal, subscript
from apitest.workflows.repro.variables import Variables

# What `import paddle` is sure to make reachable by attribute.
_LOADED = ("paddle", "paddle.Tensor", "paddle.fft", "paddle.linalg", "paddle.nn.functional", "paddle.sparse")
_VAR_TYPES = {"float": "FP", "bfloat": "BF"}


def tensor_lines(variables: Variables) -> Iterator[str]:
    for operand in variables.draw.operands:
        name, array, view = variables.tensor(operand), variables.array(operand), operand.view
        is_plain = view is None and not operand.sparse_layout and operand.dtype not in BIT_CARRIERS
        if is_plain:
            yield f"{name} = paddle.to_tensor({array}{', stop_gradient=False' * operand.needs_grad})"
        elif operand.has_duplicates and operand.sparse_layout == "coo":
            yield f"{name} = uncoalesced({array}, {operand.sparse_dim})"
        elif operand.sparse_layout:
            rank = operand.sparse_dim if operand.sparse_layout == "coo" else ""
            yield f"{name} = {_tensor(array, operand)}.to_sparse_{operand.sparse_layout}({rank})"
        elif view is not None:
            yield f"{name}_storage = {_tensor(f'laid_out({layout_code(variables, operand)})', operand)}"
            layout = f"{list(operand.shape)}, {list(map(abs, view.strides))}, {view.offset * view.storage.itemsize}"
            reversal = f"[{subscript(view.reversal)}]" if min(view.strides) < 0 else ""
            yield f"{name} = paddle.as_strided({name}_storage, {layout}){reversal}"
        else:
            yield f"{name} = {_tensor(array, operand)}"
        if operand.needs_grad and not is_plain:
            yield f"{name}.stop_gradient = False"


def layout_code(variables: Variables, operand: Operand) -> str:
    """The arguments of the helper `laid_out`."""
    view = operand.view
    assert view is not None
    reversal = f"[{subscript(view.reversal)}]" if min(view.strides) < 0 else ""
    layout = f"{view.storage.size}, {list(map(abs, view.strides))}, {view.offset}"
    return f"{variables.array(operand)}{reversal}, {layout}"


def copy_lines(variables: Variables) -> list[str]:
    pairs = ((variables.passed(operand), variables.tensor(operand)) for operand in variables.draw.operands)
    return [f"{passed} = {leaf}.clone()" for passed, leaf in pairs if passed != leaf]


def call_code(variables: Variables, seed_argument: int | str | None, in_graph: bool = False, pattern: str = "") -> str:
    """`seed_argument` is the place of an argument that is to follow the script's `seed`."""
    draw = variables.draw
    args, kwargs = variables.arguments(lambda value: _argument(variables, value))
    if isinstance(seed_argument, int):
        args = (*args[:seed_argument], Raw("seed"), *args[seed_argument + 1 :])
    elif seed_argument:
        kwargs[seed_argument] = Raw("seed")
    namespace, _, name = draw.api.rpartition(".")
    function = draw.api if namespace in _LOADED else f"paddle_{name}"
    if not draw.api.startswith("paddle."):
        function = f"PLUGIN_APIS[{draw.api!r}]"
    if namespace == "paddle.Tensor" and not pattern and args and isinstance(draw.arguments[0][0], Operand):
        if name == "__getitem__" and len(args) == 2 and not kwargs:
            return f"{args[0]}[{subscript(args[1])}]"
        if name == "__setitem__" and in_graph:
            return f"paddle.static.setitem({arguments(args, kwargs)})"
        return f"{args[0]}.{name}({arguments(args[1:], kwargs)})"
    return (pattern or "{}({})").format(function, arguments(args, kwargs))


def api_imports(api: str) -> list[str]:
    namespace, _, name = api.rpartition(".")
    return (
        []
        if namespace in _LOADED or not api.startswith("paddle.")
        else [f"from {namespace} import {name} as paddle_{name}"]
    )


def _tensor(array: str, operand: Operand) -> str:
    is_narrow = operand.dtype in BIT_CARRIERS
    return f"narrow_tensor({array}, {literal(operand.dtype)})" if is_narrow else f"paddle.to_tensor({array})"


def _argument(variables: Variables, value: Any) -> Any:
    if isinstance(value, Operand):
        return Raw(variables.passed(value))
    if isinstance(value, PlaceSpec):
        return Raw("paddle.base.framework._current_expected_place()")
    if not isinstance(value, DtypeSpec):
        return value
    name = value.name
    if value.form == "VarType":
        kind = next((kind for kind in _VAR_TYPES if name.startswith(kind)), "")
        return Raw(f"paddle.base.core.VarDesc.VarType.{_VAR_TYPES.get(kind, '')}{name.removeprefix(kind).upper()}")
    if value.form == "numpy":
        # NumPy itself has no bfloat16 or float8.
        return name if name in BIT_CARRIERS else Raw(f"np.{'bool_' if name == 'bool' else name}")
    return Raw(name if value.form == "builtin" else f"paddle.{name}")
