"""The checks of the backends and modes that plug-ins add."""

import importlib
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from apitest.backends.paddle import eager
from apitest.backends.paddle.errors import classify
from apitest.core.errors import IncompleteError
from apitest.core.outcome import Failure, describe_error
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.modes.trial import Trial, verdict_of
from apitest.oracle.account import preview_inputs
from apitest.oracle.verdict import Verdict
from apitest.plugins.registry import Addition, Function


class AddedMode:
    """Has what the module of a built-in mode has."""

    def __init__(self, addition: Addition) -> None:
        self._addition = addition
        if addition.kind == "backend":
            # By name, since it loads torch, which a mode can do without.
            self._against_eager = importlib.import_module("apitest.modes.against_eager")

    def prepare(self, settings: Settings) -> None:
        try:
            if self._addition.prepare:
                self._addition.prepare()
        except BaseException as error:
            raise IncompleteError(f"mode {settings.mode} cannot run here: {describe_error(error)}") from None

    def check(self, trial: Trial) -> Verdict:
        if self._addition.kind == "mode":
            return _check_assertions(trial, self._addition.function)
        run = partial(eager.run, make_call=partial(_wrapped_call, self._addition.function))
        verdict: Verdict = self._against_eager.check(trial, run, has_backward=self._addition.has_backward)
        return verdict


def _wrapped_call(wrap: Callable[[Function], Function], draw: Draw) -> eager.Call:
    call = eager.Call(draw)
    call.function = wrap(call.function)
    return call


def _check_assertions(trial: Trial, check: Function) -> Verdict:
    def wrap(api: Function) -> Function:
        return partial(_run_check, check, partial(_call_api, api))

    def make_call(draw: Draw) -> eager.Call:
        return _wrapped_call(wrap, draw)

    try:
        # A call that Paddle rejects is not the plug-in's to judge.
        trial.subject = eager.run(trial.draw, trial.enter)
        eager.run(trial.draw, trial.enter, make_call=make_call)
    except Failure as failure:
        verdict = verdict_of(failure)
        if verdict.status is Status.MISMATCH:
            verdict.detail = "\n".join(preview_inputs(trial.draw))
        return verdict
    return Verdict(Status.PASS)


def _call_api(api: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Paddle's errors become a `Failure` here, since it has assertions of its own."""
    try:
        return api(*args, **kwargs)
    except BaseException as error:
        raise classify(error, Stage.FORWARD) from None


def _run_check(check: Function, /, *args: Any, **kwargs: Any) -> None:
    try:
        check(*args, **kwargs)
    except Failure:
        raise
    except AssertionError as error:
        frames = traceback.extract_tb(error.__traceback__)
        raise Failure(
            Status.MISMATCH, Stage.FORWARD, " ".join(str(error).split()) or f"failed: {frames[-1].line}"
        ) from None
    except BaseException as error:
        failure = classify(error, Stage.FORWARD)
        if failure.status in (Status.UNSUPPORTED, Status.OOM):
            raise failure from None
        raise Failure(Status.REFERENCE_ERROR, Stage.COMPARE, f"the plug-in's check failed: {failure.message}") from None
