"""A finding as a script that needs only NumPy, Paddle and torch."""

import sys
from collections.abc import Iterator

import numpy as np

from apitest.core.modes import mode_of
from apitest.core.reason import WRONG_FORM, Kind
from apitest.core.status import FINDINGS, Status
from apitest.core.wording import cut_to
from apitest.devices.numerics import numeric_switches
from apitest.engine.resource_estimate import cost_of, time_limit
from apitest.oracle.account import form_of
from apitest.workflows.repro.arrays import assignment, generator_code
from apitest.workflows.repro.checks import check_lines
from apitest.workflows.repro.copying import copied_for
from apitest.workflows.repro.finding import Finding, ScriptRequest
from apitest.workflows.repro.literals import comment, indented, literal
from apitest.workflows.repro.paddle_code import PaddleCode
from apitest.workflows.repro.paddle_steps import imports_of
from apitest.workflows.repro.plan import Plan, make_plan

_LONGEST_MESSAGE = 400
_MOST_GRADIENTS_SPELLED_OUT = 4
_UNDER_HEAP_CHECKER = """\
if "MALLOC_CHECK_" not in os.environ:  # Starts again under glibc's heap checker.
    os.environ.update(MALLOC_CHECK_="3", LD_PRELOAD="libc_malloc_debug.so.0")
    os.execv(sys.executable, sys.orig_argv)"""
_UNDER_SANITIZER = """\
if "SANITIZED" not in os.environ:  # Starts again under the sanitizer.
    os.environ.update(SANITIZED="1", FLAGS_use_system_allocator="1")
    os.execvp("compute-sanitizer", ["compute-sanitizer", "--tool", {}, "--error-exitcode", "1", *sys.orig_argv])"""
_IN_A_CHILD = """\
if child := os.fork():  # Paddle ends the process, perhaps with status 0. So a child does the work, and 77 means done.
    sys.exit(0 if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 77 else "the process ended too soon")"""


