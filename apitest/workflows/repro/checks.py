"""The end of a script: it runs the sides and compares them."""

import math
from collections.abc import Iterator

import numpy as np

from apitest.core.status import Status
from apitest.engine.resource_estimate import elements_of
from apitest.ops.registry import policy_for
from apitest.workflows.repro.literals import literal, subscript
from apitest.workflows.repro.plan import Plan
from apitest.workflows.repro.symptom import Fault, Worst

_MOST_SINGLE_CHECKS = 8
_MOST_SEEDS, _MOST_REPEATS, _ELEMENTS_IN_ALL_REPEATS = 400, 100, 2_000_000
_MOST_CALLS, _MOST_LEAKED = 256, 2**27
_GAUGES = {
    "bytes of Paddle's host memory": "host_bytes",
    "bytes of the card's memory": "card_bytes",
    "bytes of the C heap": "heap_bytes",
    "Python objects": "sys.getallocatedblocks",
}
_LEAST_SAMPLES, _PILOT_RUNS, _MOST_SAMPLED_ELEMENTS = 128, 8, 16384


def indented(lines: list[str]) -> list[str]:
    return [f"    {part}".rstrip() for line in lines for part in line.split("\n")]


def check_lines(plan: Plan) -> list[str]:
    symptom = plan.finding.symptom
    seed = plan.draw.key % 2**31
    # Further seeds, as the run took them.
    first = plan.draw.key % 2**30 + 1
    affordable = _ELEMENTS_IN_ALL_REPEATS // max(elements_of(plan.finding.case), 1)
    if symptom.fault is Fault.DISTRIBUTION and plan.torch:
        return list(_distribution(plan, first))
    if symptom.fault is Fault.IGNORES_SEED:
        body = ["for actual, expected in zip(on_paddle(seed), on_paddle(seed)):"]
        body += indented(['check("a second run under the same seed", actual, expected)'])
        return [f"for seed in [{seed}, *range({first}, {first + 12})]:", *indented(body)]
    if measured := list(_measurement(plan, affordable)):
        return [f"seed = {seed}"] * plan.is_random + measured
    body = list(_one_run(plan))
    if plan.is_random:
        if symptom.worst or symptom.fault is Fault.HANG or plan.judge == "eager" or plan.way.forward:
            return [f"seed = {seed}", *body]
        return [f"for seed in [{seed}, *range({first}, {first + min(affordable, _MOST_SEEDS)})]:", *indented(body)]
    if symptom.fault is Fault.CRASH and affordable > 1 and not plan.way.forward and "status 0" not in symptom.message:
        why = "A stray access need not be fatal the first time."
        return [f"for _ in range({min(affordable, _MOST_REPEATS)}):  # {why}", *indented(body)]
    return body


def _measurement(plan: Plan, affordable: int) -> Iterator[str]:
    """For the modes that repeat a call."""
    symptom, seed = plan.finding.symptom, "seed" * plan.is_random
    run = "lambda: on_paddle(seed)" if seed else "on_paddle"
    calls = max(min(affordable, _MOST_CALLS), 2)
    if symptom.fault is Fault.UNSTABLE:
        yield f"check_repeats({run})"
    elif symptom.fault is Fault.LEAK:
        amount = symptom.number_before("bytes|Python objects") or 1
        unit, gauge = next(item for item in _GAUGES.items() if item[0] in symptom.message)
        terms = f"{gauge}, {max(min(calls, int(_MOST_LEAKED // amount)), 2)}"
        idle = f"lambda: on_paddle({', '.join(filter(None, [seed, 'is_idle=True']))})"
        yield f"leak = growth({run}, {terms}) - max(growth({idle}, {terms}), 0)"
        yield f'assert leak < {amount / 2:g}, f"each call leaks {{leak:,.0f}} {unit}"'
    elif plan.finding.result.mode == "performance" and symptom.status is Status.PASS:
        yield "# A slowdown shows only between two builds: run this on both."
        yield f'print(f"{{min(timeit.repeat({run}, number=1, repeat={calls})) * 1e6:,.0f}} us, with making the inputs")'


def _one_run(plan: Plan) -> Iterator[str]:
    symptom = plan.finding.symptom
    seed = "seed" * plan.is_random
    run = [f"{'actual = ' * bool(plan.judge)}on_paddle({seed})"]
    if symptom.fault is Fault.NO_EXCEPTION:
        failure = f"sys.exit({literal(symptom.message)})"
        run = ["try:", *indented(run), "except Exception as error:", '    print("Raised:", error)', "else:"]
        run += indented([failure])
    elif plan.accepts:
        handler = ["if not is_refusal(error):", "    raise"] if plan.accepts == "refusals" else []
        run = ["try:", *indented(run), "except Exception as error:  # Paddle may reject these arguments."]
        run += indented(handler or ["pass"])
    if symptom.fault is Fault.HANG:
        seconds = (symptom.number_before("s") or 30) * (1 + plan.has_backward)
        run = [f"faulthandler.dump_traceback_later({seconds:g}, exit=True)", *run]
        run.append("faulthandler.cancel_dump_traceback_later()")
    if plan.judge == "eager":
        yield f"expected = baseline({seed})"
    yield from run
    if plan.judge == "eager":
        yield from _against_baseline(plan)
    elif plan.torch and (plan.torch.slots or plan.torch.follows_choices):
        yield f"expected = on_torch({'actual' * plan.torch.follows_choices})"
        if symptom.worst or not plan.is_random or symptom.title:
            yield from _against_torch(plan)


