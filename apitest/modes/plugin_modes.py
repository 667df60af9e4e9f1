"""The checks of the backends and modes that plug-ins add."""

import traceback
from dataclasses import replace
from functools import partial
from typing import Any

from apitest.backends.paddle import eager, wrapped
from apitest.backends.paddle.errors import classify
from apitest.core.errors import IncompleteError
from apitest.core.outcome import Failure, describe_error
from apitest.core.reason import Kind, Reason
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.modes.trial import Checked, Trial, verdict_of
from apitest.oracle.account import preview_inputs
from apitest.oracle.verdict import Verdict
from apitest.plugins.registry import ADDITIONS, Function


def prepare(settings: Settings) -> None:
    try:
        if prepare_plugin := ADDITIONS[settings.mode].prepare:
            prepare_plugin()
    except BaseException as error:
        raise IncompleteError(f"mode {settings.mode} cannot run here: {describe_error(error)}") from None


def check(trial: Trial) -> Checked:
    addition = ADDITIONS[trial.settings.mode]
    if addition.kind == "mode":
        return _check_assertions(trial, addition.function)
    # Only here, since it loads torch, which a plug-in's mode can do without.
    from apitest.modes import against_eager

    run = partial(eager.run, make_run=partial(wrapped.Run, wrap=addition.function))
    return against_eager.check(trial, run)


def _check_assertions(trial: Trial, check: Function) -> Checked:
    is_one_call = trial.draw.is_one_call

    def checked(api: Function, /, *args: Any, **kwargs: Any) -> Any:
        _run_check(check, partial(_call_api, api), *args, **kwargs)
        # A later call of the object may need the result.
        return None if is_one_call else api(*args, **kwargs)

    if trial.draw.form == "steps":
        return Checked(Verdict.stated(Status.UNSUPPORTED, Stage.FORWARD, "a plug-in's mode checks one call, not steps"))
    make_run = partial(wrapped.Run, wrap=lambda api: partial(checked, api))
    subject = None
    try:
        # A call that Paddle rejects is not the plug-in's to judge.
        subject = eager.run(trial.draw, trial.enter)
        eager.run(trial.draw, trial.enter, make_run=make_run)
    except Failure as failure:
        verdict = verdict_of(failure)
        if verdict.status is Status.MISMATCH:
            verdict = replace(verdict, detail="\n".join(preview_inputs(trial.draw)))
        return Checked(verdict, subject)
    return Checked(Verdict(Status.PASS), subject)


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
        text = " ".join(str(error).split()) or f"failed: {frames[-1].line}"
        raise Failure(Status.MISMATCH, Stage.FORWARD, Reason(Kind.WRONG_ANSWER, text)) from None
    except BaseException as error:
        failure = classify(error, Stage.FORWARD)
        if failure.status in (Status.UNSUPPORTED, Status.OOM):
            raise failure from None
        raise Failure(Status.REFERENCE_ERROR, Stage.COMPARE, f"the plug-in's check failed: {failure.message}") from None
