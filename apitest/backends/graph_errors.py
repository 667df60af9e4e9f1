"""What an exception from a graph means."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from apitest.backends.paddle_errors import classify
from apitest.outcome import Failure
from apitest.status import Stage, Status

# Paddle's ways of saying that an API, or this use of it, is not meant for graphs.
_NOT_FOR_GRAPHS = re.compile(
    "|".join(
        (
            r"[Oo]nly (be )?(support|use)(s|d|ed)?\b.{0,80}\b(dynamic|dygraph|imperative)",
            r"(not|n't) (be )?support(s|ed)?\b.{0,60}\b(static[ -](graph|mode)|PIR|pir mode)",
            r"(do|does) not have '\w+' interface for",
            r"Sorry about what's happened. In to_static mode",
            r"only can be called by `paddle.Tensor` in dynamic graph mode",
            r"can only run in dynamic mode",
            # An in-place API that has no out-of-place form to stand in for it.
            r"module 'paddle.tensor.creation' has no attribute '(resize|set)'",
            # Eager mode reads a number from a tensor, where a graph needs it beforehand.
            r"must be (int|float|double|bool|long|list|tuple)\b[\w ]*, but got [\w.]*Value",
            # The executor's ways of saying that an operator has no kernel for this dtype and device.
            r"kernel output args \(0\) defs should equal op outputs",
            r"Check data type error for op: ",
            r"works only for inference",
        )
    )
)
# The executor puts the Python stack of the operator first, and words the kind of error in its own way.
_EXECUTOR_ERROR = re.compile(r"In user code:.*?\n\s*(\w+)Error: (?!.*\n\s*File \")", re.DOTALL)


def unsupported(reason: str, stage: Stage = Stage.FORWARD) -> Failure:
    return Failure(Status.UNSUPPORTED, stage, reason)


@contextmanager
def as_failure(stage: Stage) -> Iterator[None]:
    try:
        yield
    except Failure:
        raise
    except Exception as error:
        if found := _EXECUTOR_ERROR.search(str(error)):
            error.args = (f"({found[1]}) {str(error)[found.end() :]}",)
        failure = classify(error, stage)
        if _NOT_FOR_GRAPHS.search(failure.message):
            failure.status = Status.UNSUPPORTED
        raise failure from None
