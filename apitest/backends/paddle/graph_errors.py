"""What an exception from a graph means."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from apitest.backends.object_calls import computes
from apitest.backends.paddle.errors import classify
from apitest.core.outcome import Failure
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw

# Paddle's ways of saying that an API, or this use of it, is not meant for graphs.
_NOT_FOR_GRAPHS = re.compile(
    "|".join(
        (
            r"[Oo]nly (be )?(support|use)(s|d|ed)?\b.{0,80}\b(dynamic|dygraph|imperative)",
            r"(not|n't) (be )?support(s|ed)?\b.{0,60}\b(static[ -](graph|mode)|PIR|pir mode)",
            r"Static graph mode not implemented",
            r"(do|does) not have '\w+' interface for",
            r"Sorry about what's happened. In to_static mode",
            r"only can be called by `paddle.Tensor` in dynamic graph mode",
            r"can only run in dynamic mode",
            # No layer with a buffer can be made in static mode.
            r"The registered buffer should be a Paddle.Tensor|attribute '\w+' already exists",
            # Eager mode reads a number from a tensor, where a graph needs it beforehand.
            r"must be (int|float|double|bool|long|list|tuple)\b[\w ]*, but got [\w.]*(Value|Variable)",
            r"with type\(Variable\), but it doesn't support",
            # The executor's ways of saying that an operator has no kernel for this dtype and device.
            r"kernel output args \(0\) defs should equal op outputs",
            r"Check data type error for op: ",
        )
    )
)
# The function that such a message is about, where it names one.
_REFUSING_FUNCTION = re.compile(
    "|".join(
        (
            r"We only support '(\w+)\(\)' in dynamic",
            r"'(\w+)' only can be called by",
            r"(\w+)\(Tensor\) is not supported in static",
            r"not have '(\w+)' interface for",
            r"In to_static mode, (\w+)'s output",
        )
    )
)
# The executor puts the Python stack of the operator first, and words the kind of error in its own way.
_EXECUTOR_ERROR = re.compile(r"In user code:.*?\n\s*(\w+)Error: (?!.*\n\s*File \")", re.DOTALL)


class Refusal(Failure):
    """`unsupported` by an exception of Paddle's, and not for want of proof."""


def unsupported(reason: str, stage: Stage = Stage.FORWARD) -> Failure:
    return Failure(Status.UNSUPPORTED, stage, reason)


@contextmanager
def as_failure(stage: Stage, draw: Draw) -> Iterator[None]:
    """For a call that eager Paddle has run."""
    try:
        yield
    except Failure:
        raise
    except Exception as error:
        if found := _EXECUTOR_ERROR.search(str(error)):
            error.args = (f"({found[1]}) {str(error)[found.end() :]}",)
        failure = classify(error, stage, runs_eagerly=True)
        is_eager_only = _NOT_FOR_GRAPHS.search(failure.reason.text) and not all(
            _is_about_a_helper(failure.reason.text, call.api) for call in filter(computes, draw.calls)
        )
        if is_eager_only or failure.status is Status.UNSUPPORTED:
            raise Refusal(Status.UNSUPPORTED, stage, failure.reason) from None
        raise failure from None


def _is_about_a_helper(message: str, api: str) -> bool:
    """Whether the API took the call, and Paddle's own code for it then used something that graphs lack."""
    named = _REFUSING_FUNCTION.search(message)
    if named is None or not api.startswith("paddle."):
        return False
    return "".join(named.groups("")).strip("_") != api.rpartition(".")[2].strip("_")
