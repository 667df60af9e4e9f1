from dataclasses import dataclass

from apitest.cases.recorded_values import DEFAULT_BUDGET


@dataclass(frozen=True)
class TraceOptions:
    # Whether to leave out strides, ranges and the values of small integer tensors.
    plain: bool = False
    programs: bool = False
    values: bool = False
    # The most bytes that the recorded values may take.
    budget: int = DEFAULT_BUDGET
    # Whether a parent is waiting, to add the last call of a process that a signal ends.
    keeps_last_call: bool = False