def write_script(request: ScriptRequest) -> str:
    plan = make_plan(request.finding, request.number, request.uses_torch)
    checks_heap = request.checks_heap or plan.finding.reason.damages_process
    imports, rules, definitions = definitions_for(plan, checks_heap)
    start, body = list(_before_imports(plan, checks_heap)), [*definitions, "\n".join(_main(plan))]
    more_imports, helpers = copied_for("\n".join([*start, *body]), plan.features)
    ordered = sorted(imports | more_imports, key=lambda line: (line.startswith("from"), line))
    # Paddle reads its flags as it is imported.
    early = [line for line in ordered if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    head = ["\n".join([*_about(plan), *early]), *start, "\n".join(line for line in ordered if line not in early)]
    return "\n\n\n".join(filter(None, ["\n\n".join(head), *helpers.values(), rules, *body])) + "\n"


def definitions_for(plan: Plan, checks_heap: bool, prefers_values: bool = False) -> tuple[set[str], str, list[str]]:
    """The imports that no helper brings, the source of the rules, and the constants and functions for both sides."""
    draw = plan.draw
    constants = [assignment(plan.variables.array(item), item.values, item.origin, draw.key) for item in plan.operands]
    gradients = _output_gradients(plan, constants) if plan.has_backward else ""
    if plan.has_backward and draw.order > 1:
        constants += _later_cotangents(plan)
    if plan.judge in ("eager", "itself"):
        constants.append("FORMS = []")
    if plan.judge == "itself" and plan.has_backward:
        constants.append("GRADIENTS = []")
    if plan.calls_with_choices:
        constants.append("CHOICES = {}  # Paddle's answers in the steps for which several are right.")
    on_paddle = PaddleCode(plan, gradients, is_thorough=checks_heap)
    functions, imports, rules = list(on_paddle.functions()), imports_of(plan.printed), ""
    if plan.torch:
        from apitest.workflows.repro.torch_code import torch_function

        if on_torch := torch_function(plan, plan.torch, gradients, prefers_values):
            functions.append((on_torch.signature, on_torch.lines))
            imports, rules = {*imports, *on_torch.imports.splitlines()}, on_torch.rules
    written = ("\n".join([f"def {signature}:", *indented(lines)]) for signature, lines in functions)
    return imports, rules, ["\n".join(constants), *written]


def _output_gradients(plan: Plan, constants: list[str]) -> str:
    """The expression for them, which may use what this adds to `constants`."""
    draw = plan.draw
    rng = generator_code(draw.key, draw.gradient_state)
    if not plan.torch:
        count = f"[:-{len(draw.written)}]" if draw.written and not draw.is_one_call else ""
        return f"random_gradients({rng}, map(form, outputs{'[:1]' if draw.used_outputs == 1 else count}))"
    known = plan.torch.output_gradients
    if sum(map(bool, known)) > _MOST_GRADIENTS_SPELLED_OUT:
        constants.append(f"GRADIENTS = random_gradients({rng}, {literal([it and form_of(it[0]) for it in known])})")
        return "GRADIENTS"
    pairs = [(f"GRADIENT{number if len(known) > 1 else ''}", item) for number, item in enumerate(known, 1)]
    constants += [assignment(name, *item, draw.key) for name, item in pairs if item]
    return f"[{', '.join(name if item else 'None' for name, item in pairs)}]"


def _later_cotangents(plan: Plan) -> Iterator[str]:
    """Without a reference the outputs are not known, and so the derivatives for their cotangents are left out."""
    outputs = plan.reference.outputs if plan.reference else []
    passes = []
    for order, arrays in enumerate(plan.draw.cotangents(outputs)[1:], 2):
        names = [f"COTANGENT_{order}_{number}" for number in range(1, len(arrays) + 1)]
        yield from (assignment(name, np.asarray(values)) for name, values in zip(names, arrays, strict=True))
        passes.append(f"[{', '.join(names)}]")
    yield f"COTANGENTS = [{', '.join(passes)}]  # For each pass after the first."
    yield f"DERIVATIVE_FORMS = {plan.draw.derivative_forms(outputs)}"


def _about(plan: Plan) -> list[str]:
    result, message = plan.finding.result, plan.finding.result.message
    if plan.draw.note and not plan.finding.reason.note:
        message = f"{plan.draw.note}: {message}"
    message = cut_to(message, _LONGEST_MESSAGE)
    is_finding = result.status in (*FINDINGS, Status.FLAKY) or plan.finding.reason.kind is Kind.ACCEPTED
    lines = [
        "Exits 0 once this bug is fixed, and non-zero until then." if is_finding else "Exits 0 if this call works.",
        # Python looks for an encoding in the first two lines, so they hold nobody else's text.
        "",
        result.case,
        f"{result.status} in mode {result.mode}, {plan.finding.provenance.title}",
        message,
    ]
    return [comment(line) for number, line in enumerate(lines) if line or number == 1]


def settings_lines(plan: Plan) -> Iterator[str]:
    """They come before Paddle is imported."""
    settings = plan.finding.settings
    threads = {"OMP_NUM_THREADS": str(settings.threads)} if settings.threads > 1 else {}
    on_card = {} if plan.device == "cpu" else {"FLAGS_enable_api_kernel_fallback": "0", **numeric_switches(plan.device)}
    if plan.device == "gpu" and "CUDA error" in plan.finding.reason.text:
        # Otherwise a kernel that CUDA refuses to launch raises nothing.
        on_card["FLAGS_check_cuda_error"] = "1"
    if environment := {**on_card, **settings.flags, **mode_of(settings.mode).environment, **threads}:
        yield f"os.environ.update({literal(environment)})"
    if settings.sanitizer:
        yield _UNDER_SANITIZER.format(literal(settings.sanitizer))


def _before_imports(plan: Plan, checks_heap: bool) -> Iterator[str]:
    yield from settings_lines(plan)
    if checks_heap:
        yield _UNDER_HEAP_CHECKER
    if plan.finding.reason.kind is Kind.EXIT:
        yield _IN_A_CHILD


def _main(plan: Plan) -> Iterator[str]:
    finding = plan.finding
    if "plugin" in plan.features:
        yield f"load_plugins({literal(list(finding.plugins))})"
    yield f"PLACE = paddle.set_device({literal(plan.device)})"
    yield from checking_lines(plan)
    yield 'print("OK")'
    if finding.reason.kind is Kind.EXIT:
        yield "sys.exit(77)"


def checking_lines(plan: Plan) -> Iterator[str]:
    finding, settings = plan.finding, plan.finding.settings
    if _may_be_unwritten(finding):
        yield 'if sys.platform == "linux":  # Fills fresh memory, so that what no kernel writes reads as NaN or -1.'
        yield "    ctypes.CDLL(None).mallopt(-6, 256)"
        if plan.device == "gpu" and not settings.sanitizer:
            yield 'paddle.set_flags({"FLAGS_alloc_fill_value": 255})'
    if finding.status is Status.CRASH:
        seconds = int(10 * time_limit(cost_of(finding.case)))
        yield f"faulthandler.dump_traceback_later({seconds}, exit=True)  # Paddle's crash handler can hang."
    if settings.amp:
        yield from (f"with paddle.amp.auto_cast(dtype={literal(settings.amp)}):", *indented(check_lines(plan)))
    else:
        yield from check_lines(plan)


def _may_be_unwritten(finding: Finding) -> bool:
    return (
        finding.status in (Status.MISMATCH, Status.CRASH, Status.TIMEOUT, Status.PASS)
        and finding.reason.kind not in (*WRONG_FORM, Kind.STRAY_READ, Kind.STRAY_WRITE)
        and finding.result.mode not in ("memory", "performance")
    )
