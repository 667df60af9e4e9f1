"""Which classes a case may construct, and which of their methods and properties it may use."""

import re
from functools import lru_cache
from typing import Literal

from apitest.core.program import PLUGIN_CLASSES, owner_of

# An "option" only configures another object: a regulariser, a gradient clip, a `ParamAttr`, an initialiser.
ClassKind = Literal["layer", "optimizer", "scheduler", "distribution", "transform", "scaler", "option"]

# By pattern, so that a class which a later Paddle adds here is found. None of them reads a file or fetches weights.
_PATTERNS: dict[ClassKind, str] = {
    "option": r"nn\.ClipGradBy\w+|regularizer\.L[12]Decay|ParamAttr|nn\.initializer\.[A-Z]\w*",
    "layer": r"(nn|compat\.nn|sparse\.nn|incubate\.nn|audio\.features|vision\.ops)\.[A-Z]\w*",
    "scheduler": r"optimizer\.lr\.[A-Z]\w*",
    "optimizer": r"optimizer\.[A-Z]\w*|incubate\.(LookAhead|ModelAverage)",
    "transform": r"distribution\.(transform\.)?(?=[A-Z])\w*Transform",
    "distribution": r"distribution\.[A-Z]\w*",
    "scaler": r"amp\.GradScaler",
}
_STATE = "state_dict set_state_dict"
_METHODS: dict[ClassKind, str] = {
    "layer": f"""__call__ eval train parameters clear_gradients {_STATE}
        gen_cache generate_square_subsequent_mask get_initial_states flatten_parameters log_prob predict""",
    "optimizer": f"step minimize clear_grad get_lr set_lr set_lr_scheduler {_STATE}",
    "scheduler": f"__call__ step get_lr {_STATE}",
    "distribution": "sample rsample log_prob prob probs pmf log_pmf entropy cdf icdf kl_divergence",
    "transform": """__call__ forward inverse forward_log_det_jacobian inverse_log_det_jacobian
        forward_shape inverse_shape""",
    "scaler": f"scale step minimize update unscale_ {_STATE}",
    "option": "",
}
# These name the kind of object, or "tensor".
_PROPERTIES = {
    "layer": r"(weight|bias)\w*|_mean|_variance|Cache|StaticCache",
    "scheduler": r"last_lr|last_epoch",
    "distribution": r"mean|variance|stddev|batch_shape|event_shape",
    "tensor": r"grad|stop_gradient|T|mT",
}
# Functions that change a layer and return it.
WRAPPERS = frozenset(f"paddle.nn.utils.{name}" for name in ("weight_norm", "remove_weight_norm", "spectral_norm"))
# Methods that return their object.
CHAINED = ("eval", "train")


@lru_cache(maxsize=4096)
def kind_of(api: str) -> ClassKind | None:
    """None unless it names a class that a case may construct."""
    if not api.startswith("paddle."):
        return "layer" if api in PLUGIN_CLASSES else None
    name = api.removeprefix("paddle.")
    return next((kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, name, re.ASCII)), None)


def methods_of(kind: ClassKind) -> list[str]:
    return _METHODS[kind].split()


@lru_cache(maxsize=4096)
def is_property(api: str) -> bool:
    owner, _, name = api.rpartition(".")
    pattern = _PROPERTIES.get("tensor" if owner == "paddle.Tensor" else kind_of(owner_of(api)) or "")
    return bool(pattern and re.fullmatch(pattern, name))
