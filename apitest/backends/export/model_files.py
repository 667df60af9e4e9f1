"""Reading the files of an exported model: what it takes, and where its weights are."""

import json
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from paddle.base.proto import framework_pb2

from apitest.core.dtypes import NUMPY_DTYPES, Array
from apitest.core.program import TensorSpec

_DTYPES = {"fp16": "float16", "fp32": "float32", "fp64": "float64", "bf16": "bfloat16"}
_JSON_DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "ui": "uint", "c": "complex"}


def input_specs(model: Path) -> dict[str, TensorSpec]:
    """An open dimension is -1. The predictor does not tell the shapes."""
    return dict(_of_json(model) if model.suffix == ".json" else _of_protobuf(model))


def _of_json(model: Path) -> Iterator[tuple[str, TensorSpec]]:
    for op in json.loads(model.read_bytes())["program"]["regions"][0]["blocks"][0]["ops"]:
        if op["#"] in ("1.data", "1.feed"):
            name = next(attribute["AT"]["D"] for attribute in op["A"] if attribute["N"] == "name")
            element, shape, *_ = op["O"][0]["TT"]["D"]
            short = element["#"].removeprefix("0.t_")
            kind = short.rstrip("0123456789")
            yield name, TensorSpec(tuple(shape), short.replace(kind, _JSON_DTYPES.get(kind, kind)))


def _of_protobuf(model: Path) -> Iterator[tuple[str, TensorSpec]]:
    block = framework_pb2.ProgramDesc.FromString(model.read_bytes()).blocks[0]
    types = {variable.name: variable.type for variable in block.vars}
    for op in block.ops:
        if op.type == "feed":
            name = op.outputs[0].arguments[0]
            # Paddle 3 renamed the field.
            described = (getattr(types[name], "dense_tensor", None) or types[name].lod_tensor).tensor
            yield name, TensorSpec(tuple(described.dims), _dtype_of(described))


def weights_in(content: bytearray) -> Iterator[Array]:
    """Views of the tensors in a `.pdiparams` file. Raises at anything that is no dense tensor."""
    position = 0

    def number(form: str) -> int:
        nonlocal position
        position += struct.calcsize(form)
        return int(struct.unpack_from(form, content, position - struct.calcsize(form))[-1])

    while position < len(content):
        # After a version each: the levels of sequence offsets, and the length of the description.
        for _ in range(number("<IQ")):
            length = number("<Q")
            position += length
        length = number("<Ii")
        described = framework_pb2.VarType.TensorDesc.FromString(bytes(content[position : position + length]))
        dtype, count = NUMPY_DTYPES[_dtype_of(described)], math.prod(described.dims)
        yield np.frombuffer(content, dtype, count, position + length)
        position += length + count * dtype.itemsize


def _dtype_of(described: Any) -> str:
    name = str(framework_pb2.VarType.Type.Name(described.data_type)).lower()
    return _DTYPES.get(name, name)
