"""Comparing a subject's whole outcome with the reference's: form, values, contracts and gradients."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES, Array, as_bytes, dtype_name, epsilon, is_inexact, same_bits
from apitest.core.outcome import Leaf, Outcome
from apitest.core.program import INEXACT_DTYPES
from apitest.core.reason import Kind, Reason
from apitest.core.settings import Tolerance
from apitest.core.status import Stage, Status
from apitest.core.wording import ACTUAL, EXPECTED, describe_element
from apitest.generate.draw import Draw
from apitest.generate.special import NEGATIVE, OFFSET, PLANTED_KINDS
from apitest.ops.autograd.gradients import TAKE_GRADIENTS
from apitest.oracle.account import form_of, largest_gap, preview, preview_inputs, reason_for, sample_of
from apitest.oracle.arrays import Difference, Terms, compare_arrays, fails_alike
from apitest.oracle.tolerance import Evidence
from apitest.oracle.verdict import Verdict, WrongValues

_GROSS_ERROR, _MOST_AT_KINKS = 0.25, 0.01


def check_contracts(draw: Draw, subject: Outcome) -> Verdict | None:
    """What holds for every API, with or without a reference."""
    if subject.damaged or subject.damaged_storages:
        inputs, storages = tuple(subject.damaged), tuple(subject.damaged_storages)
        reason = Reason(Kind.CHANGED_INPUT, changed_inputs=inputs, changed_storages=storages)
        return Verdict(Status.MISMATCH, Stage.FORWARD, reason)
    documented = draw.op.returns
    if subject.returned is None or subject.returned == documented:
        return None
    if documented == "either" and subject.returned != "other":
        return None
    return Verdict(Status.MISMATCH, Stage.FORWARD, Reason(Kind.WRONG_RETURN, got=subject.returned, expected=documented))


def check_form(draw: Draw, subject: Outcome, reference: Outcome) -> Verdict | None:
    """The number of outputs, and the shape and dtype of each."""
    count, total = len(subject.outputs), len(reference.outputs)
    if count != total:
        got, want = (", ".join(map(form_of, outcome.outputs[:8])) for outcome in (subject, reference))
        reason = Reason(Kind.OUTPUT_COUNT, got=got, expected=want, count=count, total=total)
        return Verdict(Status.MISMATCH, Stage.FORWARD, reason)
    for slot, (actual, expected) in enumerate(zip(subject.outputs, reference.outputs, strict=True)):
        if problem := _form_problem(actual, expected):
            return _finding(draw, Stage.FORWARD, draw.title(slot, count), problem, actual, expected)
    return None


def compare_outcomes(
    draw: Draw, subject: Outcome, reference: Outcome, evidence: Evidence, fixed: Tolerance | None = None
) -> Verdict:
    """The values of outputs whose form has been checked, and the gradients if both sides have them."""
    findings: list[Verdict] = []
    first_wrong = None
    largest_error = 0.0
    # The values after the first wrong ones are judged too, so that a diff sees a second fault behind a known one.
    for error, finding in _judge_slots(draw, subject, reference, evidence, fixed):
        largest_error = max(largest_error, error or 0.0)
        if finding is not None:
            findings.append(replace(finding, error=None if error is None else largest_error))
            if finding.status is not Status.IMPRECISE and not finding.is_shared_with_torch:
                first_wrong = first_wrong or findings[-1]
        # Without its float64 runs, the oracle cannot tell what else is wrong.
        if first_wrong and getattr(evidence, "is_short_of_memory", False):
            return replace(first_wrong, wrong=())
    if findings:
        first = first_wrong or min(findings, key=lambda finding: finding.is_shared_with_torch)
        return replace(first, wrong=tuple(item for finding in findings for item in finding.wrong))
    is_mostly_nan = not draw.special and _is_mostly_nan(reference.values)
    remark = "the reference is mostly NaN here, so little was compared" if is_mostly_nan else ""
    return Verdict(Status.PASS, remark=remark, error=largest_error)


def _judge_slots(
    draw: Draw, subject: Outcome, reference: Outcome, evidence: Evidence, fixed: Tolerance | None
) -> Iterator[tuple[float | None, Verdict | None]]:
    """For each output and gradient, the error seen and any finding."""
    for slot, (actual, expected) in enumerate(zip(subject.values, reference.values, strict=False)):
        is_gradient = slot >= len(subject.outputs)
        stage = Stage.BACKWARD if is_gradient else Stage.FORWARD
        is_missing = actual is None
        if is_gradient:
            actual, expected = (_as_gradient(draw, subject.outputs, slot, leaf) for leaf in (actual, expected))
            if problem := _form_problem(actual, expected):
                title = draw.title(slot, len(subject.outputs))
                finding = _finding(draw, stage, title, problem, actual, expected)
                yield None, replace(finding, wrong=(WrongValues(slot, title, Status.MISMATCH),))
                continue
        if not isinstance(actual, np.ndarray) or not isinstance(expected, np.ndarray):
            continue
        if not draw.special and same_bits(actual, expected):
            continue
        error, difference = compare_arrays(actual, expected, terms_for(draw, subject, slot, actual, evidence, fixed))
        if difference is None:
            yield error, None
            continue
        title = draw.title(slot, len(subject.outputs))
        problem = Reason(Kind.NO_GRADIENT) if is_missing else reason_for(actual, difference)
        if not is_missing and fails_alike(actual, expected, difference):
            problem = replace(problem, is_shared_with_torch=True)
        finding = _finding(draw, stage, title, problem, actual, difference.expected)
        if getattr(evidence, "is_short_of_memory", False) and not _is_gross(error, difference, is_gradient):
            yield error, replace(finding, status=Status.OOM, stage=Stage.REFERENCE).amended(is_unjudged=True)
            return
        status = Status.IMPRECISE if difference.is_only_imprecise else Status.MISMATCH
        yield error, replace(finding, status=status, wrong=(WrongValues(slot, title, status, error, difference.count),))


def terms_for(
    draw: Draw, subject: Outcome, slot: int, actual: Array, evidence: Evidence, fixed: Tolerance | None
) -> Terms:
    is_gradient, is_planted = slot >= len(subject.outputs), draw.special in PLANTED_KINDS
    precision = _precision(draw, actual, subject.outputs if is_gradient else [], subject.lowered_to)
    is_drawn_near_one = (is_planted or not draw.special) and any(operand.is_data for operand in draw.operands)
    # Each of several steps rounds and may overflow, so there torch's own error counts at special values too.
    # An offset or a sign leaves the elements as much alike as plain ones, so each may be judged beside the others.
    # So does an open NaN or infinity: what it touches is settled apart, and the rest is computed from plain values.
    is_like_plain = draw.special in (OFFSET, NEGATIVE) or (bool(draw.left_open) and draw.special in ("nan", "inf"))
    is_special = is_planted and len(draw.calls) == 1 and not is_like_plain
    # What steps make of their own gradients has kinks and poles too.
    has_kinks = is_gradient or (draw.form == "steps" and any(call.api in TAKE_GRADIENTS for call in draw.calls))
    size = 1.0 if is_drawn_near_one else math.inf
    return Terms(evidence, slot, precision, has_kinks, is_special, size, fixed, is_special or draw.special == NEGATIVE)


def full_account(draw: Draw, subject: Outcome, reference: Outcome | None) -> str:
    """Inputs, and expected against actual for everything, for a person who asked about one case."""
    lines = preview_inputs(draw)
    expected_values = reference.values if reference else []
    for slot, actual in enumerate(subject.values[:12]):
        title = draw.title(slot, len(subject.outputs))
        expected = expected_values[slot] if slot < len(expected_values) else None
        if expected is not None:
            lines.append(preview(title + EXPECTED, expected))
        lines.append(preview(title + ACTUAL, actual))
        if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray) and actual.shape == expected.shape:
            gap = largest_gap(actual, expected)
            lines.append(f"{title}: {describe_element(gap) if gap else 'no element differs'}")
    return "\n".join(lines)


def _is_gross(error: float, difference: Difference, is_gradient: bool) -> bool:
    """Beyond what rounding could explain. Ties and kinks change gradients as much, but only here and there."""
    is_widespread = difference.count > _MOST_AT_KINKS * difference.among
    return error > _GROSS_ERROR and (not is_gradient or is_widespread or math.isinf(error))


def _form_problem(actual: Leaf, expected: Leaf) -> Reason | None:
    if not isinstance(actual, np.ndarray) or not isinstance(expected, np.ndarray):
        got, want = form_of(actual), form_of(expected)
        return None if got == want else Reason(Kind.OBJECT, got=got, expected=want)
    if actual.shape != expected.shape:
        return Reason(Kind.SHAPE, got=str(list(actual.shape)), expected=str(list(expected.shape)))
    if actual.dtype != expected.dtype:
        return Reason(Kind.DTYPE, got=dtype_name(actual), expected=dtype_name(expected))
    return None


def _as_gradient(draw: Draw, outputs: list[Leaf], slot: int, leaf: Leaf) -> Leaf:
    position, differentiated = slot - len(outputs), draw.differentiated
    if leaf is None:
        shape, dtype = draw.derivative_forms(outputs)[position]
        return np.zeros(shape, NUMPY_DTYPES[dtype])
    if position >= len(differentiated):
        return leaf
    operand = differentiated[position]
    if operand.sparse_layout and isinstance(leaf, np.ndarray) and leaf.shape == operand.shape:
        # A sparse tensor has a gradient only at the entries that it stores.
        return np.where(operand.values != 0, leaf, np.zeros_like(leaf))
    return leaf


def _precision(draw: Draw, actual: Array, upstream: list[Leaf], lowered_to: str | None) -> str:
    """A gradient is no more precise than the outputs `upstream`, through which it flows."""
    if lowered_to and dtype_name(actual) == "float32":
        return lowered_to
    if not is_inexact(actual) or not (upstream or draw.special):
        return dtype_name(actual)
    leaves = [actual, *upstream]
    if draw.special:
        # A narrower input may be worked on before it is promoted. Elsewhere torch's own error allows for that.
        leaves += [operand.values for operand in draw.operands]
    dtypes = [dtype_name(leaf) for leaf in leaves if isinstance(leaf, np.ndarray)]
    return max([dtype for dtype in dtypes if dtype in INEXACT_DTYPES], key=epsilon)


def _is_mostly_nan(leaves: list[Leaf]) -> bool:
    samples = [leaf.flat[:32] for leaf in leaves if isinstance(leaf, np.ndarray) and is_inexact(leaf)]
    # A choice rule hands back an output that the API leaves unwritten, and that holds the poison: bytes of 0xff.
    return any(
        np.count_nonzero(values != values) * 3 > values.size and as_bytes(values).min() < 255
        for values in samples
        if cmath.isnan(sum(values.tolist()))
    )


def _finding(draw: Draw, stage: Stage, title: str, problem: Reason, actual: Leaf, expected: Leaf) -> Verdict:
    sample = sample_of(title, actual, expected, problem.worst)
    detail = "\n".join([*preview_inputs(draw), sample.text])
    return Verdict(Status.MISMATCH, stage, replace(problem, observation=title, sample=sample), detail)
