"""The functions of a script that run the call: on Paddle, and on torch."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from apitest.backends.paddle.dynamic_shapes import BATCH_ONLY, Dynamic, declared_shape
from apitest.core.program import is_in_place
from apitest.ops.registry import policy_for
from apitest.oracle.account import form_of
from apitest.workflows.repro import paddle_code
from apitest.workflows.repro.arrays import assignment, generator_code
from apitest.workflows.repro.checks import indented
from apitest.workflows.repro.literals import literal
from apitest.workflows.repro.plan import Plan
from apitest.workflows.repro.symptom import Fault
from apitest.workflows.repro.ways import EAGER, Way

_ONLY_CALLED = (Fault.ERROR, Fault.CRASH, Fault.HANG, Fault.NO_EXCEPTION)
_MOST_GRADIENTS_SPELLED_OUT = 4
# A longer rule is not worth reading, if a few numbers can say the same.
_LONGEST_RULE, _MOST_EXPECTED_ELEMENTS = 20, 96


@dataclass
class Sides:
    plan: Plan
    # Whether to read the results even where nothing judges them.
    is_thorough: bool = False
    imports: list[str] = field(default_factory=list)
    rule: str = ""
    constants: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        plan, draw = self.plan, self.plan.draw
        self.imports += paddle_code.api_imports(draw.api)
        self.constants += [
            assignment(plan.variables.array(operand), operand.values, operand.origin, draw.key)
            for operand in draw.operands
        ]
        self._gradients = self._output_gradients() if plan.has_backward else ""
        seed = "seed" * plan.is_random
        if plan.way.forward:
            self._define(f"call({', '.join(map(plan.variables.passed, draw.operands))})", self._graph_call())
        if plan.judge == "eager":
            self._define(f"baseline({seed})", self._on_paddle(EAGER, is_baseline=True))
        idle = ["is_idle=False"] * (plan.finding.symptom.fault is Fault.LEAK)
        self._define(f"on_paddle({', '.join(filter(None, [seed, *idle]))})", self._on_paddle(plan.way))
        if plan.torch:
            self._on_torch()

    def _define(self, signature: str, lines: Iterator[str] | list[str]) -> None:
        self.functions.append("\n".join([f"def {signature}:", *indented(list(lines))]))

    def _output_gradients(self) -> str:
        plan, draw = self.plan, self.plan.draw
        known = plan.reference.output_gradients if plan.reference else []
        if plan.torch and sum(map(bool, known)) <= _MOST_GRADIENTS_SPELLED_OUT:
            names = [f"GRADIENT{number if len(known) > 1 else ''}" for number in range(1, len(known) + 1)]
            pairs = list(zip(names, known, strict=True))
            self.constants += [assignment(name, *item, draw.key) for name, item in pairs if item]
            return f"[{', '.join(name if item else 'None' for name, item in pairs)}]"
        state = next((item[1].generator_state for item in known if item), draw.gradient_state)
        rng = generator_code(draw.key, state)
        if plan.torch:
            forms = literal([item and form_of(item[0]) for item in known])
            self.constants.append(f"GRADIENTS = random_gradients({rng}, {forms})")
            return "GRADIENTS"
        return f"random_gradients({rng}, map(form, outputs{'[:1]' * (draw.used_outputs == 1)}))"

    def _graph_call(self) -> Iterator[str]:
        plan, written = self.plan, self.plan.variables.written
        call = paddle_code.call_code(plan.variables, None, in_graph=plan.way.forward != "in_sot")
        if self._returns_its_argument:
            yield f"result = {call}"
            yield f"return [{', '.join([f'{written[0]} if result is None else result', *written[1:]])}]"
        else:
            yield f"return flatten({call})" + f" + [{', '.join(written)}]" * bool(written)

    @property
    def _returns_its_argument(self) -> bool:
        written, reference = self.plan.variables.written, self.plan.reference
        is_alone = reference is None or len(reference.outputs) == len(written)
        return bool(written) and is_in_place(self.plan.draw.api) and is_alone

    def _on_paddle(self, way: Way, is_baseline: bool = False) -> Iterator[str]:
        plan, variables = self.plan, self.plan.variables
        is_on_cpu = is_baseline and plan.finding.result.mode == "device"
        if (plan.finding.result.mode == "device" and plan.judge == "eager") or "state" in plan.features:
            yield f"paddle.set_device({literal('cpu' if is_on_cpu else plan.device)})"
        yield from way.setup
        yield from paddle_code.tensor_lines(variables)
        yield from paddle_code.copy_lines(variables)
        if plan.is_random:
            yield "paddle.seed(seed)"
        if "state" in plan.features:
            yield "paddle.set_device('cpu')  # The inputs stay where they are."
        fault = plan.finding.symptom.fault
        if fault is Fault.LEAK:
            yield from ("if is_idle:", "    return")
        if plan.is_simple:
            yield from self._simply()
            return
        needs_results = plan.judge or plan.has_backward or fault not in _ONLY_CALLED or self.is_thorough
        if not (needs_results or way.forward or plan.device != "cpu"):
            yield self._call(way)
            return
        yield from self._in_graph(way) if way.forward else self._directly(way)
        if fault is Fault.CHANGED_INPUT and plan.has_backward:
            yield from self._input_checks()
        if plan.torch:
            runs = [(form, len(list(run))) for form, run in itertools.groupby(map(form_of, plan.torch.outputs))]
            forms = [f"*[{form!r}] * {count}" if count > 2 else ", ".join([repr(form)] * count) for form, count in runs]
            yield f"check_forms({', '.join(['outputs', *forms])})"
        elif plan.judge == "eager":
            yield "FORMS[:] = map(form, outputs)" if is_baseline else "check_forms(outputs, *FORMS)"
            self.constants += ["FORMS = []"] * is_baseline
        gradients = []
        if plan.has_backward and way.backward:
            yield f"gradients = {way.backward}(call, inputs, shapes, outputs, {self._gradients})"
            gradients = ["*gradients"]
        elif plan.has_backward:
            yield f"backward(outputs, {self._gradients})"
            gradients = self._gradient_codes("gradient_of({})")
        if fault is Fault.CHANGED_INPUT:
            yield from self._input_checks()
        yield f"return [{', '.join(['*map(to_numpy, outputs)', *gradients])}]"

    def _call(self, way: Way) -> str:
        # Only a further seed takes the place of the case's own.
        varies_seed = self.plan.is_random and not self.plan.finding.symptom.worst
        return paddle_code.call_code(
            self.plan.variables, self.plan.seed_argument if varies_seed else None, pattern=way.added
        )

    def _simply(self) -> Iterator[str]:
        plan = self.plan
        assert plan.torch is not None
        (output,) = map(np.asarray, plan.torch.outputs)
        yield f"output = {self._call(EAGER)}"
        form = f"(paddle.{output.dtype}, {list(output.shape)})"
        yield f"assert (output.dtype, list(output.shape)) == {form}, f'got {{output.dtype}} {{list(output.shape)}}'"
        values = ["output.numpy()" if output.size else "None"]
        if plan.has_backward and plan.has_simple_backward:
            yield "output.backward(paddle.to_tensor(GRADIENT))"
            values += self._gradient_codes("{}.grad.numpy()")
        elif plan.has_backward:
            yield f"backward([output], {self._gradients})"
            values += self._gradient_codes("gradient_of({})")
        yield f"return [{', '.join(values)}]"

    def _directly(self, way: Way) -> Iterator[str]:
        plan, written, call = self.plan, self.plan.variables.written, self._call(way)
        if not self._returns_its_argument:
            yield f"outputs = flatten({call})" + f" + [{', '.join(written)}]" * bool(written)
            return
        if plan.finding.symptom.fault is Fault.WRONG_RETURN:
            is_argument = f"result is {written[0]} or result._is_shared_buffer_with({written[0]})"
            documented = policy_for(plan.draw.api).returns
            test = {"argument": f"result is not None and ({is_argument})", "none": "result is None"}
            yield f"result = {call}"
            yield f"assert {test.get(documented, f'result is None or {is_argument}')}, f'it returned {{result}}'"
        else:
            yield call
        yield f"outputs = [{', '.join(written)}]"

    def _in_graph(self, way: Way) -> Iterator[str]:
        draw, finding = self.plan.draw, self.plan.finding
        dynamic: Dynamic = "none"
        if finding.settings.dynamic_shapes:
            dynamic = "batch" if finding.result.message.endswith(BATCH_ONLY) else "all"
        yield f"inputs = [{', '.join(map(self.plan.variables.passed, draw.operands))}]"
        yield f"shapes = {[declared_shape(draw, operand, dynamic) for operand in draw.operands]}"
        yield f"outputs = {way.forward}(call, inputs, shapes)"

    def _gradient_codes(self, pattern: str) -> list[str]:
        """A sparse tensor has a gradient only at the entries that it stores."""
        variables = self.plan.variables
        codes = {operand: pattern.format(variables.tensor(operand)) for operand in self.plan.draw.differentiated}
        return [
            f"np.where({variables.array(operand)} != 0, {code}, 0)" if operand.sparse_layout else code
            for operand, code in codes.items()
        ]

    def _input_checks(self) -> Iterator[str]:
        variables = self.plan.variables
        for operand in self.plan.draw.operands:
            name = variables.tensor(operand)
            if operand.size and not operand.is_mutated:
                yield f"check_bits('{name} after the call', to_numpy({name}), {variables.array(operand)})"
            elif operand.view is not None and "the storage around" in self.plan.finding.symptom.message:
                yield f"check_gaps({name}_storage, {paddle_code.layout_code(variables, operand)})"

    def _on_torch(self) -> None:
        from apitest.workflows.repro.torch_code import TorchCode

        plan, reference = self.plan, self.plan.torch
        assert reference is not None
        is_sampled = plan.finding.symptom.fault is Fault.DISTRIBUTION
        follows_choices = reference.follows_choices and not is_sampled
        if not (reference.slots or follows_choices or is_sampled):
            return
        can_be_listed = not (follows_choices or is_sampled)
        try:
            code = TorchCode(plan, is_wide=reference.is_wide and not is_sampled, follows_choices=follows_choices)
        except LookupError:
            if not can_be_listed:
                raise
            return self._list_expected()
        is_few = sum(reference.truth(slot).size for slot in reference.slots) <= _MOST_EXPECTED_ELEMENTS
        if can_be_listed and is_few and code.definitions.count("\n") > _LONGEST_RULE:
            return self._list_expected()
        self.imports += code.imports
        self.rule = code.definitions
        lines = ["torch.manual_seed(seed)"] * is_sampled + code.lines
        gradients = []
        if plan.has_backward and plan.has_simple_backward:
            lines.append("output.backward(torch.tensor(GRADIENT, dtype=output.dtype))")
            gradients = self._gradient_codes("{}.grad.numpy(force=True)")
        elif plan.has_backward and reference.native.backward_failure is None:
            lines.append(f"torch_backward({'[output]' if plan.is_simple else 'outputs'}, {self._gradients})")
            gradients = self._gradient_codes("torch_gradient_of({})")
        outputs = "output.numpy(force=True)" if plan.is_simple else "*map(from_torch, outputs)"
        lines.append(f"return [{', '.join([outputs, *gradients])}]")
        return self._define(f"on_torch({'seed' if is_sampled else 'answer' * follows_choices})", lines)

    def _list_expected(self) -> None:
        reference = self.plan.torch
        assert reference is not None
        lines = [f'"""What torch computes{" in float64" * reference.is_wide}."""', "expected = {}"]
        for slot in reference.slots:
            code = assignment("values", reference.truth(slot))
            is_one_statement = code.count("values") == 1
            target = f"expected[{slot}]"
            lines += [code.replace("values", target)] if is_one_statement else [code, f"{target} = values"]
        self._define("on_torch()", [*lines, "return expected"])
