"""What the graph and export modes share."""

import re
from dataclasses import replace

from apitest.backends.paddle import eager
from apitest.backends.paddle.dynamic_shapes import BATCH_ONLY, Dynamic, declared_shape
from apitest.backends.paddle.graph import GraphCall
from apitest.backends.paddle.graph_errors import Refusal
from apitest.backends.paddle.static import StaticCall
from apitest.backends.paddle.to_static import ToStaticCall
from apitest.core.errors import IncompleteError
from apitest.core.outcome import EnterStage, Failure, Outcome
from apitest.core.settings import Settings
from apitest.core.status import FINDINGS, VERDICTS, Stage, Status
from apitest.generate.draw import Draw
from apitest.modes import against_eager
from apitest.modes.trial import Trial
from apitest.oracle.account import preview_inputs
from apitest.oracle.verdict import Verdict

_ASKS_FOR_A_LENGTH = re.compile(
    r"(should|must) be (defined|known|fixed|static|1\b)|(not|n't) support.{0,30}dynamic|unknown \w+ number"
)


def check_graph(trial: Trial, kind: type[GraphCall]) -> Verdict:
    is_program = issubclass(kind, StaticCall)
    if trial.variation == "strided" and is_program:
        return Verdict(Status.UNSUPPORTED, Stage.FORWARD, "a program is fed contiguous arrays")
    backend = _Backend(kind, trial.settings.dynamic_shapes)
    verdict = against_eager.check(trial, backend, has_backward=kind.has_backward, is_seeded=kind.is_seeded)
    # Each further mechanism starts from a plain graph, whose faults are not its own.
    plain, name = (StaticCall, "static") if is_program else (ToStaticCall, "to-static")
    # Not on a device, where it is we who forbid the fallback to the CPU's kernel.
    may_be_own = verdict.status is Status.UNSUPPORTED and backend.was_refused_late and trial.settings.device == "cpu"
    if may_be_own and kind is not plain and status_in(trial, plain) in VERDICTS:
        # The build has the call's kernels. The mechanism rewrote it into operators that lack theirs.
        verdict = Verdict(Status.PADDLE_ERROR, verdict.stage, verdict.message, "\n".join(preview_inputs(trial.draw)))
    is_finding, is_inherited = verdict.status in FINDINGS, False
    if is_finding and kind is not plain:
        beneath = against_eager.check(replace(trial), _Backend(plain, trial.settings.dynamic_shapes))
        is_inherited = (beneath.status, beneath.stage) == (verdict.status, verdict.stage)
    if backend.missing_proof and (is_inherited or not is_finding):
        trial.subject = None
        return Verdict(Status.UNSUPPORTED, Stage.FORWARD, backend.missing_proof)
    if is_inherited:
        verdict.message = f"as in mode {name}: {verdict.message}"
    if is_finding and backend.dynamic == "batch":
        verdict.message += BATCH_ONLY
    return verdict


def status_in(trial: Trial, kind: type[GraphCall]) -> Status:
    """A further try of the same draw, which leaves the trial's own subject alone."""
    backend = _Backend(kind, trial.settings.dynamic_shapes)
    return against_eager.check(replace(trial), backend, has_backward=kind.has_backward, is_seeded=kind.is_seeded).status


def require(settings: Settings, kind: type[GraphCall]) -> None:
    """Stops the run if this build or machine cannot run the mode."""
    if reason := kind.why_unavailable(settings):
        raise IncompleteError(f"mode {settings.mode} cannot run here: {reason}")


class _Backend:
    """Leaves open as many dimensions as the API allows. Many must know a length, such as the number of channels."""

    def __init__(self, kind: type[GraphCall], dynamic_shapes: bool) -> None:
        self.dynamic: Dynamic = "all" if dynamic_shapes else "none"
        # Whether Paddle declined a graph that the API had already built.
        self.was_refused_late = False
        self._kind = kind
        self._call: GraphCall | None = None

    def __call__(self, draw: Draw, enter: EnterStage, seed: int | None) -> Outcome:
        try:
            outcome = eager.run(draw, enter, seed, make_call=self._make_call)
        except Failure as failure:
            self._note(failure)
            if self._call is not None and self._call.has_returned_none and _has_a_result(draw, enter):
                raise Failure(Status.PADDLE_ERROR, Stage.FORWARD, "in a graph the call returns None") from None
            was_refused = self._call is not None and not self._call.is_traced
            if self.dynamic == "none" or not was_refused:
                raise
            if self.dynamic == "all":
                self.dynamic = "batch"
                return self(draw, enter, seed)
            # If this raises too, the dynamic shapes are not the cause.
            self.dynamic = "none"
            self(draw, enter, seed)
            if _refuses_open_length(draw, failure):
                raise Failure(Status.UNSUPPORTED, Stage.FORWARD, f"it needs static shapes: {failure.message}") from None
            self.dynamic = "batch"
            raise
        self._note(outcome.backward_failure)
        return outcome

    @property
    def missing_proof(self) -> str | None:
        return self._call.missing_proof if self._call else None

    def _note(self, failure: Failure | None) -> None:
        self.was_refused_late = isinstance(failure, Refusal) and self._call is not None and self._call.is_traced

    def _make_call(self, draw: Draw) -> GraphCall:
        last = self._call
        if not (last and last.can_run_again and last.draw is draw and last.dynamic == self.dynamic):
            last = self._call = self._kind(draw, self.dynamic)
        return last


def _refuses_open_length(draw: Draw, failure: Failure) -> bool:
    """Otherwise the API took the batch axis as it was declared, and computed with a length of -1."""
    if failure.status is Status.UNSUPPORTED or _ASKS_FOR_A_LENGTH.search(failure.message):
        return True
    # An initializer is for parameters, whose shapes are fixed, and a plug-in's code is not Paddle's.
    if draw.api.startswith("paddle.nn.init.") or not draw.api.startswith("paddle."):
        return True
    # An axis that we left fixed may have to equal the open one, and then a user would declare both alike.
    declared = [length for operand in draw.operands for length in declared_shape(draw, operand, "batch")]
    return any(length in declared for operand in draw.operands[:1] for length in operand.shape[:1])


def _has_a_result(draw: Draw, enter: EnterStage) -> bool:
    return any(leaf is not None for leaf in eager.run(draw, lambda stage: enter(Stage.REFERENCE)).outputs)
