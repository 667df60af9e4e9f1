"""Saying how much of a script was checked, and what was not."""

import math
from collections import Counter
from collections.abc import Iterator

from apitest.cases.parser import parse_case
from apitest.cases.recordings import input_keys
from apitest.core.modes import mode_of
from apitest.core.status import VERDICTS
from apitest.core.wording import counted
from apitest.report.text import one_line
from apitest.workflows.model.counting import ScriptLaunches
from apitest.workflows.model.share import Verdicts

LEAST_SHARE = 0.9
_MOST_CAUSES, _LONGEST_CAUSE = 6, 200


def account_for_launches(verdicts: Verdicts, launched: ScriptLaunches) -> tuple[list[str], list[str]]:
    """Lines for the answer, and the reasons why the check is incomplete."""
    checked, total = verdicts.checked(launched.kernels), launched.kernels.total()
    share, incomplete = checked.total() / (total or 1), sorted(launched.gaps)
    lines = [f"{checked.total():,} of the script's {total:,} kernel launches got a verdict ({_percent(share)})."]
    if rest := launched.kernels - checked:
        lines.append(f"Not checked: {name_launches(rest)}")
        lines += [f"  {cause}" for cause in list(dict.fromkeys(_causes(verdicts)))[:_MOST_CAUSES]]
    if share < LEAST_SHARE:
        incomplete.append(f"less than {LEAST_SHARE:.0%} of the kernel launches got a verdict")
    if others := launched.versions - {verdicts.stores[0].provenance.paddle}:
        incomplete.append(f"the script loaded Paddle {', '.join(sorted(others))}, which is not the first build")
    for mode in [mode for mode in verdicts.modes if mode != "accuracy" and mode_of(mode).compares]:
        whole, example = verdicts.share_as_programs(mode)
        if whole < 1:
            cause = f" ({example.status}: {one_line(example.message, _LONGEST_CAUSE)})" if example else ""
            sentence = f"in mode {mode}, whole graphs with a verdict hold {_percent(whole)} of the launches{cause}"
            (incomplete if whole < LEAST_SHARE else lines).append(sentence)
    if drawn := _inputs_without_values(verdicts):
        lines.append(f"{counted(drawn, 'input')} did not fit in --values-budget, and got random values.")
    return lines, incomplete


def name_launches(kernels: Counter[str]) -> str:
    return ", ".join(f"{kernel} ({count:,})" for kernel, count in kernels.most_common()) or "no kernel was launched"


def _causes(verdicts: Verdicts) -> Iterator[str]:
    for (name, why), _ in verdicts.folder.trace.skipped().most_common():
        yield one_line(f"{name} was not traced: {why}", _LONGEST_CAUSE)
    for program in verdicts.traced:
        if not verdicts.has_verdict(program, "accuracy"):
            for text in [*(step for _, step in verdicts.replays[program].steps), program]:
                for result in verdicts.results(text, "accuracy"):
                    if result and result.status not in VERDICTS:
                        yield one_line(f"{result.api}: {result.status}: {result.message}", _LONGEST_CAUSE)


def _inputs_without_values(verdicts: Verdicts) -> int:
    steps = [text for program in verdicts.programs for _, text in verdicts.replays[program].steps]
    count = 0
    for text in verdicts.programs + steps:
        case, recording = parse_case(text), verdicts.folder.trace.recording(text)
        inputs = zip(input_keys(case), case.tensors, strict=True)
        count += sum(
            not (spec.values or not spec.size or (recording and key in recording.values)) for key, spec in inputs
        )
    return count


def _percent(share: float) -> str:
    """Rounded down, so that it never claims too much."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"
