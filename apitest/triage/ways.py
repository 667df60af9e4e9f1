"""How a script runs a call in each mode. The functions named here are in `templates/modes.py.jinja`."""

from dataclasses import dataclass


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
