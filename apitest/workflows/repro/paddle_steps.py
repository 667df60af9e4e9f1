"""A draw's calls as Paddle code, eagerly or inside a graph."""

from collections.abc import Iterator, Sequence
from typing import Any

from apitest.backends.interpreter import returns_new_value_in_graph
from apitest.backends.object_calls import READ_STATE, gives_state, layer_member
from apitest.cases.classes import is_property, kind_of
from apitest.cases.names import tensor_methods
from apitest.core.dtypes import BIT_CARRIERS
from apitest.core.instructions import Instruction, Slot
from apitest.core.program import DtypeSpec, PlaceSpec, owner_of
from apitest.generate.draw import Draw
from apitest.ops.builtins import LOAD_STATE, is_builtin
from apitest.ops.operand import Operand
from apitest.plugins.registry import ADDITIONS
from apitest.system.python_syntax import Code
from apitest.workflows.repro.literals import arguments, literal, subscript
from apitest.workflows.repro.plan import Plan
from apitest.workflows.repro.steps import StepCode, member_code

# What `import paddle` is sure to make reachable by attribute.
_LOADED = {"paddle"} | {
    f"paddle.{name}"
    for name in """Tensor amp autograd distribution distribution.transform fft incubate linalg nn nn.functional
        nn.initializer nn.utils optimizer optimizer.lr regularizer sparse sparse.nn vision.ops""".split()  # noqa: SIM905
}
_VAR_TYPES = {"float": "FP", "bfloat": "BF"}


def imports_of(draw: Draw) -> set[str]:
    apis = (
        call.api.rpartition(".") for call in draw.calls if call.api.startswith("paddle.") and not owner_of(call.api)
    )
    return {f"from {home} import {name} as paddle_{name}" for home, _, name in apis if home not in _LOADED}


def _function_code(api: str) -> str:
    namespace, _, name = api.rpartition(".")
    if not api.startswith("paddle."):
        return f"PLUGIN_APIS[{api!r}]"
    return api if namespace in _LOADED else f"paddle_{name}"


