"""What an exception from Paddle means."""

import re

from apitest.outcome import Failure, describe_error
from apitest.status import Stage, Status

# Paddle's ways of saying that this build, device or dtype has no implementation.
_NO_IMPLEMENTATION = (
    r"\(NotFound\) The kernel",
    r"\(NotFound\) There are no kernels which are registered",
    r"\(Unimplemented\)",
    r"^NotImplementedError",
    r"is not implemented (on the CPU|for data type)",
    r"The derivative of \w+ is not implemented",
    r"module 'paddle[\w.]*(_C_ops|libpaddle[\w.]*)' has no attribute",
    r"The data type of .* must be \[.*\], but received",
    r"Not supported numpy dtype",
    r"[Nn]ot compiled with",
    r"only (be )?support(s|ed)?( \w+)? (GPU|CUDA|XPU)",
    r"Only support \w+ api for CPU or CUDA",
    r"\(Unavailable\) DataType \w+ is not supported",
    r"Do not support \w+ for cpu",
    r"NOT supported quant",
    r"Currently, arch only support",
    r"Flag FLAGS_cudnn\w+ cannot get its value",
    r"FLAGS_flash_attn_version is \d, conflicts",
)
# Its stated limits on ranks and sizes.
_PAST_A_LIMIT = (
    r"of 'shape' for must not be greater than \d",
    r"output tensor's rank should be less than \d",
    r"doesn't supports tensors whose ranks are greater than",
    r"only supports access to dimension 0 to",
    r"Excepted Tensor numbers between",
    r"Detected reshape size: \d+ out of range",
    r"exceeds int32 range",
)
_UNSUPPORTED = re.compile("|".join((*_NO_IMPLEMENTATION, *_PAST_A_LIMIT)))
_WOULD_FALL_BACK = re.compile(
    r"with key \((\w+), .*?, (\w+)\) of kernel `(\w+)` is not registered.*api_kernel_fallback"
)
_OUT_OF_MEMORY = re.compile(r"\(ResourceExhausted\)|^MemoryError|bad_alloc")
_ARGUMENT_ERROR = re.compile(r"\((InvalidArgument|InvalidType|OutOfRange|PreconditionNotMet)\)")


def classify(error: BaseException, stage: Stage) -> Failure:
    if isinstance(error, Failure):
        return error
    message = describe_error(error)
    if missing := _WOULD_FALL_BACK.search(str(error)):
        message = f"there is no {missing[1]} kernel for {missing[3]} in {missing[2]}, so it would run on the CPU"
        return Failure(Status.UNSUPPORTED, stage, message)
    if _OUT_OF_MEMORY.search(message):
        status = Status.OOM
    elif _UNSUPPORTED.search(message):
        status = Status.UNSUPPORTED
    elif stage is Stage.FORWARD and (
        isinstance(error, (ValueError, TypeError, IndexError, AssertionError)) or _ARGUMENT_ERROR.search(message)
    ):
        # Only in the forward pass: by the backward pass, Paddle has accepted the arguments.
        status = Status.INVALID
    else:
        status = Status.PADDLE_ERROR
    return Failure(status, stage, message)
