"""Tracing Paddle's own docstring examples and a training step of its models. Nothing is downloaded."""

import contextlib
import inspect
import os
import random
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from apitest.cases.catalog import public_apis
from apitest.cases.tracing.children import new_tracer
from apitest.cases.tracing.options import TraceOptions

_PROMPTED = re.compile(r"^\s*(?:>>>|\.\.\.)(?: (.*))?$", re.MULTILINE)
# These need another device, files or several processes, or build a static graph, whose calls hold no tensors.
_NOT_RUN = re.compile(
    r"distributed|download|dataset|\b(save|load|open)\(|read_file|enable_static|set_device|import cv2"
)
_VISION_MODELS = {
    "LeNet": (1, 28),
    "alexnet": (3, 64),
    "densenet121": (3, 32),
    "googlenet": (3, 224),
    "mobilenet_v1": (3, 32),
    "mobilenet_v2": (3, 32),
    "mobilenet_v3_small": (3, 32),
    "resnet18": (3, 32),
    "resnext50_32x4d": (3, 32),
    "shufflenet_v2_x0_25": (3, 32),
    "squeezenet1_1": (3, 64),
}
_SEQUENCE_MODELS = ("Transformer", "SimpleRNN", "LSTM", "GRU")


def inventory(_: list[None]) -> dict[str, list[str]]:
    documented = [*public_apis().values(), *(getattr(paddle.nn, name) for name in paddle.nn.__all__)]
    examples = {example for item in documented for example in _examples(inspect.getdoc(item) or "")}
    models = [name for name in _VISION_MODELS if hasattr(paddle.vision.models, name)]
    return {"examples": sorted(examples), "models": [*models, *_SEQUENCE_MODELS]}


def examples_by_api(_: list[None]) -> dict[str, list[str]]:
    """Every public tensor API, with the examples in its docstring."""
    return {api: list(_examples(inspect.getdoc(function) or "")) for api, function in public_apis().items()}


def _examples(docstring: str) -> Iterator[str]:
    for block in docstring.split(".. code-block::"):
        code = "\n".join(line or "" for line in _PROMPTED.findall(block))
        if code.strip() and not _NOT_RUN.search(code):
            yield code


def trace_examples(examples: list[str]) -> list[str]:
    """An example that fails half-way, perhaps for want of a GPU kernel, still gives the calls that it began."""
    return _traced(examples, lambda code: exec(code, {"paddle": paddle, "np": np}))


def trace_models(names: list[str]) -> list[str]:
    return _traced(names, training_step)


def _traced(items: list[str], run: Callable[[str], object]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        out = Path(folder, "trace.txt")
        # Plain, since the values in an example would stay the same for every seed.
        tracer = new_tracer(out, TraceOptions(plain=True), Path(folder))
        tracer.install()
        for item in items:
            for seed in (paddle.seed, np.random.seed, random.seed):
                seed(0)
            with contextlib.suppress(Exception):
                run(item)
            paddle.set_default_dtype("float32")
        tracer.uninstall()
        os.chdir("/")
        return out.read_text(encoding="utf-8").splitlines()


def training_step(name: str) -> None:
    model, logits = _vision_model(name) if name in _VISION_MODELS else _sequence_model(name)
    optimizer = paddle.optimizer.Adam(parameters=model.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0))
    labels = paddle.randint(0, logits.shape[-1], logits.shape[:-1])
    paddle.nn.functional.cross_entropy(logits, labels).backward()
    optimizer.step()
    optimizer.clear_grad()


def _vision_model(name: str) -> tuple[Any, Any]:
    channels, side = _VISION_MODELS[name]
    model = getattr(paddle.vision.models, name)(num_classes=10)
    logits = model(paddle.randn([2, channels, side, side]))
    return model, logits[0] if isinstance(logits, (list, tuple)) else logits


def _sequence_model(name: str) -> tuple[Any, Any]:
    nn = paddle.nn
    embedding, head = nn.Embedding(50, 16), nn.Linear(16, 50)
    tokens = embedding(paddle.randint(0, 50, [2, 7]))
    if name == "Transformer":
        body = nn.Transformer(16, 2, 1, 1, 32)
        states = body(tokens, tokens, tgt_mask=body.generate_square_subsequent_mask(7))
    else:
        # A cell, since the whole-sequence layers call one private operator and no tensor API.
        body = nn.RNN(getattr(nn, f"{name}Cell")(16, 16))
        states = body(tokens, sequence_length=paddle.to_tensor([7, 4]))[0]
    return nn.LayerList([embedding, body, head]), head(states)
