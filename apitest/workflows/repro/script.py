"""A finding as a script that needs only NumPy, Paddle and torch."""

import sys

from apitest.core.errors import ApitestError
from apitest.core.settings import traits_of
from apitest.core.status import FINDINGS, Status
from apitest.devices.numerics import numeric_switches
from apitest.engine.resource_estimate import elements_of, time_limit
from apitest.ops.registry import load_families
from apitest.plugins import loading as plugins
from apitest.workflows.repro.checks import check_lines, indented
from apitest.workflows.repro.finding import Order
from apitest.workflows.repro.helpers import helpers_for, render
from apitest.workflows.repro.literals import comment, literal
from apitest.workflows.repro.plan import Plan, make_plan
from apitest.workflows.repro.sides import Sides
from apitest.workflows.repro.symptom import Fault

_LONGEST_MESSAGE = 400


def write_scripts(orders: list[Order]) -> list[tuple[Order, str | ApitestError]]:
    """As an errand, since a rule may crash or hang on a call that did so to Paddle."""
    load_families()
    plugins.load(orders[0].finding.plugins)
    written: list[tuple[Order, str | ApitestError]] = []
    for order in orders:
        try:
            written.append((order, write_script(order)))
        except ApitestError as error:
            written.append((order, error))
    return written


def write_script(order: Order) -> str:
    plan = make_plan(order.finding, order.number, order.uses_torch)
    finding, symptom = order.finding, order.finding.symptom
    checks_heap = order.checks_heap or symptom.damages_the_process
    sides = Sides(plan, is_thorough=checks_heap)
    environment = _environment(plan)
    checks = check_lines(plan)
    if finding.settings.amp:
        checks = [f"with paddle.amp.auto_cast(dtype={literal(finding.settings.amp)}):", *indented(checks)]
    values = {
        "about": _about(plan),
        "environment": literal(environment) if environment else "",
        "checks_heap": checks_heap,
        "guards_exit": symptom.fault is Fault.CRASH and "exited with status" in symptom.message,
        "watchdog": 10 * time_limit(elements_of(finding.case)) if symptom.fault is Fault.CRASH else 0,
        "poisons": _may_be_unwritten(plan),
        "device": literal(plan.device),
        "constants": "\n".join(sides.constants),
        "functions": sides.functions,
        "checks": "\n".join(checks),
        "sanitizer": finding.settings.sanitizer and literal(finding.settings.sanitizer),
        "plugins": literal(list(finding.plugins)) if "plugin" in plan.features else "",
    }
    story = render("script.py.jinja", **values, early_imports=[], imports=[], definitions=[])
    imports, helpers = helpers_for(story, plan.features)
    imports = sorted({*imports, *sides.imports}, key=lambda line: (line.startswith("from"), line))
    early = [line for line in imports if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    return render(
        "script.py.jinja",
        **values,
        early_imports=early,
        imports=[line for line in imports if line not in early],
        definitions=[*helpers, *filter(None, [sides.rule])],
    )


def _about(plan: Plan) -> list[str]:
    result, message = plan.finding.result, plan.finding.result.message
    if plan.draw.note and not message.startswith(plan.draw.note):
        message = f"{plan.draw.note}: {message}"
    message = message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}..."
    is_finding = result.status in (*FINDINGS, Status.FLAKY)
    lines = [
        "Exits 0 once this bug is fixed, and non-zero until then." if is_finding else "Exits 0 if this call works.",
        # Python looks for an encoding in the first two lines, so they hold nobody else's text.
        "",
        result.case,
        f"{result.status} in mode {result.mode}, {plan.finding.provenance.title}",
        message,
    ]
    return [comment(line) for number, line in enumerate(lines) if line or number == 1]


def _environment(plan: Plan) -> dict[str, str]:
    settings = plan.finding.settings
    threads = {"OMP_NUM_THREADS": str(settings.threads)} if settings.threads > 1 else {}
    on_card = {} if plan.device == "cpu" else {"FLAGS_enable_api_kernel_fallback": "0", **numeric_switches(plan.device)}
    return {**on_card, **settings.flags, **traits_of(settings.mode).environment, **threads}


def _may_be_unwritten(plan: Plan) -> bool:
    symptom = plan.finding.symptom
    return (
        symptom.status in (Status.MISMATCH, Status.CRASH, Status.TIMEOUT, Status.PASS)
        and not symptom.is_of_form
        and plan.finding.result.mode not in ("memory", "performance")
    )
