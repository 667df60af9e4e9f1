"""What a run is asked to check. Workers get these settings with every batch."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

VARIATIONS = ("plain", "special", "strided", "partial-grad", "device-state")
AMP_DTYPES = ("float16", "bfloat16")


@dataclass(frozen=True)
class ModeTraits:
    """One row of the table of modes. It names modules, since the coordinator loads no framework."""

    # The module of `modes/` that has `check(trial)`, and perhaps `prepare(settings)`.
    check: str = "plugin_modes"
    # For a graph, its module of `backends/`.
    backend: str = ""
    # For a graph, the mode of the plain one beneath, whose faults are not its own.
    plain_graph: str = ""
    has_backward: bool = True
    # What says that the subject is right: "torch", "eager" Paddle on the CPU, or nothing.
    reference: Literal["torch", "eager", ""] = ""
    needs_torch: bool = False
    # Whether a case must have its device to itself.
    exclusive: bool = False
    # Variables that must be set before Paddle is imported.
    environment: dict[str, str] = field(default_factory=dict)
    # Packages beyond Paddle and torch, as pip takes them.
    requirements: tuple[str, ...] = ()

    @property
    def compares(self) -> bool:
        """Whether it compares values, so that a tolerance means something."""
        return bool(self.reference)

    @property
    def against_eager(self) -> bool:
        return self.reference == "eager"

    @property
    def is_graph(self) -> bool:
        return bool(self.backend)


def _graph(backend: str, plain_graph: str, **fields: Any) -> ModeTraits:
    """Where a graph and eager Paddle differ, the torch rule tells rounding from error, and which side is wrong."""
    has_backward = not backend.startswith("export.")
    return ModeTraits("graph", backend, plain_graph, has_backward, "eager", True, **fields)


# Plug-ins add their own.
MODES: dict[str, ModeTraits] = {
    "accuracy": ModeTraits("accuracy", reference="torch", needs_torch=True),
    "paddle-only": ModeTraits("paddle_only"),
    "static": _graph("paddle.static", "static"),
    "to-static": _graph("paddle.to_static", "to-static"),
    "sot": _graph("paddle.sot", "to-static", environment={"MIN_GRAPH_SIZE": "0"}),
    "prim": _graph("paddle.prim", "to-static"),
    "cinn": _graph("paddle.cinn", "to-static"),
    "onednn": _graph("paddle.onednn", "static"),
    "inference": _graph("export.inference", "static"),
    "openvino": _graph("export.openvino", "static", environment={"FLAGS_enable_pir_api": "0"}),
    "tensorrt": _graph("export.tensorrt", "static"),
    "onnx": _graph("export.onnx", "static", requirements=("paddle2onnx", "onnxruntime")),
    "device": ModeTraits("device", reference="eager", needs_torch=True),
    "stable": ModeTraits("stable"),
    "performance": ModeTraits("performance", needs_torch=True, exclusive=True),
    "memory": ModeTraits("memory", needs_torch=True),
}
# Not for users: the engine runs the reference alone, to tell which side a crash belongs to.
_REFERENCE_ONLY = ModeTraits("reference_only", needs_torch=True)
# A plug-in's mode, in a process that has not loaded the plug-in.
_NOT_YET_LOADED = ModeTraits(reference="torch")


def traits_of(mode: str) -> ModeTraits:
    return _REFERENCE_ONLY if mode == "reference-only" else MODES.get(mode, _NOT_YET_LOADED)


@dataclass(frozen=True)
class Tolerance:
    """A user's fixed tolerance, in place of the oracle's own."""

    atol: float = 0.0
    rtol: float = 0.0
    bitwise: bool = False


@dataclass(frozen=True)
class Settings:
    mode: str = "accuracy"
    # cpu, gpu, xpu, or the type of a custom device, such as npu.
    device: str = "cpu"
    seed: int = 0
    # By API pattern; the first that matches applies.
    tolerances: dict[str, Tolerance] = field(default_factory=dict)
    # Paddle's FLAGS_* variables as the user set them, before Paddle adds its own.
    flags: dict[str, str] = field(default_factory=dict)
    # Give a full account of passes too.
    explain: bool = False
    # The low-precision dtype of a run under mixed precision.
    amp: str | None = None
    dynamic_shapes: bool = False
    reference_device: str = "cpu"
    # Compute threads in each worker.
    threads: int = 1
    # Absolute paths: plug-in files, and the folders to which mode `device` saves outputs or from which it reads them.
    plugins: tuple[str, ...] = ()
    record: str | None = None
    against: str | None = None
    # The tool of compute-sanitizer under which workers run.
    sanitizer: str | None = None
    # The modes of one command that share a fork server with this one, and so load the frameworks once.
    preloaded_modes: tuple[str, ...] = ()
    # Only for the second try of a finding in mode `inference`: the predictor runs with oneDNN switched off.
    without_onednn: bool = False

    def tolerance_for(self, api: str) -> Tolerance | None:
        return next((fixed for pattern, fixed in self.tolerances.items() if fnmatchcase(api, pattern)), None)

    @property
    def options(self) -> dict[str, Any]:
        """The further settings that change results, where they are not at their defaults."""
        names = ("amp", "dynamic_shapes", "reference_device", "threads", "sanitizer", "against")
        return {name: getattr(self, name) for name in names if getattr(self, name) != getattr(Settings, name)}


@dataclass(frozen=True)
class Capacity:
    """How much of the machine a run may take. None leaves the choice to the engine."""

    workers: int | None = None
    cards: int | None = None
    card_ids: tuple[int, ...] | None = None
    # None: as many as a card's memory allows, at `worker_memory` each.
    workers_per_card: int | None = 1
    # In bytes: what one worker needs on a card, and the host memory for all cases in flight.
    worker_memory: int | None = None
    memory: int | None = None
