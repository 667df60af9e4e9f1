"""What a trace tells its user at the end."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from apitest.cases.recorded_values import bytes_in
from apitest.cases.recordings import Skipped, TraceFolder
from apitest.cases.tracing.options import TraceOptions
from apitest.cases.tracing.output import OVER_BUDGET

_MOST_NAMES = 12


def summary(folder: TraceFolder, earlier: Counter[Skipped], options: TraceOptions) -> Iterator[str]:
    """`earlier` is what had been skipped before this trace began."""
    skipped = folder.skipped() - earlier
    unkept = skipped.pop(OVER_BUDGET, 0)
    by_cause = defaultdict(list)
    for (name, why), times in skipped.most_common():
        by_cause[why].append(name if times == 1 else f"{name} ({times:,} times)")
    for why, names in by_cause.items():
        rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        yield f"apitest: skipped {', '.join(names[:_MOST_NAMES])}{rest}: {why}"
    if options.values:
        used, budget = _size(bytes_in(folder.values)), _size(options.budget)
        yield f"apitest: {folder.values} holds your data: real inputs and weights, {used} of a budget of {budget}"
    if unkept:
        yield f"apitest: tensors that did not fit the budget, and whose values will be drawn: {unkept:,}"


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 10) // 10, 4)
    return f"{count / 1024**power:.4g} {'KMGT'[power - 1]}iB"
