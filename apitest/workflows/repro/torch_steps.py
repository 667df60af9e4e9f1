"""A draw's calls as code that needs only torch, for reproducers and for `apitest convert`."""

from collections.abc import Iterable, Iterator
from typing import Any

from apitest.backends.torch.reference import Torch
from apitest.backends.torch.steps import copied, must_copy, reshapes_in_place, saving_copies
from apitest.cases.classes import is_property, kind_of
from apitest.core.instructions import Instruction
from apitest.core.program import PlaceSpec, owner_of
from apitest.ops.builtins import is_builtin
from apitest.ops.objects_torch import follow_layer
from apitest.ops.operand import Operand
from apitest.paddle2torch.converter import convert
from apitest.paddle2torch.source import Source
from apitest.system.python_syntax import Code
from apitest.workflows.repro.layers import COPY, Layers
from apitest.workflows.repro.literals import indented
from apitest.workflows.repro.steps import Arguments, StepCode, member_code
from apitest.workflows.repro.variables import Variables


class TorchSteps(StepCode):
    """Raises `LookupError` if a rule's source cannot be had. `reserved` are the names that other code defines."""

    def __init__(self, variables: Variables, reserved: Iterable[str] = (), is_wide: bool = False) -> None:
        self._layers = Layers(variables.draw)
        super().__init__(variables, self._layers.calls)
        self.expressions |= {number: variables.of_slot(slot) for number, slot in self._layers.aliases.items()}
        self.framework = Torch()
        self.framework.wide = is_wide
        self.source = Source()
        for name in sorted({*reserved, *variables.every} - {"torch", "np"}):
            self.source.new_name(name)

    def literal(self, value: Any) -> Any:
        return "cpu" if isinstance(value, PlaceSpec) else self.framework.literal(value)

    def returns_new_value(self, call: Instruction) -> bool:
        return self.framework.returns_new_value(call)

    def saving_lines(self) -> list[str]:
        """The lines, so that a backward pass is right whatever they overwrite."""
        lines = list(self.lines())
        if self.draw.has_writing_step and self.draw.differentiated:
            return [f"with {self.source.expression(saving_copies)}():", *indented(lines)]
        return lines

    def arguments(self, call: Instruction) -> Arguments:
        args, kwargs = super().arguments(call)
        return args, kwargs if call.api == COPY else kwargs | self.framework.widened_defaults(call)

    def expression(self, call: Instruction) -> str:
        args, kwargs = self.arguments(call)
        if call.api == COPY:
            return f"{args[0]}.data.copy_({args[1]})"
        if is_builtin(call.api):
            return f"{self.builtin(call.api)}({self.source.arguments(args, kwargs)})"
        # The view takes the tensor's place, and so goes on sharing its memory.
        api = call.api.removesuffix("_") if not self.draw.is_one_call and reshapes_in_place(call) else call.api
        code = self._member(call, args, kwargs) if owner_of(api) else self.source.call(api, args, kwargs)
        is_object = kind_of(call.api) or call.api.endswith((".state_dict", ".eval", ".train"))
        is_copied = self.is_used(call) and not is_object and must_copy(self.draw, call)
        return f"{self.source.expression(copied)}({code})" if is_copied else code

    def builtin(self, api: str) -> str:
        return self.source.expression(convert(api).rule)

    def loading(self, layer: str, state: dict[str, Operand]) -> Iterator[str]:
        tensors = {}
        for key, operand in state.items():
            name = self.variables.tensor(operand)
            if attributes := self._layers.attributes.get(operand):
                if not attributes.trainable:
                    yield f"{name}_copy = {name}.detach()"
                    name = f"{name}_copy"
                options = self.in_code(self._layers.with_slots(vars(attributes)))
                yield f"{name}.attributes = {self.source.called(type(attributes), (), options)}"
            tensors[key] = Code(name)
        self.source.mention("load")
        yield f"{layer}.load({tensors})"

    def followed(self, call: Instruction, answer: Code, expected: Code) -> str:
        """The expression that makes the same choices as `answer` did."""
        args, kwargs = self.arguments(call)
        if convert(call.api).choice_rule is not follow_layer:
            return self.source.follow_choices(call.api, args, kwargs, answer, expected)
        self.source.mention("follow")
        return f"{args[0]}.follow({self.source.arguments([answer, expected, *args[1:]], kwargs)})"

    def _member(self, call: Instruction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        name = call.api.rpartition(".")[2]
        if is_property(call.api) and kind_of(owner_of(call.api)) == "layer":
            self.source.mention("state")
            return f"{args[0]}.state.get({name!r})"
        self.source.mention(name)
        return member_code(call.api, args[0], self.source.arguments(args[1:], kwargs))