class PaddleSteps(StepCode):
    def __init__(self, plan: Plan, is_baseline: bool = False) -> None:
        super().__init__(plan.variables, plan.printed.calls)
        self._plan, self._is_baseline = plan, is_baseline
        self._is_in_graph = bool(plan.backend) and not is_baseline
        self._default_dtype = "float32"

    def literal(self, value: Any) -> Any:
        if isinstance(value, PlaceSpec):
            return Code("paddle.base.framework._current_expected_place()")
        if not isinstance(value, DtypeSpec):
            return value
        name = value.name
        if value.form == "VarType":
            kind = next((kind for kind in _VAR_TYPES if name.startswith(kind)), "")
            return Code(f"paddle.base.core.VarDesc.VarType.{_VAR_TYPES.get(kind, '')}{name.removeprefix(kind).upper()}")
        if value.form == "numpy":
            # NumPy itself has no bfloat16 or float8.
            return name if name in BIT_CARRIERS else Code(f"np.{'bool_' if name == 'bool' else name}")
        return Code(name if value.form == "builtin" else f"paddle.{name}")

    def returns_new_value(self, call: Instruction) -> bool:
        return self._is_in_graph and returns_new_value_in_graph(call)

    def is_repeated(self, call: Instruction) -> bool:
        return self._plan.has_choices(call) or self._is_checked_first(call)

    def lines(self, calls: Sequence[Instruction] | None = None) -> Iterator[str]:
        yield from super().lines(calls)
        yield from self._under("float32")

    def before(self, call: Instruction) -> Iterator[str]:
        if call.api != LOAD_STATE and kind_of(call.api) != "option":
            yield from self._under(call.dtype or "float32")
        if self._is_checked_first(call):
            yield self._through_plugin(call, *self.arguments(call))

    def after(self, call: Instruction) -> Iterator[str]:
        if not self._is_in_graph and self._plan.has_choices(call):
            leaves = f"flatten({self.of_slot(call.result)}, paddle.Tensor)"
            yield f"CHOICES[{call.result.number}] = list(map(to_numpy, {leaves}))"

    def loading(self, layer: str, state: dict[str, Operand]) -> Iterator[str]:
        for key, operand in state.items():
            array = self.variables.array(operand)
            if self._is_in_graph and self._plan.is_program:
                stored = f"to_tensor({array}, 'bfloat16').numpy()" if operand.dtype == "bfloat16" else array
                yield f"load_variables({layer}, {{{key!r}: ({stored}, {operand.needs_grad})}})"
                continue
            terms = [layer, repr(key), array, *([repr(operand.dtype)] if operand.dtype in BIT_CARRIERS else [])]
            terms += [] if operand.needs_grad else ["stop_gradient=True"]
            yield f"{self.variables.tensor(operand)} = load({', '.join(terms)})"

    def expression(self, call: Instruction) -> str:
        plan, (args, kwargs) = self._plan, self.arguments(call)
        # Only a further seed takes the place of the case's own.
        if plan.is_random and not plan.finding.reason.worst and not self._is_in_graph:
            if isinstance(place := plan.seed_argument, int):
                args = (*args[:place], Code("seed"), *args[place + 1 :])
            elif place:
                kwargs[place] = Code("seed")
        namespace, _, name = call.api.rpartition(".")
        if call.api == "paddle.Tensor.__setattr__":
            return f"{args[0]}.{args[1]} = {literal(args[2])}"
        if is_builtin(call.api):
            return f"{name}({arguments(args, kwargs)})"
        if self._is_wrapped(call) and not self._is_checked_first(call):
            return self._through_plugin(call, args, kwargs)
        if owner_of(call.api) or is_property(call.api):
            return self._member(call, args[0], arguments(args[1:], kwargs))
        function = _function_code(call.api)
        if namespace == "paddle.Tensor" and args and self._is_method_of(call.args[0], name):
            if name == "__getitem__" and len(args) == 2 and not kwargs:
                return f"{args[0]}[{subscript(args[1])}]"
            if name != "__setitem__" or not self._is_in_graph:
                return f"{args[0]}.{name}({arguments(args[1:], kwargs)})"
            function = "set_item" if plan.is_simulated else "paddle.static.setitem"
        return f"{function}({arguments(args, kwargs)})"

    def statements(self, call: Instruction) -> Iterator[str]:
        if call.api == "paddle.Tensor.__setattr__":
            self.expressions[call.result.number] = "None"
            return iter([self.expression(call)])
        return super().statements(call)

    def reads_state(self) -> dict[Slot, str]:
        """For a compiled function, whose layers' buffers are read once it has run."""
        return {call.result: self.state_read(call) for call in self.calls if call.api == READ_STATE}

    def _is_wrapped(self, call: Instruction) -> bool:
        if not self._plan.plugin_mode or self._is_baseline:
            return False
        # It needs Paddle, as a plug-in does.
        from apitest.backends.paddle.wrapped import takes_wrapper

        is_check = ADDITIONS[self._plan.plugin_mode].kind == "mode"
        return self.draw.is_one_call or (takes_wrapper(call.api) and bool(owner_of(call.api) or not is_check))

    def _is_checked_first(self, call: Instruction) -> bool:
        """A plug-in's check returns nothing, and a later call of the object may need the result."""
        return self._is_wrapped(call) and not self.draw.is_one_call and ADDITIONS[self._plan.plugin_mode].kind == "mode"

    def _through_plugin(self, call: Instruction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        mode, name = self._plan.plugin_mode, call.api.rpartition(".")[2]
        if owner_of(call.api):
            is_layer = layer_member(call) == "__call__"
            function, args = f"in_present_mode({args[0]})" if is_layer else f"{args[0]}.{name}", args[1:]
        else:
            function = _function_code(call.api)
        if ADDITIONS[mode].kind == "mode":
            return f"ADDITIONS[{mode!r}].function({arguments([Code(function), *args], kwargs)})"
        return f"ADDITIONS[{mode!r}].function({function})({arguments(args, kwargs)})"

    def _member(self, call: Instruction, owner: Any, given: str) -> str:
        is_converted = self._is_in_graph and self._plan.is_compiled and not self._plan.is_simulated
        if is_converted and layer_member(call) == "__call__":
            owner = f"paddle.jit.dy2static.Call({owner})"
        # Paddle lets no step write to `grad` itself.
        if call.api == "paddle.Tensor.grad" and self.draw.has_writing_step:
            return f"kept_gradient({owner})"
        code = member_code(call.api, owner, given)
        return f"as_nodes({code})" if is_converted and gives_state(call) else code

    def _under(self, dtype: str) -> Iterator[str]:
        if dtype != self._default_dtype:
            self._default_dtype = dtype
            yield f"paddle.set_default_dtype({dtype!r})"

    def _is_method_of(self, value: Any, name: str) -> bool:
        """A step's result may be an array, whose own methods can write files."""
        return type(value) is Slot and (value.number < len(self.draw.operands) or name in tensor_methods())
