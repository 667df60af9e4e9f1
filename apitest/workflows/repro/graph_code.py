"""The lines with which a script builds a graph of its steps, and runs it."""

from collections.abc import Iterator

from apitest.backends.graph_layers import fed_operands, made_first, parts_by_mode, weights_of
from apitest.backends.object_calls import changes_mode, computes, state_of
from apitest.backends.paddle.dynamic_shapes import Dynamic, input_specs
from apitest.core.instructions import Instruction
from apitest.workflows.repro.copying import build_function
from apitest.workflows.repro.literals import indented
from apitest.workflows.repro.paddle_steps import PaddleSteps
from apitest.workflows.repro.plan import Plan


class GraphCode:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._draw, self._steps = plan, plan.draw, PaddleSteps(plan)
        self._build = build_function(plan.backend)
        self._inputs = ", ".join(map(plan.variables.passed, fed_operands(plan.draw)))
        self._made_first = made_first(plan.draw, plan.is_simulated) if plan.is_compiled else []

    def functions(self) -> Iterator[tuple[str, list[str]]]:
        """The program, unless it must stand where the layers are made."""
        if not self._made_first:
            yield f"program({self._inputs})", list(self._program(self._draw.calls))

    def forward(self) -> Iterator[str]:
        plan = self._plan
        dynamic: Dynamic = "none"
        if plan.finding.settings.dynamic_shapes:
            dynamic = "batch" if plan.finding.reason.is_batch_only else "all"
        yield from self._steps.lines(self._made_first)
        yield f"inputs = [{self._inputs}]"
        yield f"specs = {input_specs(self._draw, dynamic)}"
        if self._made_first:
            yield from self._in_parts() if plan.is_simulated else self._in_one_part()
        inputs = "list(map(to_numpy, inputs))" if plan.is_exported else "fed(inputs)" if plan.is_program else "inputs"
        yield f"outputs = {'in_sot' if plan.is_simulated else 'in_graph'}({self._build}, program, specs, {inputs})"
        reads = self._steps.reads_state() if self._made_first else {}
        for position, slot in enumerate(self._draw.written, -len(self._draw.written)):
            if slot in reads:
                yield f"outputs[{position}] = {reads[slot]}"

    def program_gradients(self, drawn: str) -> tuple[str, list[str]]:
        """The line that runs a Program's backward pass, and the expressions for what it gives."""
        draw, state = self._draw, [operand for operand in state_of(self._draw) if operand.needs_grad]
        terms = [self._build, "program, specs, inputs, outputs", drawn]
        terms += [f"to_tensor({self._plan.variables.array(item)}, {item.dtype!r})" for item in state]
        order = [operand for operand in fed_operands(draw) if operand.needs_grad] + state
        found = [f"gradients[{order.index(operand)}]" for operand in draw.differentiated]
        is_in_order = order == draw.differentiated
        return f"gradients = program_gradients({', '.join(terms)})", ["*gradients"] if is_in_order else found

    def _in_one_part(self) -> Iterator[str]:
        # Each trace starts in training mode.
        layers = dict.fromkeys(self._steps.of_slot(call.args[0]) for call in self._draw.calls if changes_mode(call))
        start = [f"{layer}.train()" for layer in layers]
        yield from self._defined("program", [*start, *self._program(self._later(self._draw.calls))])

    def _in_parts(self) -> Iterator[str]:
        """SOT runs a layer as it is when the function returns, so its mode changes between two functions."""
        *earlier, last = parts_by_mode(self._draw)
        for part in earlier:
            yield from self._steps.lines(part.mode_changes)
            calls = self._later([call for call in part.calls if computes(call)])
            lines = list(self._steps.lines(calls))
            results = f"[{', '.join(self._steps.assigned(calls))}]"
            yield from self._defined("program", [*lines, f"return {results}"])
            yield f"{results} = {self._build}(lambda tensors: program(*tensors), specs)(inputs)"
        yield from self._steps.lines(last.mode_changes)
        calls = self._later([call for call in last.calls if not changes_mode(call)])
        yield from self._defined("program", list(self._program(calls)))

    def _defined(self, name: str, lines: list[str]) -> list[str]:
        return ["", f"def {name}({self._inputs}):", *indented(lines), ""]

    def _later(self, calls: list[Instruction]) -> list[Instruction]:
        return [call for call in calls if call not in self._made_first]

    def _program(self, calls: list[Instruction]) -> Iterator[str]:
        plan, steps = self._plan, self._steps
        if plan.is_exported:
            for weight in weights_of(self._draw):
                yield f"{plan.variables.passed(weight)} = new_weight({plan.variables.array(weight)})"
            written = (operand for operand in fed_operands(self._draw) if operand.is_mutated)
            yield from (f"{name} = paddle.assign({name})" for name in map(plan.variables.passed, written))
        yield from steps.lines(calls)
        reads = steps.reads_state() if self._made_first else {}
        afterwards = ["None" if slot in reads else steps.of_slot(slot) for slot in self._draw.written]
        yield f"return [{', '.join(([] if plan.returns_its_argument else [steps.last_value]) + afterwards)}]"
