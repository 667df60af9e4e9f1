"""Asking the installed Paddle what it was built with and which cards it sees, in a process of its own."""

import importlib.util
import json
import os
import re
import resource
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from apitest.core.errors import IncompleteError

_SECONDS = 300
_MARK = "apitest-probe "


@dataclass(frozen=True)
class BuildFacts:
    version: str
    commit: str
    # Among gpu, xpu, cinn, tensorrt, onednn and openvino.
    compiled_with: list[str]
    # By type of custom device, each card's model and bytes of memory, where its plug-in gives them.
    custom_cards: dict[str, list[tuple[str | None, int | None]]]


def installed_commit() -> str | None:
    """Read from Paddle's files, since importing it would take seconds."""
    spec = importlib.util.find_spec("paddle")
    if spec and spec.origin:
        with suppress(OSError):
            text = Path(spec.origin).with_name("version").joinpath("__init__.py").read_text(errors="replace")
            if match := re.search(r"""^commit\s*=\s*['"](.*)['"]""", text, re.MULTILINE):
                return match[1]
    return None


def probe_build() -> BuildFacts:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"}
    try:
        answer = subprocess.run(
            [sys.executable, "-c", f"from {__name__} import main; main()"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise IncompleteError(f"`import paddle` does not finish within {_SECONDS} s") from None
    if _MARK not in answer.stdout:
        last_line = answer.stderr.strip().rpartition("\n")[2] or f"exit status {answer.returncode}"
        raise IncompleteError(f"`import paddle` fails: {last_line}")
    return BuildFacts(**json.loads(answer.stdout.rpartition(_MARK)[2].splitlines()[0]))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    paddle = importlib.import_module("paddle")
    core, libraries = paddle.base.core, Path(paddle.__path__[0], "libs")
    features = {
        "gpu": core.is_compiled_with_cuda(),
        "xpu": core.is_compiled_with_xpu(),
        "cinn": core.is_compiled_with_cinn(),
        "tensorrt": any(paddle.inference.get_trt_compile_version()),
        "onednn": any(libraries.glob("libdnnl*")),
        "openvino": any(libraries.glob("libopenvino*")),
    }
    custom_cards = {
        kind: [_properties(paddle, f"{kind}:{index}") for index in range(core.get_custom_device_count(kind))]
        for kind in core.get_all_custom_device_type() or []
    }
    facts = BuildFacts(
        paddle.__version__, paddle.version.commit, [name for name in features if features[name]], custom_cards
    )
    print(_MARK + json.dumps(asdict(facts)), flush=True)
    os._exit(0)


def _properties(paddle: Any, place: str) -> tuple[str | None, int | None]:
    # Most plug-ins and older builds have no such call.
    with suppress(Exception):
        properties = paddle.device.get_device_properties(place)
        return properties.name or None, properties.total_memory or None
    return None, None
