"""The functions with which a script makes Paddle's tensors and runs the program."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from apitest.backends.interpreter import returns_new_value_in_graph
from apitest.backends.paddle.dynamic_shapes import Dynamic, input_specs
from apitest.cases.names import tensor_methods
from apitest.core.dtypes import BIT_CARRIERS
from apitest.core.instructions import Instruction, Slot
from apitest.core.program import DtypeSpec, PlaceSpec
from apitest.core.reason import CRASHES, Kind
from apitest.ops.operand import Operand
from apitest.oracle.account import form_of
from apitest.plugins.registry import ADDITIONS
from apitest.system.python_syntax import Code
from apitest.workflows.repro.copying import build_function
from apitest.workflows.repro.literals import arguments, literal, subscript
from apitest.workflows.repro.plan import Plan

# What `import paddle` is sure to make reachable by attribute.
_LOADED = ("paddle", "paddle.Tensor", "paddle.fft", "paddle.linalg", "paddle.nn.functional", "paddle.sparse")
_VAR_TYPES = {"float": "FP", "bfloat": "BF"}
_ONLY_CALLED = (Kind.ERROR, Kind.HANG, Kind.NO_EXCEPTION, *CRASHES)


class PaddleCode:
    """`gradients` is the expression for the output gradients. With `is_thorough`, unjudged results are read too."""

    def __init__(self, plan: Plan, gradients: str, is_thorough: bool) -> None:
        self._plan, self._draw, self._variables = plan, plan.draw, plan.variables
        self._gradients, self._is_thorough = gradients, is_thorough
        self._reason = plan.finding.reason

    @property
    def imports(self) -> set[str]:
        apis = (call.api.rpartition(".") for call in self._draw.calls if call.api.startswith("paddle."))
        return {f"from {home} import {name} as paddle_{name}" for home, _, name in apis if home not in _LOADED}

    def functions(self) -> Iterator[tuple[str, list[str]]]:
        """Each as its signature and its lines."""
        plan, seed = self._plan, ["seed"] if self._plan.is_random else []
        if plan.backend:
            yield f"program({self._inputs()})", list(self._graph_program())
        if plan.has_baseline:
            yield f"baseline({', '.join(seed)})", list(self._function(is_baseline=True))
        idle = ["is_idle=False"] if self._reason.kind is Kind.LEAK else []
        yield f"on_paddle({', '.join(seed + idle)})", list(self._function(is_baseline=False))

    def _function(self, is_baseline: bool) -> Iterator[str]:
        plan, kind = self._plan, self._reason.kind
        is_in_graph = bool(plan.backend) and not is_baseline
        yield from self._set_up(is_baseline)
        if kind is Kind.LEAK:
            yield from ("if is_idle:", "    return")
        yield from self._in_graph() if is_in_graph else self._eagerly(is_baseline)
        if plan.is_simple:
            yield from self._one_tensor()
            return
        needs_results = plan.judge or plan.has_backward or kind not in _ONLY_CALLED or self._is_thorough
        if not (needs_results or is_in_graph or plan.device != "cpu"):
            return
        if not is_in_graph:
            yield f"outputs = {plan.outputs_code(self._variables.last_value(_literal), 'paddle.Tensor')}"
        if kind is Kind.CHANGED_INPUT and plan.has_backward:
            yield from self._input_checks()
        yield from self._form_checks(is_baseline)
        gradients = []
        if plan.has_backward and is_in_graph and plan.is_program:
            terms = f"{build_function(plan.backend)}, program, specs, inputs, outputs, {self._gradients}"
            yield f"gradients = program_gradients({terms})"
            gradients = ["*gradients"]
        elif plan.has_backward:
            copies = ", copies=True" if any("out" in call.kwargs for call in self._draw.calls) else ""
            yield f"backward(outputs, {self._gradients}, gradient_for{copies})"
            gradients = plan.gradient_codes("gradient_of({0}, {0}.grad)")
        if kind is Kind.CHANGED_INPUT:
            yield from self._input_checks()
        yield f"return [{', '.join(['*map(to_numpy, outputs)', *gradients])}]"

    def _set_up(self, is_baseline: bool) -> Iterator[str]:
        plan, is_device_mode = self._plan, self._plan.finding.result.mode == "device"
        if (is_device_mode and plan.judge == "eager") or "state" in plan.features:
            yield f"paddle.set_device({literal('cpu' if is_baseline and is_device_mode else plan.device)})"
        if plan.plugin_mode and not is_baseline and ADDITIONS[plan.plugin_mode].prepare:
            yield f"ADDITIONS[{plan.plugin_mode!r}].prepare()"
        for operand in self._draw.operands:
            yield from self._tensor(operand)
            if (passed := self._variables.passed(operand)) != (leaf := self._variables.tensor(operand)):
                yield f"{passed} = {leaf}.clone()"
        if plan.is_random:
            yield "paddle.seed(seed)"
        if "state" in plan.features:
            yield "paddle.set_device('cpu')  # The inputs stay where they are."

    def _eagerly(self, is_baseline: bool) -> Iterator[str]:
        for call in self._draw.calls:
            yield from self._variables.step(call, self._call(call, is_baseline=is_baseline), False)
            if call in self._plan.calls_with_choices:
                leaves = f"flatten({self._variables.of_slot(call.result)}, paddle.Tensor)"
                yield f"CHOICES[{call.result.number}] = list(map(to_numpy, {leaves}))"
        if self._reason.kind is Kind.WRONG_RETURN:
            target = self._variables.written[0]
            is_argument = f"result is {target} or result._is_shared_buffer_with({target})"
            tests = {"argument": f"result is not None and ({is_argument})", "none": "result is None"}
            test = tests.get(self._draw.op.returns, f"result is None or {is_argument}")
            yield f"assert {test}, f'it returned {{result}}'"

    def _one_tensor(self) -> Iterator[str]:
        plan = self._plan
        assert plan.torch is not None
        (output,) = map(np.asarray, plan.torch.outputs)
        form = f"(paddle.{output.dtype}, {list(output.shape)})"
        yield f"assert (result.dtype, list(result.shape)) == {form}, f'got {{result.dtype}} {{list(result.shape)}}'"
        values = ["result.numpy()" if output.size else "None"]
        if plan.has_backward and plan.has_simple_backward:
            yield "result.backward(paddle.to_tensor(GRADIENT))"
            values += plan.gradient_codes("{}.grad.numpy()")
        elif plan.has_backward:
            yield f"backward([result], {self._gradients}, gradient_for)"
            values += plan.gradient_codes("gradient_of({0}, {0}.grad)")
        yield f"return [{', '.join(values)}]"

    def _graph_program(self) -> Iterator[str]:
        plan, variables = self._plan, self._variables
        if plan.is_exported:
            yield from (f"{name} = paddle.assign({name})" for name in variables.written)
        for call in self._draw.calls:
            yield from variables.step(call, self._call(call, is_in_graph=True), returns_new_value_in_graph(call))
        last = [] if plan.returns_its_argument else [variables.last_value(_literal)]
        yield f"return [{', '.join(last + variables.written)}]"

    def _in_graph(self) -> Iterator[str]:
        plan = self._plan
        dynamic: Dynamic = "none"
        if plan.finding.settings.dynamic_shapes:
            dynamic = "batch" if self._reason.is_batch_only else "all"
        yield f"inputs = [{self._inputs()}]"
        yield f"specs = {input_specs(self._draw, dynamic)}"
        inputs = "list(map(to_numpy, inputs))" if plan.is_exported else "fed(inputs)" if plan.is_program else "inputs"
        run = "in_sot" if plan.is_simulated else "in_graph"
        yield f"outputs = {run}({build_function(plan.backend)}, program, specs, {inputs})"

    def _form_checks(self, is_baseline: bool) -> Iterator[str]:
        if reference := self._plan.torch:
            runs = [(form, len(list(run))) for form, run in itertools.groupby(map(form_of, reference.outputs))]
            forms = [f"*[{form!r}] * {count}" if count > 2 else ", ".join([repr(form)] * count) for form, count in runs]
            if not is_baseline:
                yield f"check_forms({', '.join(['outputs', *forms])})"
        elif self._plan.judge == "eager":
            yield "FORMS[:] = map(form, outputs)" if is_baseline else "check_forms(outputs, *FORMS)"

    def _input_checks(self) -> Iterator[str]:
        for operand in self._draw.operands:
            name = self._variables.tensor(operand)
            if operand.size and not operand.is_mutated:
                yield f"check_bits('{name} after the call', to_numpy({name}), {self._variables.array(operand)})"
            elif operand.view is not None and self._reason.changed_storages:
                yield f"check_gaps({name}_storage, {self._layout(operand)})"

    def _inputs(self) -> str:
        return ", ".join(map(self._variables.passed, self._draw.operands))

    def _call(self, call: Instruction, is_in_graph: bool = False, is_baseline: bool = False) -> str:
        plan = self._plan
        args, kwargs = self._variables.in_code((call.args, call.kwargs), _literal)
        # Only a further seed takes the place of the case's own.
        if plan.is_random and not self._reason.worst and not is_in_graph:
            if isinstance(place := plan.seed_argument, int):
                args = (*args[:place], Code("seed"), *args[place + 1 :])
            elif place:
                kwargs[place] = Code("seed")
        namespace, _, name = call.api.rpartition(".")
        function = call.api if namespace in _LOADED else f"paddle_{name}"
        if not call.api.startswith("paddle."):
            function = f"PLUGIN_APIS[{call.api!r}]"
        if plan.plugin_mode and not is_baseline:
            plugin = f"ADDITIONS[{plan.plugin_mode!r}].function"
            if ADDITIONS[plan.plugin_mode].kind == "mode":
                return f"{plugin}({arguments([Code(function), *args], kwargs)})"
            function = f"{plugin}({function})"
        elif namespace == "paddle.Tensor" and args and self._is_method_of(call.args[0], name):
            if name == "__getitem__" and len(args) == 2 and not kwargs:
                return f"{args[0]}[{subscript(args[1])}]"
            if name != "__setitem__" or not is_in_graph:
                return f"{args[0]}.{name}({arguments(args[1:], kwargs)})"
            function = "set_item" if plan.is_simulated else "paddle.static.setitem"
        return f"{function}({arguments(args, kwargs)})"

    def _is_method_of(self, value: Any, name: str) -> bool:
        """A step's result may be an array, whose own methods can write files."""
        return type(value) is Slot and (value.number < len(self._draw.operands) or name in tensor_methods())

    def _tensor(self, operand: Operand) -> Iterator[str]:
        name, array, view = self._variables.tensor(operand), self._variables.array(operand), operand.view
        if view is None and not operand.sparse_layout and operand.dtype not in BIT_CARRIERS:
            yield f"{name} = paddle.to_tensor({array}{', stop_gradient=False' if operand.needs_grad else ''})"
            return
        if operand.has_duplicates and operand.sparse_layout == "coo":
            yield f"{name} = uncoalesced({array}, {operand.sparse_dim})"
        elif operand.sparse_layout:
            rank = operand.sparse_dim if operand.sparse_layout == "coo" else ""
            yield f"{name} = {_from_array(array, operand)}.to_sparse_{operand.sparse_layout}({rank})"
        elif view is not None:
            yield f"{name}_storage = {_from_array(f'laid_out({self._layout(operand)})', operand)}"
            layout = f"{list(operand.shape)}, {list(map(abs, view.strides))}, {view.offset * view.storage.itemsize}"
            yield f"{name} = paddle.as_strided({name}_storage, {layout}){_reversal(operand)}"
        else:
            yield f"{name} = {_from_array(array, operand)}"
        if operand.needs_grad:
            yield f"{name}.stop_gradient = False"

    def _layout(self, operand: Operand) -> str:
        """The arguments of the helper `laid_out`."""
        view = operand.view
        assert view is not None
        layout = f"{view.storage.size}, {list(map(abs, view.strides))}, {view.offset}"
        return f"{self._variables.array(operand)}{_reversal(operand)}, {layout}"


def _reversal(operand: Operand) -> str:
    view = operand.view
    return f"[{subscript(view.reversal)}]" if view and min(view.strides) < 0 else ""


def _from_array(array: str, operand: Operand) -> str:
    return f"to_tensor({array}, {operand.dtype!r})" if operand.dtype in BIT_CARRIERS else f"paddle.to_tensor({array})"


def _literal(value: Any) -> Any:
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
