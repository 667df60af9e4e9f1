"""How a script runs a call in each mode. The functions named here are in `templates/modes.py.jinja`."""

from dataclasses import dataclass

from apitest.core.errors import UsageError
from apitest.plugins.registry import ADDITIONS


@dataclass(frozen=True)
class Way:
    # The function that runs `call` as a graph. Empty for a direct call.
    forward: str = ""
    # The function that gives the gradients, where autograd cannot.
    backward: str = ""
    setup: tuple[str, ...] = ()
    has_backward: bool = True
    # What the mode trusts: "torch", "eager" Paddle, or nothing.
    judge: str = "eager"
    # For a plug-in's mode: the call, from the API and its arguments.
    added: str = ""


EAGER = Way(judge="torch")
WAYS = {
    "accuracy": EAGER,
    "paddle-only": Way(judge=""),
    "performance": Way(judge=""),
    "memory": Way(judge=""),
    "stable": Way(judge=""),
    "device": Way(),
    "static": Way("in_program", "program_gradients"),
    "onednn": Way("in_program", "program_gradients", ('paddle.set_flags({"FLAGS_use_mkldnn": True})',)),
    "to-static": Way("in_to_static"),
    "prim": Way("in_to_static", setup=("paddle.base.core._set_prim_all_enabled(True)",)),
    "cinn": Way("in_cinn"),
    "sot": Way("in_sot"),
    "inference": Way("in_predictor", has_backward=False),
    "openvino": Way("in_openvino", has_backward=False),
    "tensorrt": Way("in_tensorrt", has_backward=False),
    "onnx": Way("in_onnxruntime", has_backward=False),
}


def way_of(mode: str) -> Way:
    if mode in WAYS:
        return WAYS[mode]
    if mode not in ADDITIONS:
        raise UsageError(f"there is no mode {mode}; if a plug-in adds it, name that with --plugin")
    addition, code = ADDITIONS[mode], f"ADDITIONS[{mode!r}]"
    setup = (f"{code}.prepare()",) * bool(addition.prepare)
    if addition.kind == "mode":
        return Way(setup=setup, has_backward=False, judge="", added=f"{code}.function({{}}, {{}})")
    return Way(setup=setup, has_backward=addition.has_backward, added=f"{code}.function({{}})({{}})")
