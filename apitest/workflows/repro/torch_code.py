"""The lines with which a script computes the expected values: the API's own rule, and its choice rule."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from apitest.backends.torch.reference import WIDER_DTYPES
from apitest.core.dtypes import BIT_CARRIERS, dtype_name, widen
from apitest.core.program import DtypeSpec, PlaceSpec, is_in_place
from apitest.ops.operand import Operand
from apitest.ops.sparse.layouts import pack, unpack
from apitest.paddle2torch.converter import convert
from apitest.paddle2torch.source import Code, Source
from apitest.workflows.repro.helpers import helper_names
from apitest.workflows.repro.plan import Plan
from apitest.workflows.repro.variables import OWN_NAMES


class TorchCode:
    """`lines` leave the results in `outputs`, or in `output` if the plan is simple.

    Raises `LookupError` for a rule whose source cannot be had.
    """

    def __init__(self, plan: Plan, *, is_wide: bool, follows_choices: bool) -> None:
        assert plan.reference is not None
        self._reference, self._variables, self._draw = plan.reference, plan.variables, plan.draw
        self._is_wide, self._is_simple = is_wide, plan.is_simple
        self._source = Source()
        for name in sorted((OWN_NAMES | helper_names() | plan.variables.every) - {"torch", "np"}):
            self._source.new_name(name)
        self.lines = [*self._tensors(), *self._forward(), *(self._choice_rule() if follows_choices else ())]
        if "sparse" in plan.features:
            unpacked = f"{self._source.expression(unpack)}(output) if torch.is_tensor(output) else output"
            self.lines.append(f"outputs = [{unpacked} for output in outputs]")
        imports, self.definitions = self._source.text()
        self.imports = imports.splitlines()

    def _tensors(self) -> Iterator[str]:
        if self._is_wide and any(_is_float(leaf) for leaf in self._reference.native.values):
            yield "torch.set_default_dtype(torch.float64)"
        for operand in self._draw.operands:
            dtype = operand.dtype
            if self._is_wide and operand.is_inexact:
                dtype = dtype_name(widen(operand.values.flat[:0]))
            name = self._variables.tensor(operand)
            cast = f", dtype=torch.{dtype}" * (dtype != operand.dtype or dtype in BIT_CARRIERS)
            gradient = ", requires_grad=True" * operand.needs_grad
            yield f"{name} = torch.tensor({self._variables.array(operand)}{cast}{gradient})"
            if operand.is_mutated:
                yield f"{name}_copy = {name}.clone()"

    def _forward(self) -> Iterator[str]:
        draw = self._draw
        call = self._source.call(draw.api, *self._arguments(copies=True))
        written = [f"{self._variables.tensor(operand)}_copy" for operand in draw.operands if operand.is_mutated]
        if self._is_simple:
            yield f"output = {call}"
        elif written and is_in_place(draw.api) and len(written) == len(self._reference.outputs):
            yield f"result = {call}"
            yield f"outputs = [{', '.join([f'{written[0]} if result is None else result', *written[1:]])}]"
        else:
            yield f"outputs = flatten({call})" + f" + [{', '.join(written)}]" * bool(written)

    def _choice_rule(self) -> Iterator[str]:
        draw, outputs = self._draw, self._reference.outputs
        written = sum(operand.is_mutated for operand in draw.operands)
        # With `out=`, each output comes twice: as returned, and as written.
        is_doubled = "out" in draw.arguments[1] and 0 < 2 * written == len(outputs)
        count = written if is_doubled else len(outputs)
        answer = Code(f"[{', '.join(map(self._answer, range(count)))}]")
        expected = Code("[output]" if self._is_simple else f"outputs[:{count}]" if is_doubled else "outputs")
        yield "# Several answers are right. This raises if Paddle's is not, and otherwise makes the same choices."
        followed = self._source.follow_choices(draw.api, *self._arguments(copies=False), answer, expected)
        yield f"{'[output]' if self._is_simple else 'outputs'} = flatten({followed})" + " * 2" * is_doubled

    def _answer(self, slot: int) -> str:
        leaf = self._reference.outputs[slot]
        if not isinstance(leaf, np.ndarray):
            return repr(leaf)
        dtype = f", dtype=torch.{dtype_name(leaf)}"
        if not leaf.size:
            return f"torch.zeros({list(leaf.shape)}{dtype})"
        return f"torch.tensor(answer[{slot}]{dtype * (dtype_name(leaf) in BIT_CARRIERS)})"

    def _arguments(self, copies: bool) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, kwargs = self._variables.arguments(lambda value: self._argument(value, copies))
        parameters = convert(self._draw.api).rule_signature.parameters
        takes_default = "dtype" in parameters and "dtype" not in (*kwargs, *list(parameters)[: len(args)])
        if self._is_wide and takes_default and parameters["dtype"].default in WIDER_DTYPES:
            kwargs["dtype"] = WIDER_DTYPES[parameters["dtype"].default]
        return args, kwargs

    def _argument(self, value: Any, copies: bool) -> Any:
        if isinstance(value, Operand):
            name = self._variables.tensor(value)
            if value.sparse_layout:
                layout = f"as_csr={value.sparse_layout == 'csr'}, is_coalesced={not value.has_duplicates}"
                return Code(f"{self._source.expression(pack)}({name}, {name} != 0, {value.sparse_dim}, {layout})")
            return Code(name + ("_copy" if copies else ".clone()") * value.is_mutated)
        if isinstance(value, PlaceSpec):
            return "cpu"
        value = value.name if isinstance(value, DtypeSpec) else value
        return WIDER_DTYPES.get(value, value) if self._is_wide and isinstance(value, str) else value


def _is_float(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind not in "biu"
