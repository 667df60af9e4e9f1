"""What the graph and export modes share."""

from dataclasses import replace

from apitest.backends import eager
from apitest.backends.dynamic_shapes import BATCH_ONLY, Dynamic
from apitest.backends.graph import GraphCall
from apitest.backends.static import StaticCall
from apitest.backends.to_static import ToStaticCall
from apitest.errors import IncompleteError
from apitest.inputs.draw import Draw
from apitest.modes import against_eager
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.outcome import EnterStage, Failure, Outcome
from apitest.settings import Settings
from apitest.status import FINDINGS, Stage, Status


def check_graph(trial: Trial, kind: type[GraphCall]) -> Verdict:
    is_program = issubclass(kind, StaticCall)
    if trial.variation == "strided" and is_program:
        return Verdict(Status.UNSUPPORTED, Stage.FORWARD, "a program is fed contiguous arrays")
    backend = _Backend(kind, trial.settings.dynamic_shapes)
    verdict = against_eager.check(trial, backend, has_backward=kind.has_backward, is_seeded=kind.is_seeded)
    if verdict.status not in FINDINGS:
        return verdict
    # Each further mechanism starts from a plain graph, whose faults are not its own.
    plain, name = (StaticCall, "static") if is_program else (ToStaticCall, "to-static")
    if kind is not plain:
        beneath = against_eager.check(replace(trial), _Backend(plain, trial.settings.dynamic_shapes))
        if (beneath.status, beneath.stage) == (verdict.status, verdict.stage):
            verdict.message = f"as in mode {name}: {verdict.message}"
    if backend.dynamic == "batch":
        verdict.message += BATCH_ONLY
    return verdict


def require(settings: Settings, kind: type[GraphCall]) -> None:
    """Stops the run if this build or machine cannot run the mode."""
    if reason := kind.why_unavailable(settings):
        raise IncompleteError(f"mode {settings.mode} cannot run here: {reason}")


class _Backend:
    """Leaves open as many dimensions as the API allows. Many must know a length, such as the number of channels."""

    def __init__(self, kind: type[GraphCall], dynamic_shapes: bool) -> None:
        self.dynamic: Dynamic = "all" if dynamic_shapes else "none"
        self._kind = kind
        self._call: GraphCall | None = None

    def __call__(self, draw: Draw, enter: EnterStage, seed: int | None) -> Outcome:
        try:
            return eager.run(draw, enter, seed, make_call=self._make_call)
        except Failure as failure:
            was_refused = self._call is not None and not self._call.is_traced
            if self.dynamic == "none" or not was_refused:
                raise
            if self.dynamic == "all":
                self.dynamic = "batch"
                return self(draw, enter, seed)
            # If this raises too, the dynamic shapes are not the cause.
            self.dynamic = "none"
            self(draw, enter, seed)
            raise Failure(Status.UNSUPPORTED, Stage.FORWARD, f"it needs static shapes: {failure.message}") from None

    def _make_call(self, draw: Draw) -> GraphCall:
        self._call = self._kind(draw, self.dynamic)
        return self._call