def _against_torch(plan: Plan) -> Iterator[str]:
    reference, symptom = plan.torch, plan.finding.symptom
    assert reference is not None
    count, fixed = len(reference.outputs), plan.finding.settings.tolerance_for(plan.draw.api)
    titles = {plan.variables.title(slot, count, as_in_messages=True): slot for slot in reference.slots}
    wrong = titles.get(symptom.title or "")
    # Another fault of the same call must not keep the script failing once this one is fixed.
    for slot in reference.slots[:_MOST_SINGLE_CHECKS] if wrong is None else [wrong]:
        name, close = plan.variables.title(slot, count), reference.closeness(slot)
        if fixed and fixed.bitwise:
            yield f"check_bits({name!r}, actual[{slot}], expected[{slot}])"
            continue
        if close.atol < math.inf:
            yield _check(plan, name, f"[{slot}]", close.rtol, close.atol)
        worst = symptom.worst
        if slot == wrong and worst and (close.atol or close.rtol):
            allowed = close.atol + close.rtol * abs(worst.expected)
            if not 2 * allowed < np.nan_to_num(abs(worst.got - worst.expected), nan=math.inf, posinf=math.inf):
                yield _one_element(plan, name, f"[{slot}]", worst)


def _against_baseline(plan: Plan) -> Iterator[str]:
    symptom, reference = plan.finding.symptom, plan.reference
    is_unique = policy_for(plan.draw.api).output == "determined" and not (reference and reference.follows_choices)
    fixed = plan.finding.settings.tolerance_for(plan.draw.api)
    # What another machine recorded is known only from the message.
    is_recorded = bool(plan.finding.settings.against and symptom.worst)
    if fixed and is_unique and not is_recorded:
        yield "for number, sides in enumerate(zip(actual, expected, strict=True), 1):"
        terms = "" if fixed.bitwise else f", rtol={fixed.rtol!r}, atol={fixed.atol!r}"
        yield f'    check{"_bits" * fixed.bitwise}(f"result {{number}}", *sides{terms})'
        return
    if (is_unique and not (plan.draw.special or is_recorded)) or "Paddle gave none" in symptom.message:
        yield "check_roughly(actual, expected)"
    if symptom.worst and (title := symptom.title):
        labels = [f"gradient of {plan.draw.label(operand)}" for operand in plan.draw.differentiated]
        # Gradients come last, however many outputs there are.
        slot = labels.index(title) - len(labels) if title in labels else int(title.partition(" ")[2] or 1) - 1
        if is_recorded:
            value = symptom.worst.expected if symptom.worst.expected.imag else symptom.worst.expected.real
            yield f"expected[{slot}] = np.full_like(actual[{slot}], {literal(value)})  # Recorded for this one element."
        yield _one_element(plan, title, f"[{slot}]", symptom.worst)


def _one_element(plan: Plan, name: str, slot: str, worst: Worst) -> str:
    """Where one tolerance for a whole tensor would hide the fault."""
    gap = abs(worst.got - worst.expected)
    atol = min(max(worst.allowed, gap / 2), gap * 0.99) if math.isfinite(gap) else worst.allowed
    if plan.finding.settings.tolerance_for(plan.draw.api):
        atol = min(atol, worst.allowed)
    return _check(plan, f"{name} at {list(worst.index)}", f"{slot}[{subscript((*worst.index, ...))}]", 0, atol)


def _check(plan: Plan, name: str, place: str, rtol: float, atol: float) -> str:
    sides = f"actual{place}, expected{place}"
    terms = f", rtol={rtol:.3g}, atol={atol:.3g}" if rtol or atol else ""
    if plan.features & {"poles", "overflow", "bool"}:
        return f"check({name!r}, {sides}{terms})"
    return f"np.testing.assert_{'allclose' if terms else 'array_equal'}({sides}{terms}, err_msg={name!r})"


def _distribution(plan: Plan, first: int) -> Iterator[str]:
    reference, symptom = plan.torch, plan.finding.symptom
    assert reference is not None
    count = len(reference.outputs)
    slots = range(count + len(plan.draw.differentiated))
    slot = next((slot for slot in slots if plan.variables.title(slot, count, True) == symptom.title), 0)
    leaf = reference.outputs[slot] if slot < count else plan.draw.differentiated[slot - count].values
    shape = list(np.shape(leaf))  # type: ignore[arg-type]
    whole = list(shape)
    while math.prod(shape) > _MOST_SAMPLED_ELEMENTS:
        shape[shape.index(max(shape))] //= 2
    corner = "" if shape == whole else f"[{subscript(tuple(map(slice, shape)))}]"
    runs = max(4 * int(symptom.number_before("runs") or 0), _LEAST_SAMPLES) + _PILOT_RUNS
    yield f"SEEDS = range({first}, {first + runs})"
    yield f"actual = np.stack([on_paddle(seed)[{slot}]{corner} for seed in SEEDS])"
    yield f"expected = np.stack([on_torch(seed)[{slot}]{corner} for seed in SEEDS])"
    alike = [operand for operand in plan.draw.operands if list(operand.shape) == whole]
    inputs = ", ".join(f"{plan.variables.array(operand)}.real{corner}" for operand in alike[:2])
    yield f"check_distribution({plan.variables.title(slot, count)!r}, actual, expected, [{inputs}])"
