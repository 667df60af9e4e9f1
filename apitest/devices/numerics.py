"""The switches that make a device's arithmetic full-precision and repeatable."""

import os

# Custom devices that are modelled on CUDA read Paddle's flags too.
_DETERMINISTIC = {"FLAGS_cudnn_deterministic": "1", "FLAGS_embedding_deterministic": "1"}
_BY_DEVICE = {
    "gpu": {"NVIDIA_TF32_OVERRIDE": "0", "CUBLAS_WORKSPACE_CONFIG": ":4096:8"},
    "xpu": {"XPU_PADDLE_FC_FLOAT": "1", "XPU_PADDLE_CONV_FLOAT": "1"},
}


def numeric_switches(device: str) -> dict[str, str]:
    """A value that the user has set stands. Either way it is recorded with the run."""
    switches = {} if device == "cpu" else _DETERMINISTIC | _BY_DEVICE.get(device, {})
    return {name: os.environ.get(name, value) for name, value in switches.items()}
