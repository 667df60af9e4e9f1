"""An exported model's operators, and the model cut off after one of them."""

import json
import re
from pathlib import Path
from typing import Any

from paddle.base.proto import framework_pb2

from apitest.backends.export.prediction import Operator

# They only bring values in, or hand them out.
_ENDS = frozenset({"p", "data", "feed", "fetch", "full", "full_int_array", "fill_constant"})
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_LIBRARY = re.compile(r"/(paddle|decorator)(/|\.py)")
_MAIN_OUTPUTS = ("Out", "Output", "Y")


def operators_of(model: Path) -> list[Operator]:
    """Those after which it can be cut."""
    if model.suffix == ".json":
        return [
            Operator(position, name, layer=_attribute(op, "struct_name").get("D", "").strip("/").replace("/", "."))
            for position, op in enumerate(_ops(json.loads(model.read_bytes())))
            if (name := op["#"].rpartition(".")[2]) not in _ENDS and op["O"] and "dtensor" in op["O"][0]["TT"]["#"]
        ]
    ops = framework_pb2.ProgramDesc.FromString(model.read_bytes()).blocks[0].ops
    return [
        Operator(n, op.type, source=_source(op)) for n, op in enumerate(ops) if op.type not in _ENDS and _output(op)
    ]


def cut_after(model: Path, position: int) -> bytes:
    """The file of a model that returns what this operator gives. It takes the same weights."""
    if model.suffix == ".json":
        whole = json.loads(model.read_bytes())
        ops = _ops(whole)
        fetch, result = next(op for op in ops if op["#"] == "1.fetch"), ops[position]["O"][0]
        fetch["I"], fetch["O"][0]["TT"] = [{"%": result["%"]}], result["TT"]
        _attribute(fetch, "col")["D"] = 0
        ops[position + 1 :] = [*(op for op in ops[position + 1 :] if op["#"] == "p"), fetch]
        return json.dumps(whole).encode()
    program = framework_pb2.ProgramDesc.FromString(model.read_bytes())
    block = program.blocks[0]
    first = next(number for number, op in enumerate(block.ops) if op.type == "fetch")
    block.ops[first].inputs[0].arguments[0] = _output(block.ops[position])
    del block.ops[first + 1 :], block.ops[position + 1 : first]
    return bytes(program.SerializeToString())


def _ops(model: Any) -> Any:
    return model["program"]["regions"][0]["blocks"][0]["ops"]


def _attribute(op: Any, name: str) -> Any:
    return next((item["AT"] for item in op["A"] if item["N"] == name), {})


def _output(op: Any) -> str:
    return next((slot.arguments[0] for slot in op.outputs if slot.parameter in _MAIN_OUTPUTS and slot.arguments), "")


def _source(op: Any) -> str:
    """The older format keeps the stack at which each operator was added."""
    stack = "\n".join(line for item in op.attrs if item.name == "op_callstack" for line in item.strings)
    return next((f"{file}:{line}" for file, line in _FRAME.findall(stack)[::-1] if not _LIBRARY.search(file)), "")
