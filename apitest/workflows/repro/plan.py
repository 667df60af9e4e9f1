"""What a finding's script runs, and what it judges that by."""

import importlib.util
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from apitest.core.dtypes import BIT_CARRIERS
from apitest.core.errors import IncompleteError
from apitest.core.status import FINDINGS, Stage, Status
from apitest.generate.draw import Draw
from apitest.modes.trial import Trial
from apitest.ops.operand import Operand
from apitest.ops.registry import policy_for
from apitest.workflows.repro.finding import Finding
from apitest.workflows.repro.symptom import Fault
from apitest.workflows.repro.variables import Variables
from apitest.workflows.repro.ways import EAGER, Way, way_of

if TYPE_CHECKING:
    from apitest.workflows.repro.reference import Reference

_CONTRACTS = (
    Fault.CHANGED_INPUT,
    Fault.WRONG_RETURN,
    Fault.NO_EXCEPTION,
    Fault.IGNORES_SEED,
    Fault.UNSTABLE,
    Fault.LEAK,
)
# How the modes that trust eager Paddle say that the torch rule did not decide.
_JUDGED_DIRECTLY = ("is wrong too, in another way", "the graph declares", "a further operator sees")
_BASELINE_IS_WRONG = re.compile(r"(?:the recording from (\w+) )?is the wrong side: ")


@dataclass
class Plan:
    finding: Finding
    draw: Draw
    way: Way
    device: str
    has_backward: bool
    # "torch", "eager", or nothing where it is enough that the call returns.
    judge: str = ""
    # Which exceptions are no fault: "any", "refusals" of the arguments, or none.
    accepts: str = ""
    reference: "Reference | None" = None
    parameters: dict[Operand, str] = field(default_factory=dict)
    seed_argument: int | str | None = None

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.draw, self.parameters)

    @property
    def is_random(self) -> bool:
        return policy_for(self.draw.api).output == "random" and (self.reference is None or self.reference.is_random)

    @property
    def torch(self) -> "Reference | None":
        """The reference, if it is the judge."""
        return self.reference if self.judge == "torch" else None

    @cached_property
    def is_simple(self) -> bool:
        """Whether the call gives one ordinary tensor, so that the script can do without most helpers."""
        is_rare = self.features - {"empty", "bool", "poles", "overflow", "uninitialised", "card"}
        is_direct = (
            not self.way.forward and not self.variables.written and " outputs (" not in self.finding.result.message
        )
        return self.torch is not None and is_direct and not is_rare and self.torch.returns_one_tensor

    @cached_property
    def has_simple_backward(self) -> bool:
        """Whether every gradient must exist."""
        if not (self.is_simple and self.torch and self.torch.native.gradients) or self.finding.symptom.is_of_form:
            return False
        return all(isinstance(leaf, np.ndarray) and leaf.any() for leaf in self.torch.native.gradients)

    @cached_property
    def features(self) -> frozenset[str]:
        """The rare things that the script's helpers must handle."""
        draw, text, reference, judge = self.draw, self.finding.result.case, self.reference, self.torch
        leaves = reference.outputs if reference else []
        arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]
        unbounded = [slot for slot in judge.slots if not judge.is_finite(slot)] if judge else []
        has = {
            "narrow": any(name in text for name in (*BIT_CARRIERS, "uint16")) or self.finding.settings.amp,
            "sparse": "sparse" in draw.api or any(operand.sparse_layout for operand in draw.operands),
            "rows": "embedding" in draw.api and "True" in text,
            "empty": not all([operand.size for operand in draw.operands] + [array.size for array in arrays]),
            "objects": not reference or len(arrays) < len(leaves),
            # An array that a torch tensor does not back was made from Python's numbers.
            "numbers": not reference or any(leaf.base is None and leaf.ndim for leaf in arrays),
            "bool": any(leaf.dtype == bool for leaf in arrays),
            "out": "out" in draw.arguments[1],
            "poles": any(slot >= len(leaves) for slot in unbounded),
            "overflow": any(slot < len(leaves) for slot in unbounded) or (unbounded and draw.special),
            "uninitialised": policy_for(draw.api).output == "uninitialised",
            "dynamic": self.finding.settings.dynamic_shapes,
            "card": self.device != "cpu",
            "amp": self.finding.settings.amp,
            "state": self.finding.result.variation == "device-state",
            "plugin": self.way.added or not draw.api.startswith("paddle."),
        }
        return frozenset(name for name, is_present in has.items() if is_present)


def make_plan(finding: Finding, number: int, uses_torch: bool) -> Plan:
    """For the variation's draw of that number."""
    symptom, draw, mode = finding.symptom, finding.draw(number), finding.result.mode
    way, device = way_of(mode), finding.provenance.device
    if wrong_side := _BASELINE_IS_WRONG.search(symptom.message):
        way, device = EAGER, wrong_side[1] or ("cpu" if mode == "device" else device)
    elif mode == "device" and device == "cpu" and not finding.settings.against:
        way = EAGER
    if not way.has_backward:
        for operand in draw.operands:
            operand.no_grad()
    # For these, the stage says nothing about the pass.
    is_of_either = symptom.damages_the_process or symptom.fault in (Fault.CHANGED_INPUT, Fault.LEAK)
    has_backward = symptom.stage in (Stage.BACKWARD, Stage.NONE) or is_of_either
    plan = Plan(finding, draw, way, device, has_backward and bool(draw.differentiated))
    is_refused = uses_torch and importlib.util.find_spec("torch") is not None and _consult_rule(plan)
    if symptom.fault in _CONTRACTS:
        return plan
    if way.judge == "eager":
        is_by_rule = symptom.status in (Status.MISMATCH, Status.IMPRECISE) and not (
            finding.settings.tolerance_for(draw.api) or any(phrase in symptom.message for phrase in _JUDGED_DIRECTLY)
        )
        # The CPU lacks many of a device's kernels, and has other random numbers.
        prefers_rule = mode == "device" and (symptom.fault is not Fault.WRONG or plan.is_random or finding.settings.amp)
        plan.judge = "torch" if plan.reference and (is_by_rule or prefers_rule) else "eager"
    elif way.judge and plan.reference:
        plan.judge = "torch"
    elif way.judge and symptom.status in (Status.MISMATCH, Status.IMPRECISE):
        raise IncompleteError(f"the torch rule for {draw.api} gave no expected values here, and the script needs them")
    elif symptom.status in FINDINGS and symptom.stage is Stage.FORWARD and symptom.fault is not Fault.WRONG:
        plan.accepts = "any" if way.judge and is_refused else "refusals"
    return plan


def _consult_rule(plan: Plan) -> bool:
    """Fills in what the rule tells. True if it rejects the call."""
    from apitest.paddle2torch.converter import convert, has_rule
    from apitest.workflows.repro import reference

    finding, settings = plan.finding, plan.finding.settings
    if not has_rule(plan.draw.api):
        return False

    trial = Trial(plan.draw, finding.source, settings, lambda stage: None)
    plan.parameters = reference.parameter_names(trial)
    plan.seed_argument = convert(plan.draw.api).seed_argument(plan.draw.arguments[0], plan.draw.arguments[1])
    try:
        plan.reference = reference.Reference(trial, plan.has_backward)
    except MemoryError:
        return False
    except Exception:
        return True
    return False
