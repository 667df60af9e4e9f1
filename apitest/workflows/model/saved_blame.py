"""Where an exported model goes wrong, and in which of the predictor's passes."""

from bisect import bisect_left
from dataclasses import replace
from functools import cache

from apitest.backends.export.prediction import Operator
from apitest.backends.export.suspects import in_order_of_suspicion
from apitest.core.reason import Reduction
from apitest.core.status import Status
from apitest.oracle.verdict import Verdict
from apitest.workflows.model.predicting import Judge


def pass_at_fault(judge: Judge) -> str:
    """One without which the whole model passes, if there is one."""
    names = judge.ask("list_passes", judge.defaults.model)
    suspects = [] if isinstance(names, Verdict) else in_order_of_suspicion(names)
    return next((name for name in suspects if judge.attempt(deleted_pass=name)[0].status is Status.PASS), "")


def first_wrong_operator(whole: Judge, found: Verdict) -> Reduction | None:
    """By bisection: the model fails alike if it ends after this operator, and passes if it ends before."""
    operators = whole.ask("list_operators", whole.defaults.model)
    if isinstance(operators, Verdict):
        return None

    def cut(operator: Operator) -> Judge:
        return replace(whole, defaults=replace(whole.defaults, end=operator.position))

    @cache
    def verdict_after(operator: Operator) -> Verdict:
        return cut(operator).attempt()[0]

    number = bisect_left(operators, True, key=lambda operator: verdict_after(operator).status is found.status)
    if number == len(operators) or (number and verdict_after(operators[number - 1]).status is not Status.PASS):
        return None
    last = operators[number]
    verdict = verdict_after(last)
    assert verdict.reason is not None
    return Reduction(
        last.position, last.name, "", (last.name,), verdict.stage, verdict.reason, source=last.source, layer=last.layer
    )
