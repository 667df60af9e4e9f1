"""In a worker: whether its card can still be trusted."""

import re
import sys
from dataclasses import replace

import numpy as np

from apitest.core.outcome import describe_error
from apitest.core.reason import Kind, Reason
from apitest.core.result import Result
from apitest.core.status import FINDINGS, Stage, Status

# A kernel's bad address or instruction. On the CPU, the same would be a fatal signal.
_FAULT = re.compile(r"CUDA error ?\((700|71[4-8])\)|illegal memory access|illegal instruction|misaligned address")
# After these too, every later CUDA call of the process fails: a failed assertion, a watchdog, damaged memory.
_STICKY = re.compile(r"CUDA error ?\((214|702|710|719|999)\)|device-side assert|unspecified launch failure")
_PATTERN = np.arange(16, dtype="float32")


def card_trouble() -> str | None:
    """Why numbers do not come back from the card. It waits for running kernels, and needs none of its own."""
    try:
        if np.array_equal(sys.modules["paddle"].to_tensor(_PATTERN).numpy(), _PATTERN):
            return None
    except Exception as error:
        return describe_error(error)
    return "numbers that are copied to it come back changed"


def after_case(result: Result) -> Result | None:
    """None if the process can go on. Otherwise the result to record, the last of this process."""
    trouble = card_trouble() or ""
    own = result.reason or Reason(Kind.ERROR)
    for reason in (own, Reason(Kind.ERROR, result.detail), Reason(Kind.ERROR, trouble)):
        if _FAULT.search(reason.text):
            stage = Stage.BACKWARD if result.stage is Stage.BACKWARD else Stage.FORWARD
            kind = Kind.DEVICE_FAULT if reason.kind is Kind.ERROR else reason.kind
            fault = replace(reason, kind=kind, text=reason.text[:600])
            return replace(result, status=Status.CRASH, stage=stage, reason=fault, outputs=None, sketch=None)
    if trouble and result.status not in FINDINGS | {Status.INVALID, Status.OOM}:
        reason = Reason(Kind.ERROR, f"the card no longer works after it: {trouble}")
        return replace(result, status=Status.PADDLE_ERROR, stage=Stage.FORWARD, reason=reason)
    return result if trouble or _STICKY.search(f"{own.text}\n{result.detail}") else None
