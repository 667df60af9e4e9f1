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
